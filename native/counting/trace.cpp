#include "counting/trace.hpp"

#include <numeric>

#include "ordering/random.hpp"

namespace bucketwise::counting {

namespace {

constexpr double NODE_BYTES = 96;  // with its flow, and the allocator's own words
constexpr double MOST_NODES = 1 << 30, LITERAL_BYTES = 24;

}  // namespace

Trace::Trace(const Incidence& incidence, bool for_draws, double bytes)
    : for_draws(for_draws),
      incidence_(incidence),
      weights_(incidence.formula.literal_weights<Real>()),
      bytes_left_(std::min(bytes, NODE_BYTES * MOST_NODES)) {
    const auto is_asked = [](const SoftClause* clause) { return clause->asked >= 0; };
    for (int variable = 0; variable < incidence.formula.variables(); ++variable)
        followed_.push_back(for_draws ? incidence.formula.counted[variable]
                                      : std::ranges::any_of(incidence.units[variable], is_asked));
}

int Trace::add(Node node, double more_bytes) {
    bytes_left_ -= NODE_BYTES + double(sizeof(Item) * node.items.size()) + more_bytes;
    if (bytes_left_ < 0) throw OutOfRoom{};
    nodes_.push_back(std::move(node));
    return int(nodes_.size()) - 1;
}

int Trace::all(const Real& value, const Items& items) {
    const std::lock_guard lock(mutex_);
    if (items.size() == 1 && items[0].kind == PART && nodes_[items[0].number].value == value) return items[0].number;
    return add({value, items});
}

Trace::Item Trace::either(int one, int other) {
    const std::lock_guard lock(mutex_);
    if (nodes_[one].value.is_zero() || nodes_[other].value.is_zero())
        return {PART, nodes_[one].value.is_zero() ? other : one};
    return {PART, add({nodes_[one].value + nodes_[other].value, {{PART, one}, {PART, other}}, true})};
}

int Trace::eliminated(const Real& value, const Elimination& run, const Formula& component, double most_seconds) {
    Leaf leaf{run.chances(), for_draws ? component : Formula{}, most_seconds};
    const double bytes = LITERAL_BYTES * double(leaf.component.size() + leaf.chances.size());
    const std::lock_guard lock(mutex_);
    leaves_.push_back(std::move(leaf));
    return add({value, {}, false, int(leaves_.size()) - 1}, bytes);
}

// A node's flow is the probability that an assignment passes through it.
void Trace::add_chances(int root, Chances& chances, Pacer& pacer) const {
    std::vector<Real> flows(root + 1), by_literal(weights_.size());
    flows[root] = 1;
    for (int at = root; at >= 0; --at) {
        const Node& node = nodes_[at];
        const Real flow = flows[at];
        if (flow.is_zero()) continue;
        pacer.spend(std::int64_t(node.items.size()));
        if (node.leaf >= 0)
            for (const auto& [asked, chance] : leaves_[node.leaf].chances) chances[asked].add(flow * chance);
        for (const auto [kind, number] : node.items) {
            if (kind == PART) flows[number].add(node.is_sum ? flow * nodes_[number].value / node.value : flow);
            if (kind == LITERAL) by_literal[number].add(flow);
            if (kind == FALSIFIED) chances[number].add(flow);
            if (kind != FREE) continue;
            for (Literal literal : {positive(number), negation(positive(number))})
                by_literal[literal].add(flow * weights_[literal] / free_weight(weights_, number));
        }
    }
    for (const SoftClause& clause : incidence_.formula.soft)
        if (clause.asked >= 0 && clause.literals.size() == 1)
            chances[clause.asked].add(by_literal[negation(clause.literals[0])]);
}

// The draws go down together, so that the kernels run once for each leaf.
void Trace::draw(int root, std::uint64_t seed, Draws& draws, TableMemory& memory, Pacer& pacer) const {
    ordering::Random random{seed};
    std::map<int, std::vector<int>, std::greater<>> waiting{{root, std::vector<int>(draws.count)}};
    std::iota(waiting[root].begin(), waiting[root].end(), 0);
    const auto set = [&](int draw, Literal literal) {
        draws.set(draw, positive(incidence_.formula.origins[variable_of(literal)]) ^ (literal & 1));
    };
    while (!waiting.empty()) {
        const Node& node = nodes_[waiting.begin()->first];
        const std::vector<int> here = std::move(waiting.extract(waiting.begin()).mapped());
        pacer.spend(std::int64_t(here.size() * node.items.size()));
        if (node.leaf >= 0) {
            const Leaf& leaf = leaves_[node.leaf];
            Elimination elimination(leaf.component, leaf.most_seconds, true, memory, pacer);
            Real value;
            if (!elimination.run(value)) throw OutOfRoom{};
            const Draws own = elimination.draw(std::ssize(here), random.next());
            for (auto bit = own.values.begin(); int draw : here)
                for (int variable : leaf.component.origins)
                    if (*bit++ != Draws::UNSET) set(draw, positive(variable) ^ bit[-1]);
        } else if (node.is_sum) {
            const double second = nodes_[node.items[1].number].value.over(node.value);
            for (int draw : here) waiting[node.items[random.uniform() < second].number].push_back(draw);
        } else {
            for (const auto [kind, number] : node.items) {
                if (kind == PART) waiting[number].insert(waiting[number].end(), here.begin(), here.end());
                if (kind == LITERAL)
                    for (int draw : here) set(draw, number);
                if (kind != FREE) continue;
                const Literal literal = positive(number);
                const double chance = weights_[literal].over(free_weight(weights_, number));
                for (int draw : here) set(draw, literal ^ (random.uniform() >= chance));
            }
        }
    }
}

}  // namespace bucketwise::counting
