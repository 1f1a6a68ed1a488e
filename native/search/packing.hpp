// Branch and bound for packing problems, such as cliques, auctions and the choice of requests to serve.
//
// In these, each variable has a state in which all its tables cost nothing. Its other states are choices, which save
// some cost but clash with other choices. Each node covers the open choices with groups that exclude each other, and
// a group can save no more than its best member: the colouring bound of maximum clique search, on bit sets (San
// Segundo and others 2011), with a choice's saving split among several groups (Warren and Hicks 2006).
#pragma once

#include "search/bit_matrix.hpp"
#include "search/companion.hpp"

namespace bucketwise::search {

class PackingSearch : public Companion {
public:
    // It is done at once if the network is of another kind, or needs more than so many bytes.
    PackingSearch(const Network& network, Goal goal, const Precision& precision, double bytes);

    double advance(double work) override;

private:
    struct Choice {
        int variable, state;
        double saving;
    };

    // A cost for taking all of some choices, which is too low to make two of them exclusive.
    struct Penalty {
        std::vector<int> choices;
        double cost;
    };

    struct Level {
        double cost;  // if no more choices are taken
        std::vector<Word> open;
        std::vector<std::pair<int, double>> branches;  // a choice, and the most that it and the earlier ones can save
        std::size_t all_branches, trail;
        int taken = -1;
    };

    bool find_free_states(const Network& network);
    void find_clashes(const Network& network);
    std::vector<int> smallest_last() const;
    void cover(Level& level, double needed);
    void take(Level& parent, Level& child);
    void release(Level& level);
    void measure();
    double cutoff() const { return goal_.cutoff() + error_; }

    Goal goal_;
    double error_ = 0;  // savings are subtracted, so a huge one would round the others away
    States states_, free_;
    std::vector<Choice> choices_;
    std::size_t words_ = 0;
    BitMatrix rivals_;  // for each choice, those that exclude it
    std::vector<Penalty> penalties_;
    std::vector<std::vector<int>> penalties_of_;

    std::vector<Level> levels_;
    int depth_ = 0;
    std::vector<std::pair<int, double>> trail_;  // savings as they were before a penalty
    std::vector<double> unsplit_;
    std::vector<Word> uncovered_, candidates_;
    std::vector<int> group_;
    double work_ = 0;
};

}  // namespace bucketwise::search
