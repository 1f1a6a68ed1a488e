#include "counting/counter.hpp"

#include <utility>

#include "counting/decomposition.hpp"
#include "counting/diagram.hpp"
#include "counting/preprocess.hpp"
#include "counting/search.hpp"
#include "runtime/team.hpp"

namespace bucketwise::counting {

namespace {

constexpr std::int64_t REPORT_STEPS = 4'000'000;  // between two lower bounds
// Annealing the decomposition loses some of its share after each round in which it gains too little for a restart.
constexpr double SHARE_DECAY = 0.6, RESTART_GAIN = 8;
constexpr std::int64_t PASS_STEPS_PER_LITERAL = 100,
                       PASS_GROWTH = 4;      // of the steps and the wait, after a round that gains little
constexpr double WORTH_A_ROUND = 0.97;       // another follows soon if one leaves less than this share of the formula
constexpr double WORTH_A_NEW_SEARCH = 0.95;  // a formula that has shrunk to this share is worth the loss of the cache
constexpr double SHORT_WAIT = 0.5;           // the search's work before that round, against the last one's
constexpr double LITERALS_PER_VARIABLE = 20;
constexpr double LEAST_TRACE_BYTES = 1 << 20;
constexpr double BYTES_PER_LITERAL = 50;  // in each thread's own copy of the clauses

std::int64_t first_steps(const Parameters& parameters) {
    return std::int64_t(parameters.counter_first_round / Pacer::STEP_SECONDS) + 1;
}

// A variable that goes is worth a few more clauses.
double size_of(const Formula& formula) { return double(formula.size()) + LITERALS_PER_VARIABLE * formula.variables(); }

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
    Real product = 1;
    for (const SoftClause& clause : formula.soft)
        if (clause.literals.empty()) product.multiply(clause.weight);
    for (int variable = 0; variable < formula.variables(); ++variable)
        if (formula.counted[variable] && circuit.is_input(variable))
            product.multiply(weights[positive(variable)] + weights[negation(positive(variable))]);
    return product.log();
}

// The counted variables, from the middle of a decomposition outwards.
std::vector<int> by_priority(const Formula& formula, const std::vector<double>& priorities) {
    std::vector<int> order;
    for (int variable = 0; variable < formula.variables(); ++variable)
        if (formula.counted[variable]) order.push_back(variable);
    std::ranges::stable_sort(order, std::greater(), [&](int variable) { return priorities[variable]; });
    return order;
}

}  // namespace

Formula& Counter::encoded() {
    if (encoding_) return encoding_->formula;
    log_upper_bound = log_largest_sum(task_);
    encoding_ =
        encode(task_.sizes, task_.counted, std::exchange(task_.tables, {}), std::exchange(task_.clauses, {}), pacer);
    return encoding_->formula;
}

// Rounds follow one another while they are short and gain. Returns whether there is a model.
bool Counter::preprocess_some(Formula& formula, double learned_bytes) {
    const Parameters& parameters = task_.parameters;
    for (const double began = pacer.spent();;) {
        const bool is_first = rounds_ == 0;
        if (is_first)
            pass_steps_ = std::max(first_steps(parameters),
                                   parameters.eager_counter ? 0 : PASS_STEPS_PER_LITERAL * formula.size());
        const double before = pacer.spent(), size = size_of(formula);
        const Preprocessed state = preprocess(formula, rounds_++, pass_steps_, learned_bytes, pacer);
        if (state == Preprocessed::no_model) return false;
        const bool has_gained = is_first || size_of(formula) < WORTH_A_ROUND * size;
        if (has_gained && pacer.spent() - began < parameters.counter_first_round) continue;
        const double wait = (pacer.spent() - before) * (has_gained ? SHORT_WAIT : PASS_GROWTH);
        next_round_ = has_gained || state == Preprocessed::cut_short ? pacer.spent() + wait : INFINITY;
        if (!has_gained) pass_steps_ *= PASS_GROWTH;
        return true;
    }
}

void Counter::add_row(const Sat& sat, Answer& answer) {
    const auto holds = [&](Literal literal) {
        return literal == ALWAYS || sat.in_model(variable_of(literal)) == literal;
    };
    for (const std::vector<Literal>& states : encoding_->states)
        answer.states.push_back(int(std::ranges::find_if(states, holds) - states.begin()));
    pacer.spend(std::ssize(encoding_->states));
    ++answer.rows;
}

// The solver finds the values of the variables that preprocessing or a gate has replaced.
void Counter::add_rows(const Draws& draws, Answer& answer) {
    Sat sat = encoded().solver(task_.parameters.learned_memory * task_.memory, pacer);
    for (std::int64_t draw = 0; draw < draws.count; ++draw) complete(sat, draws, draw), add_row(sat, answer);
}

Answer Counter::list(std::int64_t most, double work) {
    if (!listing_) listing_.emplace(encoded(), task_.memory / 2, pacer);
    Answer answer;
    const double end = pacer.spent() + work;
    do {
        answer.is_exact = !listing_->next();
        if (!answer.is_exact) add_row(listing_->sat(), answer);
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
    for (std::size_t at = 1; is_shuffled && at < order.size(); ++at) std::swap(order[at], order[random.below(at + 1)]);
    answer.weight = estimate(formula, *sampler_, order, population, random, answer.is_exact);
    return answer;
}

std::optional<Answer> Counter::compile(const Wish& wish) {
    const Formula& formula = encoded();
    const auto is_plain = [&](const SoftClause& clause) {
        return clause.weight == 1 || clause.literals.size() <= !wish.is_whole;
    };
    if (!std::ranges::all_of(formula.soft, is_plain)) return {};
    const Circuit circuit(formula, pacer);
    log_upper_bound = std::min(log_upper_bound.load(), log_weight_of_inputs(formula, circuit));
    if (!task_.parameters.eager_counter && !suits_diagram(formula, circuit)) return {};
    if (resembles_fault_tree(formula, circuit)) outlook = Outlook::good;
    std::unique_ptr<Diagram> found = compiled(formula, circuit, task_.memory, pacer);
    outlook = Outlook::certain;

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

Answer Counter::search(const Wish& wish) {
    Answer answer;
    Formula formula = wish.draws ? encoded() : std::move(encoded());
    answer.chances.resize(encoding_->asked);
    if (!preprocess_some(formula, task_.memory / 2)) return answer;
    while (auto simpler = wish.is_whole ? search(formula, wish, answer.integer, answer)
                                        : search(formula, wish, answer.weight, answer))
        formula = std::move(*simpler);
    return answer;
}

void Counter::note_pivots(const Formula& formula, const std::vector<double>& priorities) {
    std::vector<int> owners;  // by variable of the encoding: that of the task, if it is a counted one
    for (int variable = 0; variable < std::ssize(task_.sizes); ++variable) {
        for (Literal literal : encoding_->states[variable]) {
            if (literal < 0 || !task_.counted[variable]) continue;
            owners.resize(std::max<std::size_t>(owners.size(), variable_of(literal) + 1), -1);
            owners[variable_of(literal)] = variable;
        }
    }
    const std::lock_guard lock(mutex_);
    pivots_.clear();
    for (int variable : by_priority(formula, priorities))
        if (const int origin = formula.origins[variable]; origin < std::ssize(owners) && owners[origin] >= 0)
            pivots_.push_back(owners[origin]);
}

std::vector<int> Counter::pivots() const {
    const std::lock_guard lock(mutex_);
    return pivots_;
}

// Each thread has its own copy of the clauses.
int Counter::threads_for(const Formula& formula) const {
    const double room =
        task_.parameters.counter_thread_memory * task_.memory / (BYTES_PER_LITERAL * double(formula.size() + 1));
    return task_.parameters.eager_counter ? task_.threads : int(std::clamp<double>(room, 1, task_.threads));
}

// Rounds of search, each twice as long as the last, with a share of that time between them for the decomposition.
// The search starts again where that has become much better. The cache stays, since no value depends on the order.
template <class Number>
std::optional<Formula> Counter::search(const Formula& formula, const Wish& wish, Number& value, Answer& answer) {
    // A trace takes half of the cache's memory.
    const bool is_traced = wish.draws > 0 || encoding_->asked > 0;
    const double cache_bytes = task_.parameters.cache_memory * task_.memory / (is_traced ? 2 : 1);
    Shared shared(formula, cache_bytes, task_.parameters.component_memory * task_.memory,
                  task_.parameters.eager_counter, pacer);
    shared.is_shared = threads_for(formula) > 1;
    if (is_traced) shared.trace.emplace(shared.incidence, wish.draws > 0, std::max(cache_bytes, LEAST_TRACE_BYTES));
    Decomposition decomposition(formula, pacer);
    shared.priorities = decomposition.priorities();
    double work = decomposition.work(), share = task_.parameters.decomposition_share;

    std::deque<ComponentSearch<Number>> searches;
    {
        Sat sat = formula.solver(task_.parameters.learned_memory * task_.memory / threads_for(formula), pacer);
        sat.solve();
        searches.emplace_back(shared, sat);
    }
    std::optional<Formula> simpler;  // preprocessing goes on between the rounds
    std::atomic<ComponentSearch<Number>*> finished = nullptr;
    for (std::int64_t steps = first_steps(task_.parameters);; steps *= 2) {
        shared.halted = false;
        Team team(int(searches.size()));
        pacer.threads = int(searches.size());
        team.share(
            searches.size(),
            [&](std::int64_t number, int) {
                ComponentSearch<Number>& search = searches[number];
                for (std::int64_t left = steps; left > 0 && !shared.halted && !team.failed(); left -= REPORT_STEPS) {
                    if (search.run(std::min(left, REPORT_STEPS))) finished = &search, shared.halted = true;
                    if (number > 0) continue;
                    log_lower_bound = std::max(log_lower_bound.load(), search.log_bound(false));
                    log_upper_bound = std::min(log_upper_bound.load(), search.log_bound(true));
                }
                shared.halted = true;
            },
            [&] { pacer.check(); });
        pacer.threads = 1;
        if (finished) break;
        note_pivots(formula, shared.priorities);
        if (pacer.spent() >= next_round_) {
            preprocess_some(simpler ? *simpler : simpler.emplace(formula),
                            task_.parameters.learned_memory * task_.memory);
            if (size_of(*simpler) <= WORTH_A_NEW_SEARCH * size_of(formula)) return simpler;
        }

        decomposition.improve(std::int64_t(share * decomposition.promise() * double(steps)));
        if (decomposition.work() < work / RESTART_GAIN) {
            shared.priorities = decomposition.priorities();
            work = decomposition.work(), share = task_.parameters.decomposition_share;
            for (ComponentSearch<Number>& search : searches) search.restart();
            for (auto& notice : shared.busy) notice = 0;
        } else {
            share *= SHARE_DECAY;
        }
        while (int(searches.size()) < threads_for(formula)) searches.emplace_back(shared, searches[0].sat());
        shared.has_company = searches.size() > 1;
        searches[0].meet_others();
    }

    value = finished.load()->value();
    for (const ComponentSearch<Number>& search : searches)
        answer.decisions += search.decisions(), answer.eliminations += search.eliminations();
    if (!is_traced) return {};
    const int root = shared.trace->all(value.rounded(), finished.load()->items());
    if (encoding_->asked) shared.trace->add_chances(root, answer.chances, pacer);
    Draws draws(wish.draws, encoding_->formula.variables());
    if (wish.draws) shared.trace->draw(root, wish.seed, draws, shared.table_memory, pacer), add_rows(draws, answer);
    return {};
}

}  // namespace bucketwise::counting
