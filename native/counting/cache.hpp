// The values of solved components, within a limit of memory, for any number of threads.
#pragma once

#include <mutex>
#include <span>

#include "common/numbers.hpp"

namespace bucketwise::counting {

// Names a component by the exclusive or of 128 random bits for each of its variables and clauses (Zobrist's hashing).
// Two given components share a key with probability 2^-128, and any two among 10^10 with less than 10^-18.
struct Key {
    std::uint64_t low = 0, high = 0;

    Key& operator^=(const Key& other) { return low ^= other.low, high ^= other.high, *this; }
    friend Key operator^(Key one, const Key& other) { return one ^= other; }
    bool operator==(const Key&) const = default;
};

class Cache {
public:
    explicit Cache(double bytes);

    bool find(const Key& key, Words& value);
    void store(const Key& key, const Words& value);

private:
    // A hash table that only grows.
    class Generation {
    public:
        std::span<const std::uint32_t> find(const Key& key) const;
        bool store(const Key& key, const Words& value, std::size_t most_bytes);  // false if there is no room

    private:
        struct Slot {
            std::uint32_t hash = 0, place = 0;  // of the value in `records_`, after its key and length; 0 if empty
        };

        void index(Slot slot);

        std::vector<Slot> slots_;
        Words records_;
        std::size_t count_ = 0;
    };

    // When the young generation is full, it replaces the old. A value that is used moves to the young, and so stays.
    struct alignas(64) Shard {
        std::mutex mutex;
        Generation young, old;
    };

    Shard& shard_of(const Key& key) { return shards_[(key.high >> 32) * shards_.size() >> 32]; }
    void store(Shard& shard, const Key& key, const Words& value) const;

    std::vector<Shard> shards_;
    std::size_t generation_bytes_;
};

}  // namespace bucketwise::counting
