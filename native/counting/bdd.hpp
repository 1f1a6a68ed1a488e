// Reduced ordered binary decision diagrams with complemented edges (Bryant 1986; Brace, Rudell and Bryant 1990).
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "common/pacer.hpp"

namespace bucketwise::counting {

// All the diagrams under one order of the variables. Level 0 is at the top.
class Bdds {
public:
    // Twice a node's number, plus 1 for the negation of its function.
    using Edge = std::uint32_t;
    static constexpr Edge ONE = 0, ZERO = 1;

    // A node has a higher number than its children. `high` is never negated.
    struct Node {
        int level;
        Edge low, high;
    };

    struct OutOfSteps {};

    // An operation throws `OutOfRoom` beyond `most_bytes`, and `OutOfSteps` beyond `most_steps` in all.
    Bdds(int levels, Pacer& pacer);

    Edge variable(int level) { return make(level, ZERO, ONE); }
    Edge conjoin(Edge one, Edge other);
    Edge conjoin_without(Edge one, Edge other, int level);  // and then quantify that level's variable existentially

    int level(Edge edge) const { return nodes_[edge / 2].level; }
    Edge child(Edge edge, bool high) const {
        return (high ? nodes_[edge / 2].high : nodes_[edge / 2].low) ^ (edge & 1);
    }
    std::vector<int> support(Edge edge);  // the levels that it depends on
    std::size_t size() const { return nodes_.size(); }
    std::int64_t steps() const { return steps_; }

    // Frees the nodes that these edges do not reach, and renumbers the others. Unless `always`, only where that pays.
    bool collect(std::span<Edge> roots, bool always = false);

    double bytes() const;  // the most that it has held

    double most_bytes = 0;
    std::int64_t most_steps = 0;

private:
    struct Memo {
        Edge one = ONE, other = ONE;
        int without = 0;
        Edge result = ONE;
    };

    Edge make(int level, Edge low, Edge high);
    Memo& memo(Edge one, Edge other, int without);
    Edge cofactor(Edge edge, int top, bool high) const { return level(edge) == top ? child(edge, high) : edge; }
    void index(std::size_t slots);
    void step();
    double most_nodes() const;

    std::vector<Node> nodes_;
    std::vector<std::uint32_t> slots_;  // a hash table of the nodes' numbers
    std::vector<Memo> memos_;           // of recent operations
    std::size_t kept_ = 0, peak_ = 0;   // nodes: after the last collection, and before any
    std::int64_t steps_ = 0;
    Pacer& pacer_;
};

}  // namespace bucketwise::counting
