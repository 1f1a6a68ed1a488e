#include "ordering/search.hpp"

#include <utility>

#include "common/pacer.hpp"
#include "ordering/anneal.hpp"
#include "ordering/greedy.hpp"
#include "runtime/team.hpp"

namespace bucketwise::ordering {

namespace {

// Rounds of annealing start from these in turn: the first two can rebuild the tree, and the last keeps its outline.
constexpr double TEMPERATURES[] = {0.5, 0.8, 0.3};
constexpr double FIRST_SWEEPS = 150, MOST_SWEEPS = 1e9;
constexpr double GROWTH = 1.4;  // of the sweeps, from one round to the next

// The scores of the restarts, and whether domain sizes weight them.
constexpr std::pair<Score, bool> RESTARTS[] = {{Score::fill, false}, {Score::fill, true}, {Score::induced_width, true}};
constexpr double RESTART_SHARE = 0.05;  // of the annealing's work
constexpr double RESTART_STEPS = 4e6;

constexpr double MEASURE_PASSES = 0.05;   // the work of measuring an order, in greedy passes
constexpr double CLEAR_GAIN = 0.97;       // of the work
constexpr double THREAD_SECONDS = 0.002;  // of search, for each thread to be worth starting

struct Measured {
    Order order;
    Cost cost;
};

// One thread's part in every round: annealing from the best order so far, and then some restarts.
class Searcher {
public:
    Searcher(const Graph& graph, bool by_width, std::uint64_t number)
        : graph_(graph), by_width_(by_width), seed_(number << 32), round_(number) {}

    // Leaves `found` no worse than `start`.
    void run_round(const Measured& start, std::int64_t sweeps, Budget& budget) {
        found = start;
        const double temperature = TEMPERATURES[round_++ % std::size(TEMPERATURES)];
        offer(anneal(graph_, start.order, {by_width_, temperature, sweeps, ++seed_}, budget), budget);
        const double annealed = budget.spent(), most_work = by_width_ ? INFINITY : found.cost.work;
        restart_credit_ += RESTART_SHARE * annealed;
        while (budget.spent() - annealed < restart_credit_ && budget.left() > 4 * pass_seconds(graph_)) {
            const auto [score, weighted] = RESTARTS[restarts_++ % std::size(RESTARTS)];
            if (auto order = greedy(graph_, {score, weighted, ++seed_, most_work, RESTART_STEPS}, budget))
                offer(std::move(*order), budget);
        }
        restart_credit_ -= budget.spent() - annealed;
        spent = budget.spent();
    }

    Measured found;
    double spent = 0;

private:
    void offer(Order order, Budget& budget) {
        budget.spend(MEASURE_PASSES * pass_seconds(graph_));
        const Cost cost = measure(graph_, order);
        if (no_worse(cost, found.cost, by_width_)) found = {std::move(order), cost};
    }

    const Graph& graph_;
    bool by_width_;
    std::uint64_t seed_, round_, restarts_ = 0;
    double restart_credit_ = 0;  // the work that restarts may still take
};

}  // namespace

double search(const Graph& graph, const Order& start, const SearchSettings& settings, double seconds) {
    Budget budget(settings.poll, seconds);
    Measured best{start, measure(graph, start)};
    double allowed = settings.work, gained_at = 0;  // the work at which the order last became clearly cheaper

    const int threads = int(std::clamp<double>(std::min(allowed, seconds) / THREAD_SECONDS, 1, settings.threads));
    std::vector<Searcher> searchers;
    for (int number = 0; number < threads; ++number) searchers.emplace_back(graph, settings.by_width, number);
    Team team(threads);

    for (double sweeps = FIRST_SWEEPS;; sweeps = std::min(sweeps * GROWTH, MOST_SWEEPS)) {
        const double work = allowed - budget.spent();
        const bool long_rounds = sweeps > double(graph.eliminated) * graph.eliminated;
        if (std::min(work, budget.left()) <= pass_seconds(graph)) return budget.spent();
        if (!settings.by_width && long_rounds && budget.spent() > 4 * gained_at) return budget.spent();

        const auto job = [&](std::int64_t task, int member) {
            const auto poll = [&] {
                if (member == 0) settings.poll();
                else if (team.failed()) throw Cancelled{};
            };
            Budget own = budget.part(poll, work);
            searchers[task].run_round(best, std::int64_t(sweeps), own);
        };
        team.share(threads, job, settings.poll);
        budget.spend(std::ranges::max_element(searchers, {}, &Searcher::spent)->spent);

        const Cost before = best.cost;
        for (Searcher& searcher : searchers)
            if (no_worse(searcher.found.cost, best.cost, settings.by_width)) best = std::move(searcher.found);
        if (best.cost.work < CLEAR_GAIN * before.work) gained_at = budget.spent();
        if (!no_worse(before, best.cost, settings.by_width)) allowed = settings.report(best.order);
    }
}

}  // namespace bucketwise::ordering
