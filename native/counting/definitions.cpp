#include "counting/definitions.hpp"

#include <algorithm>
#include <array>
#include <bitset>

namespace bucketwise::counting {

namespace {

constexpr int MOST_INPUTS = 8;
using TruthTable = std::bitset<1 << MOST_INPUTS>;

const std::array<TruthTable, MOST_INPUTS> INPUTS = [] {
    std::array<TruthTable, MOST_INPUTS> tables;
    for (int input = 0; input < MOST_INPUTS; ++input)
        for (int row = 0; row < 1 << MOST_INPUTS; ++row) tables[input][row] = row >> input & 1;
    return tables;
}();

// `output` implies each of some literals, and together they imply it.
Definition conjunction(Literal output, std::span<const Clause* const> clauses) {
    std::vector<std::pair<Literal, const Clause*>> implied;
    for (const Clause* clause : clauses)
        if (clause->size() == 2 && std::ranges::count(*clause, negation(output)))
            implied.emplace_back((*clause)[0] ^ (*clause)[1] ^ negation(output), clause);
    std::ranges::sort(implied);
    for (const Clause* clause : clauses) {
        if (clause->size() > implied.size() + 1 || !std::ranges::binary_search(*clause, output)) continue;
        Definition found{{clause}, output, true};
        for (Literal literal : *clause) {
            const auto match =
                std::ranges::lower_bound(implied, negation(literal), {}, [](auto& each) { return each.first; });
            if (match != implied.end() && match->first == negation(literal)) found.clauses.push_back(match->second);
        }
        if (found.clauses.size() == clause->size()) return found;
    }
    return {};
}

}  // namespace

Definition definition(int variable, std::span<const Clause* const> clauses) {
    for (Literal output : {positive(variable), negation(positive(variable))})
        if (Definition found = conjunction(output, clauses); !found.clauses.empty()) return found;

    std::vector<int> inputs;
    std::array<TruthTable, 2> needs;  // by the variable's literal: the rows in which a clause needs it
    std::array<int, 2> counts{};
    for (const Clause* clause : clauses) {
        TruthTable others_fail = ~TruthTable();
        for (Literal literal : *clause) {
            if (variable_of(literal) == variable) continue;
            const std::size_t input = std::ranges::find(inputs, variable_of(literal)) - inputs.begin();
            if (input == MOST_INPUTS) return {};
            if (input == inputs.size()) inputs.push_back(variable_of(literal));
            others_fail &= literal & 1 ? INPUTS[input] : ~INPUTS[input];
        }
        const bool negated = !std::ranges::binary_search(*clause, positive(variable));
        needs[negated] |= others_fail, ++counts[negated];
    }
    if (!(needs[0] | needs[1]).all()) return {};
    return {
        {clauses.begin(), clauses.end()}, positive(variable) ^ (counts[1] < counts[0]), (needs[0] & needs[1]).none()};
}

}  // namespace bucketwise::counting
