// Orders that are built one best-scoring vertex at a time.
#pragma once

#include <optional>

#include "common/budget.hpp"
#include "ordering/graph.hpp"

namespace bucketwise::ordering {

enum class Score {
    width,          // neighbours, with no edge ever filled in
    induced_width,  // neighbours
    fill,           // edges to fill in
    cardinality,    // neighbours already placed; builds the order from its end
    distance,       // steps from one end of the graph, which sweeps across a grid
};

struct Greedy {
    Score score;
    bool weighted;       // by domain sizes
    std::uint64_t seed;  // 0 leaves the scores as they are; any other perturbs them
    double most_work;    // give up, with no order, beyond this
    double most_steps;   // through long neighbour lists; beyond this, finish without filling in edges
};

// When the budget is spent, the remaining vertices follow in the order of their last scores.
std::optional<Order> greedy(const Graph& graph, const Greedy& settings, Budget& budget);

// The order of least work by min-fill, least induced width and a sweep, since min-fill goes astray on grids and on long
// clauses. It stops at one with less than `cheap_work`. The score of `settings` is not read.
std::optional<Order> cheapest_greedy(const Graph& graph, Greedy settings, double cheap_work, Budget& budget);

}  // namespace bucketwise::ordering
