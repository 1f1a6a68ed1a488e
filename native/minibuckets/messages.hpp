// Weighted mini-buckets (Liu and Ihler 2011), tightened by passing messages both ways. They are a sampler's proposal,
// and the heuristic of AND/OR search.
#pragma once

#include <cmath>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "minibuckets/layout.hpp"

namespace bucketwise::minibuckets {

// Says whether to go on. It is called every fraction of a millisecond, and may throw.
using Proceed = std::function<bool()>;

// A table of logarithms. Its scope is in elimination order, and the first variable is the fastest.
struct Function {
    std::vector<int> scope;
    std::vector<double> logs;
};

struct MiniBucket {
    std::vector<int> inputs;  // functions
    int message;
    double weight;              // in Hölder's inequality; those of a bucket sum to 1. A maximum has 0
    double scale = 0;           // the logarithm that was taken out of the message, so that its largest entry is 1
    Function shift;             // over the variables that the parts are matched on; the shifts of a bucket sum to 0
    std::vector<float> cavity;  // the logarithm of the message that comes back, over the same scope
};

struct Bucket {
    int variable;
    std::vector<MiniBucket> parts;
    bool exact;  // neither this bucket nor any that it hears from is split
};

// What a search adds to a sum. Its mini-buckets are also matched on all the variables that they share.
struct Maxima {
    std::vector<char> maximised;  // for each variable
    double range;                 // an entry this far below the best is of no interest
    double quantum;               // shifts are multiples of this, unless it is 0, so that whole numbers stay exact
};

// Replaces logarithms by exp(each / weight), scaled so that the largest is 1. Returns that largest and the new sum.
inline std::pair<double, double> exponentiate(double* logs, int count, double inverse_weight = 1) {
    if (count == 2) {  // one exponential, and no branch on which state is the likelier
        const int low = logs[1] < logs[0];
        const double peak = logs[1 - low];
        if (peak == -INFINITY) return {peak, logs[0] = logs[1] = 0};
        logs[low] = std::exp((logs[low] - peak) * inverse_weight), logs[1 - low] = 1;
        return {peak, 1 + logs[low]};
    }
    double peak = -INFINITY, sum = 0;
    for (int state = 0; state < count; ++state) peak = logs[state] > peak ? logs[state] : peak;
    for (int state = 0; state < count; ++state)
        sum += logs[state] = logs[state] == -INFINITY ? 0 : std::exp((logs[state] - peak) * inverse_weight);
    return {peak, sum};
}

// A C-ordered table over `scope`, with its axes in the order of `wanted`.
Function transposed(const std::vector<int>& sizes, std::span<const int> scope, std::span<const double> table,
                    std::vector<int> wanted);

// The same, in logarithms.
Function in_logarithms(const std::vector<int>& sizes, const std::vector<int>& scope, std::span<const double> table,
                       std::vector<int> wanted);

class MiniBuckets {
public:
    MiniBuckets(std::vector<int> sizes, std::vector<Function> tables, const Layout& layout,
                std::optional<Maxima> maxima = {});
    MiniBuckets(const MiniBuckets&) = delete;

    // Sends every message again, after moving the shifts and weights to lower the bound. False if it was stopped, and
    // the messages are then of no use.
    bool tighten(const Proceed& proceed);
    bool step(const Proceed& proceed);  // the same for one bucket. `tighten` is all the steps up to the next `passes`
    void release_cavities();

    int passes() const { return passes_; }
    double work() const { return work_; }    // in about nanoseconds
    double bound() const { return bound_; }  // the logarithm of an upper bound on the sum
    bool has_messages() const { return bound_ < INFINITY; }
    const std::vector<int>& sizes() const { return sizes_; }
    const std::vector<Function>& functions() const { return functions_; }
    const std::vector<Bucket>& buckets() const { return buckets_; }
    bool is_exact(int function) const { return function < originals_ || exact_[function - originals_]; }

private:
    struct Stopped {};

    template <class Visit>
    void for_each_row(const Bucket& bucket, const MiniBucket& part, const Visit& visit);
    void forward(Bucket& bucket);
    void match_sums(Bucket& bucket);
    void match_maxima(Bucket& bucket);
    double belief(const Bucket& bucket, const MiniBucket& part, std::vector<double>& marginal);
    void send(const Bucket& bucket, MiniBucket& part);
    std::vector<std::pair<std::size_t, float*>> reset_cavities(const MiniBucket& part, float value);
    void send_sums_back(const Bucket& bucket, MiniBucket& part);
    void send_maxima_back(const Bucket& bucket, MiniBucket& part);

    const std::optional<Maxima> maxima_;
    std::vector<int> sizes_;
    std::vector<Function> functions_;  // the tables, and then the messages
    std::vector<Bucket> buckets_;
    std::vector<MiniBucket*> senders_;  // of each message
    std::vector<bool> exact_;           // likewise
    int originals_;
    int passes_ = 0;
    std::ptrdiff_t next_ = 0;  // the bucket that goes forward next. Below 0, it counts those that have yet to go back
    double bound_ = INFINITY, scales_ = 0, work_ = 0;
    const Proceed* proceed_ = nullptr;
    std::size_t entries_unpolled_ = 0;
};

}  // namespace bucketwise::minibuckets
