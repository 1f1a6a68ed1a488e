#include "counting/tabulate.hpp"

#include <algorithm>
#include <utility>

namespace bucketwise::counting {

namespace {

constexpr double MOST_ENTRIES = 1 << 12;  // of a table for a clause over more than two variables

}  // namespace

Tabulation::Tabulation(const Formula& formula) : places(formula.variables()), counted_level_(formula.is_projected()) {
    add_variables(formula);
    std::vector<std::pair<Conditions, Weight>> clauses;
    for (const SoftClause& clause : formula.soft)
        clauses.emplace_back(conditions_of(clause.literals), Weight{clause.weight, clause.asked});
    for (const Clause& clause : formula.clauses) clauses.emplace_back(conditions_of(clause), Weight{0, -1});
    std::map<std::vector<int>, int> repeats;
    for (const auto& clause : clauses)
        if (clause.first.size() > 3) ++repeats[scope_of(clause.first)];

    for (auto& [conditions, weight] : clauses) {
        // A link that depends on a variable that is projected away could not be summed out.
        const auto is_summed = [&](const Condition& condition) { return levels[condition.variable] == counted_level_; };
        const bool can_split = std::ranges::all_of(conditions, is_summed);
        const bool is_long = conditions.size() > 3 && repeats[scope_of(conditions)] == 1;
        if (fits_one_table(conditions) && !(is_long && can_split)) multiply(conditions, weight);
        else if (can_split) long_clauses_.emplace_back(std::move(conditions), weight);
        else is_possible = false;
    }
}

void Tabulation::add_variables(const Formula& formula) {
    const auto level_of = [&](Literal literal) { return formula.counted[variable_of(literal)] ? counted_level_ : 0; };
    std::vector<std::vector<Literal>> excluded(2 * formula.variables());
    for (const auto* clauses : {&formula.clauses, &formula.implied})
        for (const Clause& clause : *clauses)
            if (clause.size() == 2) excluded[negation(clause[0])].push_back(negation(clause[1]));
    for (auto& others : excluded) std::ranges::sort(others);

    const auto is_choice = [&](const Clause& clause) {
        for (std::size_t at = 0; at < clause.size(); ++at) {
            if (places[variable_of(clause[at])].variable >= 0 || level_of(clause[at]) != level_of(clause[0]))
                return false;
            for (std::size_t other = 0; other < at; ++other)
                if (!std::ranges::binary_search(excluded[clause[other]], clause[at])) return false;
        }
        return true;
    };
    std::vector<const Clause*> choices;
    for (const Clause& clause : formula.clauses)
        if (is_choice(clause)) choices.push_back(&clause);
    std::ranges::stable_sort(choices, std::greater(), [](const Clause* clause) { return clause->size(); });
    for (const Clause* clause : choices) {
        if (!is_choice(*clause)) continue;
        const int variable = add_variable(int(clause->size()), level_of(clause->front()));
        for (int state = 0; Literal literal : *clause) places[variable_of(literal)] = {variable, state++, literal};
    }
    for (int variable = 0; variable < formula.variables(); ++variable)
        if (places[variable].variable < 0)
            places[variable] = {add_variable(2, level_of(positive(variable))), 1, positive(variable)};
}

int Tabulation::add_variable(int size, int level) {
    sizes.push_back(size), levels.push_back(level);
    return int(sizes.size()) - 1;
}

Tabulation::Conditions Tabulation::conditions_of(const Clause& clause) const {
    Conditions conditions;
    for (Literal literal : clause) {
        const Place& place = places[variable_of(literal)];
        auto condition = std::ranges::find(conditions, place.variable, &Condition::variable);
        if (condition == conditions.end()) {
            condition = conditions.insert(condition, {place.variable, {}});
            for (int state = 0; state < sizes[place.variable]; ++state) condition->failing.push_back(state);
        }
        std::erase_if(condition->failing, [&](int state) { return place.holds(literal, state); });
    }
    std::ranges::sort(conditions, {}, &Condition::variable);
    return conditions;
}

std::vector<int> Tabulation::scope_of(const Conditions& conditions) {
    std::vector<int> scope;
    for (const Condition& condition : conditions) scope.push_back(condition.variable);
    return scope;
}

bool Tabulation::fits_one_table(const Conditions& conditions) const {
    double entries = 1;
    for (const Condition& condition : conditions) entries *= sizes[condition.variable];
    return conditions.size() <= 2 || entries <= MOST_ENTRIES;
}

// By `weight`, where all the conditions fail.
void Tabulation::multiply(const Conditions& conditions, Weight weight) {
    const std::vector<int> scope = scope_of(conditions);
    const std::vector<std::size_t> failing = failing_entries(conditions);
    std::vector<double>* table = &table_over(scope);
    const auto has_weight = [&](std::size_t at) { return (*table)[at] != 1 && (*table)[at] != 0; };
    if (weight.value != 0 && weight.value != 1 && std::ranges::any_of(failing, has_weight)) {
        latest_.erase(scope);  // a product of two weights could round, or leave the range
        table = &table_over(scope);
    }
    for (std::size_t at : failing) (*table)[at] *= weight.value;
    if (weight.asked >= 0) spots.push_back({weight.asked, latest_[scope], failing});
}

// A new variable, whose state 0 says that all the conditions fail.
Tabulation::Condition Tabulation::link(const Conditions& conditions) {
    std::vector<int> scope = scope_of(conditions);
    scope.push_back(add_variable(2, counted_level_));
    std::vector<double>& table = table_over(scope);
    for (std::size_t at = 0; at < table.size(); at += 2) table[at] = 0;
    for (std::size_t at : failing_entries(conditions)) std::swap(table[2 * at], table[2 * at + 1]);
    return {scope.back(), {0}};
}

std::vector<std::size_t> Tabulation::failing_entries(const Conditions& conditions) const {
    std::vector<std::size_t> entries{0}, longer;
    for (const Condition& condition : conditions) {
        longer.clear();
        for (std::size_t entry : entries)
            for (int state : condition.failing) longer.push_back(entry * sizes[condition.variable] + state);
        entries.swap(longer);
    }
    return entries;
}

std::vector<double>& Tabulation::table_over(const std::vector<int>& scope) {
    const auto [found, is_new] = latest_.try_emplace(scope, tables.size());
    if (is_new) {
        std::size_t count = 1;
        for (int variable : scope) count *= sizes[variable];
        tables.push_back({scope, std::vector(count, 1.0)});
    }
    return tables[found->second].entries;
}

ordering::Graph Tabulation::graph() const {
    std::vector<int> all_sizes = sizes, all_levels = levels;
    std::vector<std::vector<int>> scopes;
    for (const Table& table : tables) scopes.push_back(table.scope);
    for (const auto& clause : long_clauses_) {
        for (const Condition& condition : clause.first) scopes.push_back({condition.variable, int(all_sizes.size())});
        all_sizes.push_back(2), all_levels.push_back(counted_level_);
    }
    return {all_sizes, scopes, all_levels};
}

// The parts of a long clause climb the elimination tree, and are linked where they meet. They end in the bucket of the
// clause's own vertex, which has all its later variables.
ordering::Order Tabulation::link_long_clauses(const ordering::Graph& graph, const ordering::Order& order) {
    const int own = int(sizes.size());
    const std::vector<int> position = ordering::positions(graph, order);
    const std::vector<int> parent = ordering::elimination_tree(graph, order, position);
    std::vector<std::vector<int>> links(order.size());  // by the position at which they are eliminated
    for (int vertex = own; const auto& [conditions, weight] : long_clauses_) {
        const int end = position[vertex++];
        std::map<int, Conditions> waiting;
        for (const Condition& condition : conditions)
            waiting[std::min(position[condition.variable], end)].push_back(condition);
        while (!waiting.empty()) {
            const int at = waiting.begin()->first;
            Conditions met = std::move(waiting.extract(at).mapped());
            const bool is_last = waiting.empty();
            const auto take = [&](std::size_t count) {
                const Conditions parts(met.end() - count, met.end());
                met.resize(met.size() - count);
                for (const Condition& part : parts)
                    if (part.variable >= own) links[at].push_back(part.variable);
                return parts;
            };
            while (is_last ? !fits_one_table(met) : met.size() > 1 || met[0].variable < own) {
                Condition linked = link(take(std::min<std::size_t>(met.size(), 2)));
                met.push_back(std::move(linked));
            }
            if (is_last) multiply(take(met.size()), weight);
            else waiting[parent[at]].push_back(met[0]);
        }
    }
    long_clauses_.clear();
    ordering::Order whole;
    for (std::size_t at = 0; at < order.size(); ++at) {
        whole.insert(whole.end(), links[at].begin(), links[at].end());
        if (order[at] < own) whole.push_back(order[at]);
    }
    return whole;
}

// A clause is 1 + (weight - 1) * (1 if it fails, or else 0). Its vertex becomes the variable that picks the term.
std::vector<std::size_t> Tabulation::expand_long_clauses() {
    std::vector<std::size_t> negative;
    for (const auto& [conditions, weight] : std::exchange(long_clauses_, {})) {
        const int term = add_variable(2, counted_level_);
        for (const Condition& condition : conditions) {
            const int size = sizes[condition.variable];
            std::vector<double>& table = table_over({term, condition.variable});
            std::fill(table.begin() + size, table.end(), 0);
            for (int state : condition.failing) table[size + state] = 1;
        }
        if (weight.value == 0) negative.push_back(tables.size());
        tables.push_back({{term}, {1, std::max(weight.value - 1, 0.0)}});
    }
    return negative;
}

}  // namespace bucketwise::counting
