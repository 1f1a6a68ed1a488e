#include "counting/binary_network.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "ordering/random.hpp"

namespace bucketwise::counting {

namespace {

using Values = BinaryNetwork::Values;

constexpr int MOST_VALUES = 64, MOST_VARIABLES = 500;
constexpr double LEAST_MEAN_VALUES = 2.5;

Values first_values(int count) { return count == MOST_VALUES ? ~Values(0) : (Values(1) << count) - 1; }

class Grouping {
public:
    Grouping(const Formula& formula, Pacer& pacer) : pacer_(pacer), occurrences_(formula.variables()) {
        for (int variable = 0; variable < formula.variables(); ++variable) {
            groups.push_back({{variable}, 2}), group_of.push_back(variable);
            holding.insert(holding.end(), {1, 2});
        }
        for (const Clause& clause : formula.clauses)
            for (Literal literal : clause) occurrences_[variable_of(literal)].push_back(&clause);
    }

    // In the order of their first literals.
    std::vector<int> groups_in(const Clause& clause) const {
        std::vector<int> found;
        for (Literal literal : clause)
            if (!std::ranges::count(found, group_of[variable_of(literal)]))
                found.push_back(group_of[variable_of(literal)]);
        return found;
    }

    // The values of a group that satisfy none of a clause's literals.
    Values failing(const Clause& clause, int group) const {
        Values values = first_values(groups[group].values);
        for (Literal literal : clause)
            if (group_of[variable_of(literal)] == group) values &= ~holding[literal];
        return values;
    }

    // Whether a clause of two literals says that these do not both hold.
    bool excludes(Literal one, Literal other) const {
        pacer_.spend(std::ssize(occurrences_[variable_of(one)]) / 2);
        const Clause wanted{negation(one), negation(other)};
        return std::ranges::any_of(occurrences_[variable_of(one)],
                                   [&](const Clause* clause) { return *clause == wanted; });
    }

    // The first group takes in the second. False if they would have too many values.
    bool merge(int one, int other) {
        std::vector<Values> allowed(groups[one].values, first_values(groups[other].values));
        const auto is_inside = [&](Literal l) {
            return group_of[variable_of(l)] == one || group_of[variable_of(l)] == other;
        };
        for (int variable : groups[other].variables) {
            pacer_.spend(2 * std::ssize(occurrences_[variable]) + MOST_VALUES);
            for (const Clause* clause : occurrences_[variable])
                if (std::ranges::all_of(*clause, is_inside))
                    for (Values left = failing(*clause, one); left; left &= left - 1)
                        allowed[std::countr_zero(left)] &= ~failing(*clause, other);
        }
        std::vector<std::array<int, 2>> pairs;
        for (int value = 0; value < groups[one].values; ++value)
            for (Values left = allowed[value]; left; left &= left - 1) pairs.push_back({value, std::countr_zero(left)});
        if (pairs.size() > MOST_VALUES) return false;

        for (int variable : std::exchange(groups[other].variables, {})) groups[one].variables.push_back(variable);
        groups[one].values = int(pairs.size());
        for (int variable : groups[one].variables) {
            const bool is_new = std::exchange(group_of[variable], one) == other;
            Values values = 0;
            for (std::size_t at = 0; at < pairs.size(); ++at)
                values |= (holding[positive(variable)] >> pairs[at][is_new] & 1) << at;
            holding[positive(variable)] = values,
            holding[negation(positive(variable))] = first_values(groups[one].values) & ~values;
        }
        return true;
    }

    bool merge(const std::vector<int>& all) {
        return std::all_of(all.begin() + 1, all.end(), [&](int group) { return merge(all[0], group); });
    }

    struct Group {
        std::vector<int> variables;  // none once another has taken it in
        int values;
    };
    std::vector<Group> groups;
    std::vector<int> group_of;    // by variable
    std::vector<Values> holding;  // by literal: the values of its group in which it holds

private:
    Pacer& pacer_;
    std::vector<std::vector<const Clause*>> occurrences_;  // by variable
};

// The variables that encode one of the problem's go together, and then those of a clause that is on three groups or
// more. Clauses that choose among exclusive literals come first, and then the shortest.
bool form_groups(const Encoding& encoding, Grouping& grouping) {
    int end = encoding.formula.variables();
    for (auto states = encoding.states.rbegin(); states != encoding.states.rend(); ++states) {
        if (states->size() < 2) continue;
        std::vector<int> own;  // its ranges of states come first, since they keep the others from multiplying
        while (end > variable_of(states->front())) own.push_back(--end);
        if (!grouping.merge(own)) return false;
    }
    std::vector<std::pair<std::size_t, const Clause*>> wide;
    for (const Clause& clause : encoding.formula.clauses)
        if (clause.size() > 2) wide.emplace_back(clause.size(), &clause);
    for (auto& [rank, clause] : wide)
        if (grouping.groups_in(*clause).size() > 2 && grouping.excludes((*clause)[0], (*clause)[1]) &&
            grouping.excludes((*clause)[0], (*clause)[2]))
            rank = 0;
    std::ranges::sort(wide);
    return std::ranges::all_of(wide, [&](const auto& each) {
        const std::vector<int> groups = grouping.groups_in(*each.second);
        return groups.size() <= 2 || grouping.merge(groups);
    });
}

}  // namespace

std::optional<BinaryNetwork> BinaryNetwork::of(const Encoding& encoding, double bytes, Pacer& pacer) {
    const Formula& formula = encoding.formula;
    if (formula.variables() > MOST_VALUES * MOST_VARIABLES) return {};
    Grouping grouping(formula, pacer);
    if (!form_groups(encoding, grouping)) return {};
    std::vector<int> groups, numbers(grouping.groups.size());
    double values = 0;
    for (int group = 0; group < std::ssize(numbers); ++group)
        if (!grouping.groups[group].variables.empty())
            numbers[group] = int(groups.size()), groups.push_back(group), values += grouping.groups[group].values;
    const double count = double(groups.size());
    if (count > MOST_VARIABLES || values <= LEAST_MEAN_VALUES * count || sizeof(Values) * values * count > bytes)
        return {};
    if (std::ranges::any_of(formula.clauses, [](const Clause& clause) { return clause.empty(); })) return {};

    BinaryNetwork network;
    const std::vector<Real> weights = formula.literal_weights<Real>();
    ordering::Random random{1};
    for (int group : groups) {
        Variable& own = network.variables.emplace_back();
        own.live = first_values(grouping.groups[group].values);
        for (int at = 0; at < grouping.groups[group].values; ++at) {
            Value value{own.live, {random.next(), random.next()}, 1, std::vector(groups.size(), ~Values(0))};
            for (int variable : grouping.groups[group].variables) {
                const Literal literal = positive(variable) ^ !(grouping.holding[positive(variable)] >> at & 1);
                if (formula.counted[variable])
                    value.alike &= grouping.holding[literal], value.weight.multiply(weights[literal]);
            }
            if (std::countr_zero(value.alike) < at) value.key = own.values[std::countr_zero(value.alike)].key;
            own.values.push_back(std::move(value));
        }
    }
    for (const Clause& clause : formula.clauses) {
        pacer.spend(10 + 4 * std::ssize(clause));
        const std::vector<int> pair = grouping.groups_in(clause);
        if (pair.size() == 1) network.variables[numbers[pair[0]]].live &= ~grouping.failing(clause, pair[0]);
        for (int side = 0; side < 2 && pair.size() == 2; ++side) {
            Variable& own = network.variables[numbers[pair[side]]];
            const Values ruled_out = grouping.failing(clause, pair[1 - side]);
            for (Values left = grouping.failing(clause, pair[side]); left; left &= left - 1) {
                Values& allowed = own.values[std::countr_zero(left)].allowed[numbers[pair[1 - side]]];
                own.conflicts += std::popcount(allowed & ruled_out) / double(own.values.size());
                allowed &= ~ruled_out;
            }
        }
    }
    for (int group : grouping.group_of) network.owners.push_back(numbers[group]);
    network.holding = std::move(grouping.holding);
    return network;
}

}  // namespace bucketwise::counting
