// Pruning alpha vectors: dropping those that are nowhere the best.
#pragma once

#include <span>
#include <vector>

namespace bucketwise::vectors {

// Lark's filter (White 1991). A linear program looks for a belief at which a candidate beats all that are kept.
//
// A candidate is dropped only if a mixture of kept vectors is as good in every state, to within `tolerance` of the
// entry's size plus `stake`. That is checked directly, so a linear program that goes wrong can only keep too much.
class Pruner {
public:
    Pruner(std::span<const double> vectors, int states, double tolerance, double stake);

    // Goes on for about this many operations, and returns how many it took.
    double advance(double operations);

    bool is_done() const { return waiting_.empty(); }

    std::vector<int> kept;

private:
    const double* vector(int number) const { return &vectors_[std::size_t(number) * states_]; }
    bool is_covered(const double* candidate, const double* by) const;
    void solve_game(const double* candidate);
    void keep_best();

    std::vector<double> vectors_;
    int states_;
    double tolerance_, stake_, operations_ = 0;
    std::vector<int> waiting_;
    std::vector<double> belief_, mixture_, tableau_, scales_;
};

}  // namespace bucketwise::vectors
