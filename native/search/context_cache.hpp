// What AND/OR search knows about subproblems. None of it depends on the heuristic, so it outlasts each one.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "ordering/random.hpp"

namespace bucketwise::search {

class ContextCache {
public:
    using Solution = int;  // a subtree's best assignment
    static constexpr Solution NONE = -1, SUMMED = -2;

    struct Result {
        double cost = 0;  // only a lower bound if there is no solution
        Solution solution = NONE;
    };

    struct Key {
        bool operator==(const Key&) const = default;

        int variable = -1;
        std::uint64_t states = 0, stamp = 0;  // of its context, and a stamp for the part of that which does not fit
    };

    explicit ContextCache(double bytes)
        : most_entries_(std::min(MOST_ENTRIES, bytes / 2 / sizeof(Entry))),
          most_words_(std::min(MOST_WORDS, bytes / 4 / sizeof(int))) {}

    const Result* find(const Key& key) const {
        const Entry& entry = entries_[place(key)];
        return entry.key == key ? &entry.result : nullptr;
    }

    // It takes the place of any other with the same hash.
    void store(const Key& key, Result result) {
        if (++stored_ > entries_.size() / 2 && 4.0 * double(entries_.size()) <= most_entries_)
            for (const Entry& entry : std::exchange(entries_, std::vector<Entry>(4 * entries_.size())))
                if (entry.key.variable >= 0) entries_[place(entry.key)] = entry;
        entries_[place(key)] = {key, result};
    }

    Solution joined(int variable, int state, std::span<const Solution> children) {
        const Solution solution = Solution(words_.size());
        words_.insert(words_.end(), {variable, state, int(children.size())});
        words_.insert(words_.end(), children.begin(), children.end());
        return solution;
    }

    // Calls visit(variable, state) for all that these solutions assign.
    template <class Visit>
    void unfold(std::vector<Solution> solutions, const Visit& visit) const {
        while (!solutions.empty()) {
            const Solution solution = solutions.back();
            solutions.pop_back();
            if (solution == SUMMED) continue;
            const int* words = words_.data() + solution;
            visit(words[0], words[1]), solutions.insert(solutions.end(), words + 3, words + 3 + words[2]);
        }
    }

    std::uint64_t new_stamp() { return ++stamps_; }
    bool is_full() const { return double(words_.size()) > most_words_; }  // of solutions, which are never freed

private:
    static constexpr double MOST_ENTRIES = 1 << 22, MOST_WORDS = 1 << 28;

    struct Entry {
        Key key;
        Result result;
    };

    std::size_t place(const Key& key) const {
        ordering::Random mixer{key.states * 0xD1342543DE82EF95 + (key.stamp << 24) + key.variable};
        return mixer.next() & (entries_.size() - 1);
    }

    const double most_entries_, most_words_;
    std::vector<Entry> entries_ = std::vector<Entry>(1 << 10);
    std::vector<int> words_;
    std::size_t stored_ = 0;
    std::uint64_t stamps_ = 0;
};

}  // namespace bucketwise::search
