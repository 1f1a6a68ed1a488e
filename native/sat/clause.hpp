// Literals and clauses.
#pragma once

#include <vector>

namespace bucketwise {

// Twice the variable's number, plus 1 if it is negated.
using Literal = int;
using Clause = std::vector<Literal>;

constexpr Literal positive(int variable) { return 2 * variable; }
constexpr Literal negation(Literal literal) { return literal ^ 1; }
constexpr int variable_of(Literal literal) { return literal >> 1; }

// Two more literals, each the negation of the other, stand for the constants.
constexpr Literal ALWAYS = -2, NEVER = -1;

}  // namespace bucketwise
