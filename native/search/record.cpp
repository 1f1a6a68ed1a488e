#include "search/record.hpp"

#include <algorithm>
#include <queue>
#include <utility>

namespace bucketwise::search {
namespace {

int least_place(const double* column, int size, std::size_t stride) {
    int best = 0;
    for (int place = 1; place < size; ++place)
        if (column[place * stride] < column[best * stride]) best = place;
    return best;
}

// A completion that takes the best state in each bucket, except in this one and those of the `previous` detours.
struct Detour {
    double cost;
    int previous, turn, place;

    bool operator<(const Detour& other) const { return cost > other.cost; }
};

}  // namespace

ReductionRecord::ReductionRecord(const Network& network, const std::vector<int>& places, int count)
    : first_live(network.first_state), survivors(count, -1) {
    for (int variable = 0; variable < network.count(); ++variable) {
        survivors[places[variable]] = variable;
        for (int state = 0; state < network.size(variable); ++state) live.push_back(state);
    }
}

// A chain is as long as the search is deep, which is too long to free by recursion.
ReductionRecord::~ReductionRecord() {
    for (auto next = std::move(earlier); next.use_count() == 1;) next = std::exchange(next->earlier, nullptr);
}

const double* ReductionRecord::column(const Bucket& bucket, const States& places) const {
    std::size_t at = 0;
    for (int axis = bucket.first_axis; axis < bucket.first_axis + bucket.arity; ++axis)
        at = at * size(axes[axis]) + places[axes[axis]];
    return &values[bucket.first_value + at];
}

States ReductionRecord::widened(const States& reduced) const {
    States places(first_live.size() - 1);
    for (std::size_t at = 0; at < survivors.size(); ++at)
        if (survivors[at] >= 0) places[survivors[at]] = reduced[at];
    return places;
}

void ReductionRecord::relabel(States& places) const {
    for (std::size_t variable = 0; variable < places.size(); ++variable)
        places[variable] = live[first_live[variable] + places[variable]];
}

std::size_t ReductionRecord::bytes() const {
    return 4 * (first_live.size() + live.size() + survivors.size() + axes.size()) + sizeof(Bucket) * buckets.size() +
           8 * values.size();
}

States restored(const ReductionRecord* record, States states) {
    for (; record; record = record->earlier.get()) {
        states = record->widened(states);
        for (auto bucket = record->buckets.rbegin(); bucket != record->buckets.rend(); ++bucket)
            states[bucket->variable] =
                least_place(record->column(*bucket, states), record->size(bucket->variable), bucket->stride);
        record->relabel(states);
    }
    return states;
}

// Lawler's partition: the completions come in order of cost, and each opens the detours after its own last one.
void each_restored(const ReductionRecord* last, const States& reduced, double cost,
                   const std::function<double()>& cutoff, const std::function<void(const States&, double)>& offer) {
    std::vector<Detour> taken, path;
    std::priority_queue<Detour> open;
    for (open.push({cost, -1, -1, 0}); !open.empty() && open.top().cost < cutoff();) {
        const Detour detour = taken.emplace_back(open.top());
        open.pop();
        path.clear();
        for (Detour each = detour; each.turn >= 0; each = taken[each.previous]) path.push_back(each);
        const double limit = cutoff();
        States states = reduced;
        int turn = 0;
        for (const ReductionRecord* record = last; record; record = record->earlier.get()) {
            states = record->widened(states);
            for (auto bucket = record->buckets.rbegin(); bucket != record->buckets.rend(); ++bucket, ++turn) {
                const double* column = record->column(*bucket, states);
                const int size = record->size(bucket->variable), best = least_place(column, size, bucket->stride);
                states[bucket->variable] = best;
                if (!path.empty() && path.back().turn == turn)
                    states[bucket->variable] = path.back().place, path.pop_back();
                for (int place = 0; turn > detour.turn && place < size; ++place)
                    if (const double more =
                            detour.cost + (column[place * bucket->stride] - column[best * bucket->stride]);
                        place != best && more < limit)
                        open.push({more, int(taken.size()) - 1, turn, place});
            }
            record->relabel(states);
        }
        offer(states, detour.cost);
    }
}

Domains restored_domains(const ReductionRecord* record, Domains domains) {
    for (; record; record = record->earlier.get()) {
        Domains wider(record->first_live.size() - 1);
        for (std::size_t variable = 0; variable < wider.size(); ++variable)
            wider[variable].assign(record->live.begin() + record->first_live[variable],
                                   record->live.begin() + record->first_live[variable + 1]);
        for (std::size_t at = 0; at < domains.size(); ++at) {
            if (record->survivors[at] < 0) continue;
            std::vector<int>& labels = wider[record->survivors[at]];
            for (int& state : domains[at]) state = labels[state];
            labels = std::move(domains[at]);
        }
        domains = std::move(wider);
    }
    return domains;
}

States projected(const ReductionRecord* record, States states) {
    if (!record) return states;
    states = projected(record->earlier.get(), std::move(states));
    States reduced;
    for (int variable : record->survivors) {
        const int *first = &record->live[record->first_live[variable]], *last = first + record->size(variable);
        reduced.push_back(int(std::lower_bound(first, last - 1, states[variable]) - first));
    }
    return reduced;
}

}  // namespace bucketwise::search
