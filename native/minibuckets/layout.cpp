#include "minibuckets/layout.hpp"

#include <algorithm>
#include <cmath>

#include "planning/mini_buckets.hpp"

namespace bucketwise::minibuckets {

// While it is built, a variable is its position in the order, so that scopes are sorted sets.
Layout::Layout(const std::vector<int>& sizes, const Scopes& table_scopes, std::vector<int> order_, double most_entries_)
    : order(std::move(order_)), most_entries(most_entries_), scopes(table_scopes), inputs(order.size()) {
    std::vector<int> positions(sizes.size()), ordered_sizes;
    for (int variable : order) {
        positions[variable] = static_cast<int>(ordered_sizes.size());
        ordered_sizes.push_back(sizes[variable]);
    }
    std::vector<std::vector<int>> buckets(order.size());
    const auto place = [&](std::size_t function) {
        if (!scopes[function].empty()) buckets[scopes[function][0]].push_back(static_cast<int>(function));
    };
    for (std::size_t function = 0; function < scopes.size(); ++function) {
        for (int& variable : scopes[function]) variable = positions[variable];
        std::ranges::sort(scopes[function]);
        place(function);
    }
    const Partitioner partitioner{ordered_sizes, most_entries, INFINITY};
    for (std::size_t at = 0; at < order.size(); ++at) {
        for (MiniBucket& group : partitioner.split(std::move(buckets[at]), scopes)) {
            work += group.entries, entries += group.entries / ordered_sizes[at];
            inputs[at].push_back(std::move(group.functions));
            scopes.emplace_back(group.scope.begin() + 1, group.scope.end());
            place(scopes.size() - 1);
        }
        is_split = is_split || inputs[at].size() > 1;
    }
    for (std::vector<int>& scope : scopes)
        for (int& variable : scope) variable = order[variable];
}

}  // namespace bucketwise::minibuckets
