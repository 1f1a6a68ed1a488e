// Two kinds of sequential Monte Carlo over a cutset: the variables of split buckets, and of the buckets that hear from
// those. Given the cutset, the rest is summed exactly.
//
// A guided run draws the variables against the elimination order, with mini-bucket messages standing in for those not
// yet drawn. A split bucket multiplies a particle's weight by the true sum over its variable and divides it by the
// bucket's messages, which Hölder's inequality keeps at 1 or less.
//
// Where strong ties frustrate each other, those messages mislead. An annealed run (Neal 2001; Hukushima and Iba 2003)
// does without them: it starts from uniform states, and raises the tables' power from 0 to 1 between Gibbs sweeps.
//
// Near a phase transition both kinds can miss a narrow mode that holds most of the sum. So simulated annealing finds a
// few good assignments, the anchors, and further annealed runs start around each. Every run reports how its weight is
// spread over the distances from each anchor, which shows whether one kind of run finds weight where another has none.
#pragma once

#include <cstdint>

#include "minibuckets/messages.hpp"

namespace bucketwise::sampling {

using namespace minibuckets;

constexpr int MOST_PARTICLES = 1 << 16;
constexpr int MOST_ANCHORS = 4, DISTANCES = 32;  // the distances from an anchor are counted in so many equal ranges
constexpr int COOLING_SWEEPS = 12;               // of the search for anchors

// What a run does: guided if `sweeps` is 0, and otherwise annealed, from around an anchor or else from uniform states.
struct Method {
    int particles, sweeps = 0, anchor = -1;
};

// Where a function's entries are, for the states of the variable being drawn.
struct Lookup {
    const double* logs;
    std::size_t stride;                               // of that variable
    std::vector<std::pair<int, std::uint32_t>> axes;  // the other variables, with their strides
};

struct Draw {
    int variable;
    std::vector<Lookup> terms;     // add up to the logarithm of the variable's conditional, but for a constant
    std::vector<Lookup> messages;  // of a split bucket
    double scale = 0;              // of those messages
    bool weighs = false;           // whether the sum of the terms changes a particle's weight
};

class Sampler {
public:
    // `conditionals` are the tables of variables with nothing observed below them, parents first, each with its child
    // as the first variable. With `marginals`, a run also gives every variable's marginal.
    //
    // A proposal that has sent no messages gives forward sampling: each variable is drawn from the tables in its
    // bucket.
    Sampler(const MiniBuckets& proposal, std::vector<Function> conditionals, bool marginals);
    Sampler(const Sampler&) = delete;

    // Chooses the anchors. Returns the logarithm of each one's weight over the bound, heaviest first.
    std::vector<double> find_anchors(int particles, std::uint64_t seed, const Proceed& proceed);

    // One independent run of a population. `result` gets the logarithm of an unbiased estimate of the sum over its
    // bound, the most that this logarithm fell at one split bucket, the share of the weight at each distance from each
    // anchor, and then the marginals end to end. False if it was stopped.
    bool run(Method method, std::uint64_t seed, std::span<double> result, const Proceed& proceed) const;

    std::size_t result_size() const { return starts_.back(); }
    std::size_t particle_bytes() const;
    double particle_reads(int sweeps) const;  // of table entries

private:
    template <class State>
    class Population;

    struct Anchor {
        std::vector<int> states;                  // for each draw of the cutset
        std::vector<std::vector<double>> nearby;  // likewise, the logarithm of its conditional given the others' states
    };

    Anchor anchor_at(std::vector<int> states) const;
    Lookup lookup(const Function& function, int variable) const;

    const std::vector<int>& sizes_;
    const std::vector<Function> conditionals_;
    const bool marginals_;
    std::vector<Draw> cutset_;
    std::vector<Draw> sweep_;     // each variable of the cutset given the others
    std::vector<Draw> rest_;      // the other variables, if marginals are wanted
    std::vector<Lookup> tables_;  // over the cutset: the model's own, and the messages of exact buckets
    double scale_ = 0;            // of the messages of the other buckets
    double strength_ = 0;         // the mean span of those tables' logarithms
    double constant_ = 0;         // without messages, the logarithm of the tables that have no variable
    std::vector<Anchor> anchors_;
    std::vector<std::size_t> last_read_;  // for each variable, the last draw of the cutset that reads it
    std::vector<std::size_t> starts_;     // of each variable's marginal in a result
    bool narrow_;                         // each state fits a byte
};

}  // namespace bucketwise::sampling
