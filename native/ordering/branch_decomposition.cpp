#include "ordering/branch_decomposition.hpp"

#include <numbers>
#include <numeric>
#include <utility>

#include "ordering/edges.hpp"

#include "common/popcount.hpp"

namespace bucketwise::ordering {

namespace {

constexpr int UNIT = 64;  // a weight is log2 of a number of entries, in these parts of a bit
constexpr int MOST_BITS = 960;

const auto FRACTIONS = [] {
    std::array<double, UNIT> powers;
    for (int part = 0; part < UNIT; ++part) powers[part] = std::exp2(static_cast<double>(part) / UNIT);
    return powers;
}();

// Maximal cliques that together hold every edge of a vertex to be eliminated.
std::vector<std::vector<int>> clique_cover(const Graph& graph) {
    const std::size_t count = graph.count();
    Edges edges(graph);
    std::vector<bool> covered(count * count);
    std::vector<std::vector<int>> cliques;
    for (int a = 0; a < graph.count(); ++a)
        for (int b : graph.neighbours(a)) {
            if (graph.levels[a] == KEPT || covered[a * count + b]) continue;
            auto& clique = cliques.emplace_back(std::vector{a, b});
            edges.for_common_neighbours(a, b, [&](int next) {
                if (std::ranges::all_of(clique, [&](int member) { return edges.joined(next, member); }))
                    clique.push_back(next);
            });
            for (int one : clique)
                for (int other : clique) covered[one * count + other] = true;
        }
    return cliques;
}

}  // namespace

inline double BranchDecomposition::cost_of(int weight) const {
    const unsigned raised = std::clamp(weight - heaviest_, -MOST_BITS * UNIT, MOST_BITS * UNIT) + 1023 * UNIT;
    return std::bit_cast<double>(Word{raised / UNIT} << 52) * FRACTIONS[raised % UNIT];
}

int BranchDecomposition::weigh(const Word* a, const Word* b) const {
    int weight = 0;
    for (const BitGroup& group : groups_)
        weight += group.weight * std::popcount((a[group.word] | b[group.word]) & group.mask);
    return weight;
}

BranchDecomposition::BranchDecomposition(const Graph& graph, const Order& order, bool by_width)
    : graph_(graph),
      by_width_(by_width),
      words_((graph.count() + 63) / 64),
      leaves_(clique_cover(graph)),
      bit_(graph.count()),
      nodes_(leaves_.size()),
      messages_(2 * leaves_.size() * words_) {
    assign_bits();
    build_tree(order);
    trim_messages();
    std::vector<int> weights(nodes_.size());
    for (int node = leaf_count(); node <= root(); ++node) {
        weights[node] = weigh(message(nodes_[node].children[0]), message(nodes_[node].children[1]));
        heaviest_ = std::max(heaviest_, weights[node]);
    }
    for (int node = leaf_count(); node <= root(); ++node) nodes_[node].cost = cost_of(weights[node]);
    keep_if_best();
}

void BranchDecomposition::assign_bits() {
    std::vector<int> vertices(graph_.count());
    std::iota(vertices.begin(), vertices.end(), 0);
    std::ranges::stable_sort(vertices, {}, [&](int vertex) { return graph_.sizes[vertex]; });
    for (int bit = 0; bit < graph_.count(); ++bit) {
        const int vertex = vertices[bit];
        const int weight = by_width_ ? 2 * UNIT : static_cast<int>(std::lround(graph_.bits[vertex] / ONE_BIT * UNIT));
        if (bit % 64 == 0 || weight != groups_.back().weight) groups_.push_back({bit / 64, weight, 0});
        groups_.back().mask |= Word{1} << bit % 64;
        bit_[vertex] = bit;
    }
}

// Multiplies out each bucket of `order` from left to right. A node's message is left as every variable under it.
void BranchDecomposition::build_tree(const Order& order) {
    const auto position = positions(graph_, order);
    const auto next_bucket = elimination_tree(graph_, order, position);
    std::vector<int> products(order.size() + 1, -1);
    const auto multiply = [&](int bucket, int node) {
        const int so_far = std::exchange(products[bucket], node);
        if (so_far < 0) return;
        nodes_.push_back({.children = {so_far, node}});
        products[bucket] = nodes_[so_far].parent = nodes_[node].parent = root();
        for (std::size_t word = 0; word < words_; ++word)
            message(root())[word] = message(so_far)[word] | message(node)[word];
    };
    for (int leaf = 0; leaf < leaf_count(); ++leaf) {
        int bucket = graph_.eliminated;
        for (int vertex : leaves_[leaf]) add(message(leaf), vertex), bucket = std::min(bucket, position[vertex]);
        multiply(bucket, leaf);
    }
    for (int bucket = 0; bucket < graph_.eliminated; ++bucket)
        if (products[bucket] >= 0) multiply(next_bucket[bucket], products[bucket]);
}

// Drops from each message the variables that occur nowhere else.
void BranchDecomposition::trim_messages() {
    std::fill_n(message(root()), words_, 0);
    for (int vertex = 0; vertex < graph_.count(); ++vertex)
        if (graph_.levels[vertex] == KEPT) add(message(root()), vertex);
    for (int node = root(); node >= leaf_count(); --node) {
        Word *a = message(nodes_[node].children[0]), *b = message(nodes_[node].children[1]);
        for (std::size_t word = 0; word < words_; ++word) {
            const Word needed = (a[word] & b[word]) | message(node)[word];
            a[word] &= needed, b[word] &= needed;
        }
    }
}

void BranchDecomposition::set_temperature(double temperature) {
    for (std::size_t at = 0; at < acceptable_ratios_.size(); ++at)
        acceptable_ratios_[at] =
            std::pow((at + 0.5) / acceptable_ratios_.size(), -temperature * std::numbers::ln2 * (by_width_ ? 2 : 1));
}

// Turns ((stays, rises), sinks) into ((stays, sinks), rises).
WITH_POPCOUNT void BranchDecomposition::sweep(Random& random) {
    const std::size_t words = words_;
    for (int lower = leaf_count(), end = root(); lower < end; ++lower) {
        const Word bits = random.next();
        const int upper = nodes_[lower].parent;
        int& rises = nodes_[lower].children[bits & 1];
        int& sinks = nodes_[upper].children[nodes_[upper].children[0] == lower];
        const Word *stays = message(nodes_[lower].children[~bits & 1]), *sunk = message(sinks);
        const Word *risen = message(rises), *above = message(upper);

        int lower_weight = 0, upper_weight = 0;
        for (const BitGroup& group : groups_) {
            lower_weight += group.weight * std::popcount((stays[group.word] | sunk[group.word]) & group.mask);
            upper_weight += group.weight * std::popcount((risen[group.word] | above[group.word]) & group.mask);
        }
        const double lower_cost = cost_of(lower_weight), upper_cost = cost_of(upper_weight);
        if (lower_cost + upper_cost > (nodes_[lower].cost + nodes_[upper].cost) * acceptable_ratios_[bits >> 56])
            continue;

        Word* __restrict between = message(lower);
        for (std::size_t word = 0; word < words; ++word)
            between[word] = (stays[word] | sunk[word]) & (risen[word] | above[word]);
        nodes_[lower].cost = lower_cost, nodes_[upper].cost = upper_cost;
        nodes_[rises].parent = upper, nodes_[sinks].parent = lower;
        std::swap(rises, sinks);
    }
}

void BranchDecomposition::keep_if_best() {
    double most = 0, sum = 0;
    for (int node = leaf_count(); node <= root(); ++node)
        most = std::max(most, nodes_[node].cost), sum += nodes_[node].cost;
    const std::pair cost(by_width_ ? most : 0, sum);
    if (cost < best_cost_) best_cost_ = cost, best_ = nodes_;
}

// A variable is eliminated at the lowest node that has all its leaves under it.
Order BranchDecomposition::best_order() const {
    std::vector<int> downwards{root()}, rank(best_.size());
    for (std::size_t at = 0; at < downwards.size(); ++at) {
        rank[downwards[at]] = static_cast<int>(at);
        if (downwards[at] >= leaf_count())
            for (int child : best_[downwards[at]].children) downwards.push_back(child);
    }
    std::vector<int> top(graph_.count(), -1);
    for (int leaf = 0; leaf < leaf_count(); ++leaf)
        for (int vertex : leaves_[leaf]) {
            if (top[vertex] < 0) top[vertex] = leaf;
            for (int other = leaf; other != top[vertex];) {
                int& deeper = rank[other] > rank[top[vertex]] ? other : top[vertex];
                deeper = best_[deeper].parent;
            }
        }
    Order order;
    for (int vertex = 0; vertex < graph_.count(); ++vertex)
        if (graph_.levels[vertex] >= 0) order.push_back(vertex);
    std::ranges::stable_sort(order, std::greater(),
                             [&](int vertex) { return std::pair(rank[top[vertex]], graph_.sizes[vertex]); });
    return order;
}

}  // namespace bucketwise::ordering
