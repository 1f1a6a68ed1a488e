#include "counting/counter.hpp"

#include <utility>

#include "counting/decomposition.hpp"
#include "counting/diagram.hpp"
#include "counting/forward_checking.hpp"
#include "counting/rewrite.hpp"

namespace bucketwise::counting {

namespace {

// The sum if every entry of each table were its largest.
double log_largest_sum(const Task& task) {
    double sum = 0;
    for (std::size_t variable = 0; variable < task.sizes.size(); ++variable)
        if (task.counted[variable]) sum += std::log(task.sizes[variable]);
    for (const Table& table : task.tables) sum += std::log(std::ranges::max(table.entries));
    return sum;
}

// An upper bound where only single literals have weights, since each assignment of the inputs has one model at most.
double log_weight_of_inputs(const Formula& formula, const Circuit& circuit) {
    const std::vector<Real> weights = formula.literal_weights<Real>();
    Real product = formula.constant<Real>();
    for (int variable = 0; variable < formula.variables(); ++variable)
        if (formula.counted[variable] && circuit.is_input(variable)) product.multiply(free_weight(weights, variable));
    return product.log();
}

auto in_model_of(const Sat& sat) {
    return [&sat](Literal literal) { return sat.model_has(literal); };
}

}  // namespace

Formula& Counter::encoded(bool is_tidied) {
    if (encoding_) return encoding_->formula;
    log_upper_bound = log_largest_sum(task_);
    encoding_ =
        encode(task_.sizes, task_.counted, std::exchange(task_.tables, {}), std::exchange(task_.clauses, {}), pacer);
    if (is_tidied) substitute(encoding_->formula, identity(encoding_->formula));
    return encoding_->formula;
}

template <class Holds>
void Counter::add_row(Holds is_true, Answer& answer) {
    const auto holds = [&](Literal literal) { return literal == ALWAYS || is_true(literal); };
    for (const std::vector<Literal>& states : encoding_->states)
        answer.states.push_back(int(std::ranges::find_if(states, holds) - states.begin()));
    pacer.spend(std::ssize(encoding_->states));
    ++answer.rows;
}

// The solver finds the values of the variables that preprocessing or a gate has replaced.
void Counter::add_rows(const Draws& draws, Answer& answer) {
    Sat sat = encoded().solver(task_.parameters.learned_memory * task_.memory, pacer);
    for (std::int64_t draw = 0; draw < draws.count; ++draw)
        complete(sat, draws, draw), add_row(in_model_of(sat), answer);
}

Answer Counter::list(std::int64_t most, double work) {
    if (!listing_) listing_.emplace(encoded(false), task_.memory / 2, pacer);
    Answer answer;
    const double end = pacer.spent() + work;
    do {
        answer.is_exact = !listing_->next();
        if (!answer.is_exact) add_row(in_model_of(listing_->sat()), answer);
    } while (!answer.is_exact && answer.rows < most && pacer.spent() < end);
    return answer;
}

Answer Counter::sample(int population, bool is_shuffled, std::uint64_t seed) {
    Answer answer;
    Formula& formula = encoded();
    if (!sampler_) {
        if (!preprocess_some(formula, task_.memory / 2)) return answer;
        sampled_ = by_priority(formula, Decomposition(formula, pacer).priorities());
        sampler_.emplace(formula.solver(task_.memory / 4, pacer)).solve();
    }
    ordering::Random random{seed};
    std::vector<int> order = sampled_;
    if (is_shuffled) random.shuffle(order);
    answer.weight = estimate(formula, *sampler_, order, population, random, answer.is_exact);
    return answer;
}

std::optional<Answer> Counter::compile(const Wish& wish) {
    const Formula& formula = encoded();
    if (!formula.weighs_at_most(wish.is_whole ? 0 : 1)) return {};
    const Circuit circuit(formula, pacer);
    log_upper_bound = std::min(log_upper_bound.load(), log_weight_of_inputs(formula, circuit));
    if (!task_.parameters.eager_counter && !suits_diagram(formula, circuit)) return {};
    is_fault_tree = resembles_fault_tree(formula, circuit);
    std::unique_ptr<Diagram> found = compiled(formula, circuit, task_.memory, pacer);
    progress = 1;

    Answer answer;
    if (wish.is_whole) return found->value(answer.integer), answer;
    found->value(answer.weight);
    answer.chances.resize(encoding_->asked);
    if (answer.weight.is_zero()) return answer;
    if (encoding_->asked) found->add_chances(answer.chances);
    Draws draws(wish.draws, formula.variables());
    if (wish.draws) found->draw(wish.seed, draws), found.reset(), add_rows(draws, answer);
    return answer;
}

// Draws take a second pass, which picks the solutions at random places in the running total of the weights.
std::optional<Answer> Counter::enumerate(const Wish& wish) {
    const Formula& formula = encoded();
    if (!formula.weighs_at_most(wish.is_whole ? 0 : 1)) return {};
    const double bytes = task_.memory / 2;
    const auto network = BinaryNetwork::of(*encoding_, bytes, pacer);
    if (!network) return {};

    const int threads = wish.draws ? 1 : task_.threads;
    std::vector<Chances> sums(threads, Chances(encoding_->asked));
    const Visitor add_up = [&](int thread, std::span<const int> values, const Real& weight) {
        const auto holds = [&](Literal literal) { return network->holds(literal, values); };
        pacer.spend(std::ssize(formula.soft) / 2);
        for (const SoftClause& clause : formula.soft)
            if (clause.asked >= 0 && std::ranges::none_of(clause.literals, holds))
                sums[thread][clause.asked].add(weight);
    };
    const Tally tally = forward_check(*network, bytes, threads, pacer, progress, encoding_->asked ? add_up : nullptr);
    Answer answer;
    answer.weight = tally.weight * formula.constant<Real>();
    if (wish.is_whole) answer.integer.set(double(tally.count)), answer.integer.multiply(formula.constant<Natural>());
    answer.chances.resize(encoding_->asked);
    if (tally.weight.is_zero()) return answer;
    for (const Chances& own : sums)
        for (int at = 0; at < encoding_->asked; ++at) answer.chances[at].add(own[at] / tally.weight);
    if (!wish.draws) return answer;

    ordering::Random random{wish.seed};
    std::vector<std::pair<double, std::int64_t>> places;  // with the number of the draw, the last first
    for (std::int64_t draw = 0; draw < wish.draws; ++draw) places.emplace_back(random.uniform(), draw);
    std::ranges::sort(places, std::greater());
    std::vector<std::vector<int>> drawn(wish.draws);
    Real total;
    std::atomic<double> second_pass;
    forward_check(*network, bytes, 1, pacer, second_pass, [&](int, std::span<const int> values, const Real& weight) {
        total.add(weight);
        for (; !places.empty() && places.back().first < total.over(tally.weight); places.pop_back())
            drawn[places.back().second].assign(values.begin(), values.end());
    });
    for (const std::vector<int>& values : drawn)
        add_row([&](Literal literal) { return network->holds(literal, values); }, answer);
    return answer;
}

}  // namespace bucketwise::counting
