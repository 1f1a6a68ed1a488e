// A weighted formula in conjunctive normal form: what the counter works on.
#pragma once

#include <cstdint>
#include <vector>

#include "common/numbers.hpp"
#include "sat/sat.hpp"

namespace bucketwise::counting {

// An assignment that falsifies the clause is allowed, and its weight is multiplied by `weight`, which is above 0.
struct SoftClause {
    Clause literals;
    double weight;
    int asked = -1;  // where the probability that it is falsified goes among the `Chances`, if that is wanted
};

struct OutOfRoom {};  // thrown by a method that has met its limit of memory

using Chances = std::vector<Real>;

// Random assignments, in proportion to their weights: for each, a value for each variable.
struct Draws {
    static constexpr std::int8_t UNSET = -1;

    Draws(std::int64_t count, int variables) : count(count), variables(variables), values(count * variables, UNSET) {}

    void set(std::int64_t draw, Literal literal) { values[draw * variables + variable_of(literal)] = literal & 1; }

    std::int64_t count;
    int variables;
    std::vector<std::int8_t> values;  // the last bit of the literal that holds
};

// The weight of a variable that may take either value, given `weights` by literal.
template <class Number>
Number free_weight(const std::vector<Number>& weights, int variable) {
    Number sum = weights[positive(variable)];
    sum.add(weights[negation(positive(variable))]);
    return sum;
}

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

    bool is_projected() const { return std::ranges::count(counted, false) > 0; }

    // The product of the weights of the soft clauses that are empty.
    template <class Number>
    Number constant() const {
        Number product = 1;
        for (const SoftClause& clause : soft)
            if (clause.literals.empty()) product.multiply(clause.weight);
        return product;
    }

    // Whether no soft clause with more literals than this has a weight.
    bool weighs_at_most(std::size_t literals) const {
        return std::ranges::all_of(
            soft, [&](const SoftClause& each) { return each.weight == 1 || each.literals.size() <= literals; });
    }

    // By literal, the product of the weights of the soft clauses that it alone falsifies.
    template <class Number>
    std::vector<Number> literal_weights() const {
        std::vector<Number> weights(2 * counted.size(), 1);
        for (const SoftClause& clause : soft)
            if (clause.literals.size() == 1) weights[negation(clause.literals[0])].multiply(clause.weight);
        return weights;
    }

    std::vector<char> counted;  // for each variable; the others are hidden, and are in no soft clause
    std::vector<Clause> clauses;
    std::vector<SoftClause> soft;
    std::vector<Clause> implied;  // by `clauses`: they help propagation, and do not join components
    std::vector<int> origins;     // by variable: its number before any rewriting
    std::vector<char> model;      // by variable, once one is known
};

}  // namespace bucketwise::counting
