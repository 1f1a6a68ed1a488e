// A lower bound on a network's least cost by dual decomposition, and the states that it rules out.
//
// Messages move cost between the tables that share a variable, which changes no assignment's total and leaves no entry
// below zero. What has left the tables for good is the bound. The schedule is Kolmogorov's sequential reweighted
// message passing. Forbidden entries spread along the way, as in arc consistency.
#pragma once

#include <array>

#include "search/network.hpp"

namespace bucketwise::search {

struct Dual {
    Dual() = default;
    explicit Dual(const Network& network);

    // One pass over the variables, in the other direction than the last. States that cannot stay below the cutoff die.
    // Plain minima can agree well below the best bound; a `temperature` softens them, to get past that.
    // `noisy_marginals` is the calling thread's working space, which is too large for each node to keep its own.
    void sweep(const Network& network, NoisyMarginals& noisy_marginals, double cutoff, double quantum,
               double temperature = 0);

    // Moves the messages on by a multiple of their change since `earlier`, which becomes what they were. The bound
    // holds again only after a sweep without a cutoff.
    void extrapolate(std::vector<double>& earlier, double momentum, double quantum);

    // Dead-end elimination (Goldstein): a state dies if the variable's best one is as good whatever the others are.
    void remove_dominated(const Network& network);

    // The states that look best, each chosen in the light of those before it. They may be forbidden.
    States rounded(const Network& network, NoisyMarginals& noisy_marginals) const;

    int best_state(const Network& network, int variable) const;
    std::vector<int> live_states(const Network& network, int variable) const;
    void remove(const Network& network, int variable, int state);
    std::size_t bytes() const {
        return 8 * (2 * messages.size() + 2 * beliefs.size() + offsets.size()) + 4 * last_.size();
    }

    double bound = 0;              // FORBIDDEN once some variable has no state left
    int dead = 0;                  // states
    std::vector<double> messages;  // added to the tables, and taken from the variables' own costs
    std::vector<double> beliefs;   // for each state: about how far above the bound it is, or FORBIDDEN if it is dead
    std::vector<double> offsets;   // each variable's part of the bound

private:
    template <int SIZE, class Minimum>
    void update(const Network& network, NoisyMarginals& noisy_marginals, int variable, double cutoff, double quantum,
                Minimum minimum);
    void allow_for_sum(const Network& network, int variable);

    std::vector<double> own_;        // the variables' costs, less what summing over one can gain on its best state
    std::vector<double> marginals_;  // of each table on each axis, without that axis's message
    std::vector<int> last_;          // for each table, the variable whose marginal is up to date
    std::array<std::vector<double>, 2> rooms_;
    std::vector<double> shares_;
    bool forward_ = true, softened_ = false;
};

}  // namespace bucketwise::search
