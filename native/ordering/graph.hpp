// The primal graph, and what an elimination order costs on it.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

namespace bucketwise::ordering {

constexpr int ABSENT = -1;  // the level of a variable that is left out of every scope
constexpr int KEPT = -2;    // the level of a variable that counts in buckets but is never eliminated

using Order = std::vector<int>;  // first eliminated first

// log2 of a number of entries, in fixed point, so that adding and subtracting variables never drifts.
using Bits = std::int64_t;
constexpr double ONE_BIT = 0x1p36;

// The entries that `bits` stand for. They saturate, so that sums stay finite on hopeless graphs.
inline double entries(Bits bits) { return std::round(std::exp2(std::min(bits / ONE_BIT, 960.0))); }

struct Graph {
    Graph(std::vector<int> sizes, const std::vector<std::vector<int>>& scopes, std::vector<int> levels);

    int count() const { return static_cast<int>(sizes.size()); }
    std::span<const int> neighbours(int vertex) const {
        return {adjacent.data() + starts[vertex], adjacent.data() + starts[vertex + 1]};
    }

    std::vector<int> sizes;
    std::vector<int> levels;  // level 0 is eliminated first
    std::vector<Bits> bits;
    int eliminated = 0;  // how many vertices an order lists
    std::vector<std::size_t> starts;
    std::vector<int> adjacent;
};

struct Cost {
    int induced_width = 0;
    double work = 0;     // the entries of all buckets
    double largest = 1;  // the entries of the largest message
};

// By induced width and then work, or by work alone.
inline bool no_worse(const Cost& cost, const Cost& other, bool by_width) {
    if (by_width && cost.induced_width != other.induced_width) return cost.induced_width < other.induced_width;
    return cost.work <= other.work;
}

// Where each vertex stands in `order`. Those not listed come after all. Throws unless the order is complete.
std::vector<int> positions(const Graph& graph, const Order& order);

// For each position, the position of the bucket that receives its message, or order.size() where none does.
std::vector<int> elimination_tree(const Graph& graph, const Order& order, const std::vector<int>& position);

// An order with the same elimination tree, in which each subtree is one run and the larger ones come first.
Order postorder(const Graph& graph, const Order& order);

struct MessageSize {
    int variables = 0;
    Bits bits = 0;
};

// What each position sends. Takes nearly linear time in the graph's edges, however many edges the order fills in.
std::vector<MessageSize> message_sizes(const Graph& graph, const Order& order);

Cost measure(const Graph& graph, const Order& order);

// The most neighbours that any vertex has later in the order, before any edge is filled in.
int width(const Graph& graph, const Order& order);

}  // namespace bucketwise::ordering
