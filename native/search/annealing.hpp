// Simulated annealing over single variables, and over pairs where one must make way for the other, as in a permutation.
// It takes summed variables for maximised ones.
#pragma once

#include "ordering/random.hpp"
#include "search/network.hpp"

namespace bucketwise::search {

class Annealer {
public:
    // No entry counts for more than `most`, so that a run can pass through forbidden ones.
    Annealer(const Network& network, double most);

    // Begins a run of this many sweeps. `warmth` scales its first temperature.
    void start(States states, int sweeps, double warmth, ordering::Random& random);

    // Goes on for about `budget`, and adds what it does to `work`. True once the run has ended.
    bool advance(double budget, double& work, ordering::Random& random);

    bool is_running() const { return sweeps_left_ > 0; }
    const States& best() const { return best_; }

private:
    // The neighbour that makes way, the state that it takes, and the rise in cost from both moves.
    struct Ejection {
        int variable = -1, state = 0;
        double rise = FORBIDDEN;
    };

    Ejection ejection(int variable, int state);
    bool try_ejection(int variable, double temperature, ordering::Random& random);
    bool sweep(double temperature, ordering::Random& random);
    void move(int variable, int state);
    void reset(States states);
    void quench(ordering::Random& random);

    const Network& network_;
    double most_ = 0;
    bool has_exclusions_ = false;  // whether a table of two variables forbids anything
    States states_, best_;
    std::vector<std::size_t> offsets_;  // of each table's present entry
    std::vector<int> strides_;          // by axis
    std::vector<double> fields_;        // for each state, the cost of its variable's tables if it were taken
    double cost_ = 0, best_cost_ = 0, temperature_ = 0, cooling_ = 1, work_ = 0;
    int sweeps_left_ = 0, half_ = 0;
};

}  // namespace bucketwise::search
