// An order in the form that is cheapest to change: a binary tree that multiplies cliques together two at a time.
#pragma once

#include <array>

#include "ordering/graph.hpp"
#include "ordering/random.hpp"

namespace bucketwise::ordering {

// A branch decomposition of a connected graph of one block. Each node has a message, which is the variables that occur
// both under it and elsewhere, and each inner node has a bag, which is its children's messages together. A rotation
// changes one message and two bags. The moves are those of Kalachev, Panteleev and Yung's annealing of tensor networks.
class BranchDecomposition {
public:
    // A bag costs its entries, or their square where only the widest bag counts.
    BranchDecomposition(const Graph& graph, const Order& order, bool by_width);

    // Offers every inner node one rotation. One that multiplies its two bags' cost by r passes with probability
    // exp(-log2(r) / temperature). The ratio is local, so light parts of the tree stay as mobile as heavy ones.
    void sweep(Random& random);
    void set_temperature(double temperature);

    // Remembers the tree if it is the cheapest so far.
    void keep_if_best();

    // An order with no bucket larger than a bag of the cheapest tree.
    Order best_order() const;

    // In counted seconds (common/budget.hpp). The first includes the cooling schedule and reading the best order.
    double building_work() const { return 200e-6 + 1.2e-6 * double(nodes_.size()); }
    double sweep_work() const { return leaf_count() * (18e-9 + 2.8e-9 * double(groups_.size())); }

private:
    using Word = std::uint64_t;

    struct Node {
        std::array<int, 2> children{};
        int parent = -1;
        double cost = 0;
    };

    // Variables of one size within one word. Bits are assigned in order of size, so there are few of these.
    struct BitGroup {
        int word;
        int weight;
        Word mask;
    };

    Word* message(int node) { return messages_.data() + node * words_; }
    void add(Word* set, int vertex) const { set[bit_[vertex] / 64] |= Word{1} << bit_[vertex] % 64; }
    int leaf_count() const { return static_cast<int>(leaves_.size()); }
    int root() const { return static_cast<int>(nodes_.size()) - 1; }
    double cost_of(int weight) const;
    int weigh(const Word* a, const Word* b) const;
    void assign_bits();
    void build_tree(const Order& order);
    void trim_messages();

    const Graph& graph_;
    const bool by_width_;
    const std::size_t words_;
    std::vector<std::vector<int>> leaves_;  // cliques that cover the edges
    std::vector<int> bit_;
    std::vector<BitGroup> groups_;
    std::vector<Node> nodes_, best_;  // the leaves first and the root last
    std::vector<Word> messages_;
    int heaviest_ = 0;  // the weight of the largest bag at the start; costs are relative to it
    std::pair<double, double> best_cost_{INFINITY, INFINITY};
    std::array<double, 256> acceptable_ratios_{};
};

}  // namespace bucketwise::ordering
