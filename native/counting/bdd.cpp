#include "counting/bdd.hpp"

#include <bit>
#include <set>
#include <unordered_set>

#include "counting/formula.hpp"

namespace bucketwise::counting {

namespace {

constexpr double NODE_BYTES = 96;  // with its slots and memos, or its two values, and room for the arrays to grow
constexpr std::size_t FEWEST_SLOTS = 1 << 10, FEWEST_COLLECTED = 1 << 16, SLOTS_PER_MEMO = 4;
constexpr std::int64_t PACED_STEPS = 1 << 10;
constexpr double MOST_NODES = 1e9;  // so that twice a node's number fits an edge
constexpr int NO_LEVEL = -1;

std::size_t hash(std::uint64_t one, std::uint64_t other, std::uint64_t third) {
    return ((one << 32 | other) * 0x9E3779B97F4A7C15 + third * 0xBF58476D1CE4E5B9) >> 32;
}

}  // namespace

Bdds::Bdds(int levels, Pacer& pacer) : nodes_{{levels, ONE, ONE}}, pacer_(pacer) { index(FEWEST_SLOTS); }

double Bdds::bytes() const { return NODE_BYTES * double(std::max(peak_, size())); }

double Bdds::most_nodes() const { return std::min(most_bytes / NODE_BYTES, MOST_NODES); }

void Bdds::index(std::size_t slots) {
    slots_.assign(slots, 0), memos_.assign(slots / SLOTS_PER_MEMO, {});
    for (std::uint32_t number = 1; number < nodes_.size(); ++number) {
        std::size_t at = hash(nodes_[number].low, nodes_[number].high, nodes_[number].level);
        while (slots_[at &= slots - 1]) ++at;
        slots_[at] = number;
    }
}

// Once the tables outgrow the processor's caches, a step costs several times as much.
inline void Bdds::step() {
    if (++steps_ % PACED_STEPS) return;
    if (double(size()) > most_nodes()) throw OutOfRoom{};
    if (steps_ > most_steps) throw OutOfSteps{};
    pacer_.spend(PACED_STEPS * (slots_.size() < 1 << 18 ? 4 : slots_.size() < 1 << 22 ? 7 : 14));
}

Bdds::Edge Bdds::make(int level, Edge low, Edge high) {
    if (low == high) return low;
    const Edge negated = high & 1;
    low ^= negated, high ^= negated;
    std::size_t at = hash(low, high, level);
    for (; slots_[at &= slots_.size() - 1]; ++at) {
        const Node& node = nodes_[slots_[at]];
        if (node.low == low && node.high == high && node.level == level) return 2 * slots_[at] + negated;
    }
    slots_[at] = std::uint32_t(nodes_.size());
    nodes_.push_back({level, low, high});
    if (2 * nodes_.size() > slots_.size()) index(2 * slots_.size());
    return Edge(2 * (nodes_.size() - 1)) + negated;
}

inline Bdds::Memo& Bdds::memo(Edge one, Edge other, int without) {
    return memos_[hash(one, other, without) & (memos_.size() - 1)];
}

Bdds::Edge Bdds::conjoin(Edge one, Edge other) {
    if (one > other) std::swap(one, other);
    if (one == ONE || one == other) return other;
    if (one == ZERO || one == (other ^ 1)) return ZERO;
    if (const Memo& seen = memo(one, other, NO_LEVEL);
        seen.one == one && seen.other == other && seen.without == NO_LEVEL)
        return seen.result;
    step();
    const int top = std::min(level(one), level(other));
    const Edge one_high = cofactor(one, top, true), other_high = cofactor(other, top, true);
    __builtin_prefetch(&memo(std::min(one_high, other_high), std::max(one_high, other_high), NO_LEVEL));
    const Edge low = conjoin(cofactor(one, top, false), cofactor(other, top, false));
    const Edge result = make(top, low, conjoin(one_high, other_high));
    memo(one, other, NO_LEVEL) = {one, other, NO_LEVEL, result};
    return result;
}

Bdds::Edge Bdds::conjoin_without(Edge one, Edge other, int without) {
    if (one > other) std::swap(one, other);
    const int top = std::min(level(one), level(other));
    if (top > without || one == ZERO || one == (other ^ 1)) return conjoin(one, other);
    if (const Memo& seen = memo(one, other, without); seen.one == one && seen.other == other && seen.without == without)
        return seen.result;
    step();
    const auto branch = [&](bool high) {
        return conjoin_without(cofactor(one, top, high), cofactor(other, top, high), without);
    };
    const Edge low = branch(false);
    const Edge result = top < without ? make(top, low, branch(true))
                        : low == ONE  ? ONE
                                      : conjoin(low ^ 1, branch(true) ^ 1) ^ 1;
    memo(one, other, without) = {one, other, without, result};
    return result;
}

std::vector<int> Bdds::support(Edge edge) {
    std::set<int> levels;
    std::unordered_set<Edge> seen{0};
    for (std::vector<Edge> stack{edge / 2}; !stack.empty();) {
        const Edge number = stack.back();
        stack.pop_back();
        if (!seen.insert(number).second) continue;
        levels.insert(nodes_[number].level);
        stack.insert(stack.end(), {nodes_[number].low / 2, nodes_[number].high / 2});
    }
    pacer_.spend(10 * std::ssize(seen));
    return {levels.begin(), levels.end()};
}

bool Bdds::collect(std::span<Edge> roots, bool always) {
    const bool is_due =
        size() >= std::max(3 * kept_, FEWEST_COLLECTED) || 2 * double(size()) > double(kept_) + most_nodes();
    if (!always && !is_due) return false;
    peak_ = std::max(peak_, size());
    std::vector<Edge> moved(size());
    for (Edge root : roots) moved[root / 2] = 1;
    for (std::size_t at = size(); --at > 0;)
        if (moved[at]) moved[nodes_[at].low / 2] = moved[nodes_[at].high / 2] = 1;
    const auto renumbered = [&](Edge edge) { return moved[edge / 2] + (edge & 1); };
    moved[0] = 0, kept_ = 1;
    for (std::size_t at = 1; at < size(); ++at) {
        if (!moved[at]) continue;
        nodes_[kept_] = {nodes_[at].level, renumbered(nodes_[at].low), renumbered(nodes_[at].high)};
        moved[at] = Edge(2 * kept_++);
    }
    pacer_.spend(std::int64_t(size() + roots.size()));
    nodes_.resize(kept_);
    for (Edge& root : roots) root = renumbered(root);
    index(always ? std::bit_ceil(2 * kept_ + FEWEST_SLOTS) : slots_.size());
    return true;
}

}  // namespace bucketwise::counting
