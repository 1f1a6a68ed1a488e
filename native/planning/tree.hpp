// The buckets of an order as a tree of binary steps, which rotations then fuse and rebalance.
#pragma once

#include <functional>

#include "planning/program.hpp"

namespace bucketwise {

// What the second pass computes.
struct Wanted {
    Scope marginals;
    std::vector<int> derivatives;  // of the value, by these leaves
    bool choices = false;          // the best assignment, by steps of the program and not by a traceback after it
    // Above 0, the first pass keeps a table only where the tables below it have this many times its entries. The second
    // pass computes the others again, one segment at a time.
    double checkpointing = 0;
};

class Tree {
public:
    // `levels[v]` is the block of a variable in `order`, and `operators[level]` eliminates it. The root's scope is
    // `keep`. Every other variable is assigned, and leaves the scopes.
    Tree(std::vector<Index> sizes, std::vector<Layout> scopes, const Scope& order, const std::vector<int>& levels,
         std::vector<Op> operators, Scope keep);

    // Sweeps of rotations, cooling from `heat` to none. An entry of a table larger than `most_entries` counts many
    // times over. Steps below `focus` times the whole cost are left alone. Returns its work, in visits to a variable of
    // a scope.
    double rotate(int sweeps, double heat, double focus, double most_entries, std::uint64_t seed);

    void assign(int variable);  // takes a variable out of every scope
    double seconds() const;     // of the first pass, on one thread
    double largest() const;     // entries of the largest table

    std::vector<double> time_shares() const;  // for each variable, of the steps that hold it
    Scope cutset(double most_entries, const std::vector<double>& favour, std::size_t count) const;  // see cutset.hpp

    int size() const { return int(nodes_.size()); }

    // Writes the steps. Returns the slots of the value, the marginals and the derivatives. `leaf` supplies a leaf's
    // slot, given the layout that its consumer would like; `labels` renames the variables for the builder.
    using Leaf = std::function<int(int leaf, Layout layout)>;
    std::vector<int> lower(Builder& builder, const Leaf& leaf, const Wanted& wanted, bool waves,
                           const Scope& labels = {}) const;

    const Layout& source_scope(int leaf) const { return sources_[leaf]; }

private:
    struct Node {
        Layout scope;
        int left = -1, right = -1;  // none in a leaf, or in the constant 1
        int level = -1;
        int source = -1;  // of a leaf
        double entries = 1, terms = 1;
    };
    class Lowering;

    int add(Node node);
    int join(int left, int right, int level, const std::vector<int>& levels, std::vector<int>& uses);
    int multiply(const std::vector<int>& bucket, int level, const std::vector<int>& levels, std::vector<int>& uses);
    void renumber();
    void measure(Node& node) const;
    double seconds_of(const Node& node) const;
    bool try_rotation(int parent, bool left_child, bool left_stays, double tolerance, double most_entries);
    bool is_one(int node) const { return nodes_[node].source < 0 && nodes_[node].left < 0; }

    std::vector<Index> sizes_;
    std::vector<Layout> sources_;
    std::vector<Op> operators_;
    Scope keep_;
    std::vector<Node> nodes_;
    std::vector<int> leaves_;  // the node of each source
    int root_ = -1;

    std::vector<std::uint64_t> marks_;
    std::uint64_t stamp_ = 0, visits_ = 0;
    Scope trial_;
};

// The product of these slots, with every variable outside `scope` eliminated by `op`. Small tables go first.
// The steps are regrouped from an elimination order that starts with the variables `first`.
int contract(Builder& builder, Op op, const std::vector<int>& slots, const Scope& scope, const Scope& first);

}  // namespace bucketwise
