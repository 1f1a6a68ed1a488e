#include "search/separators.hpp"

#include <algorithm>
#include <numeric>

namespace bucketwise::search {
namespace {

// A subtree's separator moves up if the subtree has at most so many contexts, and at least so much work for each.
constexpr double MOST_CONTEXTS = 1 << 12, LEAST_WORK = 1 << 16;

}  // namespace

std::vector<int> with_separators_on_top(const minibuckets::Layout& exact, const std::vector<int>& sizes,
                                        const std::vector<int>& levels) {
    const std::size_t count = exact.order.size();
    std::vector<const std::vector<int>*> contexts(count);
    for (std::size_t at = 0; at < count; ++at)
        contexts[exact.order[at]] = &exact.scopes[exact.scopes.size() - count + at];
    std::vector<std::vector<int>> cliques(count);    // at each variable, those below it that are in its clique
    std::vector<double> work(count), parted(count);  // of each subtree; and the most that each variable parts off
    std::vector<int> order;
    for (int variable : exact.order) {
        const std::vector<int>& context = *contexts[variable];
        const double entries = std::accumulate(context.begin(), context.end(), 1.0,
                                               [&](double so_far, int other) { return so_far * sizes[other]; });
        work[variable] += entries * sizes[variable];
        std::vector<int> clique = std::move(cliques[variable]);
        clique.push_back(variable);
        if (!context.empty()) {
            const int parent = context[0];
            work[parent] += work[variable];
            if (context.size() > contexts[parent]->size() && cliques[parent].empty() &&
                levels[parent] == levels[variable]) {
                cliques[parent] = std::move(clique);
                continue;
            }
        }
        std::ranges::stable_sort(clique, {}, [&](int member) { return parted[member]; });
        order.insert(order.end(), clique.begin(), clique.end());
        if (entries <= MOST_CONTEXTS && work[variable] >= LEAST_WORK * entries)
            for (int other : context) parted[other] = std::max(parted[other], work[variable]);
    }
    return order;
}

}  // namespace bucketwise::search
