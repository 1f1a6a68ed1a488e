// Tables over variables of any size, as a weighted formula.
#pragma once

#include "common/pacer.hpp"
#include "counting/formula.hpp"

namespace bucketwise::counting {

struct Table {
    std::vector<int> scope;
    std::vector<double> entries;  // in C order
    bool is_asked = false;        // whether the probability of each entry is wanted
};

struct Encoding {
    Formula formula;
    std::vector<std::vector<Literal>> states;  // for each variable, the literal that holds in each of its states
    int asked = 0;                             // how many entries the asked tables have
};

// The zeros become clauses and the other entries soft clauses, as few and as short as a greedy pass finds. The
// formula has one model for each assignment that no table forbids, and the same weight. `clauses` are as in `Task`.
Encoding encode(const std::vector<int>& sizes, const std::vector<char>& counted, const std::vector<Table>& tables,
                std::vector<Clause> clauses, Pacer& pacer);

}  // namespace bucketwise::counting
