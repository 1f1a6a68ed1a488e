// A network as clauses, with a price on some literals.
#pragma once

#include "sat/clause.hpp"
#include "search/network.hpp"

namespace bucketwise::search {

// A variable of two states is one proposition. Any other has one for each state, and several of those may be true at
// once: any of them will do, since the clauses only ever forbid states or put a price on them. Noisy-ORs are left out.
struct Encoding {
    // Each forbidden entry is a clause. With `priced`, so is each entry that costs anything.
    Encoding(const Network& network, bool priced);
    static double bytes_for(const Network& network, bool priced);  // with a solver that has learned nothing yet

    Literal literal(int variable, int state) const;

    std::vector<int> first_proposition{0};  // of each variable
    int propositions = 0;
    std::vector<Clause> clauses;
    std::vector<std::pair<Literal, double>> prices;  // each is paid if its literal holds
    double constant;
};

}  // namespace bucketwise::search
