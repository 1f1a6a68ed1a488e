#include "sampling/layout.hpp"

#include <algorithm>
#include <iterator>

namespace bucketwise::sampling {

namespace {

constexpr std::size_t MOST_TRIED = 24;  // mini-buckets that a function is tried in, which keeps a huge bucket linear

// Here a variable is its position in the order, so that scopes are sorted sets.
struct Group {
    std::vector<int> functions, scope;
    double entries = 1;
};

// How many times more entries a group has once it takes in this scope.
double growth(const Group& group, const std::vector<int>& scope, const std::vector<int>& sizes) {
    double factor = 1;
    auto held = group.scope.begin();
    for (int variable : scope) {
        while (held != group.scope.end() && *held < variable) ++held;
        if (held == group.scope.end() || *held != variable) factor *= sizes[variable];
    }
    return factor;
}

// Largest first, each function joins the mini-bucket that it enlarges least.
std::vector<Group> partition(std::vector<int> functions, const Scopes& scopes, const std::vector<int>& sizes,
                             double most_entries) {
    std::ranges::stable_sort(functions, std::greater{}, [&](int function) { return scopes[function].size(); });
    std::vector<Group> groups;
    for (int function : functions) {
        std::size_t best = groups.size();
        double least = growth({}, scopes[function], sizes);
        for (std::size_t at = groups.size() - std::min(groups.size(), MOST_TRIED); at < groups.size(); ++at) {
            const double factor = growth(groups[at], scopes[function], sizes);
            if (factor < least && (factor == 1 || groups[at].entries * factor <= most_entries))
                best = at, least = factor;
        }
        Group& group = best == groups.size() ? groups.emplace_back() : groups[best];
        std::vector<int> joined;
        joined.reserve(group.scope.size() + scopes[function].size());
        std::ranges::set_union(group.scope, scopes[function], std::back_inserter(joined));
        group.functions.push_back(function);
        group.scope = std::move(joined);
        group.entries *= least;
    }
    return groups;
}

}  // namespace

Layout::Layout(const std::vector<int>& sizes, const Scopes& table_scopes, std::vector<int> order_, double cap_)
    : order(std::move(order_)), most_entries(cap_), scopes(table_scopes), inputs(order.size()) {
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
    for (std::size_t at = 0; at < order.size(); ++at) {
        for (Group& group : partition(std::move(buckets[at]), scopes, ordered_sizes, most_entries)) {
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

}  // namespace bucketwise::sampling
