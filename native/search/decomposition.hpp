// Dual decomposition on its own, for a search that Python conducts: an upper bound, and the states that it rules out.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>

#include "search/dual.hpp"

namespace bucketwise::search {

// Copies share the tables. Values are natural logarithms, or scores.
class Decomposition {
public:
    explicit Decomposition(const Input& input)
        : network_(std::make_shared<const Network>(imported(input, shift_))), dual_(*network_) {}

    void assign(int variable, int state) {
        for (int other = 0; other < network_->size(variable); ++other)
            if (other != state) dual_.remove(*network_, variable, other);
    }

    // States that cannot reach `incumbent` die. Returns how many did.
    int sweep(double incumbent) {
        const int dead = dual_.dead;
        const double cost = shift_ - incumbent;
        NoisyMarginals unused;  // its networks have only tables
        dual_.sweep(*network_, unused, incumbent > -FORBIDDEN ? cost + slack(cost) : FORBIDDEN, 0);
        return dual_.dead - dead;
    }

    double bound() const { return dual_.bound < FORBIDDEN ? shift_ - dual_.bound + slack(dual_.bound) : -FORBIDDEN; }

    std::vector<int> live(int variable) const { return dual_.live_states(*network_, variable); }
    int count() const { return network_->count(); }

private:
    double slack(double cost) const { return 1e-11 * (1 + std::abs(cost) + std::abs(shift_)); }

    double shift_ = 0;
    std::shared_ptr<const Network> network_;
    Dual dual_;
};

}  // namespace bucketwise::search
