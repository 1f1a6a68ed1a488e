// The entries of `Parameters` that native code reads. engine/parameters.py has their defaults and meanings.
#pragma once

namespace bucketwise {

#define BUCKETWISE_PARAMETERS(ENTRY)     \
    ENTRY(double, search_step)           \
    ENTRY(double, single_thread_steps)   \
    ENTRY(double, longest_turn)          \
    ENTRY(double, root_share)            \
    ENTRY(double, paying_root_share)     \
    ENTRY(double, groups_from)           \
    ENTRY(double, groups_gain)           \
    ENTRY(double, summed_entries)        \
    ENTRY(double, dive_share)            \
    ENTRY(double, local_search_share)    \
    ENTRY(double, stalled_local_share)   \
    ENTRY(double, stalled_from)          \
    ENTRY(bool, nodes_eliminate)         \
    ENTRY(double, tabulated_noisy_or)    \
    ENTRY(double, and_or_entries)        \
    ENTRY(double, most_doublings)        \
    ENTRY(double, counter_first_round)   \
    ENTRY(double, decomposition_share)   \
    ENTRY(double, cache_memory)          \
    ENTRY(double, component_memory)      \
    ENTRY(double, learned_memory)        \
    ENTRY(double, counter_thread_memory) \
    ENTRY(bool, eager_counter)

struct Parameters {
#define BUCKETWISE_DECLARE(Type, name) Type name;
    BUCKETWISE_PARAMETERS(BUCKETWISE_DECLARE)
#undef BUCKETWISE_DECLARE
};

}  // namespace bucketwise
