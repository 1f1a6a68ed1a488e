// Counting by building one decision diagram of a circuit. Its gates are applied bottom up, as fault-tree programs do
// (Rauzy 1993), and its hidden inputs go by bucket elimination over diagrams (Pan and Vardi 2004).
#pragma once

#include <memory>

#include "counting/bdd.hpp"
#include "counting/circuit.hpp"

namespace bucketwise::counting {

class Diagram {
public:
    // `walk` lists each node that is needed after its operands; the order of the inputs in it is that of the levels.
    // Each soft clause of several literals has the weight 1. It throws `OutOfRoom` as `Bdds` does.
    Diagram(const Formula& formula, const Circuit& circuit, std::vector<int> walk, Pacer& pacer);

    // Goes on until the diagram is whole, and then returns true; or until it has taken about so many steps in all.
    bool build(std::int64_t most_steps);

    void value(Real& value);
    void value(Natural& value);  // only where no literal has a weight

    // After a `Real` value that is not zero. Only the counted inputs are drawn.
    void add_chances(Chances& chances);
    void draw(std::uint64_t seed, Draws& draws);

    Bdds bdds;

private:
    using Edge = Bdds::Edge;

    // A function that waits in a bucket.
    struct Term {
        int place;               // in `edges_`
        std::vector<int> scope;  // the places in `order_` of the inputs that it may depend on, sorted
    };

    Edge edge(Literal literal) const;
    void apply(int node);
    void fill_buckets();
    void eliminate(std::size_t bucket);
    const Real& share(Edge edge);
    Real branch_share(Edge edge, bool high);

    const Formula& formula_;
    const Circuit& circuit_;
    Pacer& pacer_;
    std::vector<int> walk_, inputs_, levels_;  // `inputs_` by level, and `levels_` by input
    std::vector<int> readers_;                 // by node: how many still need its function
    std::vector<Edge> edges_;                  // by node, and then for the terms
    std::vector<int> order_;                   // of elimination: hidden inputs first
    std::vector<std::vector<Term>> buckets_;   // one more takes the constants
    std::size_t done_ = 0;                     // of the walk, and then of the buckets
    std::size_t folded_ = 0;                   // of the operands of the gate in hand
    std::vector<Real> chances_;                // by literal of an input: its part of both literals' weight
    std::vector<Real> shares_;                 // by edge: the probability of its function under those
};

// Whether a diagram stands a chance against the search: where most clauses are gates, or a projection is sparse.
bool suits_diagram(const Formula& formula, const Circuit& circuit);

// Whether it is nearly all gates, over inputs with weights. A diagram is then likelier to win than the search.
bool resembles_fault_tree(const Formula& formula, const Circuit& circuit);

// The first of several orders to finish, when they take turns. It throws `OutOfRoom` if none can.
std::unique_ptr<Diagram> compiled(const Formula& formula, const Circuit& circuit, double bytes, Pacer& pacer);

}  // namespace bucketwise::counting
