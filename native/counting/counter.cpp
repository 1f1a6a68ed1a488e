#include "counting/counter.hpp"

#include <utility>

#include "counting/decomposition.hpp"
#include "counting/preprocess.hpp"
#include "counting/search.hpp"
#include "runtime/team.hpp"

namespace bucketwise::counting {

namespace {

constexpr std::int64_t REPORT_STEPS = 4'000'000;  // between two lower bounds
// Annealing the decomposition loses some of its share after each round in which it gains too little for a restart.
constexpr double SHARE_DECAY = 0.6, RESTART_GAIN = 8;
constexpr std::int64_t PASS_STEPS_PER_LITERAL = 100, PASS_GROWTH = 8;
constexpr double WORTH_A_NEW_SEARCH = 0.95;  // a formula that has shrunk to this share is worth the loss of the cache
constexpr double BYTES_PER_LITERAL = 50;     // in each thread's own copy of the clauses

std::int64_t first_steps(const Parameters& parameters) {
    return std::int64_t(parameters.counter_first_round / Pacer::STEP_SECONDS) + 1;
}

// The sum if every entry of each table were its largest.
double log_largest_sum(const Task& task) {
    double sum = 0;
    for (std::size_t variable = 0; variable < task.sizes.size(); ++variable)
        if (task.counted[variable]) sum += std::log(task.sizes[variable]);
    for (const Table& table : task.tables) sum += std::log(std::ranges::max(table.entries));
    return sum;
}

void find_solution(const Encoding& encoding, double memory, Pacer& pacer, Answer& answer) {
    Sat sat = encoding.formula.solver(memory / 2, pacer);
    if (sat.solve() == Verdict::unsatisfiable) return;
    answer.integer.set(1);
    const auto holds = [&](Literal literal) {
        return literal == ALWAYS || sat.in_model(variable_of(literal)) == literal;
    };
    for (const std::vector<Literal>& states : encoding.states)
        answer.states.push_back(int(std::ranges::find_if(states, holds) - states.begin()));
}

}  // namespace

Answer Counter::run() {
    Answer answer;
    log_upper_bound = log_largest_sum(task_);
    Encoding encoding =
        encode(task_.sizes, task_.counted, std::exchange(task_.tables, {}), std::exchange(task_.clauses, {}), pacer);
    if (task_.goal == Goal::solution) return find_solution(encoding, task_.memory, pacer, answer), answer;

    Formula& formula = encoding.formula;
    for (int variable : task_.asked)
        formula.asked.insert(formula.asked.end(), encoding.states[variable].begin(), encoding.states[variable].end());
    pass_steps_ = first_steps(task_.parameters);
    if (!task_.parameters.eager_counter) pass_steps_ = std::max(pass_steps_, PASS_STEPS_PER_LITERAL * formula.size());
    const Preprocessed state = preprocess(formula, pass_steps_, task_.memory / 2, pacer);
    if (state == Preprocessed::no_model) return answer;
    is_preprocessed_ = state == Preprocessed::done;
    while (auto simpler = task_.goal == Goal::integer ? search(formula, answer.integer, answer)
                                                      : search(formula, answer.weight, answer))
        formula = std::move(*simpler);
    return answer;
}

// Preprocessing that was cut short gets more time as the search takes more.
std::optional<Formula> Counter::simplified(const Formula& formula, std::int64_t searched_steps) {
    if (is_preprocessed_ || searched_steps < PASS_GROWTH * pass_steps_) return {};
    Formula simpler = formula;
    pass_steps_ *= PASS_GROWTH;
    is_preprocessed_ =
        preprocess(simpler, pass_steps_, task_.parameters.learned_memory * task_.memory, pacer) == Preprocessed::done;
    if (double(simpler.size()) > WORTH_A_NEW_SEARCH * double(formula.size())) return {};
    return simpler;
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
std::optional<Formula> Counter::search(const Formula& formula, Number& value, Answer& answer) {
    Shared shared(formula, task_.memory, task_.parameters, pacer);
    Decomposition decomposition(formula, pacer);
    shared.priorities = decomposition.priorities();
    double work = decomposition.work(), share = task_.parameters.decomposition_share;

    std::deque<ComponentSearch<Number>> searches;
    {
        Sat sat = formula.solver(task_.parameters.learned_memory * task_.memory / threads_for(formula), pacer);
        sat.solve();
        searches.emplace_back(shared, sat);
    }
    std::atomic<const ComponentSearch<Number>*> finished = nullptr;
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
                    if (number == 0) log_lower_bound = std::max(log_lower_bound.load(), search.log_lower_bound());
                }
                shared.halted = true;
            },
            [&] { pacer.check(); });
        pacer.threads = 1;
        if (finished) break;
        if (auto simpler = simplified(formula, 2 * steps)) return simpler;

        decomposition.improve(std::int64_t(share * double(steps)));
        if (decomposition.work() < work / RESTART_GAIN) {
            shared.priorities = decomposition.priorities();
            work = decomposition.work(), share = task_.parameters.decomposition_share;
            for (ComponentSearch<Number>& search : searches) search.restart();
        } else {
            share *= SHARE_DECAY;
        }
        while (int(searches.size()) < threads_for(formula)) searches.emplace_back(shared, searches[0].sat());
        shared.has_company = searches.size() > 1;
    }

    value = finished.load()->value();
    for (Literal literal : formula.asked) answer.marginals.push_back(finished.load()->probability(literal));
    for (const ComponentSearch<Number>& search : searches)
        answer.decisions += search.decisions(), answer.eliminations += search.eliminations();
    return {};
}

}  // namespace bucketwise::counting
