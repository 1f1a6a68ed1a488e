// Reading assignments off a finished run, last step first: the best ones, or random ones.
#pragma once

#include "runtime/run.hpp"

namespace bucketwise {

struct Ranked {
    std::vector<int> states;   // one row for each assignment; -1 for a variable that no traced step eliminates
    std::vector<double> gaps;  // the natural logarithm of each one's value, less that of the best
};

// The `count` best assignments of the traced variables, best first. Fewer if fewer have a value above zero.
Ranked best_assignments(const Run& run, Index count, const std::function<void()>& poll);

// Every assignment of the traced variables whose value is not zero. The messages rule out all dead ends.
class Enumeration {
public:
    explicit Enumeration(const Run& run);

    // The next `count` assignments, a row each. Fewer if there are no more.
    std::vector<int> take(Index count);

    const Run& run;

private:
    std::vector<std::vector<Index>> untried_;  // the options left at each step on the way down
    std::vector<int> states_;
    bool begun_ = false;
};

// The best assignment in each of the first `rows` states of a kept variable: `states[variable * its size + row]`.
void best_in_rows(const Run& run, int row_variable, Index rows, std::vector<int>& states);

// Runs one decoding step: the variables that its result lacks get their best states, given the others.
void choose(Run& run, const Step& step);

// Independent draws in proportion to the value, one row for each variable and one column for each draw.
std::vector<int> draw_assignments(const Run& run, Index count, std::uint64_t seed, const std::function<void()>& poll);

}  // namespace bucketwise
