// The gates that a formula's clauses spell out, as in a fault tree.
#pragma once

#include "counting/formula.hpp"

namespace bucketwise::counting {

// Its nodes are the formula's variables, and then its gates. A literal is a node or its negation.
struct Circuit {
    // The formula's clauses are tidy. A variable that has a weight is an input.
    Circuit(const Formula& formula, Pacer& pacer);

    int nodes() const { return int(gates.size()); }
    bool is_input(int node) const { return node < std::ssize(wires) && wires[node] == positive(node); }

    // By node: the literals of earlier nodes of which it is the disjunction. None for a variable or an unused gate.
    std::vector<Clause> gates;
    std::vector<int> readers;          // by node: how many gates, constraints and asked clauses have it
    std::vector<Literal> wires;        // by variable: the literal or constant that it equals in every model
    std::vector<Literal> constraints;  // the inputs extend to a model, in just one way, exactly if these all hold
};

}  // namespace bucketwise::counting
