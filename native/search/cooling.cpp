#include "search/cooling.hpp"

namespace bucketwise::search {
namespace {

constexpr double FIRST_TEMPERATURE = 2;    // times the gap, divided by the number of variables
constexpr double LAST_TEMPERATURE = 0.03;  // against the first
constexpr double MOMENTUM = 0.85, HOT_SWEEP_WORK = 2, LARGE_WORK = 1e6;
constexpr int COLD_SWEEPS = 4;

}  // namespace

void sweep_cold(Node& node, double cutoff, double quantum, BranchAndBound& searcher) {
    const double work = node.network.sweep_work();
    for (int sweep = 0; sweep < COLD_SWEEPS && !(sweep > 0 && work > LARGE_WORK && searcher.is_late()); ++sweep)
        node.dual.sweep(node.network, searcher.noisy_marginals, cutoff, quantum), searcher.add_work(work);
}

Cooling::Cooling(std::shared_ptr<Node> start, int hot_sweeps, double gap)
    : node(std::move(start)),
      is_hot(hot_sweeps > 0),
      sweeps_left_(hot_sweeps),
      temperature_(FIRST_TEMPERATURE * gap / std::max(1, node->network.count())),
      factor_(std::pow(LAST_TEMPERATURE, 1.0 / std::max(1, hot_sweeps))) {}

bool Cooling::advance(const Incumbents& incumbents, BranchAndBound& searcher) {
    const double sweep_work = HOT_SWEEP_WORK * node->network.sweep_work();
    for (double work = 0; sweeps_left_ > 0; --sweeps_left_, work += sweep_work) {
        if (work > searcher.step_work) return false;
        const bool leaps = sweeps_left_ % 2 == 0;
        if (leaps) node->dual.extrapolate(earlier_, MOMENTUM, incumbents.quantum());
        node->dual.sweep(node->network, searcher.noisy_marginals, leaps ? FORBIDDEN : incumbents.cutoff(),
                         incumbents.quantum(), temperature_ *= factor_);
        searcher.add_work(sweep_work);
    }
    sweep_cold(*node, incumbents.cutoff(), incumbents.quantum(), searcher);
    return true;
}

}  // namespace bucketwise::search
