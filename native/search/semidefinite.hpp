// A lower bound on a quadratic form in signs: its semidefinite relaxation, with triangle inequalities.
//
// Each sign becomes a short unit vector, and the vectors are improved one at a time (the mixing method: Wang, Chang and
// Kolter 2017). The triangles enter by an augmented Lagrangian. All that only proposes multipliers, in floats: a
// Cholesky factorisation in doubles then proves the bound.
#pragma once

#include <array>
#include <vector>

#include "ordering/random.hpp"

namespace bucketwise::search {

// The cost of signs x is `constant` plus the sum of weight(i, j) x[i] x[j] over all i and j.
class Relaxation {
public:
    Relaxation(int count, double constant, std::vector<double> weights, ordering::Random& random);

    // The same with x[variable] = sign x[0]. The last variable takes its number.
    Relaxation with_fixed(int variable, int sign) const;

    // One round of new triangles and iterations. Returns an estimate of the bound, which errs upward.
    double tighten();
    bool proves(double bound);  // whether nothing costs less, as far as the present multipliers show

    int count() const { return count_; }
    double weight(int one, int other) const { return weights_[one * count_ + other]; }
    float product(int one, int other) const;
    double cost(const std::vector<int>& signs) const;  // less its rounding

    double work = 0;

private:
    static constexpr int RANK = 24;
    using Vector = std::array<float, RANK>;

    // For signs, the three products, each times its `signs`, add up to at least -1.
    struct Triangle {
        std::array<int, 3> corners;  // in ascending order
        std::array<int, 3> signs;    // of the sides that lie opposite them. Their product is 1
        float multiplier = 0, mean = 0;
    };

    Relaxation() = default;
    void find_products();
    float violation(const Triangle& triangle) const;
    void separate();
    template <class Number>
    std::vector<Number> shifted(float Triangle::*multiplier) const;
    double mix(const std::vector<float>& weights, float Triangle::*multiplier);

    int count_ = 0;
    double constant_ = 0, scale_ = 1, rounding_ = 0;
    std::vector<double> weights_;  // symmetric, with zeros on the diagonal
    std::vector<Vector> vectors_;
    std::vector<Triangle> triangles_;
    std::vector<float> products_, damping_, lengths_;  // of all pairs; and for each vector, and its gradient
};

}  // namespace bucketwise::search
