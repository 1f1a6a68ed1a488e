#include "search/local.hpp"

#include <algorithm>
#include <cmath>

namespace bucketwise::search {
namespace {

constexpr double MOST_MOVE_WORK = 2e7, NEIGHBOURHOOD_WORK = 5e5;
constexpr double MOVE_SWEEPS = 30;  // the work of one move, in sweeps over the whole network
constexpr double STALLED_MOVES = 10;
constexpr int RUN_SWEEPS = 30;  // each run of annealing is this much longer than the last

double move_work(const Node& base, const BranchAndBound& searcher) {
    return std::min(MOVE_SWEEPS * searcher.patience * base.network.sweep_work(), MOST_MOVE_WORK);
}

}  // namespace

void Descent::step(const Node& base, Incumbents& incumbents, BranchAndBound& searcher) {
    const auto due = [](const Record& record) { return record.work - 0.7 * record.at_success; };
    const bool is_tabular = base.network.noisy.empty();  // annealing reads the tables' entries
    if (!is_tabular && incumbents.least() == FORBIDDEN) return searcher.add_work(searcher.step_work);
    const bool anneals = is_tabular && (incumbents.least() == FORBIDDEN || due(annealing_) < due(neighbourhoods_));
    const double work = searcher.work(), cutoff = incumbents.cutoff();
    anneals ? anneal(base, incumbents, searcher) : free_neighbourhoods(base, incumbents, searcher);
    Record& record = anneals ? annealing_ : neighbourhoods_;
    record.work += searcher.work() - work;
    if (incumbents.cutoff() < cutoff) record.at_success = record.work, work_at_success_ = this->work();
}

void LocalSearch::step(const Node& base, Incumbents& incumbents, BranchAndBound& searcher) {
    const double patience = STALLED_MOVES * move_work(base, searcher);
    const double stalled = descent_.work() - 2 * descent_.work_at_success() - patience;
    if (incumbents.least() == FORBIDDEN || rivals_work_ >= 2 * stalled || !base.network.noisy.empty())
        return descent_.step(base, incumbents, searcher);

    const double work = searcher.work();
    if (!rival_) rival_.emplace(base.network, incumbents.precision);
    auto& [own, descent] = *rival_;
    descent.step(base, own, searcher);
    if (descent.work() > 1.5 * descent.work_at_success() + patience) {
        if (own.least() < FORBIDDEN) fuse(base, own.best(1)[0].second, incumbents, searcher);
        rival_.reset();
    }
    rivals_work_ += searcher.work() - work;
}

void fuse(const Node& base, const States& states, Incumbents& incumbents, BranchAndBound& searcher) {
    const Network& network = base.network;
    const auto best = incumbents.best(1);
    searcher.offer(base, states, incumbents);
    if (best.empty() || best[0].second == states) return;
    std::vector<char> allowed = network.only(best[0].second);
    for (int variable = 0; variable < network.count(); ++variable)
        allowed[network.first_state[variable] + states[variable]] = true;
    searcher.solve(base, allowed, incumbents, move_work(base, searcher));
}

// The neighbourhood grows from a random variable along the tables. Its size follows what can be solved. A move reads
// only the neighbourhood's own tables, and those of the sums that it touches.
bool Descent::move(const Node& base, States& states, const Precision& precision, BranchAndBound& searcher) {
    enum Mark : char { OUTSIDE, BORDER, INNER };
    const Network& network = base.network;
    std::vector<char> marks(network.count());
    std::vector<int> reached{searcher.random.below(network.count())};
    marks[reached[0]] = BORDER;
    const auto take = [&](int variable) {
        marks[variable] = INNER;
        for (const Holder& holder : network.holding(variable))
            for (int other : network.scope(network.tables[holder.table]))
                if (marks[other] == OUTSIDE) marks[other] = BORDER, reached.push_back(other);
    };
    const bool is_round = searcher.random.below(2);
    std::size_t taken = 0;
    for (; taken < reached.size() && double(taken) < size_; ++taken) {
        const std::size_t choices = reached.size() - taken;
        std::swap(reached[taken], reached[taken + searcher.random.below(is_round ? (choices + 1) / 2 : choices)]);
        take(reached[taken]);
    }
    for (; taken < reached.size(); ++taken)
        if (network.summed[reached[taken]]) take(reached[taken]);
    std::ranges::sort(reached);
    const Node around(network.around(reached, [&](int variable) { return marks[variable] == INNER; }), nullptr);
    searcher.add_work(2 * around.network.sweep_work() + 0.3 * network.count());

    States own;
    for (int variable : reached) own.push_back(states[variable]);
    std::vector<char> allowed = around.network.only(own);
    for (int at = 0; at < std::ssize(reached); ++at)
        if (marks[reached[at]] == INNER)
            std::fill_n(&allowed[around.network.first_state[at]], around.network.size(at), true);
    Incumbents found(around.network, precision, 1);
    searcher.offer(around, own, found);
    const double before = found.least();
    const bool solved = searcher.solve(around, allowed, found,
                                       std::min(move_work(base, searcher), searcher.patience * NEIGHBOURHOOD_WORK));
    size_ = std::clamp(size_ * (solved ? 1.1 : 0.8), 1.0, double(network.count()));
    if (!(found.least() < before)) return false;
    for (int at = 0; int state : States(found.best(1)[0].second)) states[reached[at++]] = state;
    return true;
}

// Valuing an assignment reads all tables, so a large network makes many moves first.
void Descent::free_neighbourhoods(const Node& base, Incumbents& incumbents, BranchAndBound& searcher) {
    States states = std::move(incumbents.best(1)[0].second);
    const double end = searcher.work() + base.network.sweep_work();
    bool has_moved = false;
    do has_moved |= move(base, states, incumbents.within_precision(), searcher);
    while (searcher.work() < end && !searcher.is_late());
    if (has_moved) searcher.offer(base, states, incumbents);
}

// Runs grow longer. Every other one starts cooler, from the best assignment.
void Descent::anneal(const Node& base, Incumbents& incumbents, BranchAndBound& searcher) {
    const Network& network = base.network;
    if (!annealer_ || !annealer_->is_running()) {
        annealer_.emplace(network, incumbents.cutoff() - network.constant);
        const auto best = incumbents.best(1);
        States states(network.count());
        if (best.empty())
            for (int variable = 0; variable < network.count(); ++variable)
                states[variable] = base.dual.best_state(network, variable);
        const double warmth =
            std::exp(++runs_ % 2 ? searcher.random.uniform() - 0.5 : -1.5 * searcher.random.uniform());
        annealer_->start(best.empty() ? states : best[0].second, RUN_SWEEPS * std::min(runs_, 1000), warmth,
                         searcher.random);
        searcher.add_work(double(network.values.size()));
    }
    double work = 0;
    const bool has_ended = annealer_->advance(searcher.step_work, work, searcher.random);
    searcher.add_work(work);
    if (has_ended) fuse(base, annealer_->best(), incumbents, searcher);
}

}  // namespace bucketwise::search
