#include "search/encoding.hpp"

#include <algorithm>
#include <map>

namespace bucketwise::search {
namespace {

// In the solver, and in the list that it is made from. A priced entry may need a proposition too.
constexpr double CLAUSE_BYTES = 100, LITERAL_BYTES = 16, PROPOSITION_BYTES = 250;

}  // namespace

double Encoding::bytes_for(const Network& network, bool priced) {
    double bytes = 0;
    for (const Table& table : network.tables)
        for (double cost : network.costs(table))
            if (cost == FORBIDDEN || (priced && cost > 0))
                bytes += CLAUSE_BYTES + LITERAL_BYTES * table.arity + (cost < FORBIDDEN) * PROPOSITION_BYTES;
    return bytes;
}

Literal Encoding::literal(int variable, int state) const {
    const int first = first_proposition[variable];
    return first_proposition[variable + 1] == first + 1 ? positive(first) ^ state : positive(first + state);
}

Encoding::Encoding(const Network& network, bool priced) : constant(network.constant) {
    for (int variable = 0; variable < network.count(); ++variable)
        first_proposition.push_back(propositions += network.size(variable) == 2 ? 1 : network.size(variable));
    for (int variable = 0; variable < network.count(); ++variable) {
        const std::span costs = network.costs(variable);
        const double least = std::ranges::min(costs);
        constant += least;
        Clause some_state;
        for (double cost : costs) {
            const Literal taken = some_state.emplace_back(literal(variable, int(some_state.size())));
            if (cost == FORBIDDEN) clauses.push_back({negation(taken)});
            else if (priced && cost > least) prices.emplace_back(taken, cost - least);
        }
        if (some_state.size() != 2) clauses.push_back(std::move(some_state));
    }
    std::map<double, Literal> payments;  // a table's equal entries share one
    for (const Table& table : network.tables) {
        payments.clear();
        network.for_each_entry(table, [&](const int* states, double cost) {
            if (cost < FORBIDDEN && !(priced && cost > 0)) return;
            Clause& clause = clauses.emplace_back();
            clause.reserve(table.arity + 1);
            for (int variable : network.scope(table)) clause.push_back(negation(literal(variable, *states++)));
            if (cost == FORBIDDEN) return;
            const auto [payment, is_new] = payments.try_emplace(cost, positive(propositions));
            if (is_new) prices.emplace_back(positive(propositions++), cost);
            clause.push_back(payment->second);
        });
    }
}

}  // namespace bucketwise::search
