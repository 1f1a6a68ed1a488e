// One round of tightening a root's bound.
//
// Plain sweeps stall well below the best bound. So the minima are softened, by a temperature that falls with each
// sweep, and the messages keep their momentum, which takes far fewer sweeps to carry cost across a large network.
#pragma once

#include "search/tree.hpp"

namespace bucketwise::search {

// A few plain sweeps. Large networks get fewer once the turn is over.
void sweep_cold(Node& node, double cutoff, double quantum, BranchAndBound& searcher);

class Cooling {
public:
    // `gap` is about how far the bound may rise.
    Cooling(std::shared_ptr<Node> node, int hot_sweeps, double gap);

    bool advance(const Incumbents& incumbents, BranchAndBound& searcher);  // one step; true once the round has ended

    const std::shared_ptr<Node> node;
    const bool is_hot;

private:
    int sweeps_left_;
    double temperature_, factor_;
    std::vector<double> earlier_;  // the messages two sweeps ago
};

}  // namespace bucketwise::search
