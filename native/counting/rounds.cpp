// The part of `Counter` that runs the search: rounds of it, of preprocessing and of annealing, one after another.
#include <utility>

#include "counting/counter.hpp"
#include "counting/decomposition.hpp"
#include "counting/preprocess.hpp"
#include "counting/search.hpp"
#include "runtime/team.hpp"

namespace bucketwise::counting {

namespace {

constexpr std::int64_t REPORT_STEPS = 4'000'000;  // between two lower bounds
// Annealing the decomposition loses some of its share after each round in which it gains too little for a restart.
constexpr double SHARE_DECAY = 0.6, RESTART_GAIN = 8;
constexpr std::int64_t PASS_STEPS_PER_LITERAL = 100;
constexpr int PASS_GROWTH = 4;               // after a round that gains little, passes and waits grow this much
constexpr double WORTH_A_ROUND = 0.97;       // another follows soon if one leaves less than this share of the formula
constexpr double WORTH_A_NEW_SEARCH = 0.95;  // a formula that has shrunk to this share is worth the loss of the cache
constexpr double SHORT_WAIT = 0.5;           // search work before that round, divided by the last round's work
constexpr double LITERALS_PER_VARIABLE = 20;
constexpr double LEAST_TRACE_BYTES = 1 << 20;
constexpr double BYTES_PER_LITERAL = 50;  // in each thread's own copy of the clauses

std::int64_t first_steps(const Parameters& parameters) {
    return std::int64_t(parameters.counter_first_round / Pacer::STEP_SECONDS) + 1;
}

// A variable that goes is worth a few more clauses.
double size_of(const Formula& formula) { return double(formula.size()) + LITERALS_PER_VARIABLE * formula.variables(); }

}  // namespace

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
    note_pivots(formula, shared.priorities = decomposition.priorities());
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
        if (pacer.spent() >= next_round_) {
            preprocess_some(simpler ? *simpler : simpler.emplace(formula),
                            task_.parameters.learned_memory * task_.memory);
            if (size_of(*simpler) <= WORTH_A_NEW_SEARCH * size_of(formula)) return simpler;
        }

        decomposition.improve(std::int64_t(share * decomposition.promise() * double(steps)));
        if (decomposition.work() < work / RESTART_GAIN) {
            note_pivots(formula, shared.priorities = decomposition.priorities());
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
    for (const ComponentSearch<Number>& search : searches) answer.eliminations += search.eliminations();
    if (!is_traced) return {};
    const int root = shared.trace->all(value.rounded(), finished.load()->items());
    if (encoding_->asked) shared.trace->add_chances(root, answer.chances, pacer);
    Draws draws(wish.draws, encoding_->formula.variables());
    if (wish.draws) shared.trace->draw(root, wish.seed, draws, shared.table_memory, pacer), add_rows(draws, answer);
    return {};
}

}  // namespace bucketwise::counting
