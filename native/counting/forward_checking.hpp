// Counting the solutions of a binary network one by one, by forward checking on sets of bits (Haralick and Elliott
// 1980). It learns and caches nothing, but a node takes a hundredth of the time of one in the search.
#pragma once

#include <atomic>
#include <functional>

#include "counting/binary_network.hpp"

namespace bucketwise::counting {

struct Tally {
    std::uint64_t count = 0;
    Real weight;
};

// It is told of each solution that counts. Of the values, only what they say of the counted variables is valid.
using Visitor = std::function<void(int thread, std::span<const int> values, const Real& weight)>;

// On one thread, the solutions always come in the same order.
// Solutions that agree on the counted variables count once. It keeps a 128-bit key for each of those, and throws
// `OutOfRoom` if they need more than `bytes`. `progress` is kept at the fraction of the tree that is done.
Tally forward_check(const BinaryNetwork& network, double bytes, int threads, Pacer& pacer,
                    std::atomic<double>& progress, const Visitor& visit);

}  // namespace bucketwise::counting
