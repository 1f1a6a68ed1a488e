// The search's form of a problem: tables of costs, none below zero, whose total is to be least.
//
// A weight w is the cost -log w. A summed variable is one whose weights are added before the least total is taken.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <limits>
#include <span>
#include <vector>

#include "search/noisy_or.hpp"

namespace bucketwise::search {

constexpr double FORBIDDEN = std::numeric_limits<double>::infinity();

// The cost of two weights together.
inline double cost_of_sum(double one, double other) {
    const auto [least, larger] = std::minmax(one, other);
    return larger == FORBIDDEN ? least : least - std::log1p(std::exp(least - larger));
}

using States = std::vector<int>;                // one for each variable of a network
using Domains = std::vector<std::vector<int>>;  // some states for each variable, in ascending order

struct Table {
    int first_axis, arity;
    std::size_t first_value, size;
    int noisy = -1;  // its place among the noisy-ORs, if it is one. It then has no values
};

// A table as one of its variables sees it: an array [before][the variable's states][after].
struct Holder {
    int table, position;
    int message;  // where this axis has its numbers, in an array with one for each state of each axis
    int before, after;
};

// Each scope is in ascending order, and that of a table of values has two variables or more.
struct Network {
    int count() const { return int(names.size()); }
    int size(int variable) const { return first_state[variable + 1] - first_state[variable]; }
    std::span<const double> costs(int variable) const {
        return {&unary[first_state[variable]], std::size_t(size(variable))};
    }
    std::span<const int> scope(const Table& table) const { return {&axes[table.first_axis], std::size_t(table.arity)}; }
    std::span<const Holder> holding(int variable) const {
        return {holders.data() + first_holder[variable], holders.data() + first_holder[variable + 1]};
    }

    std::span<const double> costs(const Table& table) const { return {values.data() + table.first_value, table.size}; }

    // Calls visit(states, cost), with a state for each axis.
    template <class Visit>
    void for_each_entry(const Table& table, const Visit& visit) const {
        int states[32] = {};  // a table has fewer than 2^31 entries
        const int* variables = &axes[table.first_axis];
        for (double cost : costs(table)) {
            visit(states, cost);
            for (int axis = table.arity - 1; axis >= 0 && ++states[axis] == size(variables[axis]);) states[axis--] = 0;
        }
    }

    void add_variable(int name, bool is_summed, std::span<const double> costs);
    void add_table(std::span<const int> scope, std::span<const double> costs);
    void add_noisy(std::span<const int> scope, NoisyOr rule);
    void index();  // call it after the last table is added

    std::size_t offset(const Table& table, const States& states) const;
    double cost(const Table& table, const States& states) const;
    double cost(const States& states) const;
    bool is_in_noisy(int variable) const;
    // For each state of each variable, whether it is the given one or its variable is summed.
    std::vector<char> only(const States& states) const;
    double sweep_work() const;  // of one pass over all tables. All work is counted in units of about a nanosecond
    std::size_t bytes() const;

    std::vector<std::vector<int>> components() const;       // each in ascending order; the largest comes last
    Network part(const std::vector<int>& component) const;  // its constant is zero
    // The same for any variables, in ascending order, with the tables of those of them that are `inner`.
    Network around(const std::vector<int>& variables, const std::function<bool(int)>& is_inner) const;

    double constant = 0;
    std::vector<int> names;  // the variables' numbers in the problem as it was given
    std::vector<char> summed;
    bool has_sums = false;
    std::vector<int> first_state{0};
    std::vector<double> unary;

    std::vector<Table> tables;
    std::vector<int> axes;
    std::vector<double> values;
    std::vector<NoisyOr> noisy;

    std::vector<int> first_holder, first_message;  // by variable, and by axis
    std::vector<Holder> holders;
};

// How far two totals must differ to count as different.
struct Precision {
    double step = 0;      // any two totals differ by a multiple of it, if it is not zero
    bool whole = false;   // the costs are whole numbers, and all arithmetic on them is kept exact
    double absolute = 0;  // otherwise totals this close are tied, as are those within rounding of each other
    double most = 0;      // no finite total is higher
    double least = 0;     // of the costs above zero
    double least_quantum = 0;

    // Only a total below this improves on one of `cost`.
    double cutoff(double cost) const;
    // Costs move between tables in multiples of this, so that sums below the cutoff do not round.
    double quantum(double cutoff) const;
    double rounding(double cost) const;
    // The rounding error of a single sum, which is far less than `rounding`.
    double error(double cost) const { return rounding(cost) > 0 ? 0x1p-48 * std::abs(cost) : 0; }
};

// A problem as it is given: tables of weights that multiply, or of scores that add, with the largest total wanted.
struct Input {
    // An effect is absent with probability exp(-start - a term for the state of each input).
    struct Noisy {
        std::vector<int> inputs;
        std::vector<double> terms;  // end to end
        double start;
        int output;
        std::vector<int> signs;  // for each state of `output`: whether the effect is absent (-1), present (1) or either
    };

    std::vector<int> sizes;
    std::vector<std::vector<int>> scopes;
    std::vector<std::span<const double>> tables;
    std::vector<char> summed;
    States assigned;  // -1 for a free variable
    bool scores = false;
    std::vector<Noisy> noisy = {};
    std::vector<int> summed_first = {};  // these summed variables are eliminated before the search, in this order

    double value(const States& states) const;  // a natural logarithm, or a score
};

// An assignment's value is `shift` less its cost. An assigned variable keeps one state.
Network imported(const Input& input, double& shift);
Precision precision_of(const Network& network, bool scores);

}  // namespace bucketwise::search
