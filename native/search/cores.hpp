// Optimising by clause learning: OLL (Morgado, Dodaro and Marques-Silva 2014).
//
// It assumes that no price is paid. A core is a set of those assumptions that cannot all hold, so its least price is
// added to the bound, and new literals that count how many of them fail take that price over.
#pragma once

#include "sat/sat.hpp"
#include "search/companion.hpp"
#include "search/encoding.hpp"

namespace bucketwise::search {

class CoreSearch : public Companion {
public:
    // Unless it is `priced`, it only finds an assignment that no table forbids, or proves that there is none.
    CoreSearch(const Network& network, Goal goal, bool priced, double learned_bytes);

    double advance(double work) override;

private:
    // A node of a totalizer (Bailleux and Boufkhad 2003). `at_least[k]` holds if more than k of its leaves do.
    struct Counter {
        int left, right, leaves;
        Clause at_least;
    };

    // A price for more than `count` of a counter's leaves.
    struct Excess {
        int counter = -1, count = 0;
        double price = 0;
    };

    void charge(Literal literal, double price);
    void group_exclusive();
    void take_model();
    void take_core(Clause core);
    void shrink(Clause& core);
    void release_waiting();
    bool lower_stratum();
    int counter_of(std::span<const Literal> leaves);
    void extend(int counter, int count);

    Goal goal_;
    Encoding encoding_;
    Pacer pacer_;
    Sat sat_;
    const bool priced_;

    std::vector<double> prices_;    // by literal
    std::vector<Excess> excesses_;  // by literal: what takes over the price of a counter's output
    Clause priced_literals_;
    std::vector<Counter> counters_;
    std::vector<Excess> waiting_;  // priced once the cores among the present literals have run out (Berg and Järvisalo)
    double paid_, stratum_ = FORBIDDEN;  // only prices of at least `stratum_` are assumed unpaid
};

}  // namespace bucketwise::search
