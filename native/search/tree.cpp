#include "search/tree.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace bucketwise::search {
namespace {

constexpr int MOST_SWEEPS = 20;
constexpr double STALL = 0.008;         // sweeps end when one closes less than this share of the gap
constexpr double WORTH_REDUCING = 0.1;  // this share of dead states
constexpr double NARROW_SWEEPS = 30;    // a part is eliminated if that is about as quick as this many sweeps
constexpr double APART_WORK = 1e6, MOST_STEP_WORK = 2e7;
constexpr std::size_t SAMPLED_ENTRIES = 16, MOST_STATES_TRIED_SINGLY = 6;

struct LeasedRecord : ReductionRecord {
    Lease lease;
};

}  // namespace

std::shared_ptr<Node> BranchAndBound::reduced(const Node& parent, Reduction how) {
    auto record = std::make_shared<LeasedRecord>();
    Network network = reducer_.reduce(parent.network, parent.dual, how, *record);
    record->earlier = parent.record;
    record->lease.take(memory_, record->bytes());
    auto node = std::make_shared<Node>(std::move(network), std::move(record));
    node->count_in(memory_);
    node->narrow_below = parent.narrow_below, node->apart_below = parent.apart_below;
    if (node->network.has_sums) work_ += node->network.sweep_work();
    return node;
}

std::shared_ptr<Node> BranchAndBound::expand(const Node& parent, std::span<const char> allowed, Incumbents& incumbents,
                                             double& lost) {
    const bool exact = incumbents.precision.whole;
    std::vector<int> order;
    for (auto node = reduced(parent, {allowed, {}, exact});; node = reduced(*node, {{}, order, exact})) {
        const Network& network = node->network;
        if (!(node->dual.bound < incumbents.cutoff())) return nullptr;
        if (network.count() == 0) {
            if (incumbents.wanted == 1) incumbents.offer(restored(node->record.get(), {}), network.constant);
            else
                each_restored(
                    node->record.get(), {}, network.constant, [&] { return incumbents.cutoff(); },
                    [&](const States& states, double cost) {
                        incumbents.offer(states, cost), work_ += 20.0 * states.size();
                    });
            return nullptr;
        }
        order.clear();
        if (!tighten(*node, incumbents)) return nullptr;
        const auto shrinks = [&] { return node->dual.dead > WORTH_REDUCING * network.unary.size(); };
        if (shrinks()) continue;
        if (incumbents.wanted == 1) node->dual.remove_dominated(network), work_ += network.sweep_work();
        if (shrinks()) continue;
        const int dead = node->dual.dead;
        if (!settle_components(*node, incumbents, order, lost)) return nullptr;
        if (!order.empty() || node->dual.dead > dead) continue;
        choose(*node, std::clamp(incumbents.cutoff() - node->dual.bound, 1e-290, 1e290));
        if (node->variable >= 0) return node;
    }
}

// Sweeps while that pays. False if the node is pruned.
bool BranchAndBound::tighten(Node& node, Incumbents& incumbents) {
    const Network& network = node.network;
    Dual& dual = node.dual;
    const double work = network.sweep_work();
    for (int sweep = 0; sweep < MOST_SWEEPS; ++sweep) {
        const double before = dual.bound, cutoff = incumbents.cutoff();
        const int dead = dual.dead;
        dual.sweep(network, noisy_marginals, cutoff, incumbents.quantum());
        work_ += work;
        if (dual.bound == FORBIDDEN) return false;
        if (dual.dead > 3 * WORTH_REDUCING * network.unary.size() || (work * MOST_SWEEPS > MOST_STEP_WORK && is_late()))
            break;
        if (sweep > 0 && dual.dead == dead &&
            dual.bound - before <= STALL * std::min(cutoff - dual.bound, std::abs(dual.bound)))
            break;
    }
    return true;
}

// Narrow components join the order of elimination. The others, but for the largest, are searched on their own.
// False if that leaves nothing to search.
bool BranchAndBound::settle_components(Node& node, Incumbents& incumbents, std::vector<int>& order, double& lost) {
    const Network& network = node.network;
    const auto components = network.components();
    work_ += 10.0 * network.count() + 4.0 * network.axes.size();
    const double room = memory_.limit / 64, work = network.sweep_work() / network.count();
    for (const std::vector<int>& component : components) {
        const int count = int(component.size());
        if (network.has_sums &&
            std::ranges::all_of(component, [&](int variable) { return network.summed[variable]; })) {
            if (orders_.append(network, component, std::min(room, parameters.summed_entries), order) == 1) continue;
            lost = std::min(lost, node.dual.bound);
            return false;
        }
        const bool has_noisy =
            std::ranges::any_of(component, [&](int variable) { return network.is_in_noisy(variable); });
        if (count < node.narrow_below && parameters.nodes_eliminate && !has_noisy) {
            const double entries = std::min({NARROW_SWEEPS * patience * work * count, MOST_STEP_WORK / 4, room});
            const double reached = orders_.append(network, component, entries, order);
            if (reached == 1) continue;
            if (&component == &components.back()) node.narrow_below = int(count * (0.6 + 0.4 * reached));
        }
        if (&component != &components.back() && count < node.apart_below && incumbents.wanted == 1 &&
            !solve_apart(node, component, incumbents))
            return false;
    }
    return true;
}

// If a short search solves the component, all its other states die. False if it has no assignment that is good enough.
bool BranchAndBound::solve_apart(Node& node, const std::vector<int>& component, Incumbents& incumbents) {
    double others = node.dual.bound;
    for (int variable : component) others -= node.dual.offsets[variable];
    const Node part(node.network.part(component), nullptr);
    Incumbents found(part.network, incumbents.within_precision(), 1, incumbents.cutoff() - others);
    if (!solve(part, {}, found, std::min(APART_WORK * patience, MOST_STEP_WORK))) {
        node.apart_below = int(component.size() * 3 / 4);
        return true;
    }
    if (found.least() == FORBIDDEN) return false;
    const States states = found.best(1)[0].second;
    for (std::size_t at = 0; at < component.size(); ++at)
        for (int state = 0; !part.network.summed[at] && state < part.network.size(int(at)); ++state)
            if (state != states[at]) node.dual.remove(node.network, component[at], state);
    return true;
}

// A variable is worth branching on if it has few states, the bound cannot tell them apart, its tables hold much of the
// gap, and branching on it has paid before. The merit is negative if it has no two states.
double BranchAndBound::merit(const Node& node, int variable, double gap) {
    const Network& network = node.network;
    double live = 0, plausible = 0, held = 0;
    for (double belief : std::span(&node.dual.beliefs[network.first_state[variable]], network.size(variable)))
        if (belief < FORBIDDEN) ++live, plausible += std::max(1 - belief / gap, 0.0);
    if (live < 2) return -1;
    if (network.names[variable] == last_failure_) return FORBIDDEN;
    for (const Holder& holder : network.holding(variable)) {
        const Table& table = network.tables[holder.table];
        double sum = 0, count = 0;
        for (std::size_t at = 0; at < table.size; at += table.size / SAMPLED_ENTRIES | 1)
            sum += std::clamp(network.values[table.first_value + at], 0.0, gap), ++count;
        held += table.noisy >= 0 ? 1 : sum / count / gap;
    }
    const double doubt = (plausible - 1) / (live - 1);
    const auto& [first, second] = gains_of(network.names[variable]);
    return held * doubt * doubt / std::sqrt(live) * (first.sum / first.count) * (second.sum / second.count);
}

// The first branch has the best state. Many states are halved in their own order, since neighbours are often alike.
void BranchAndBound::choose(Node& node, double gap) {
    const Network& network = node.network;
    const Dual& dual = node.dual;
    double top = -1;
    for (int variable = 0; variable < network.count(); ++variable)
        if (const double own = network.summed[variable] ? -1 : merit(node, variable, gap); own > top)
            top = own, node.variable = variable;
    work_ += 10.0 * network.count() + 20.0 * network.axes.size();
    if (node.variable < 0) return;

    const int size = network.size(node.variable), best = dual.best_state(network, node.variable);
    std::vector<int> live = dual.live_states(network, node.variable);
    node.first.assign(size, false);
    node.first[best] = true;
    if (live.size() > MOST_STATES_TRIED_SINGLY) {
        const auto middle = live.begin() + std::ptrdiff_t(live.size() / 2);
        const bool is_early = std::find(live.begin(), middle, best) != middle;
        for (int state : is_early ? std::span(live.begin(), middle) : std::span(middle, live.end()))
            node.first[state] = true;
    }
}

void BranchAndBound::learn(const Branch& branch, const Node* child, double cutoff) {
    const Node& parent = *branch.parent;
    const double gap = cutoff - parent.dual.bound;
    Gain& gain = gains_of(parent.network.names[parent.variable])[branch.side == Branch::SECOND];
    gain.sum += child && gap > 0 ? std::clamp((child->dual.bound - parent.dual.bound) / gap, 0.0, 1.0) : 1;
    ++gain.count;
    if (branch.side == Branch::FIRST) last_failure_ = child ? -1 : parent.network.names[parent.variable];
}

void BranchAndBound::push(std::shared_ptr<const Node> node, double bound, std::vector<Branch>& stack) {
    bound = std::max(bound, node->dual.bound);
    stack.push_back({bound, node, Branch::SECOND});
    stack.push_back({bound, std::move(node), Branch::FIRST});
}

double BranchAndBound::descend(std::vector<Branch>& stack, Incumbents& incumbents, double budget) {
    const double end = work() + budget;
    double lost = FORBIDDEN;
    std::vector<char> allowed;
    while (!stack.empty() && work() < end) {
        const Branch branch = std::move(stack.back());
        stack.pop_back();
        if (!(branch.bound < incumbents.cutoff())) continue;
        const Node& parent = *branch.parent;
        allowed.assign(parent.network.unary.size(), true);
        for (std::size_t state = 0; state < parent.first.size(); ++state)
            allowed[parent.network.first_state[parent.variable] + state] =
                parent.first[state] == (branch.side == Branch::FIRST);
        auto node = expand(parent, allowed, incumbents, lost);
        learn(branch, node.get(), incumbents.cutoff());
        if (node) push(std::move(node), branch.bound, stack);
        if (memory_.share() > 1 && stack.size() > 2)
            lost = std::min(lost, stack.front().bound), stack.erase(stack.begin());
    }
    return lost;
}

bool BranchAndBound::solve(const Node& node, std::span<const char> allowed, Incumbents& incumbents, double budget) {
    const double end = work() + budget;
    double lost = FORBIDDEN;
    std::vector<Branch> stack;
    if (auto root = expand(node, allowed, incumbents, lost)) push(std::move(root), -FORBIDDEN, stack);
    lost = std::min(lost, descend(stack, incumbents, end - work()));
    return lost >= incumbents.cutoff() &&
           std::ranges::all_of(stack, [&](const Branch& branch) { return branch.bound >= incumbents.cutoff(); });
}

void BranchAndBound::offer(const Node& base, const States& states, Incumbents& incumbents) {
    const Network& network = base.network;
    work_ += 4.0 * network.axes.size();
    if (network.has_sums) solve(base, network.only(states), incumbents, 0);
    else incumbents.offer(states, network.cost(states));
}

}  // namespace bucketwise::search
