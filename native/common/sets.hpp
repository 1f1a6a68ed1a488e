// Sets of numbers: as sorted vectors, and as disjoint sets that can be joined.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

namespace bucketwise {

template <class Value>
void sort_unique(std::vector<Value>& values) {
    std::ranges::sort(values);
    values.erase(std::unique(values.begin(), values.end()), values.end());
}

// Union-find with path halving. At first each number is a set of its own.
class DisjointSets {
public:
    explicit DisjointSets(int count) : above_(count) { std::iota(above_.begin(), above_.end(), 0); }

    int root(int member) {
        while (above_[member] != member) member = above_[member] = above_[above_[member]];
        return member;
    }
    // Adds the set of one root to that of `member`.
    void attach(int root, int member) { above_[root] = member; }

private:
    std::vector<int> above_;
};

}  // namespace bucketwise
