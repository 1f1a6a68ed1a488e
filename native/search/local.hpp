// Local search for incumbents: large neighbourhoods solved exactly, annealing, and fusion of the two's results.
#pragma once

#include <optional>

#include "search/annealing.hpp"
#include "search/tree.hpp"

namespace bucketwise::search {

// Improves one set of incumbents.
class Descent {
public:
    // `base` holds the incumbents' network. Its messages, which rule nothing out by cost, give each search a start.
    void step(const Node& base, Incumbents& incumbents, BranchAndBound& searcher);

    double work() const { return neighbourhoods_.work + annealing_.work; }
    double work_at_success() const { return work_at_success_; }

private:
    bool move(const Node& base, States& states, const Precision& precision, BranchAndBound& searcher);
    void free_neighbourhoods(const Node& base, Incumbents& incumbents, BranchAndBound& searcher);
    void anneal(const Node& base, Incumbents& incumbents, BranchAndBound& searcher);

    // A method gets more of the time the more lately it has found something.
    struct Record {
        double work = 0, at_success = 0;
    } neighbourhoods_, annealing_;
    double size_ = 8;  // of a neighbourhood, in variables
    double work_at_success_ = 0;
    int runs_ = 0;
    std::optional<Annealer> annealer_;
};

// Once the incumbents stop improving, two thirds of the work goes to a rival that starts afresh. It settles in another
// valley, and its best parts are then fused into them.
class LocalSearch {
public:
    void step(const Node& base, Incumbents& incumbents, BranchAndBound& searcher);

private:
    struct Rival {
        Rival(const Network& network, Precision precision) : incumbents(network, precision, 1) {}

        Incumbents incumbents;
        Descent descent;
    };

    Descent descent_;
    std::optional<Rival> rival_;
    double rivals_work_ = 0;
};

// Searches all mixtures of an assignment and the best one.
void fuse(const Node& base, const States& states, Incumbents& incumbents, BranchAndBound& searcher);

}  // namespace bucketwise::search
