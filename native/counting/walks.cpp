#include "counting/walks.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "counting/decomposition.hpp"
#include "ordering/anneal.hpp"
#include "ordering/greedy.hpp"

namespace bucketwise::counting {

namespace {

constexpr int FORCE_SWEEPS = 50, ANNEALING_SWEEPS = 100;
constexpr double MOST_LEAVES = 1e300, GREEDY_STEPS = 1e7, TEMPERATURE = 0.5;
constexpr std::size_t LONGEST_CLIQUE = 4;

using Edges = std::vector<std::vector<int>>;

// Operands go by their keys, the least first.
std::vector<int> depth_first(const Circuit& circuit, const std::vector<int>& roots, const std::vector<double>& keys) {
    std::vector<int> walk, stack(roots.rbegin(), roots.rend());
    std::vector<char> visits(circuit.nodes());
    while (!stack.empty()) {
        const int node = stack.back();
        if (visits[node] > 0) {
            if (std::exchange(visits[node], 2) == 1) walk.push_back(node);
            stack.pop_back();
            continue;
        }
        visits[node] = 1;
        const std::size_t first = stack.size();
        for (Literal operand : circuit.gates[node]) stack.push_back(variable_of(operand));
        std::ranges::stable_sort(stack.begin() + first, stack.end(), {}, [&](int operand) { return keys[operand]; });
        std::reverse(stack.begin() + first, stack.end());
    }
    return walk;
}

// The nodes of each gate. One that only has to hold has no place of its own, and is taken out of `nodes`.
Edges edges_of(const Circuit& circuit, std::vector<int>& nodes) {
    std::vector<char> is_constraint(circuit.nodes());
    for (Literal literal : circuit.constraints)
        if (const int node = variable_of(literal); literal >= 0)
            is_constraint[node] = !circuit.is_input(node) && circuit.readers[node] == 1;
    Edges edges;
    for (int node : nodes) {
        if (circuit.gates[node].empty()) continue;
        edges.emplace_back(!is_constraint[node], node);
        for (Literal operand : circuit.gates[node]) edges.back().push_back(variable_of(operand));
    }
    std::erase_if(nodes, [&](int node) { return is_constraint[node]; });
    return edges;
}

// A postorder of a narrow elimination tree, larger subtrees first. Few gates cross any place in it.
std::vector<int> along_tree(const Circuit& circuit, std::vector<int> nodes, std::uint64_t seed, Pacer& pacer) {
    Edges edges = edges_of(circuit, nodes);
    std::vector<int> levels(circuit.nodes(), ordering::ABSENT);
    for (int node : nodes) levels[node] = 0;
    const ordering::Graph graph = clause_graph(std::move(edges), std::move(levels), LONGEST_CLIQUE);
    Budget budget([&] { pacer.check(); });
    ordering::Order order = *ordering::cheapest_greedy(graph, {{}, false, 0, INFINITY, GREEDY_STEPS}, 0, budget);
    order = anneal(graph, order, {false, TEMPERATURE, ANNEALING_SWEEPS, seed}, budget);
    pacer.spend_seconds(budget.spent());

    return ordering::postorder(graph, order);
}

// Moves each node towards the middles of its gates, again and again (FORCE: Aloul, Markov and Sakallah 2003).
std::vector<int> drawn_together(const Circuit& circuit, std::vector<int> nodes, Pacer& pacer) {
    const Edges edges = edges_of(circuit, nodes);
    std::vector<double> places(circuit.nodes()), sums, pulls;
    for (int sweep = 0; sweep < FORCE_SWEEPS; ++sweep) {
        pacer.spend(3 * std::ssize(edges) + 8 * std::ssize(nodes));
        for (int at = 0; int node : nodes) places[node] = at++;
        sums.assign(places.size(), 0), pulls.assign(places.size(), 0);
        for (const std::vector<int>& edge : edges) {
            double middle = 0;
            for (int node : edge) middle += places[node] / double(edge.size());
            for (int node : edge) sums[node] += middle, ++pulls[node];
        }
        for (int node : nodes) places[node] = pulls[node] ? sums[node] / pulls[node] : places[node];
        std::ranges::stable_sort(nodes, {}, [&](int node) { return places[node]; });
    }
    return nodes;
}

}  // namespace

// Gates are always taken depth first. Operands that nothing else shares go first, since they then cost nothing.
std::vector<int> walk(const Circuit& circuit, Heuristic heuristic, Pacer& pacer) {
    const int count = circuit.nodes();
    pacer.spend(20 * count);
    std::vector<double> leaves(count), keys(count);
    std::vector<char> is_private(count);
    for (int node = 0; node < count; ++node) {
        leaves[node] = circuit.is_input(node), is_private[node] = circuit.readers[node] == 1;
        for (Literal operand : circuit.gates[node]) {
            leaves[node] = std::min(MOST_LEAVES, leaves[node] + leaves[variable_of(operand)]);
            is_private[node] &= is_private[variable_of(operand)];
        }
        keys[node] = is_private[node] ? -INFINITY : heuristic == Heuristic::depth_first ? leaves[node] : -leaves[node];
    }
    std::vector<int> roots;
    for (Literal constraint : circuit.constraints)
        if (constraint >= 0) roots.push_back(variable_of(constraint));
    std::ranges::stable_sort(roots, {}, [&](int root) { return keys[root]; });
    for (int node = 0; node < count; ++node)
        if (circuit.readers[node] > 0) roots.push_back(node);
    const std::vector<int> nodes = depth_first(circuit, roots, keys);
    if (heuristic == Heuristic::depth_first) return nodes;

    std::vector<int> inputs = heuristic == Heuristic::force
                                  ? drawn_together(circuit, nodes, pacer)
                                  : along_tree(circuit, nodes, std::uint64_t(heuristic), pacer);
    if (heuristic == Heuristic::down_a_tree) std::ranges::reverse(inputs);
    std::erase_if(inputs, [&](int node) { return !circuit.is_input(node); });
    roots.insert(roots.begin(), inputs.begin(), inputs.end());
    return depth_first(circuit, roots, keys);
}

}  // namespace bucketwise::counting
