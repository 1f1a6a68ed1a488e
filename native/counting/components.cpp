#include "counting/components.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "ordering/random.hpp"

namespace bucketwise::counting {

namespace {

constexpr int NONE = -1;
// A variable in more binary clauses than this blocks none: as edges they are far quicker to split.
constexpr int MOST_NUMBERED_BINARIES = 40;
// A literal whose clauses form more pairs than this with its negation's blocks a clause only if it is pure.
constexpr std::size_t MOST_PAIRS = 400;

// What a clause adds to the frequency of its variables. Under a projection few splits succeed, and what pays is to
// branch where most propagates (Jeroslow and Wang 1990).
struct Weights {
    int binary, ternary, longer;
};
constexpr Weights EVEN{Splitter::FREQUENCY_UNIT, Splitter::FREQUENCY_UNIT, Splitter::FREQUENCY_UNIT},
    BY_LENGTH{12, 3, 1};

std::uint64_t bit(int variable) { return std::uint64_t(1) << (variable & 63); }

}  // namespace

Incidence::Incidence(const Formula& source) : formula(source) {
    const auto add = [&](const Clause& clause) {
        clause_literals.insert(clause_literals.end(), clause.begin(), clause.end());
        clause_starts.push_back(int(clause_literals.size()));
    };
    const int count = formula.variables();
    std::vector<int> degrees(count);
    for (const Clause& clause : formula.clauses)
        if (clause.size() == 2) ++degrees[variable_of(clause[0])], ++degrees[variable_of(clause[1])];
    for (int variable = 0; variable < count; ++variable)
        may_block.push_back(!formula.counted[variable] && degrees[variable] <= MOST_NUMBERED_BINARIES);

    std::vector<std::vector<int>> adjacent(count);
    binaries.resize(count), implied_binaries.resize(count), units.resize(count), occurrences.resize(2 * count);
    for (const Clause& clause : formula.clauses) {
        if (clause.size() == 2 && !may_block[variable_of(clause[0])] && !may_block[variable_of(clause[1])]) {
            binaries[variable_of(clause[0])].push_back(&clause);
            for (int side : {0, 1}) adjacent[variable_of(clause[side])].push_back(variable_of(clause[1 - side]));
            continue;
        }
        for (Literal literal : clause)
            if (may_block[variable_of(literal)]) occurrences[literal].push_back(clauses());
        add(clause);
    }
    first_soft = clauses();
    for (const Clause& clause : formula.implied)
        if (clause.size() == 2) implied_binaries[variable_of(clause[0])].push_back(&clause);
    for (const SoftClause& clause : formula.soft) {
        if (clause.literals.size() == 1) units[variable_of(clause.literals[0])].push_back(&clause);
        else add(clause.literals), numbered_soft.push_back(&clause);
    }

    most_partners.resize(2 * count);
    for (Literal pivot = 0; pivot < 2 * count; ++pivot) {
        const std::vector<int>&own = occurrences[pivot], &others = occurrences[negation(pivot)];
        if (own.size() * others.size() > MOST_PAIRS) continue;
        for (int clause : own) {
            const auto is_opposed = [&](Literal l) {
                return l != negation(pivot) && std::ranges::binary_search(literals(clause), negation(l));
            };
            const auto clashes = [&](int other) { return std::ranges::any_of(literals(other), is_opposed); };
            most_partners[pivot] = std::max(most_partners[pivot], int(std::ranges::count_if(others, clashes)));
        }
    }

    for (std::vector<int>& others : adjacent) {
        std::ranges::sort(others);
        for (int other : others) {
            if (int(rows.size()) == row_starts.back() || rows.back().word != other >> 6)
                rows.push_back({0, other >> 6});
            rows.back().bits |= bit(other);
        }
        row_starts.push_back(int(rows.size()));
    }

    ordering::Random random{1};
    variable_keys.resize(formula.variables());
    clause_keys.resize(clauses());
    literal_keys.resize(2 * formula.variables());
    for (auto* keys : {&variable_keys, &clause_keys, &literal_keys})
        for (Key& key : *keys) key = {random.next(), random.next()};
}

Formula residual(const Incidence& incidence, const Component& component, const std::vector<int>& variables) {
    const auto open_part = [&](std::span<const Literal> literals) {
        Clause part;
        for (Literal literal : literals) {
            const auto found = std::ranges::lower_bound(variables, variable_of(literal));
            if (found != variables.end() && *found == variable_of(literal))
                part.push_back(positive(int(found - variables.begin())) ^ (literal & 1));
        }
        return part;
    };
    Formula formula;
    const auto add_soft = [&](const SoftClause& clause) {
        formula.soft.push_back({open_part(clause.literals), clause.weight, clause.asked});
    };
    for (int variable : variables) {
        for (const SoftClause* clause : incidence.units[variable]) add_soft(*clause);
        formula.origins.push_back(variable);
        formula.counted.push_back(incidence.formula.counted[variable]);
        for (const Clause* clause : incidence.binaries[variable])
            if (Clause part = open_part(*clause); part.size() == 2) formula.clauses.push_back(std::move(part));
        for (const Clause* clause : incidence.implied_binaries[variable])
            if (Clause part = open_part(*clause); part.size() == 2) formula.implied.push_back(std::move(part));
    }
    for (int clause : component.clauses) {
        if (clause < incidence.first_soft) formula.clauses.push_back(open_part(incidence.literals(clause)));
        else add_soft(incidence.soft(clause));
    }
    return formula;
}

Splitter::Splitter(const Incidence& incidence)
    : incidence_(incidence),
      variables_(incidence.formula.variables()),
      clauses_(incidence.clauses()),
      open_(variables_.size() / 64 + 1),
      group_of_(variables_.size()),
      clause_groups_(clauses_.size()),
      scratch_(std::max(variables_.size(), clauses_.size())),
      counts_(variables_.size()),
      has_blocking_(std::ranges::count(incidence.may_block, true) > 0),
      is_live_(clauses_.size()),
      is_pivot_(2 * variables_.size()),
      marks_(2 * variables_.size()) {
    std::iota(variables_.begin(), variables_.end(), 0);
    std::iota(clauses_.begin(), clauses_.end(), 0);
}

Component Splitter::whole() {
    for (Literal literal = 0; literal < std::ssize(is_pivot_); ++literal)
        if (incidence_.may_block[variable_of(literal)]) is_pivot_[literal] = true, pivots_.push_back(literal);
    return {variables_, clauses_, {}};
}

// Blocked clause elimination. A clause is blocked on a hidden literal if it clashes, in another variable too, with each
// clause that has the literal's negation. Flipping that literal then mends the clause and breaks no other, so the
// clause does not constrain the counted variables (Lagniez, Marquis and Biere 2024). This drops pure literals, and
// gates that nothing reads.
void Splitter::drop_blocked(const Component& parent, const std::int8_t* values) {
    for (int clause : parent.clauses) {
        is_live_[clause] = true;
        if (std::ranges::any_of(incidence_.literals(clause), [&](Literal l) { return values[l] > 0; }))
            drop(clause, values);
    }
    while (has_blocking_ && !pivots_.empty()) {
        const Literal pivot = pivots_.back();
        pivots_.pop_back(), is_pivot_[pivot] = false;
        if (values[pivot] != 0) continue;
        partners_.clear();
        for (int clause : incidence_.occurrences[negation(pivot)]) {
            if (is_live_[clause]) partners_.push_back(clause);
            if (std::ssize(partners_) > incidence_.most_partners[pivot]) break;
        }
        steps += 3 + partners_.size();
        if (std::ssize(partners_) > incidence_.most_partners[pivot]) continue;
        for (int clause : incidence_.occurrences[pivot])
            if (is_live_[clause] && is_blocked(clause, pivot)) drop(clause, values);
    }
}

// The parent had no blocked clause, so only one that clashes with a clause that goes can become blocked.
inline void Splitter::drop(int clause, const std::int8_t* values) {
    is_live_[clause] = false;
    if (!has_blocking_) return;
    ++steps;
    for (Literal literal : incidence_.literals(clause))
        if (incidence_.may_block[variable_of(literal)] && values[literal] == 0 && !is_pivot_[negation(literal)])
            is_pivot_[negation(literal)] = true, pivots_.push_back(negation(literal));
}

bool Splitter::is_blocked(int clause, Literal pivot) {
    steps += 2;
    for (Literal literal : incidence_.literals(clause)) marks_[negation(literal)] = literal != pivot;
    const bool blocked = std::ranges::all_of(partners_, [&](int partner) {
        return std::ranges::any_of(incidence_.literals(partner), [&](Literal literal) { return marks_[literal]; });
    });
    for (Literal literal : incidence_.literals(clause)) marks_[negation(literal)] = false;
    return blocked;
}

// Makes a group of the open variables that binary clauses connect with this one, and takes them out of `open_`.
void Splitter::flood(int variable) {
    const int group = int(groups_.size());
    int* const queue = scratch_.data();
    int count = 1;
    queue[0] = variable;
    open_[variable >> 6] ^= bit(variable);
    for (int at = 0; at < count; ++at) {
        group_of_[queue[at]] = group;
        for (const auto [bits, word] : incidence_.neighbours(queue[at])) {
            std::uint64_t reached = open_[word] & bits;
            if (!reached) continue;
            for (open_[word] ^= reached; reached; reached &= reached - 1)
                queue[count++] = 64 * word + std::countr_zero(reached);
        }
    }
    groups_.push_back({group, count, 0, NONE});
}

int Splitter::leader(int group) {
    while (groups_[group].leader != group) group = groups_[group].leader = groups_[groups_[group].leader].leader;
    return group;
}

// Joins the groups of a clause's open variables, if it is live.
inline void Splitter::join(int clause, std::size_t at, const std::int8_t* values) {
    const auto literals = incidence_.literals(clause);
    int joined = clause_groups_[at] = NONE;
    if (!std::exchange(is_live_[clause], false)) return;
    for (Literal literal : literals) {
        if (values[literal] < 0) continue;
        int& own = group_of_[variable_of(literal)];
        if (own == joined) continue;
        const int group = own = leader(own);
        if (joined == NONE) joined = group;
        if (group == joined) continue;
        const int other = std::max(group, joined);
        joined = groups_[other].leader = std::min(group, joined);
        groups_[joined].variables += groups_[other].variables;
        groups_[joined].clauses += groups_[other].clauses;
    }
    if (joined == NONE) return falsified.push_back(clause);
    clause_groups_[at] = joined;
    ++groups_[joined].clauses;
}

// Whether every counted variable has a value. The hidden ones that are left then need no parts.
bool Splitter::is_settled(const Component& parent, const std::int8_t* values) {
    const auto is_open = [&](int variable) {
        return incidence_.formula.counted[variable] && values[positive(variable)] == 0;
    };
    if (!pivots_.empty() || std::ranges::any_of(parent.variables, is_open)) return false;
    steps += 10 + parent.variables.size();
    for (int variable : parent.variables)
        if (values[positive(variable)] != 0) assigned.push_back(variable);
    const auto fails = [&](Literal literal) { return values[literal] < 0; };
    for (int clause : parent.clauses)
        if (clause >= incidence_.first_soft && std::ranges::all_of(incidence_.literals(clause), fails))
            falsified.push_back(clause);
    return true;
}

void Splitter::split(const Component& parent, const std::int8_t* values, std::vector<Component>& parts) {
    assigned.clear(), unconstrained.clear(), falsified.clear(), groups_.clear();
    if (is_settled(parent, values)) return;
    steps += 20 + 2 * parent.variables.size() + parent.clauses.size();
    drop_blocked(parent, values);
    for (int variable : parent.variables) {
        if (values[positive(variable)] == 0) open_[variable >> 6] |= bit(variable);
        else assigned.push_back(variable);
    }
    for (int variable : parent.variables)
        if (open_[variable >> 6] & bit(variable)) flood(variable);
    for (std::size_t at = 0; at < parent.clauses.size(); ++at) join(parent.clauses[at], at, values);

    // From here on, a leader's counts are the places of its part's next variable and clause.
    int variables = 0, clauses = 0;
    for (int number = 0; number < int(groups_.size()); ++number) {
        Group& group = groups_[number];
        group.leader = groups_[group.leader].leader;
        if (group.leader != number || (group.variables == 1 && group.clauses == 0)) continue;
        group.part = int(parts.size());
        parts.push_back(
            {parent.variables.subspan(variables, group.variables), parent.clauses.subspan(clauses, group.clauses), {}});
        variables += std::exchange(group.variables, variables);
        clauses += std::exchange(group.clauses, clauses);
    }

    for (int variable : parent.variables) {
        if (values[positive(variable)] == 0) {
            Group& group = groups_[groups_[group_of_[variable]].leader];
            if (group.part != NONE) {
                scratch_[group.variables++] = variable;
                parts[group.part].key ^= incidence_.variable_keys[variable];
                continue;
            }
            unconstrained.push_back(variable);
        }
        scratch_[variables++] = variable;
    }
    std::copy_n(scratch_.begin(), variables, parent.variables.begin());

    for (std::size_t at = 0; at < parent.clauses.size(); ++at) {
        const int clause = parent.clauses[at];
        if (clause_groups_[at] == NONE) {
            scratch_[clauses++] = clause;
            continue;
        }
        Group& group = groups_[groups_[clause_groups_[at]].leader];
        scratch_[group.clauses++] = clause;
        parts[group.part].key ^= incidence_.clause_keys[clause];
    }
    std::copy_n(scratch_.begin(), clauses, parent.clauses.begin());
}

const std::vector<int>& Splitter::frequencies(const Component& component, const std::int8_t* values) {
    steps += component.variables.size() + component.clauses.size();
    for (int variable : component.variables) open_[variable >> 6] |= bit(variable), counts_[variable] = 0;
    const Weights weights = has_blocking_ ? BY_LENGTH : EVEN;
    for (int clause : component.clauses) {
        const auto literals = incidence_.literals(clause);
        const int open = !has_blocking_ ? 0 : int(std::ranges::count_if(literals, [&](Literal literal) {
            return values[literal] == 0;
        }));
        const int weight = open <= 2 ? weights.binary : open == 3 ? weights.ternary : weights.longer;
        for (Literal literal : literals) counts_[variable_of(literal)] += weight;
    }
    frequencies_.clear();
    for (int variable : component.variables) {
        int count = counts_[variable];
        for (const auto [bits, word] : incidence_.neighbours(variable))
            count += weights.binary * std::popcount(open_[word] & bits);
        frequencies_.push_back(count);
    }
    for (int variable : component.variables) open_[variable >> 6] = 0;
    return frequencies_;
}

}  // namespace bucketwise::counting
