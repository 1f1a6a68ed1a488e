#include "planning/cutset.hpp"

#include <cmath>
#include <queue>

namespace bucketwise {

Scope choose_cutset(const std::vector<Index>& sizes, const std::vector<Layout>& scopes, double most_entries,
                    const std::vector<double>& favour, std::size_t count) {
    std::vector<double> excess(scopes.size(), -std::log2(most_entries)), bits;  // in bits, since sizes may overflow
    for (Index size : sizes) bits.push_back(std::log2(double(size)));
    std::vector<std::vector<std::size_t>> holders(sizes.size());
    for (std::size_t table = 0; table < scopes.size(); ++table) {
        for (int variable : scopes[table]) excess[table] += bits.at(variable);
        if (excess[table] > 1e-9)
            for (int variable : scopes[table]) holders[variable].push_back(table);
    }
    const auto use = [&](int variable) {
        double sum = 0;  // of cubes, since the largest tables set the peak of memory
        for (std::size_t table : holders[variable])
            if (const double over = excess[table]; over > 1e-9) sum += over * over * over;
        return sum * favour.at(variable);
    };
    // A variable's use only falls, so one that still leads after an update is the best.
    std::priority_queue<std::pair<double, int>> waiting;
    for (int variable = 0; variable < int(sizes.size()); ++variable) waiting.emplace(use(variable), -variable);
    Scope chosen;
    while (chosen.size() < count && !waiting.empty() && waiting.top().first > 0) {
        const int variable = -waiting.top().second;
        waiting.pop();
        if (const double now = use(variable); now == 0 || (!waiting.empty() && now < 0.95 * waiting.top().first)) {
            waiting.emplace(now, -variable);
            continue;
        }
        chosen.push_back(variable);
        for (std::size_t table : holders[variable]) excess[table] -= bits[variable];
    }
    return chosen;
}

}  // namespace bucketwise
