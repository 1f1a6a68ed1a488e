#include "counting/diagram.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <ranges>

#include "common/sets.hpp"
#include "counting/walks.hpp"
#include "ordering/greedy.hpp"
#include "ordering/random.hpp"

namespace bucketwise::counting {

namespace {

constexpr double GREEDY_STEPS = 4e6;
constexpr std::int64_t STEPS_PER_NODE = 300;  // in an order's first turn: about what it costs to find the next order
constexpr int MOST_LEVELS = 4000;             // the operations recurse through them all, on a thread's stack
constexpr double MOST_CONSTRAINED = 0.4;      // the part of a circuit's clauses that may be in no gate
constexpr double MOST_SUBTRACTED = 0.9;       // a chance up to this loses at most one digit when taken from 1
constexpr int WEIGHTS_PER_CONSTRAINT = 10;
constexpr double SPARSE_CONSTRAINTS = 3;  // for each input

// Adds to ranges and reads single places. It never subtracts, which would lose the small numbers.
class RangeSums {
public:
    explicit RangeSums(int count) : count_(count), tree_(2 * count) {}

    void add(int from, int to, const Real& number) {
        for (from += count_, to += count_; from < to; from /= 2, to /= 2) {
            if (from & 1) tree_[from++].add(number);
            if (to & 1) tree_[--to].add(number);
        }
    }

    Real at(int place) const {
        Real sum;
        for (place += count_; place > 0; place /= 2) sum.add(tree_[place]);
        return sum;
    }

private:
    int count_;
    std::vector<Real> tree_;
};

}  // namespace

Diagram::Diagram(const Formula& formula, const Circuit& circuit, std::vector<int> walk, Pacer& pacer)
    : bdds(formula.variables(), pacer),
      formula_(formula),
      circuit_(circuit),
      pacer_(pacer),
      walk_(std::move(walk)),
      levels_(formula.variables(), -1),
      readers_(circuit.readers),
      edges_(circuit.nodes()) {
    const auto place = [&](int node) {
        if (circuit.is_input(node) && levels_[node] < 0) levels_[node] = int(inputs_.size()), inputs_.push_back(node);
    };
    std::ranges::for_each(walk_, place);
    for (int variable = 0; variable < formula.variables(); ++variable) place(variable);
}

Diagram::Edge Diagram::edge(Literal literal) const {
    return (literal < 0 ? Bdds::ONE : edges_[variable_of(literal)]) ^ (literal & 1);
}

// A step that is cut short is taken again. Its memos are still there, so little is lost.
bool Diagram::build(std::int64_t most_steps) {
    bdds.most_steps = most_steps;
    try {
        for (; done_ < walk_.size(); ++done_) apply(walk_[done_]);
        if (buckets_.empty()) fill_buckets();
        for (; done_ < walk_.size() + buckets_.size(); ++done_) eliminate(done_ - walk_.size());
    } catch (const Bdds::OutOfSteps&) {
        return false;
    }
    bdds.most_steps = INT64_MAX;
    bdds.collect(edges_, true);
    return true;
}

// An operand that lies wholly above the others is added at no cost, so the lowest go first.
void Diagram::apply(int node) {
    if (circuit_.is_input(node)) return void(edges_[node] = bdds.variable(levels_[node]));
    Clause operands = circuit_.gates[node];
    std::ranges::stable_sort(operands, std::greater(), [&](Literal literal) { return bdds.level(edge(literal)); });
    for (; folded_ < operands.size(); ++folded_) {
        edges_[node] = bdds.conjoin(edges_[node], edge(operands[folded_]) ^ 1);
        bdds.collect(edges_);
    }
    edges_[node] ^= 1, folded_ = 0;
    for (Literal operand : operands)
        if (--readers_[variable_of(operand)] == 0) edges_[variable_of(operand)] = Bdds::ONE;
}

void Diagram::fill_buckets() {
    const bool is_projected = std::ranges::any_of(inputs_, [&](int input) { return !formula_.counted[input]; });
    std::vector<std::vector<int>> scopes;
    for (Literal constraint : circuit_.constraints) {
        scopes.push_back(is_projected ? bdds.support(edge(constraint)) : std::vector<int>());
        edges_.push_back(edge(constraint));
    }
    for (Literal constraint : circuit_.constraints)
        if (constraint >= 0 && --readers_[variable_of(constraint)] == 0) edges_[variable_of(constraint)] = Bdds::ONE;
    std::vector<int> blocks(inputs_.size(), ordering::ABSENT);
    for (const std::vector<int>& scope : scopes)
        for (int level : scope) blocks[level] = formula_.counted[inputs_[level]];

    // Counted inputs stay in the diagram, which is therefore put together from its foot.
    std::vector<int> graph_blocks = blocks;
    std::ranges::replace(graph_blocks, 1, ordering::KEPT);
    if (std::ranges::count(blocks, 0) > 0) {
        Budget budget([&] { pacer_.check(); });
        const ordering::Graph graph(std::vector(blocks.size(), 2), scopes, graph_blocks);
        order_ = *ordering::greedy(graph, {ordering::Score::fill, false, 0, INFINITY, GREEDY_STEPS}, budget);
        pacer_.spend_seconds(budget.spent());
    }
    std::vector<int> places(blocks.size(), int(order_.size()));
    for (int at = 0; int level : order_) places[level] = at++;
    buckets_.resize(order_.size() + 1);
    for (int place = circuit_.nodes(); std::vector<int> & scope : scopes) {
        for (int& level : scope) level = places[level];
        scope.push_back(int(order_.size()));
        sort_unique(scope);
        buckets_[scope[0]].push_back({place++, scope});
    }
    edges_.push_back(Bdds::ONE);
    buckets_.back().push_back({int(edges_.size()) - 1, {int(order_.size())}});
}

// The last bucket has the functions of counted inputs alone, and only multiplies them.
void Diagram::eliminate(std::size_t bucket) {
    std::vector<Term>& terms = buckets_[bucket];
    std::ranges::stable_sort(terms, {}, [&](const Term& term) { return bdds.level(edges_[term.place]); });
    const bool quantifies = bucket < order_.size();
    if (terms.empty()) return;
    while (terms.size() > 1) {
        Term &last = terms.back(), &next = terms.end()[-2];
        const Edge one = edges_[last.place], other = edges_[next.place];
        edges_[next.place] = quantifies && terms.size() == 2 ? bdds.conjoin_without(one, other, order_[bucket])
                                                             : bdds.conjoin(one, other);
        edges_[last.place] = Bdds::ONE;
        std::vector<int> scope;
        std::ranges::set_union(last.scope, next.scope, std::back_inserter(scope));
        next.scope = std::move(scope);
        terms.pop_back();
        bdds.collect(edges_);
    }
    Term& term = terms[0];
    if (!quantifies) return std::swap(edges_[term.place], edges_.back());
    edges_[term.place] = bdds.conjoin_without(edges_[term.place], Bdds::ONE, order_[bucket]);
    term.scope.erase(term.scope.begin());
    buckets_[term.scope[0]].push_back(std::move(term));
}

// Each node has a share for its function and one for the negation, since 1 less the other would lose digits.
const Real& Diagram::share(Edge edge) {
    if (shares_.empty()) shares_ = {1, 0};
    pacer_.spend(2 * std::max<std::int64_t>(edge - std::ssize(shares_), 0));
    for (Edge next = Edge(shares_.size()); next <= edge; ++next)
        shares_.push_back(branch_share(next, false) + branch_share(next, true));
    return shares_[edge];
}

Real Diagram::branch_share(Edge edge, bool high) {
    return chances_[positive(inputs_[bdds.level(edge)]) ^ !high] * shares_[bdds.child(edge, high)];
}

void Diagram::value(Real& value) {
    chances_ = formula_.literal_weights<Real>();
    value = formula_.constant<Real>();
    for (int input : inputs_) {
        const Real both = free_weight(chances_, input);
        chances_[positive(input)].divide(both), chances_[negation(positive(input))].divide(both);
        if (formula_.counted[input]) value.multiply(both);
    }
    value.multiply(share(edges_.back()));
}

void Diagram::value(Natural& value) {
    std::vector<int> above(formula_.variables() + 1);  // by level: how many counted inputs lie above it
    for (int level = 0; level < formula_.variables(); ++level)
        above[level + 1] = above[level] + (level < std::ssize(inputs_) && formula_.counted[inputs_[level]]);
    std::vector<Natural> counts{1, 0};  // by edge, over the counted inputs from its level down
    const auto count = [&](Edge edge, int from_level) {
        Natural found = counts[edge];
        found.shift(above[bdds.level(edge)] - above[from_level]);
        return found;
    };
    for (Edge edge = 2; edge <= edges_.back(); ++edge) {
        counts.push_back(count(bdds.child(edge, false), bdds.level(edge) + 1));
        counts.back().add(count(bdds.child(edge, true), bdds.level(edge) + 1));
        pacer_.spend(10 + std::ssize(counts.back().digits()));
    }
    value = count(edges_.back(), 0);
    value.multiply(formula_.constant<Natural>());
}

// One pass gives the chances of the inputs. Any other clause takes a conjunction with the whole diagram.
void Diagram::add_chances(Chances& chances) {
    const Real whole = share(edges_.back());
    std::vector<Real> flows(edges_.back() + 1), by_literal(chances_.size());
    RangeSums skipped(formula_.variables() + 1);
    flows.back() = 1, skipped.add(0, bdds.level(edges_.back()), 1);
    for (Edge edge = edges_.back(); edge > Bdds::ZERO; --edge) {
        if (flows[edge].is_zero()) continue;
        pacer_.spend(20);
        for (const bool high : {false, true}) {
            const Real flow = flows[edge] * branch_share(edge, high) / shares_[edge];
            flows[bdds.child(edge, high)].add(flow);
            by_literal[positive(inputs_[bdds.level(edge)]) ^ !high].add(flow);
            skipped.add(bdds.level(edge) + 1, bdds.level(bdds.child(edge, high)), flow);
        }
    }
    // Backwards, since a gate's first state is usually the likely one, whose chance then follows from the other's.
    std::map<Clause, Real> known;  // by the literals of the circuit that must all hold
    for (const SoftClause& clause : formula_.soft | std::views::reverse) {
        if (clause.asked < 0) continue;
        if (clause.literals.size() == 1 && circuit_.is_input(variable_of(clause.literals[0]))) {
            const Literal literal = negation(clause.literals[0]);
            chances[clause.asked] = by_literal[literal] + skipped.at(levels_[variable_of(literal)]) * chances_[literal];
            continue;
        }
        Clause holding;
        for (Literal literal : clause.literals)
            holding.push_back(negation(circuit_.wires[variable_of(literal)] ^ (literal & 1)));
        if (!known.contains(holding)) {
            Edge all = Bdds::ONE;
            for (Literal literal : holding) all = bdds.conjoin(all, edge(literal));
            const double chance = (known[holding] = share(bdds.conjoin(all, edges_.back())) / whole).over(1);
            if (holding.size() == 1 && chance < MOST_SUBTRACTED) known[{negation(holding[0])}] = 1 - chance;
            if (bdds.collect(edges_)) shares_.clear();
        }
        chances[clause.asked] = known[holding];
    }
}

void Diagram::draw(std::uint64_t seed, Draws& draws) {
    ordering::Random random{seed};
    for (std::int64_t draw = 0; draw < draws.count; ++draw) {
        pacer_.spend(2 * std::ssize(inputs_));
        Edge edge = edges_.back();
        for (int level = 0; int input : inputs_) {
            const bool is_tested = bdds.level(edge) == level++;
            const double chance =
                is_tested ? branch_share(edge, true).over(shares_[edge]) : chances_[positive(input)].over(1);
            const bool high = random.uniform() < chance;
            if (is_tested) edge = bdds.child(edge, high);
            if (formula_.counted[input]) draws.set(draw, positive(input) ^ !high);
        }
    }
}

bool suits_diagram(const Formula& formula, const Circuit& circuit) {
    int levels = 0;
    for (int variable = 0; variable < formula.variables(); ++variable)
        levels += circuit.is_input(variable) && circuit.readers[variable] > 0;
    const double constraints = double(circuit.constraints.size());
    const bool is_sparse = formula.is_projected() && constraints <= SPARSE_CONSTRAINTS * levels;
    return levels <= MOST_LEVELS && (is_sparse || constraints <= MOST_CONSTRAINED * double(formula.clauses.size()));
}

bool resembles_fault_tree(const Formula& formula, const Circuit& circuit) {
    const auto weights =
        std::ranges::count_if(formula.soft, [](const SoftClause& clause) { return clause.weight != 1; });
    return !formula.is_projected() && WEIGHTS_PER_CONSTRAINT * std::ssize(circuit.constraints) < weights;
}

// An order that runs out of room beside others is tried again when it can have all of it.
std::unique_ptr<Diagram> compiled(const Formula& formula, const Circuit& circuit, double bytes, Pacer& pacer) {
    std::deque untried{Heuristic::down_a_tree, Heuristic::force, Heuristic::up_a_tree, Heuristic::depth_first};
    std::deque<std::pair<Heuristic, std::unique_ptr<Diagram>>> rivals;
    for (int together = int(untried.size()); !(untried.empty() && rivals.empty());) {
        if (!untried.empty() && (together-- > 0 || rivals.empty())) {
            rivals.emplace_front(untried[0],
                                 std::make_unique<Diagram>(formula, circuit, walk(circuit, untried[0], pacer), pacer));
            untried.pop_front();
        }
        auto [heuristic, diagram] = std::move(rivals.front());
        rivals.pop_front();
        diagram->bdds.most_bytes = bytes;
        for (const auto& other : rivals) diagram->bdds.most_bytes -= other.second->bdds.bytes();
        try {
            if (diagram->build(STEPS_PER_NODE * (circuit.nodes() + 4) + diagram->bdds.steps() * 3 / 2)) {
                diagram->bdds.most_bytes = bytes;
                return std::move(diagram);
            }
            rivals.emplace_back(heuristic, std::move(diagram));
        } catch (const OutOfRoom&) {
            if (!rivals.empty()) untried.push_back(heuristic);
        }
    }
    throw OutOfRoom{};
}

}  // namespace bucketwise::counting
