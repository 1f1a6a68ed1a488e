#include "vectors/pruner.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace bucketwise::vectors {
namespace {

constexpr double LEAST_PIVOT = 1e-11, LEAST_GAIN = 1e-14;
constexpr int PIVOTS_FOR_STATE = 30;  // a degenerate program could cycle

}  // namespace

Pruner::Pruner(std::span<const double> vectors, int states, double tolerance, double stake)
    : vectors_(vectors.begin(), vectors.end()),
      states_(states),
      tolerance_(tolerance),
      stake_(stake),
      waiting_(vectors.size() / states),
      belief_(states, 1.0),
      mixture_(states),
      scales_(states) {
    std::iota(waiting_.rbegin(), waiting_.rend(), 0);
    if (!waiting_.empty()) keep_best();
}

double Pruner::advance(double operations) {
    for (operations_ = 0; operations_ < operations && !is_done();) {
        const double* const candidate = vector(waiting_.back());
        operations_ += 10 + 2.0 * kept.size();
        if (std::ranges::any_of(kept, [&](int number) { return is_covered(candidate, vector(number)); })) {
            waiting_.pop_back();
            continue;
        }
        solve_game(candidate);
        if (is_covered(candidate, mixture_.data())) waiting_.pop_back();
        else keep_best();
    }
    return operations_;
}

bool Pruner::is_covered(const double* candidate, const double* by) const {
    for (int state = 0; state < states_; ++state)
        if (!(candidate[state] <= by[state] + tolerance_ * (std::abs(candidate[state]) + stake_))) return false;
    return true;
}

// The best of the waiting vectors at the belief is surely needed. Ties go by the order of the entries.
void Pruner::keep_best() {
    const auto worth = [&](int number) {
        return std::inner_product(belief_.begin(), belief_.end(), vector(number), 0.0);
    };
    auto best = waiting_.end() - 1;
    double most = worth(*best);
    for (auto rival = waiting_.begin(); rival != waiting_.end(); ++rival) {
        const double own = worth(*rival), *a = vector(*best), *b = vector(*rival);
        if (own > most || (own == most && std::lexicographical_compare(a, a + states_, b, b + states_)))
            best = rival, most = own;
    }
    operations_ += 2.0 * waiting_.size() * states_;
    kept.push_back(*best), waiting_.erase(best);
}

// One player picks a belief, and the other a mixture of the kept vectors, which loses what the candidate gains on it.
// The simplex method finds both. The tableau has a column for each state, and a row for each kept vector.
void Pruner::solve_game(const double* candidate) {
    const int rows = int(kept.size()), height = rows + 1;
    tableau_.resize(std::size_t(height) * (states_ + 1));
    const auto column = [&](int at) { return &tableau_[std::size_t(at) * height]; };
    for (int state = 0; state < states_; ++state) {
        double *const own = column(state), largest = 0;
        for (int row = 0; row < rows; ++row)
            own[row] = vector(kept[row])[state] - candidate[state], largest = std::max(largest, std::abs(own[row]));
        scales_[state] = largest > 1e-300 ? 1 / largest : 1;
        for (int row = 0; row < rows; ++row) own[row] = 2 + own[row] * scales_[state];
        own[rows] = -1;
    }
    double* const limits = column(states_);
    std::fill_n(limits, rows, 1.0), limits[rows] = 0;
    std::vector<int> of_column(states_), of_row(rows);  // a state, or the number of states plus a row
    std::iota(of_column.begin(), of_column.end(), 0), std::iota(of_row.begin(), of_row.end(), states_);

    for (int pivots = 0; pivots < PIVOTS_FOR_STATE * states_; ++pivots) {
        operations_ += 20 + double(height) * (states_ + 4);
        int entering = 0, leaving = -1;
        for (int at = 1; at < states_; ++at)
            if (column(at)[rows] < column(entering)[rows]) entering = at;
        double* const pivotal = column(entering);
        if (pivotal[rows] > -LEAST_GAIN) break;
        for (int row = 0; row < rows; ++row)
            if (pivotal[row] > LEAST_PIVOT &&
                (leaving < 0 || limits[row] * pivotal[leaving] < limits[leaving] * pivotal[row]))
                leaving = row;
        if (leaving < 0) break;
        const double inverse = 1 / pivotal[leaving];
        for (int at = 0; at <= states_; ++at) {
            if (at == entering) continue;
            double *const own = column(at), factor = own[leaving] * inverse;
            for (int row = 0; row < height; ++row) own[row] -= factor * pivotal[row];
            own[leaving] = factor;
        }
        for (int row = 0; row < height; ++row) pivotal[row] *= -inverse;
        pivotal[leaving] = inverse;
        std::swap(of_column[entering], of_row[leaving]);
    }

    std::ranges::fill(belief_, 0.0), std::ranges::fill(mixture_, 0.0);
    for (int row = 0; row < rows; ++row)
        if (of_row[row] < states_) belief_[of_row[row]] = std::max(limits[row], 0.0) * scales_[of_row[row]];
    double total = 0;
    for (int at = 0; at < states_; ++at) {
        const double weight = column(at)[rows];
        if (of_column[at] < states_ || !(weight > 0)) continue;
        for (int state = 0; state < states_; ++state)
            mixture_[state] += weight * vector(kept[of_column[at] - states_])[state];
        total += weight;
    }
    for (double& entry : mixture_) entry = total > 0 ? entry / total : -INFINITY;
}

}  // namespace bucketwise::vectors
