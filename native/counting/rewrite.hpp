// Replacing a formula's variables by constants or by other literals.
#pragma once

#include "counting/formula.hpp"

namespace bucketwise::counting {

// Sorts a clause and takes out repeats and NEVER. False if it always holds.
bool tidy(Clause& clause);

// Puts `images[variable]` for each variable. Those that are their own image stay, and are numbered afresh in the same
// order; any other image is a constant or a literal of one that stays. Clauses that repeat or always hold go.
void substitute(Formula& formula, const std::vector<Literal>& images);

// The same for constant images that not every model has. An implied clause on such a variable need not hold any more,
// so it is dropped.
void remove_variables(Formula& formula, const std::vector<Literal>& images);

// The images that change nothing.
std::vector<Literal> identity(const Formula& formula);

}  // namespace bucketwise::counting
