#include "ordering/graph.hpp"

#include <numeric>
#include <stdexcept>

#include "common/sets.hpp"

namespace bucketwise::ordering {

namespace {

// The nodes of a tree, each straight after its descendants. Parents have higher numbers, and the root is left out.
// Siblings go by falling number, or else by falling size and then rising number.
std::vector<int> postorder_of(const std::vector<int>& parent, bool larger_first) {
    const int root = static_cast<int>(parent.size());
    std::vector<int> size(root + 1, 1), next(root + 1, 0), nodes(root), downwards(root);
    for (int node = 0; node < root; ++node) size[parent[node]] += size[node], downwards[node] = node;
    if (larger_first) std::ranges::stable_sort(downwards, std::greater(), [&](int node) { return size[node]; });
    else std::ranges::reverse(downwards);
    for (int node : downwards) {
        next[node] = next[parent[node]];
        next[parent[node]] += size[node];
        nodes[next[node] + size[node] - 1] = node;
    }
    return nodes;
}

}  // namespace

Graph::Graph(std::vector<int> sizes_, const std::vector<std::vector<int>>& scopes, std::vector<int> levels_)
    : sizes(std::move(sizes_)), levels(std::move(levels_)), bits(sizes.size()), starts(sizes.size() + 1) {
    if (levels.size() != sizes.size()) throw std::invalid_argument("each variable needs one size and one level");
    for (int vertex = 0; vertex < count(); ++vertex) {
        if (levels[vertex] == ABSENT) continue;
        if (sizes[vertex] < 1 || levels[vertex] < KEPT) throw std::invalid_argument("a size or a level is too low");
        bits[vertex] = std::llround(std::log2(sizes[vertex]) * ONE_BIT);
        eliminated += levels[vertex] >= 0;
    }

    std::vector<std::size_t> first(count() + 1);
    for (const auto& scope : scopes)
        for (int vertex : scope) {
            if (vertex < 0 || vertex >= count()) throw std::invalid_argument("a scope names an unknown variable");
            ++first[vertex];
        }
    std::partial_sum(first.begin(), first.end(), first.begin());
    std::vector<const std::vector<int>*> scopes_of(first.back());
    for (const auto& scope : scopes)
        for (int vertex : scope) scopes_of[--first[vertex]] = &scope;

    std::vector<int> seen_from(count(), -1);
    for (int vertex = 0; vertex < count(); ++vertex) {
        seen_from[vertex] = vertex;
        for (auto at = first[vertex]; levels[vertex] != ABSENT && at < first[vertex + 1]; ++at)
            for (int other : *scopes_of[at])
                if (levels[other] != ABSENT && seen_from[other] != vertex) {
                    seen_from[other] = vertex;
                    adjacent.push_back(other);
                }
        starts[vertex + 1] = adjacent.size();
    }
}

std::vector<int> positions(const Graph& graph, const Order& order) {
    const int end = graph.eliminated;
    std::vector<int> position(graph.count(), end);
    bool valid = std::ssize(order) == end;
    for (int at = 0; valid && at < end; ++at) {
        const int vertex = order[at];
        valid = vertex >= 0 && vertex < graph.count() && graph.levels[vertex] >= 0 && position[vertex] == end;
        if (valid) position[vertex] = at;
    }
    if (!valid) throw std::invalid_argument("an order lists each variable to be eliminated once");
    return position;
}

std::vector<int> elimination_tree(const Graph& graph, const Order& order, const std::vector<int>& position) {
    const int end = graph.eliminated;
    std::vector<int> parent(end, end);
    DisjointSets subtrees(end);
    for (int at = 0; at < end; ++at)
        for (int other : graph.neighbours(order[at])) {
            if (position[other] > at) continue;
            const int root = subtrees.root(position[other]);
            if (root != at) parent[root] = at, subtrees.attach(root, at);
        }
    return parent;
}

Order postorder(const Graph& graph, const Order& order) {
    Order found = postorder_of(elimination_tree(graph, order, positions(graph, order)), true);
    for (int& at : found) at = order[at];
    return found;
}

// A variable is in the messages on the paths from its earlier neighbours up to its own bucket. Marking where those
// paths start, meet and end makes each message's size a sum over its subtree (Gilbert, Ng and Peyton's column counts).
std::vector<MessageSize> message_sizes(const Graph& graph, const Order& order) {
    const int end = graph.eliminated;
    const auto position = positions(graph, order);
    const auto parent = elimination_tree(graph, order, position);
    DisjointSets finished(end + 1);
    std::vector<int> latest(graph.count(), -1);
    std::vector<MessageSize> sizes(end + 1);
    const auto add = [&](int node, int variables, Bits bits) {
        sizes[node].variables += variables, sizes[node].bits += bits;
    };
    for (int node : postorder_of(parent, false)) {
        for (int other : graph.neighbours(order[node])) {
            if (position[other] < node) continue;
            add(node, 1, graph.bits[other]);
            add(latest[other] < 0 ? position[other] : finished.root(latest[other]), -1, -graph.bits[other]);
            latest[other] = node;
        }
        finished.attach(node, parent[node]);
        add(parent[node], sizes[node].variables, sizes[node].bits);
    }
    sizes.pop_back();
    return sizes;
}

Cost measure(const Graph& graph, const Order& order) {
    const auto sizes = message_sizes(graph, order);
    Cost cost;
    for (std::size_t at = 0; at < order.size(); ++at) {
        const double message = entries(sizes[at].bits);
        cost.induced_width = std::max(cost.induced_width, sizes[at].variables);
        cost.largest = std::max(cost.largest, message);
        cost.work += message * graph.sizes[order[at]];
    }
    return cost;
}

int width(const Graph& graph, const Order& order) {
    const auto position = positions(graph, order);
    std::ptrdiff_t most = 0;
    for (int vertex : order) {
        const auto later = [&](int other) { return position[other] > position[vertex]; };
        most = std::max(most, std::ranges::count_if(graph.neighbours(vertex), later));
    }
    return static_cast<int>(most);
}

}  // namespace bucketwise::ordering
