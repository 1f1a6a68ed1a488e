// The record of a search, as a circuit of sums and products (decision-DNNF: Huang and Darwiche 2007). One pass from its
// root gives the probability of every asked clause, or any number of draws.
#pragma once

#include <deque>
#include <mutex>

#include "counting/components.hpp"
#include "counting/elimination.hpp"

namespace bucketwise::counting {

// Any number of threads may add nodes. A node is added after its parts, so it has a higher number.
class Trace {
public:
    enum Kind : unsigned {
        LITERAL,    // that holds
        FREE,       // a variable that no clause is left to constrain
        FALSIFIED,  // a soft clause, by its place among the chances
        PART,       // a node
    };
    struct Item {
        Item(Kind kind, int number) : kind(kind), number(number) {}

        Kind kind : 2;
        unsigned number : 30;
    };
    using Items = std::vector<Item>;

    // Adding a node throws `OutOfRoom` once they take more than `bytes`.
    Trace(const Incidence& incidence, bool for_draws, double bytes);

    // Whether a variable's value matters to the pass.
    bool follows(int variable) const { return followed_[variable]; }

    int all(const Real& value, const Items& items);  // a product
    Item either(int one, int other);                 // a sum
    int eliminated(const Real& value, const Elimination& run, const Formula& component, double most_seconds);

    void add_chances(int root, Chances& chances, Pacer& pacer) const;
    void draw(int root, std::uint64_t seed, Draws& draws, TableMemory& memory, Pacer& pacer) const;

    const bool for_draws;

private:
    // A component that the kernels counted. For draws they run again, since its tables are too large to keep.
    struct Leaf {
        std::vector<std::pair<int, Real>> chances;
        Formula component;
        double most_seconds;
    };

    struct Node {
        Real value;
        Items items;
        bool is_sum = false;
        int leaf = -1;
    };

    int add(Node node, double more_bytes = 0);

    const Incidence& incidence_;
    const std::vector<Real> weights_;  // by literal
    std::vector<char> followed_;
    double bytes_left_;
    std::mutex mutex_;
    std::deque<Node> nodes_;
    std::deque<Leaf> leaves_;
};

}  // namespace bucketwise::counting
