// A weighted model counter, from tables to their sum: encoding, preprocessing, and the search on several threads.
#pragma once

#include <cmath>
#include <optional>

#include "common/parameters.hpp"
#include "counting/encode.hpp"
#include "counting/numbers.hpp"

namespace bucketwise::counting {

enum class Goal {
    weight,    // the sum, to rounding, and the marginals of the asked variables
    integer,   // the sum of tables of whole numbers below 2^53, exactly
    solution,  // an assignment that no table forbids
};

struct Task {
    std::vector<int> sizes;
    std::vector<char> counted;  // a table over a variable that is not counted holds only 0 and 1
    std::vector<Table> tables;
    std::vector<Clause> clauses;  // each literal is twice a variable of two states, plus the state that satisfies it
    std::vector<int> asked;
    Goal goal;
    double memory;  // bytes
    int threads;
    Parameters parameters;
};

struct Answer {
    Real weight;
    Natural integer;                // 1 or 0 for `Goal::solution`
    std::vector<double> marginals;  // end to end
    std::vector<int> states;
    std::int64_t decisions = 0, eliminations = 0;
};

class Counter {
public:
    explicit Counter(Task task) : task_(std::move(task)) {}

    // Call it once. Another thread may use `pacer` meanwhile.
    Answer run();

    Pacer pacer{0};
    std::atomic<double> log_lower_bound = -INFINITY, log_upper_bound = INFINITY;

private:
    // Gives the answer, or else returns a simpler formula to search instead.
    template <class Number>
    std::optional<Formula> search(const Formula& formula, Number& value, Answer& answer);
    std::optional<Formula> simplified(const Formula& formula, std::int64_t searched_steps);
    int threads_for(const Formula& formula) const;

    Task task_;
    std::int64_t pass_steps_ = 0;   // of the last preprocessing
    bool is_preprocessed_ = false;  // whether that ran to its end
};

}  // namespace bucketwise::counting
