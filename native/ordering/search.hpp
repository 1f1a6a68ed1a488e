// An anytime search for an order: rounds of annealing and randomised greedy restarts, on several threads.
#pragma once

#include "common/budget.hpp"
#include "ordering/graph.hpp"

namespace bucketwise::ordering {

struct SearchSettings {
    bool by_width;  // lower the induced width first; otherwise only the work counts
    double work;    // that each thread may spend, in counted seconds (common/budget.hpp)
    int threads;
    // Both run on the caller's thread, and may throw. `report` gets each better order, and returns the new `work`.
    std::function<double(const Order&)> report;
    Budget::Poll poll;
};

// The threads meet after each round, so the result depends on their number but not on their speed. It ends when the
// work or the `seconds` are spent or, in a search for the least work, when that has long stopped falling.
// It returns the work of one thread.
double search(const Graph& graph, const Order& start, const SearchSettings& settings, double seconds);

// About what one greedy pass over the graph takes.
inline double pass_seconds(const Graph& graph) { return 1e-6 * (1 + graph.eliminated + graph.adjacent.size() / 2); }

}  // namespace bucketwise::ordering
