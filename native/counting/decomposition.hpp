// Which variables to branch on first, by a tree decomposition (Korhonen and Jarvisalo 2021).
#pragma once

#include "common/pacer.hpp"
#include "counting/formula.hpp"
#include "ordering/graph.hpp"

namespace bucketwise::counting {

// The graph of some clauses, each given as its Boolean variables. One with more than `longest_clique` of them is not a
// clique but a further vertex, joined to each: all that must be known of it across a cut is whether it is satisfied.
ordering::Graph clause_graph(std::vector<std::vector<int>> clauses, std::vector<int> levels,
                             std::size_t longest_clique);

class Decomposition {
public:
    // A quick one, from greedy orders.
    Decomposition(const Formula& formula, Pacer& pacer);

    // Anneals it for about as long as the search takes for so many steps.
    void improve(std::int64_t steps);

    double work() const { return cost_.work; }  // the entries of all its bags
    int width() const { return cost_.induced_width; }

    // From 1 down to nearly 0, as its bags come to hold much of the formula or grow too large for any cache.
    double promise() const;

    // For each variable, a score that is highest in the central bag. The narrower the decomposition is for the size
    // of the formula, the more the scores differ, and so the more they count against the search's other measures.
    std::vector<double> priorities() const;

private:
    void offer(ordering::Order order);
    std::vector<int> depths() const;

    int variables_;
    Pacer& pacer_;
    ordering::Graph graph_;
    ordering::Order order_;
    ordering::Cost cost_;
    std::uint64_t seed_ = 0;
};

// The counted variables, from the middle of a decomposition outwards.
std::vector<int> by_priority(const Formula& formula, const std::vector<double>& priorities);

}  // namespace bucketwise::counting
