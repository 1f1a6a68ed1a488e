// What the satisfiability solver alone can do with a formula's models: list them, complete them, and estimate their
// sum.
#pragma once

#include "counting/formula.hpp"
#include "ordering/random.hpp"

namespace bucketwise::counting {

// One model for each assignment of the counted variables that has any. A branch is entered only with a model in hand.
class Listing {
public:
    Listing(const Formula& formula, double bytes, Pacer& pacer)
        : formula_(formula), sat_(formula.solver(bytes, pacer)) {}

    // Whether there is one more, which `sat` then has.
    bool next();
    const Sat& sat() const { return sat_; }

private:
    struct Decision {
        Literal literal;
        bool is_second;
    };

    const Formula& formula_;
    Sat sat_;
    std::vector<Decision> decisions_;
    bool has_begun_ = false;
};

// Gives the solver a model that has the values of a draw. They must be those of some model.
void complete(Sat& sat, const Draws& draws, std::int64_t draw);

// An unbiased estimate of the formula's value by stochastic enumeration (Rubinstein 2013; Ermon, Gomes and Selman
// 2012). It lists the assignments of one counted variable after another, and keeps a random `population` of them. So it
// is exact if there are never more. `sat` has a model, and `order` lists the counted variables.
Real estimate(const Formula& formula, Sat& sat, std::span<const int> order, int population, ordering::Random& random,
              bool& is_exact);

}  // namespace bucketwise::counting
