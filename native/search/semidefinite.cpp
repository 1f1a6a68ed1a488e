#include "search/semidefinite.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

namespace bucketwise::search {
namespace {

constexpr int ITERATIONS = 20, NEW_TRIANGLES = 9;  // in a round; the second is for each variable
constexpr int POLISHING = 50;                      // sweeps before a proof, beside one for each variable
constexpr float PENALTY = 0.18f, DAMPING = 0.08f, OVERSHOOT = 0.43f, LEAST_VIOLATION = 0.02f;
constexpr float AVERAGING = 0.08f;  // the multipliers swing, so a proof takes their moving mean

using Floats = float __attribute__((vector_size(16)));

template <std::size_t SIZE>
float dot(const std::array<float, SIZE>& one, const std::array<float, SIZE>& other) {
    Floats sums = {};
    for (std::size_t at = 0; at < SIZE; at += 4)
        sums += Floats{one[at], one[at + 1], one[at + 2], one[at + 3]} *
                Floats{other[at], other[at + 1], other[at + 2], other[at + 3]};
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

template <std::size_t SIZE>
bool normalise(std::array<float, SIZE>& vector) {
    const float length = std::sqrt(dot(vector, vector));
    if (!(length > 1e-12f)) return false;
    for (float& entry : vector) entry *= 1 / length;
    return true;
}

// It overwrites the upper triangle.
bool is_positive_definite(std::vector<double>& matrix, int count) {
    for (int pivot = 0; pivot < count; ++pivot) {
        const double* first = &matrix[pivot * count];
        if (!(first[pivot] > 0)) return false;
        for (int row = pivot + 1; row < count; ++row) {
            double* __restrict entries = &matrix[row * count];
            const double factor = first[row] / first[pivot];
            for (int column = row; column < count; ++column) entries[column] -= factor * first[column];
        }
    }
    return true;
}

}  // namespace

Relaxation::Relaxation(int count, double constant, std::vector<double> weights, ordering::Random& random)
    : count_(count), constant_(constant), weights_(std::move(weights)), vectors_(count) {
    double total = 0, edges = 0;
    for (double weight : weights_) total += std::abs(weight), edges += weight != 0;
    scale_ = total > 0 ? total / std::sqrt(edges) / count : 1,
    rounding_ = 0x1p-50 * count * (total + std::abs(constant));
    for (Vector& vector : vectors_) {
        for (float& entry : vector) entry = float(random.uniform() - 0.5);
        normalise(vector);
    }
}

Relaxation Relaxation::with_fixed(int variable, int sign) const {
    Relaxation child;
    const int count = child.count_ = count_ - 1;
    const auto before = [&](int number) { return number == variable ? count : number; };
    child.constant_ = constant_ + 2 * sign * weight(0, variable), child.scale_ = scale_, child.rounding_ = rounding_;
    for (int row = 0; row < count; ++row) {
        child.vectors_.push_back(vectors_[before(row)]);
        for (int column = 0; column < count; ++column)
            child.weights_.push_back(weight(before(row), before(column)) +
                                     ((row == 0) == (column == 0) ? 0 : sign * weight(variable, before(row + column))));
    }
    for (Triangle triangle : triangles_) {
        auto& [corners, signs, multiplier, mean] = triangle;
        if (multiplier <= 0 || (corners[0] == 0 && std::ranges::count(corners, variable))) continue;
        std::array<std::pair<int, int>, 3> renamed;
        const bool has_it = std::ranges::count(corners, variable);
        for (int at = 0; at < 3; ++at)
            renamed[at] = corners[at] == variable ? std::pair(0, signs[at])
                                                  : std::pair(corners[at] == count ? variable : corners[at],
                                                              has_it ? sign * signs[at] : signs[at]);
        std::ranges::sort(renamed);
        for (int at = 0; at < 3; ++at) std::tie(corners[at], signs[at]) = renamed[at];
        child.triangles_.push_back(triangle);
    }
    child.work = 3.0 * count * count + 30.0 * double(triangles_.size());
    return child;
}

float Relaxation::product(int one, int other) const { return dot(vectors_[one], vectors_[other]); }

double Relaxation::cost(const std::vector<int>& signs) const {
    double sum = 0;
    for (int row = 0; row < count_; ++row)
        sum += signs[row] * std::inner_product(signs.begin(), signs.end(), &weights_[row * count_], 0.0);
    return constant_ + sum - rounding_;
}

// Only those above the diagonal.
void Relaxation::find_products() {
    products_.resize(count_ * count_);
    for (int row = 0; row < count_; ++row)
        for (int column = row + 1; column < count_; ++column) products_[row * count_ + column] = product(row, column);
    work += 1.2 * count_ * count_;
}

float Relaxation::violation(const Triangle& triangle) const {
    const auto [a, b, c] = triangle.corners;
    return -1 - triangle.signs[2] * products_[a * count_ + b] - triangle.signs[1] * products_[a * count_ + c] -
           triangle.signs[0] * products_[b * count_ + c];
}

// Drops the idle triangles, and adds the most violated ones, with at most one for each pair of first corners.
void Relaxation::separate() {
    find_products();
    std::erase_if(triangles_, [](const Triangle& triangle) { return triangle.multiplier <= 0; });
    std::vector<std::pair<float, Triangle>> found;
    std::vector<float> excess(count_);
    for (int a = 0; a < count_; ++a)
        for (int b = a + 1; b + 1 < count_; ++b) {
            const float *first = &products_[a * count_], *second = &products_[b * count_], side = first[b];
            for (int c = b + 1; c < count_; ++c)
                excess[c] = std::max(std::abs(first[c] + second[c]) - side, std::abs(first[c] - second[c]) + side);
            const int c = int(std::max_element(excess.begin() + b + 1, excess.end()) - excess.begin());
            if (excess[c] < 1 + LEAST_VIOLATION) continue;
            const int sign = std::abs(first[c] + second[c]) - side < excess[c] ? -1 : 1,
                      other = first[c] + sign * second[c] > 0 ? -1 : 1;
            found.push_back({-excess[c], {{a, b, c}, {sign * other, other, sign}}});
        }
    std::ranges::stable_sort(found, {}, [](const auto& each) { return each.first; });
    found.resize(std::min<std::size_t>(found.size(), NEW_TRIANGLES * count_));
    for (const auto& [_, triangle] : found) triangles_.push_back(triangle);
    const auto key = [](const Triangle& triangle) { return std::tie(triangle.corners, triangle.signs); };
    std::ranges::stable_sort(triangles_, {}, key);
    triangles_.erase(std::ranges::unique(triangles_, {}, key).begin(), triangles_.end());
    damping_.assign(count_, 0);
    for (const Triangle& triangle : triangles_)
        for (int corner : triangle.corners) damping_[corner] += DAMPING * PENALTY;
    work += 0.25 * std::pow(count_, 3) + 100.0 * double(triangles_.size());
}

// The weights in units of `scale_`, less each triangle times its multiplier.
template <class Number>
std::vector<Number> Relaxation::shifted(float Triangle::*multiplier) const {
    std::vector<Number> weights(weights_.size());
    std::ranges::transform(weights_, weights.begin(),
                           [inverse = 1 / scale_](double weight) { return Number(weight * inverse); });
    for (const Triangle& triangle : triangles_)
        for (int at = 0; at < 3; ++at) {
            const int one = triangle.corners[at == 0], other = triangle.corners[at == 2 ? 1 : 2];
            const Number half = Number(triangle.*multiplier) / 2 * triangle.signs[at];
            weights[one * count_ + other] -= half, weights[other * count_ + one] -= half;
        }
    return weights;
}

// Turns each vector against its gradient. It is held back while the multipliers move, and otherwise overshoots, which
// converges sooner.
// Returns the Lagrangian.
double Relaxation::mix(const std::vector<float>& weights, float Triangle::*multiplier) {
    const bool is_damped = multiplier == &Triangle::multiplier;
    double sum = 0;
    lengths_.resize(count_);
    for (int row = 0; row < count_; ++row) {
        Vector pull = {};
        for (int column = 0; column < count_; ++column)
            for (int at = 0; at < RANK; ++at) pull[at] -= weights[row * count_ + column] * vectors_[column][at];
        sum += lengths_[row] = std::sqrt(dot(pull, pull));
        const float held = is_damped ? damping_[row] : -OVERSHOOT * lengths_[row];
        for (int at = 0; at < RANK; ++at) pull[at] += held * vectors_[row][at];
        if (normalise(pull)) vectors_[row] = pull;
    }
    for (const Triangle& triangle : triangles_) sum += triangle.*multiplier;
    work += 2.7 * count_ * count_;
    return constant_ - scale_ * sum;
}

double Relaxation::tighten() {
    separate();
    double estimate = 0;
    for (int iteration = 0; iteration < ITERATIONS; ++iteration) {
        if (iteration > 0) find_products();
        for (Triangle& triangle : triangles_) {
            triangle.multiplier = std::max(0.0f, triangle.multiplier + PENALTY * violation(triangle));
            triangle.mean += AVERAGING * (triangle.multiplier - triangle.mean);
        }
        estimate = mix(shifted<float>(&Triangle::multiplier), &Triangle::multiplier),
        work += 8.0 * double(triangles_.size()) + 0.3 * count_ * count_;
    }
    return estimate;
}

// For any diagonal d that makes the shifted weights positive definite, no signs cost less than minus the sum of d and
// of the multipliers. The gradients' lengths are nearly the least such diagonal, and each gets a share of the slack.
bool Relaxation::proves(double bound) {
    const std::vector<Vector> before = vectors_;
    const std::vector<float> weights = shifted<float>(&Triangle::mean);
    double estimate = bound;
    for (int sweep = 0; sweep < POLISHING + count_ && estimate >= bound; ++sweep)
        estimate = mix(weights, &Triangle::mean);
    vectors_ = before;
    const double error = count_ * (rounding_ + 0x1p-50 * count_ * std::abs(constant_ - estimate));
    if (!(estimate - error > bound)) return false;
    std::vector<double> matrix = shifted<double>(&Triangle::mean);
    for (int row = 0; row < count_; ++row)
        matrix[row * count_ + row] = lengths_[row] + (estimate - error - bound) / scale_ / count_;
    work += 0.06 * std::pow(count_, 3);
    return is_positive_definite(matrix, count_);
}

}  // namespace bucketwise::search
