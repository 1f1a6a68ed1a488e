#include "search/quadratic.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace bucketwise::search {
namespace {

constexpr int MOST_VARIABLES = 400;
constexpr double PAIR_BYTES = 16;  // at each depth of the tree
constexpr int LEAST_ROUNDS = 2, MOST_ROUNDS = 200;
constexpr double PATIENCE = 12;  // a node branches unless this many more rounds like the last would prune it

}  // namespace

QuadraticSearch::QuadraticSearch(const Network& network, Goal goal, bool is_whole, double bytes)
    : goal_(std::move(goal)), is_whole_(is_whole) {
    std::vector<int> variables{-1}, numbers(network.count());
    for (int variable = 0; variable < network.count(); ++variable) {
        progress.is_done |= network.size(variable) > 2;
        if (network.size(variable) == 2) numbers[variable] = int(variables.size()), variables.push_back(variable);
    }
    const int count = int(variables.size());
    progress.is_done |= count > MOST_VARIABLES || PAIR_BYTES * std::pow(count, 3) / 3 > bytes ||
                        std::ranges::count(network.values, FORBIDDEN) || std::ranges::count(network.unary, FORBIDDEN) ||
                        std::ranges::any_of(network.tables, [](const Table& table) { return table.arity > 2; });
    if (progress.is_done) return;

    // State 0 is the sign 1.
    double constant = network.constant;
    std::vector<double> weights(count * count);
    const auto add = [&](int one, int other, double weight) {
        weights[one * count + other] += weight / 2, weights[other * count + one] += weight / 2;
    };
    for (int variable = 0; variable < network.count(); ++variable) {
        const std::span costs = network.costs(variable);
        constant += (costs.front() + costs.back()) / 2, add(0, numbers[variable], (costs.front() - costs.back()) / 2);
    }
    for (const Table& table : network.tables) {
        const std::span costs = network.costs(table);
        const int one = numbers[network.scope(table)[0]], other = numbers[network.scope(table)[1]];
        constant += ((costs[0] + costs[3]) + (costs[1] + costs[2])) / 4,
            add(one, other, ((costs[0] + costs[3]) - (costs[1] + costs[2])) / 4);
        add(0, one, ((costs[0] - costs[3]) + (costs[1] - costs[2])) / 4),
            add(0, other, ((costs[0] - costs[3]) - (costs[1] - costs[2])) / 4);
    }
    const bool is_symmetric =
        count > 1 && std::all_of(&weights[0], &weights[count], [](double weight) { return weight == 0; });
    ordering::Random random{0};
    Subproblem& root = stack_.emplace_back(
        Subproblem{{count, constant, std::move(weights), random}, variables, States(network.count()), -FORBIDDEN, 1});
    // Where changing all states changes no cost, the first variable may keep its own.
    if (is_symmetric)
        root.relaxation = root.relaxation.with_fixed(1, 1), root.variables[1] = variables.back(),
        root.variables.pop_back();
}

double QuadraticSearch::advance(double work) {
    while (!stack_.empty() && work_ < std::max(work, 1.0)) {
        Subproblem& top = stack_.back();
        Relaxation& relaxation = top.relaxation;
        // Whole costs are all above a bound that is within 1 of the cutoff.
        const double cutoff = goal_.cutoff() - (is_whole_ ? 0.999 : 0),
                     last = std::exchange(top.estimate, relaxation.tighten());
        round(top);
        const bool is_over = relaxation.count() == 1 || (top.estimate >= cutoff && relaxation.proves(cutoff));
        work_ += 1000 + std::exchange(relaxation.work, 0);
        const bool has_stalled = top.estimate + PATIENCE * std::abs(top.estimate - last) < cutoff;
        if (is_over) progress.searched += top.share, stack_.pop_back();
        else if (++top.rounds >= (has_stalled ? LEAST_ROUNDS : std::min(MOST_ROUNDS, relaxation.count()))) branch();
    }
    if (stack_.empty()) complete();
    else progress.bound = std::ranges::min_element(stack_, {}, &Subproblem::bound)->bound;
    return std::exchange(work_, 0);
}

void QuadraticSearch::round(const Subproblem& subproblem) {
    const Relaxation& relaxation = subproblem.relaxation;
    std::vector<int> signs;
    for (int number = 0; number < relaxation.count(); ++number)
        signs.push_back(relaxation.product(0, number) < 0 ? -1 : 1);
    if (!(relaxation.cost(signs) < goal_.cutoff())) return;
    States states = subproblem.states;
    for (int number = 1; number < relaxation.count(); ++number)
        states[subproblem.variables[number]] = signs[number] < 0;
    goal_.offer(states);
}

// On a variable that the relaxation leaves undecided, and that has much weight.
void QuadraticSearch::branch() {
    Subproblem parent = std::move(stack_.back());
    stack_.pop_back();
    Relaxation& relaxation = parent.relaxation;
    const double gap = std::abs(goal_.cutoff() - parent.estimate);
    for (double slack : {0.1, 0.5, 2.0})
        if (const double bound = parent.estimate - slack * gap; bound > parent.bound && relaxation.proves(bound))
            parent.bound = bound;
    work_ += relaxation.work;

    int chosen = 1;
    for (double most = 0; int number : std::views::iota(1, relaxation.count())) {
        double weight = 0;
        for (int other = 0; other < relaxation.count(); ++other) weight += std::abs(relaxation.weight(number, other));
        const double merit = weight * (1 - std::abs(relaxation.product(0, number)));
        if (merit > most) most = merit, chosen = number;
    }
    const int likely = relaxation.product(0, chosen) < 0 ? -1 : 1;
    for (int sign : {-likely, likely}) {
        Subproblem& child = stack_.emplace_back(Subproblem{relaxation.with_fixed(chosen, sign), parent.variables,
                                                           parent.states, parent.bound, parent.share / 2});
        child.states[child.variables[chosen]] = sign < 0;
        child.variables[chosen] = child.variables.back(), child.variables.pop_back();
    }
}

}  // namespace bucketwise::search
