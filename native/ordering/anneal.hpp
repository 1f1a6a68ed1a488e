// Improving an order by simulated annealing.
#pragma once

#include "common/budget.hpp"
#include "ordering/graph.hpp"

namespace bucketwise::ordering {

struct Annealing {
    bool by_width;       // lower the induced width first; otherwise only the work counts
    double temperature;  // at the start, in bits
    std::int64_t sweeps;
    std::uint64_t seed;
};

// An order that is no worse than the given one, and respects the blocks as that must. Cooling speeds up to end within
// the budget.
Order anneal(const Graph& graph, const Order& order, const Annealing& settings, Budget& budget);

}  // namespace bucketwise::ordering
