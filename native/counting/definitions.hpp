// Whether some clauses of a variable make it a function of their other variables.
#pragma once

#include <span>

#include "sat/clause.hpp"

namespace bucketwise::counting {

struct Definition {
    std::vector<const Clause*> clauses;  // no assignment of their other variables allows both values; none if not found
    Literal literal = NEVER;             // of the variable: the one that is in fewer of them
    bool is_total = false;               // whether every such assignment allows one value
};

// It finds a conjunction or a disjunction of any length among the clauses, which are tidy. It finds any other function
// only if they have few variables in all.
Definition definition(int variable, std::span<const Clause* const> clauses);

}  // namespace bucketwise::counting
