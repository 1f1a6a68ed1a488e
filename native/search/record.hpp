// The way back from a reduced network's assignments to those of the networks that it came from.
#pragma once

#include <functional>
#include <memory>

#include "search/network.hpp"

namespace bucketwise::search {

// One reduction. Variables have the numbers of the network before it, and states their places among the live ones.
struct ReductionRecord {
    // A variable that was eliminated by a minimum. Its costs are an array [its states][the states of its scope].
    struct Bucket {
        int variable, first_axis, arity;
        std::size_t first_value, stride;
    };

    ReductionRecord() = default;
    // Of a change that only adds variables, up to `count`. `places` has the new numbers of the network's own.
    ReductionRecord(const Network& network, const std::vector<int>& places, int count);
    ~ReductionRecord();

    int size(int variable) const { return first_live[variable + 1] - first_live[variable]; }
    const double* column(const Bucket& bucket, const States& places) const;
    States widened(const States& reduced) const;  // with place 0 for each variable that has gone
    void relabel(States& places) const;
    std::size_t bytes() const;

    mutable std::shared_ptr<const ReductionRecord> earlier;
    std::vector<int> first_live, live;
    std::vector<int> survivors;  // -1 for a variable that was added
    std::vector<Bucket> buckets;
    std::vector<int> axes;
    std::vector<double> values;
};

// The best completion of an assignment, in the first network of the chain. Summed variables get no meaningful state.
States restored(const ReductionRecord* record, States states);

// Offers each completion whose cost is below the cutoff, which the offers may lower.
void each_restored(const ReductionRecord* record, const States& states, double cost,
                   const std::function<double()>& cutoff, const std::function<void(const States&, double)>& offer);

// The part of an assignment of the first network that the last still has. A state that has died becomes another.
States projected(const ReductionRecord* record, States states);

// The states of the first network that some of the last one's can be completed to.
Domains restored_domains(const ReductionRecord* record, Domains domains);

}  // namespace bucketwise::search
