// Finding an assignment that no forbidden entry rules out, or proving that there is none, with the satisfiability
// solver. Branch and bound learns nothing from its failures, so it can miss such an assignment for very long.
#pragma once

#include "sat/sat.hpp"
#include "search/network.hpp"

namespace bucketwise::search {

class Feasibility {
public:
    // Each forbidden entry is a clause. A variable of two states is one proposition; any other has one for each state.
    Feasibility(const Network& network, double learned_bytes);
    static double bytes_for(const Network& network);  // before it has learned anything

    Verdict advance(double more_work);
    double work() const;
    States states() const;  // once it is satisfiable

private:
    Literal literal(int variable, int state) const;
    std::vector<Clause> clauses() const;

    const Network& network_;
    std::vector<int> first_proposition_;
    Pacer pacer_;
    Sat sat_;
};

}  // namespace bucketwise::search
