// A formula as constraints between pairs of variables with several values, which is how colourings, timetables and
// puzzles begin before they are written as clauses.
#pragma once

#include <optional>

#include "counting/cache.hpp"
#include "counting/encode.hpp"

namespace bucketwise::counting {

// Each of its variables is a group of the formula's, and each value is an assignment of that group.
struct BinaryNetwork {
    using Values = std::uint64_t;  // a set

    struct Value {
        Values alike;  // the values that give the counted variables the same assignment
        Key key;       // of that assignment
        Real weight;
        std::vector<Values> allowed;  // for each variable, beside this value
    };

    struct Variable {
        std::vector<Value> values;
        Values live = 0;
        double conflicts = 0;  // how many values of other variables one of its own rules out, on average
    };

    // Nothing unless groups of at most 64 values leave each clause on two of them, and the result is neither large
    // nor mostly Boolean. It reads only the weights of single literals.
    static std::optional<BinaryNetwork> of(const Encoding& encoding, double bytes, Pacer& pacer);

    // Whether a literal of the formula holds, given a value for each variable.
    bool holds(Literal literal, std::span<const int> values) const {
        return holding[literal] >> values[owners[variable_of(literal)]] & 1;
    }

    std::vector<Variable> variables;
    std::vector<int> owners;      // by variable of the formula
    std::vector<Values> holding;  // by literal: the values of its owner in which it holds
};

}  // namespace bucketwise::counting
