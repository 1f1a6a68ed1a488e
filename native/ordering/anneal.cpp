#include "ordering/anneal.hpp"

#include <numeric>

#include "ordering/branch_decomposition.hpp"

namespace bucketwise::ordering {

namespace {

constexpr int MOST_ELIMINATED = 1024;  // in one subtree; the time of a rotation grows with the number of vertices
constexpr int MOST_WIDTH = 900;        // beyond this, costs saturate and can no longer be compared
constexpr int STAGES = 32;             // of the cooling schedule
constexpr double FINAL_TEMPERATURE = 0.05;
constexpr int SWEEPS_PER_CHECK = 4;
constexpr double SPLIT_WORK = 120e-9;  // counted seconds, for each vertex and each of its neighbours

// A connected part of the bucket tree, within one block. What it receives and what it sends are the same in whatever
// order its own vertices go, so each subtree is a problem of its own.
struct Subtree {
    Order order;
    std::vector<int> separator;  // the scope of the message that it sends
    std::vector<int> children;   // the subtrees whose messages it receives
    double work = 0;
};

// The subtrees of an order, each after its children, and block by block.
std::vector<Subtree> split(const Graph& graph, const Order& order, const std::vector<int>& position, int most) {
    const int end = graph.eliminated;
    const auto parent = elimination_tree(graph, order, position);
    std::vector<int> size(end, 1), subtree_at(end, -1);
    int count = 0;
    for (int at = 0; at < end; ++at) {
        const int next = parent[at];
        if (next < end && graph.levels[order[at]] == graph.levels[order[next]] && size[at] + size[next] <= most)
            size[next] += size[at];
        else subtree_at[at] = count++;
    }
    std::vector<Subtree> subtrees(count);
    for (int at = end - 1; at >= 0; --at) {
        if (subtree_at[at] < 0) subtree_at[at] = subtree_at[parent[at]];
        else if (parent[at] < end) subtrees[subtree_at[parent[at]]].children.push_back(subtree_at[at]);
    }
    const auto messages = message_sizes(graph, order);
    for (int at = 0; at < end; ++at) {
        Subtree& subtree = subtrees[subtree_at[at]];
        subtree.order.push_back(order[at]);
        subtree.work += entries(messages[at].bits + graph.bits[order[at]]);
    }

    std::vector<int> seen_by(graph.count(), -1);
    for (int number = 0; number < count; ++number) {
        Subtree& subtree = subtrees[number];
        const auto pass_on = [&](int vertex) {
            if (position[vertex] <= position[subtree.order.back()] || seen_by[vertex] == number) return;
            seen_by[vertex] = number;
            subtree.separator.push_back(vertex);
        };
        for (int vertex : subtree.order) std::ranges::for_each(graph.neighbours(vertex), pass_on);
        for (int child : subtree.children) std::ranges::for_each(subtrees[child].separator, pass_on);
    }
    return subtrees;
}

// The graph that a subtree eliminates: its own vertices, numbered in order, and then its separator, which is kept.
Graph graph_of(const Graph& graph, const std::vector<Subtree>& subtrees, const Subtree& subtree,
               const std::vector<int>& position, std::vector<int>& number) {
    std::vector<int> sizes, levels;
    for (const auto* vertices : {&subtree.order, &subtree.separator})
        for (int vertex : *vertices) {
            number[vertex] = static_cast<int>(sizes.size());
            sizes.push_back(graph.sizes[vertex]);
            levels.push_back(vertices == &subtree.order ? 0 : KEPT);
        }
    std::vector<std::vector<int>> scopes;
    for (int vertex : subtree.order)
        for (int other : graph.neighbours(vertex))
            if (position[other] > position[vertex]) scopes.push_back({number[vertex], number[other]});
    for (int child : subtree.children)
        for (int& vertex : scopes.emplace_back(subtrees[child].separator)) vertex = number[vertex];
    return Graph(std::move(sizes), scopes, std::move(levels));
}

// Cools over the sweeps, or over `share` of the budget that is left if that runs out first.
Order cool(const Graph& graph, const Order& order, Annealing settings, Budget& budget, double share) {
    BranchDecomposition tree(graph, order, settings.by_width);
    Random random{settings.seed};
    const double began = budget.spent();
    budget.spend(tree.building_work());
    int stage = -1;
    for (std::int64_t swept = 0;; swept += SWEEPS_PER_CHECK) {
        const double spent = budget.spent() - began, allowed = share * (spent + budget.left());
        if (swept >= settings.sweeps || spent >= allowed) return tree.best_order();
        const double progress = std::max(static_cast<double>(swept) / settings.sweeps, spent / allowed);
        if (const int reached = static_cast<int>(progress * STAGES); reached != stage) {
            stage = reached;
            tree.set_temperature(std::lerp(settings.temperature, FINAL_TEMPERATURE, stage / (STAGES - 1.0)));
        }
        for (int sweep = 0; sweep < SWEEPS_PER_CHECK; ++sweep) tree.sweep(random);
        tree.keep_if_best();
        budget.spend(SWEEPS_PER_CHECK * tree.sweep_work());
    }
}

}  // namespace

Order anneal(const Graph& graph, const Order& order, const Annealing& settings, Budget& budget) {
    budget.spend(SPLIT_WORK * double(1 + graph.count() + graph.adjacent.size()));
    if (measure(graph, order).induced_width > MOST_WIDTH) return order;
    Random random{settings.seed};
    const auto position = positions(graph, order);
    // A graph that has to be cut is cut in other places each time.
    const int most = MOST_ELIMINATED - (graph.eliminated > MOST_ELIMINATED ? random.below(MOST_ELIMINATED / 2) : 0);
    const auto subtrees = split(graph, order, position, most);

    double heaviest = 0;
    for (const Subtree& subtree : subtrees) heaviest = std::max(heaviest, subtree.work);
    const auto effort = [&](const Subtree& subtree) { return std::sqrt(subtree.work / heaviest); };
    const auto worthwhile = [&](const Subtree& subtree) {
        return subtree.order.size() > 1 && effort(subtree) * settings.sweeps >= SWEEPS_PER_CHECK;
    };
    double effort_left = 0;
    for (const Subtree& subtree : subtrees) effort_left += worthwhile(subtree) * effort(subtree) * subtree.order.size();

    Order improved;
    std::vector<int> number(graph.count());
    for (const Subtree& subtree : subtrees) {
        Order inside(subtree.order.size());
        std::iota(inside.begin(), inside.end(), 0);
        if (worthwhile(subtree) && budget.left() > 0) {
            const Graph own = graph_of(graph, subtrees, subtree, position, number);
            const double own_effort = effort(subtree) * subtree.order.size();
            const Annealing scaled{settings.by_width, settings.temperature,
                                   std::llround(effort(subtree) * settings.sweeps), random.next()};
            Order found = cool(own, inside, scaled, budget, own_effort / std::max(effort_left, own_effort));
            if (no_worse(measure(own, found), measure(own, inside), settings.by_width)) inside = std::move(found);
            effort_left -= own_effort;
        }
        for (int vertex : inside) improved.push_back(subtree.order[vertex]);
    }
    return improved;
}

}  // namespace bucketwise::ordering
