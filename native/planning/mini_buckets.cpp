#include "planning/mini_buckets.hpp"

#include <algorithm>
#include <iterator>

namespace bucketwise {
namespace {

constexpr std::size_t MOST_TRIED = 24;  // mini-buckets that a function is tried in, which keeps a huge bucket linear

struct Growth {
    double factor = 1;  // of the entries
    std::size_t variables = 0;
};

Growth growth(const MiniBucket& part, const std::vector<int>& scope, const std::vector<int>& sizes) {
    Growth added;
    auto held = part.scope.begin();
    for (int variable : scope) {
        while (held != part.scope.end() && *held < variable) ++held;
        if (held == part.scope.end() || *held != variable) added.factor *= sizes.at(variable), ++added.variables;
    }
    return added;
}

}  // namespace

std::vector<MiniBucket> Partitioner::split(std::vector<int> functions,
                                           const std::vector<std::vector<int>>& scopes) const {
    std::ranges::stable_sort(functions, std::greater{}, [&](int function) { return scopes[function].size(); });
    std::vector<MiniBucket> parts;
    for (int function : functions) {
        std::size_t best = parts.size();
        double least = growth({}, scopes[function], sizes).factor;
        for (std::size_t at = parts.size() - std::min(parts.size(), MOST_TRIED); at < parts.size(); ++at) {
            const auto [factor, added] = growth(parts[at], scopes[function], sizes);
            const bool fits = parts[at].entries * factor <= most_entries && parts[at].scope.size() + added <= i_bound;
            if (factor < least && (fits || !added)) best = at, least = factor;
        }
        MiniBucket& part = best == parts.size() ? parts.emplace_back() : parts[best];
        std::vector<int> joined;
        joined.reserve(part.scope.size() + scopes[function].size());
        std::ranges::set_union(part.scope, scopes[function], std::back_inserter(joined));
        part.functions.push_back(function);
        part.scope = std::move(joined);
        part.entries *= least;
    }
    return parts;
}

}  // namespace bucketwise
