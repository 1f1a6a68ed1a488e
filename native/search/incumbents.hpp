// The best assignments known so far. Threads share them.
#pragma once

#include <atomic>
#include <mutex>
#include <set>

#include "search/network.hpp"

namespace bucketwise::search {

class Incumbents {
public:
    using Entry = std::pair<double, States>;

    // It keeps `wanted` assignments of the network, of those that cost less than `cutoff`.
    Incumbents(const Network& network, Precision precision, std::size_t wanted, double cutoff = FORBIDDEN)
        : precision(precision), wanted(wanted), summed_(network.summed), cutoff_(cutoff) {}

    // Only what costs less than this is still of use.
    double cutoff() const { return cutoff_.load(std::memory_order_relaxed); }
    double least() const { return least_.load(std::memory_order_relaxed); }
    double quantum() const { return precision.quantum(cutoff()); }

    // How much cost a method may move among the tables of `count` variables, to raise a bound toward the cutoff.
    // A poor incumbent must not make that so much more than the bound that the small costs round away.
    double movable(double bound, int count, double times_bound) const {
        const double most = std::max(times_bound * std::abs(bound), 100 * precision.least * count);
        return std::min({cutoff() - bound, most, precision.whole ? 0x1p38 * quantum() : FORBIDDEN});
    }

    // For a search of a part of the network.
    Precision within_precision() const {
        Precision within = precision;
        within.most = std::min(precision.most, cutoff()), within.least_quantum = quantum();
        return within;
    }

    bool offer(States states, double cost) {
        if (!(cost < cutoff())) return false;
        for (std::size_t variable = 0; variable < states.size(); ++variable)
            if (summed_[variable]) states[variable] = 0;
        const std::lock_guard lock(mutex_);
        if (!(cost < cutoff()) || (wanted > 1 && !seen_.insert(states).second)) return false;
        entries_.emplace(cost, std::move(states));
        if (entries_.size() > wanted) seen_.erase(entries_.extract(std::prev(entries_.end())).value().second);
        if (entries_.size() == wanted) cutoff_ = std::min(cutoff(), precision.cutoff(entries_.rbegin()->first));
        least_ = entries_.begin()->first;
        return true;
    }

    // The first few, in order of cost.
    std::vector<Entry> best(std::size_t count) const {
        const std::lock_guard lock(mutex_);
        return {entries_.begin(), std::next(entries_.begin(), std::ptrdiff_t(std::min(count, entries_.size())))};
    }

    const Precision precision;
    const std::size_t wanted;

private:
    const std::vector<char> summed_;
    mutable std::mutex mutex_;
    std::set<Entry> entries_;
    std::set<States> seen_;
    std::atomic<double> cutoff_, least_ = FORBIDDEN;
};

}  // namespace bucketwise::search
