#include "search/cores.hpp"

#include <algorithm>
#include <utility>

#include "common/sets.hpp"
#include "search/tree.hpp"

namespace bucketwise::search {
namespace {

// A step of the solver is slower here than in the counter, since it has more learned clauses.
constexpr double STEP_WORK = 1.6 * Pacer::STEP_SECONDS / WORK_SECONDS;
constexpr std::int64_t SHRINKING_CONFLICTS = 50, EXHAUSTING_CONFLICTS = 1000;  // for one question
constexpr std::int64_t SHRINKING_STEPS = 3e5, PROBING_STEPS = 1e6;             // for one core, and for all groups
constexpr double STRATUM_RATIO = 2;

}  // namespace

CoreSearch::CoreSearch(const Network& network, Goal goal, bool priced, double learned_bytes)
    : goal_(std::move(goal)),
      encoding_(network, priced),
      sat_(encoding_.propositions, std::exchange(encoding_.clauses, {}), {}, pacer_),
      priced_(priced),
      paid_(encoding_.constant) {
    sat_.limit_learned(learned_bytes);
    for (int variable = 0; variable < network.count(); ++variable) {
        const std::span costs = network.costs(variable);
        sat_.prefer(encoding_.literal(variable, int(std::ranges::min_element(costs) - costs.begin())));
    }
    for (const auto& [literal, price] : encoding_.prices) charge(literal, price);
    if (!priced) return;
    group_exclusive();
    if (goal_.cutoff() < FORBIDDEN) lower_stratum();
}

void CoreSearch::charge(Literal literal, double price) {
    if (std::ssize(prices_) <= (literal | 1)) prices_.resize((literal | 1) + 1), excesses_.resize(prices_.size());
    if (prices_[literal] == 0) priced_literals_.push_back(literal);
    prices_[literal] += price;
}

// Where propagation shows that at most one price of a group can be avoided, all but one are paid at once. Cores would
// have to find that out by counting, as for pigeons in holes.
void CoreSearch::group_exclusive() {
    std::vector<Clause> rivals(prices_.size());
    Clause literals = priced_literals_;
    for (Literal literal : literals) {
        if (sat_.steps() > PROBING_STEPS || !sat_.is_open(variable_of(literal))) continue;
        const bool is_avoidable = sat_.assume(negation(literal));
        if (is_avoidable)
            for (Literal other : sat_.trail(1))
                if (other < std::ssize(prices_) && prices_[other] > 0)
                    rivals[literal].push_back(other), rivals[other].push_back(literal);
        sat_.backtrack(0);
        if (!is_avoidable) sat_.fix(literal);
    }
    for (Clause& each : rivals) sort_unique(each);
    std::ranges::stable_sort(literals, {}, [&](Literal literal) { return rivals[literal].size(); });
    for (Literal first : literals)
        while (prices_[first] > 0) {
            Clause group{first}, candidates = rivals[first];
            std::erase_if(candidates, [&](Literal other) { return prices_[other] == 0; });
            while (!candidates.empty()) {
                const Clause& own = rivals[group.emplace_back(std::ranges::max(candidates, {}, [&](Literal other) {
                    return std::pair(prices_[other], -std::ssize(rivals[other]));
                }))];
                std::erase_if(candidates, [&](Literal other) { return !std::ranges::binary_search(own, other); });
            }
            if (group.size() == 1) break;
            const double price = prices_[std::ranges::min(group, {}, [&](Literal each) { return prices_[each]; })];
            paid_ += price * double(group.size() - 1);
            for (Literal& literal : group) prices_[literal] -= price, literal = negation(literal);
            charge(group.emplace_back(sat_.add_variable()), price);
            sat_.add_clause(std::move(group));
        }
}

double CoreSearch::advance(double work) {
    const std::int64_t first = sat_.steps(), last = first + std::int64_t(work / STEP_WORK);
    Clause assumed;
    do {
        // A price that would lift the bound to the cutoff is never paid.
        const double gap = goal_.cutoff() - paid_;
        if (priced_ ? !(gap > 0) : paid_ == FORBIDDEN) return complete(), 0;
        std::erase_if(priced_literals_, [&](Literal literal) {
            if (prices_[literal] >= gap) sat_.add_clause({negation(literal)}), prices_[literal] = 0;
            return prices_[literal] == 0;
        });
        assumed.clear();
        for (Literal literal : priced_literals_)
            if (prices_[literal] >= stratum_) assumed.push_back(negation(literal));
        const Verdict verdict = sat_.solve_assuming(assumed, Sat::UNLIMITED, last - sat_.steps());
        if (verdict == Verdict::satisfiable) take_model();
        else if (verdict == Verdict::unsatisfiable) take_core(sat_.core());
    } while (sat_.steps() < last && !progress.is_done);
    if (!progress.is_done) progress.bound = paid_;
    return STEP_WORK * double(sat_.steps() - first);
}

void CoreSearch::take_model() {
    States states(encoding_.first_proposition.size() - 1);
    for (int variable = 0; variable < std::ssize(states); ++variable)
        while (!sat_.model_has(encoding_.literal(variable, states[variable]))) ++states[variable];
    goal_.offer(states);
    if (!priced_) progress.is_done = true;
    else if (!waiting_.empty()) release_waiting();
    else if (!lower_stratum()) complete();  // the assignment has paid nothing beyond the bound
}

// The highest prices come first (Ansótegui, Bonet, Gabàs and Levy 2012). False if all were assumed already.
bool CoreSearch::lower_stratum() {
    double highest = 0;
    for (Literal literal : priced_literals_)
        if (prices_[literal] < stratum_) highest = std::max(highest, prices_[literal]);
    if (highest > 0) stratum_ = highest / STRATUM_RATIO;
    return highest > 0;
}

void CoreSearch::take_core(Clause core) {
    shrink(core);
    if (core.empty()) return complete();
    double price = FORBIDDEN;
    for (Literal& literal : core) price = std::min(price, prices_[literal = negation(literal)]);
    paid_ += price;
    for (Literal literal : core) {
        prices_[literal] -= price;
        if (const Excess& next = excesses_[literal]; next.counter >= 0)
            waiting_.push_back({next.counter, next.count, price});
    }
    if (core.size() > 1) waiting_.push_back({counter_of(core), 1, price});
    sat_.add_clause(std::move(core));
}

// Leaves out each assumption that a short search shows to be needless, the cheapest first.
void CoreSearch::shrink(Clause& core) {
    std::ranges::stable_sort(core, std::greater(), [&](Literal literal) { return prices_[negation(literal)]; });
    const std::int64_t last = sat_.steps() + SHRINKING_STEPS;
    for (std::size_t needed = 0; needed < core.size() && core.size() > 1 && sat_.steps() < last;) {
        const Literal left_out = core.back();
        core.pop_back();
        if (sat_.solve_assuming(core, SHRINKING_CONFLICTS, Sat::UNLIMITED) != Verdict::unsatisfiable) {
            core.insert(core.begin(), left_out), ++needed;
            continue;
        }
        const auto is_needless = [&](Literal literal) { return !std::ranges::count(sat_.core(), literal); };
        needed -= std::count_if(core.begin(), core.begin() + needed, is_needless);
        std::erase_if(core, is_needless);
    }
}

// A counter whose leaves cannot keep to the count either pays at once, and counts further.
void CoreSearch::release_waiting() {
    const std::int64_t last = sat_.steps() + SHRINKING_STEPS;
    for (auto [counter, count, price] : std::exchange(waiting_, {}))
        for (; count < counters_[counter].leaves; ++count, paid_ += price) {
            extend(counter, count + 1);
            const Literal exceeds = counters_[counter].at_least[count], keeps = negation(exceeds);
            const bool is_new = exceeds >= std::ssize(excesses_) || excesses_[exceeds].counter < 0;
            if (is_new && sat_.steps() < last &&
                sat_.solve_assuming({&keeps, 1}, EXHAUSTING_CONFLICTS, Sat::UNLIMITED) == Verdict::unsatisfiable) {
                sat_.add_clause({exceeds});
                continue;
            }
            charge(exceeds, price), excesses_[exceeds] = {counter, count + 1};
            break;
        }
}

int CoreSearch::counter_of(std::span<const Literal> leaves) {
    const std::size_t half = leaves.size() / 2;
    Counter counter{-1, -1, int(leaves.size()), {}};
    if (half == 0) counter.at_least = {leaves[0]};
    else counter.left = counter_of(leaves.first(half)), counter.right = counter_of(leaves.subspan(half));
    counters_.push_back(std::move(counter));
    return int(counters_.size()) - 1;
}

// Gives a counter its first `count` outputs.
void CoreSearch::extend(int number, int count) {
    Counter& counter = counters_[number];
    count = std::min(count, counter.leaves);
    if (std::ssize(counter.at_least) >= count) return;
    extend(counter.left, count), extend(counter.right, count);
    const Clause &left = counters_[counter.left].at_least, &right = counters_[counter.right].at_least;
    for (int total = int(counter.at_least.size()) + 1; total <= count; ++total) {
        const Literal output = counter.at_least.emplace_back(sat_.add_variable());
        for (int some = std::max(0, total - int(right.size())); some <= std::min(total, int(left.size())); ++some) {
            Clause clause{output};
            if (some > 0) clause.push_back(negation(left[some - 1]));
            if (some < total) clause.push_back(negation(right[total - some - 1]));
            sat_.add_clause(std::move(clause));
        }
    }
}

}  // namespace bucketwise::search
