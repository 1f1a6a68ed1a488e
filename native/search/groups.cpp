#include "search/groups.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "search/bit_matrix.hpp"

namespace bucketwise::search {
namespace {

constexpr std::size_t MOST_STATES = 1 << 13;     // a network with more is not searched for groups
constexpr std::size_t MOST_PROJECTED = 1 << 10;  // entries of a table over three or more variables that is still read
constexpr double MOST_SWEEPS = 1000;             // finding groups may take the work of this many sweeps
constexpr double LINK_WORK = 60;                 // what each member of a group adds to the work of a sweep
constexpr double MOST_GROWTH = 5;                // all groups together may add this many times the work of a sweep

using Group = std::map<int, std::vector<int>>;  // some states of each of its variables

// States are numbered as in `Network::unary`. Those of one variable exclude each other too.
BitMatrix exclusions(const Network& network, double gap) {
    BitMatrix rivals(network.unary.size());
    std::vector<char> is_allowed;
    for (const Table& table : network.tables) {
        if (table.arity > 2 && table.size > MOST_PROJECTED) continue;
        const auto scope = network.scope(table);
        for (int first = 0; first < table.arity; ++first)
            for (int second = first + 1; second < table.arity; ++second) {
                const int rows = network.size(scope[first]), columns = network.size(scope[second]);
                is_allowed.assign(rows * columns, false);
                network.for_each_entry(table, [&](const int* states, double cost) {
                    is_allowed[states[first] * columns + states[second]] |= cost < gap;
                });
                for (int at = 0; at < rows * columns; ++at)
                    if (!is_allowed[at])
                        rivals.join(network.first_state[scope[first]] + at / columns,
                                    network.first_state[scope[second]] + at % columns);
            }
    }
    for (int variable = 0; variable < network.count(); ++variable)
        for (int one = network.first_state[variable]; one < network.first_state[variable + 1]; ++one)
            for (int other = network.first_state[variable]; other < one; ++other) rivals.join(one, other);
    return rivals;
}

// A maximal group with these two states. It grows by the state that leaves most others to choose from, and that adds
// most exclusions which no group has `covered` yet.
std::vector<int> grown(const BitMatrix& rivals, const BitMatrix& covered, int first, int second, double& work) {
    std::vector<int> members{first};
    std::vector<Word> candidates(rivals[first], rivals[first] + rivals.words);
    for (int next = second; next >= 0;) {
        members.push_back(next);
        for (std::size_t word = 0; word < rivals.words; ++word) candidates[word] &= rivals[next][word];
        int most = next = -1;
        for_each_member(candidates, [&](int state) {
            int score = 0;
            for (std::size_t word = 0; word < rivals.words; ++word)
                if (const Word both = candidates[word] & rivals[state][word]) score += std::popcount(both);
            for (int member : members) score += !has(covered[member], state);
            if (score > most) most = score, next = state;
            work += 10.0 + double(3 * rivals.words + members.size());
        });
    }
    return members;
}

// As in a permutation: so many variables must each take a member of some group that no group can stay idle.
bool are_all_taken(const Network& network, const std::vector<Group>& groups) {
    std::vector<double> outside = network.unary;
    for (const Group& group : groups)
        for (const auto& [variable, states] : group)
            for (int state : states) outside[network.first_state[variable] + state] = FORBIDDEN;
    std::size_t takers = 0;
    for (int variable = 0; variable < network.count(); ++variable)
        takers += std::ranges::min(std::span(outside).subspan(network.first_state[variable], network.size(variable))) ==
                  FORBIDDEN;
    return takers >= groups.size();
}

// A link says whether a member of its group has been taken so far. It comes straight after that member's variable, so
// that one sweep carries cost along the whole chain. `places` gets the new numbers of the network's own variables.
Network with_chains(const Network& network, const std::vector<Group>& groups, int first_name,
                    std::vector<int>& places) {
    std::vector<std::vector<int>> groups_of(network.count());
    for (int number = 0; number < std::ssize(groups); ++number)
        for (const auto& [variable, _] : groups[number]) groups_of[variable].push_back(number);
    const bool may_be_idle = !are_all_taken(network, groups);
    Network result;
    std::vector<int> links(groups.size(), -1), scope;
    std::vector<double> costs;
    for (int variable = 0; variable < network.count(); ++variable) {
        places.push_back(result.count());
        result.add_variable(network.names[variable], false, network.costs(variable));
        for (int number : groups_of[variable]) {
            const bool is_first = links[number] < 0, is_last = variable == groups[number].rbegin()->first;
            scope.clear(), costs.clear();
            if (!is_first) scope.push_back(links[number]);
            scope.push_back(places.back());
            if (!is_last)
                scope.push_back(links[number] = result.count()),
                    result.add_variable(first_name++, false, std::array{0.0, 0.0});
            for (int before = 0; before <= !is_first; ++before)
                for (int state = 0; state < network.size(variable); ++state)
                    for (int after = is_last,
                             taken = before + int(std::ranges::count(groups[number].at(variable), state));
                         after < 2; ++after)
                        costs.push_back(taken == after || (is_last && taken == 0 && may_be_idle) ? 0 : FORBIDDEN);
            result.add_table(scope, costs);
        }
    }
    return result;
}

}  // namespace

std::optional<Network> with_groups(const Network& network, double gap, int first_name, std::vector<int>& places,
                                   double& work) {
    if (network.unary.size() > MOST_STATES || network.has_sums || !network.noisy.empty()) return {};
    if (std::ranges::none_of(network.values, [&](double cost) { return cost >= gap; })) return {};
    const double most_work = work + MOST_SWEEPS * network.sweep_work();
    const BitMatrix rivals = exclusions(network, gap);
    BitMatrix covered(network.unary.size());
    work += 3.0 * double(network.values.size()) + 2.0 * double(rivals.bits.size());

    std::vector<int> owners;
    for (int variable = 0; variable < network.count(); ++variable)
        owners.resize(network.first_state[variable + 1], variable);
    std::vector<Group> groups;
    double links_left = 100 + MOST_GROWTH * network.sweep_work() / LINK_WORK;
    for (int first = 0; first < std::ssize(owners); ++first)
        for_each_member({rivals[first], rivals.words}, [&](int second) {
            if (owners[second] <= owners[first] || has(covered[first], second) || work > most_work || links_left < 0)
                return;
            const std::vector<int> members = grown(rivals, covered, first, second, work);
            Group group;
            for (int state : members) group[owners[state]].push_back(state - network.first_state[owners[state]]);
            if (group.size() < 3) return;
            links_left -= double(group.size()), groups.push_back(std::move(group));
            for (int one : members)
                for (int other : members) put(covered[one], other);
        });
    if (groups.empty()) return {};
    std::vector<int> renamed;
    Network result = with_chains(network, groups, first_name, places);

    for (const Table& table : network.tables) {
        const auto scope = network.scope(table);
        bool is_needed = table.arity > 2;
        network.for_each_entry(table, [&](const int* states, double cost) {
            is_needed |= cost != 0 && !has(covered[network.first_state[scope[0]] + states[0]],
                                           network.first_state[scope[1]] + states[1]);
        });
        renamed.clear();
        for (int variable : scope) renamed.push_back(places[variable]);
        if (is_needed) result.add_table(renamed, network.costs(table));
    }
    result.constant = network.constant;
    result.index();
    return result;
}

}  // namespace bucketwise::search
