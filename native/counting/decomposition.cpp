#include "counting/decomposition.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "ordering/anneal.hpp"
#include "ordering/greedy.hpp"

namespace bucketwise::counting {

namespace {

using ordering::Graph;
using ordering::Order;

constexpr double UNLIMITED = std::numeric_limits<double>::infinity();
constexpr double GREEDY_STEPS = 2e7;
constexpr double STEPS_PER_ROTATION = 10, MOST_SWEEPS = 3000, TEMPERATURE = 0.5;
constexpr double MOST_BAG_ENTRIES = 2e7;  // in all; a decomposition so wide would not guide the search
constexpr double MOST_PRIORITY = 1e7;
constexpr double USEFUL_WIDTH = 200, USEFUL_PART = 0.2;  // planning formulas gain from annealing even at such widths
constexpr std::size_t LONGEST_CLIQUE = 3;

Graph graph_of(const Formula& formula) {
    std::vector<std::vector<int>> scopes;
    const auto add = [&](const Clause& clause) {
        std::ranges::transform(clause, scopes.emplace_back(clause.size()).begin(), variable_of);
    };
    for (const Clause& clause : formula.clauses) add(clause);
    for (const SoftClause& clause : formula.soft) add(clause.literals);
    return clause_graph(std::move(scopes), std::vector(formula.variables(), 0), LONGEST_CLIQUE);
}

}  // namespace

Graph clause_graph(std::vector<std::vector<int>> clauses, std::vector<int> levels, std::size_t longest_clique) {
    std::vector<std::vector<int>> scopes;
    for (std::vector<int>& clause : clauses) {
        if (clause.size() <= longest_clique) {
            scopes.push_back(std::move(clause));
            continue;
        }
        for (int variable : clause) scopes.push_back({variable, int(levels.size())});
        levels.push_back(0);
    }
    return Graph(std::vector(levels.size(), 2), scopes, levels);
}

Decomposition::Decomposition(const Formula& formula, Pacer& pacer)
    : variables_(formula.variables()), pacer_(pacer), graph_(graph_of(formula)) {
    Budget budget([&] { pacer_.check(); });
    offer(ordering::cheapest_greedy(graph_, {{}, false, 0, UNLIMITED, GREEDY_STEPS}, 0, budget).value());
    pacer_.spend_seconds(budget.spent());
}

void Decomposition::offer(Order order) {
    pacer_.check();
    const ordering::Cost cost = ordering::measure(graph_, order);
    if (order_.empty() || cost.work < cost_.work) cost_ = cost, order_ = std::move(order);
}

void Decomposition::improve(std::int64_t steps) {
    for (double sweeps = double(steps) / STEPS_PER_ROTATION / (graph_.count() + 1); sweeps >= 10;
         sweeps -= MOST_SWEEPS) {
        Budget budget([&] { pacer_.check(); });
        offer(
            anneal(graph_, order_, {false, TEMPERATURE, std::int64_t(std::min(sweeps, MOST_SWEEPS)), ++seed_}, budget));
        pacer_.spend_seconds(budget.spent());
    }
}

// For each vertex, how far the nearest bag that holds it is from the centroid of its tree.
std::vector<int> Decomposition::depths() const {
    const int count = graph_.count();
    const std::vector<int> position = ordering::positions(graph_, order_);
    const std::vector<int> parent = ordering::elimination_tree(graph_, order_, position);

    // Bags go by position in the order. Bag `count` is an empty one that joins the roots.
    std::vector<std::vector<int>> bags(count + 1), children(count + 1);
    std::vector<int> below(count + 1), seen(count, -1);
    for (int at = 0; at < count; ++at) {
        pacer_.check();
        const auto include = [&](int vertex) {
            if (position[vertex] >= at && std::exchange(seen[vertex], at) != at) bags[at].push_back(vertex);
        };
        include(order_[at]);
        std::ranges::for_each(graph_.neighbours(order_[at]), include);
        for (int child : children[at]) std::ranges::for_each(bags[child], include);
        children[parent[at]].push_back(at);
        below[parent[at]] += ++below[at];
    }

    struct Visit {
        int bag, from, depth;
    };
    std::vector<Visit> visits;
    for (int root : children[count]) {
        int centre = root;
        for (bool moved = true; std::exchange(moved, false);)
            for (int child : children[centre])
                if (2 * below[child] > below[root]) centre = child, moved = true;
        visits.push_back({centre, count, 0});
    }
    std::vector<int> depths(count, -1);
    while (!visits.empty()) {
        const Visit visit = visits.back();
        visits.pop_back();
        bool any_new = false;
        for (int vertex : bags[visit.bag])
            if (depths[vertex] < 0) depths[vertex] = visit.depth, any_new = true;
        // A bag that only adds a vertex to its parent's is part of the same clique, and as deep.
        const auto go = [&](int next) {
            const bool extends = parent[next] == visit.bag && bags[next].size() > bags[visit.bag].size();
            visits.push_back({next, visit.bag, visit.depth + (any_new && !extends)});
        };
        for (int child : children[visit.bag])
            if (child != visit.from) go(child);
        if (parent[visit.bag] != visit.from && parent[visit.bag] != count) go(parent[visit.bag]);
    }
    return depths;
}

double Decomposition::promise() const {
    const double useful = std::min(USEFUL_WIDTH, USEFUL_PART * variables_);
    return std::min(1.0, std::pow(useful / (width() + 1), 3));
}

std::vector<double> Decomposition::priorities() const {
    std::vector<double> scores(variables_);
    double entries = 0;
    for (const auto size : ordering::message_sizes(graph_, order_)) entries += size.variables;
    if (variables_ == 0 || entries > MOST_BAG_ENTRIES) return scores;
    const std::vector<int> depth = depths();
    const double deepest = std::max(1, std::ranges::max(depth));
    const double range =
        std::min(MOST_PRIORITY, 100 * std::exp(std::min(50.0, variables_ / (width() + 1.0))) / variables_);
    for (int variable = 0; variable < variables_; ++variable)
        scores[variable] = range * (1 - depth[variable] / deepest);
    return scores;
}

std::vector<int> by_priority(const Formula& formula, const std::vector<double>& priorities) {
    std::vector<int> order;
    for (int variable = 0; variable < formula.variables(); ++variable)
        if (formula.counted[variable]) order.push_back(variable);
    std::ranges::stable_sort(order, std::greater(), [&](int variable) { return priorities[variable]; });
    return order;
}

}  // namespace bucketwise::counting
