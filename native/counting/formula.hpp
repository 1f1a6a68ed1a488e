// A weighted formula in conjunctive normal form: what the counter works on.
#pragma once

#include <cstdint>
#include <vector>

#include "sat/sat.hpp"

namespace bucketwise::counting {

// An assignment that falsifies the clause is allowed, and its weight is multiplied by `weight`, which is above 0.
struct SoftClause {
    Clause literals;
    double weight;
};

// Its value is the total weight of those assignments of the counted variables that extend to a model of `clauses`.
struct Formula {
    int variables() const { return int(counted.size()); }

    // Its variables, and the literals of all but the implied clauses.
    std::int64_t size() const {
        std::int64_t total = variables();
        for (const Clause& clause : clauses) total += clause.size();
        for (const SoftClause& clause : soft) total += clause.literals.size();
        return total;
    }

    // A solver for its clauses, which tries its model first.
    Sat solver(double learned_bytes, Pacer& pacer) const {
        Sat sat(variables(), clauses, implied, pacer);
        sat.limit_learned(learned_bytes);
        for (int variable = 0; variable < int(model.size()); ++variable)
            sat.prefer(positive(variable) ^ !model[variable]);
        return sat;
    }

    std::vector<char> counted;  // for each variable; the others are projected away, and are in no soft clause
    std::vector<Clause> clauses;
    std::vector<SoftClause> soft;
    std::vector<Clause> implied;  // by `clauses`: they help propagation, and do not join components
    std::vector<Literal> asked;   // the literals whose probabilities are wanted
    std::vector<char> model;      // by variable, once one is known
};

}  // namespace bucketwise::counting
