// A symmetric relation among up to some thousands of things, as one bit set for each.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

namespace bucketwise::search {

using Word = std::uint64_t;

inline bool has(const Word* set, int member) { return set[member / 64] >> member % 64 & 1; }
inline void put(Word* set, int member) { set[member / 64] |= Word(1) << member % 64; }
inline void drop(Word* set, int member) { set[member / 64] &= ~(Word(1) << member % 64); }

template <class Visit>
void for_each_member(std::span<const Word> set, const Visit& visit) {
    for (std::size_t word = 0; word < set.size(); ++word)
        for (Word bits = set[word]; bits; bits &= bits - 1) visit(int(64 * word) + std::countr_zero(bits));
}

struct BitMatrix {
    explicit BitMatrix(std::size_t count = 0) : words(count / 64 + 1), bits(count * words) {}

    Word* operator[](int row) { return &bits[row * words]; }
    const Word* operator[](int row) const { return &bits[row * words]; }
    void join(int one, int other) { put((*this)[one], other), put((*this)[other], one); }

    std::size_t words;  // in a row
    std::vector<Word> bits;
};

}  // namespace bucketwise::search
