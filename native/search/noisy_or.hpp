// A noisy-OR as one function of the search, however many causes it has.
//
// An assignment of some of the causes gives a pair of weights: with the effect still absent, and with it present. What
// the other causes make of a pair is linear in it, so only the pairs on the convex hull can lead to a least cost. Those
// are few, and so the least cost for each state of each cause is found exactly, in one pass each way.
#pragma once

#include <array>
#include <span>
#include <vector>

namespace bucketwise::search {

struct Network;
struct Table;

struct NoisyOr {
    using Ends = std::array<double, 2>;  // the costs of an absent and of a present effect

    // One state of one axis. The effect is absent with probability exp(-the sum of the causes' terms).
    struct State {
        static State of_cause(double term);
        static State of_output(bool absent, bool present) { return {0, double(absent), double(present)}; }

        double term = 0;
        double absent = 1, present = 0;  // of a cause: exp(-term), and the rest. Of the output: 1 if that end counts
        double cost = 0;                 // is added to the function
    };

    // `finish`, without the ends that a state of the output does not count.
    Ends ends(const State& output_state) const;
    // The weights of the two ends add up. `sum` is that of the terms beside `start`.
    double cost(double sum, Ends ends) const;

    double start = 0;  // the term of the leak, and of the causes that are settled
    Ends finish{};
    int output = -1;            // the axis whose state says which ends count, if there is one
    std::vector<State> states;  // of each axis, end to end
};

// The least that a noisy-OR's cost rises from one state of its output to another.
double least_output_rise(const Network& network, const Table& table, const double* messages, int from, int to);

// The marginals of a network's noisy-ORs, during one pass over its variables.
class NoisyMarginals {
public:
    // The messages of an axis may change only after its own marginal has been asked for.
    void begin(const Network& network, const double* messages, bool forward);

    // The function's least cost for each state of one axis, with the messages of the others. It errs only downwards.
    void marginal(const Table& table, int position, double* out);

private:
    struct Point {
        double absent, present;
    };

    // Points by falling `absent`, each of which weighs exp(-cost) times as much. With no point it is forbidden.
    struct Hull {
        std::size_t first = 0, count = 0;
        double cost = 0;
    };

    struct Cursor {
        std::vector<Point> points;  // of `earlier`
        Hull earlier;               // of the axes that the pass has left behind
        int passed = 0;
        std::size_t later = 0;  // its first entry in `later_`
    };

    Hull extended(const Table& table, int position, const Point* points, Hull hull, std::vector<Point>& out);
    double least(const Cursor& cursor, const Hull& later, const NoisyOr::State& cause, NoisyOr::Ends finish) const;

    const Network* network_ = nullptr;
    const double* messages_ = nullptr;
    bool forward_ = true;
    std::vector<Cursor> cursors_;
    std::vector<Hull> later_;  // for each axis, the hull of those that the pass comes to after it
    std::vector<Point> points_, merged_, mapped_, spare_, passed_;
};

}  // namespace bucketwise::search
