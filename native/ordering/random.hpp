// Random numbers that are the same on every platform (Steele, Lea and Flood's SplitMix64).
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace bucketwise::ordering {

struct Random {
    std::uint64_t state;

    std::uint64_t next() {
        std::uint64_t mixed = state += 0x9E3779B97F4A7C15;
        mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9;
        mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB;
        return mixed ^ mixed >> 31;
    }
    int below(std::size_t end) { return static_cast<int>((next() >> 32) * end >> 32); }
    double uniform() { return static_cast<std::int64_t>(next() >> 11) * 0x1p-53; }

    template <class Value>
    void shuffle(std::vector<Value>& values) {
        for (std::size_t at = 1; at < values.size(); ++at) std::swap(values[at], values[below(at + 1)]);
    }
};

}  // namespace bucketwise::ordering
