// Branch and bound under the semidefinite relaxation, for networks of pairs of two-state variables: maximum cuts,
// spin glasses and quadratic binary programs. Where many cycles are frustrated, no local bound comes near it.
#pragma once

#include "search/companion.hpp"
#include "search/semidefinite.hpp"

namespace bucketwise::search {

class QuadraticSearch : public Companion {
public:
    // It is done at once if the network is of another kind, or needs more than so many bytes.
    QuadraticSearch(const Network& network, Goal goal, bool is_whole, double bytes);

    double advance(double work) override;

private:
    struct Subproblem {
        Relaxation relaxation;
        std::vector<int> variables;  // the network's, for each of the relaxation's but the first, which is state 0
        States states;               // of the fixed ones
        double bound, share;         // the second is its part of the tree
        double estimate = -FORBIDDEN;
        int rounds = 0;
    };

    void round(const Subproblem& subproblem);
    void branch();

    Goal goal_;
    const bool is_whole_;
    std::vector<Subproblem> stack_;
    double work_ = 0;
};

}  // namespace bucketwise::search
