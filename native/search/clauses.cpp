#include "search/clauses.hpp"

#include <algorithm>

#include "search/tree.hpp"

namespace bucketwise::search {
namespace {

constexpr double WORK_PER_STEP =
    Pacer::STEP_SECONDS / WORK_SECONDS;  // one of the solver's steps, in the units of the search's own work
constexpr double BYTES_PER_CLAUSE = 100, BYTES_PER_LITERAL = 16;  // in the solver, and in the list that it is made from

std::vector<int> first_propositions(const Network& network) {
    std::vector<int> firsts{0};
    for (int variable = 0; variable < network.count(); ++variable)
        firsts.push_back(firsts.back() + (network.size(variable) == 2 ? 1 : network.size(variable)));
    return firsts;
}

}  // namespace

double Feasibility::bytes_for(const Network& network) {
    double bytes = 0;
    for (const Table& table : network.tables) {
        const double* values = network.values.data() + table.first_value;
        bytes += double(std::count(values, values + table.size, FORBIDDEN)) *
                 (BYTES_PER_CLAUSE + BYTES_PER_LITERAL * table.arity);
    }
    return bytes;
}

Feasibility::Feasibility(const Network& network, double learned_bytes)
    : network_(network),
      first_proposition_(first_propositions(network)),
      sat_(first_proposition_.back(), clauses(), {}, pacer_) {
    sat_.limit_learned(learned_bytes);
    for (int variable = 0; variable < network.count(); ++variable) {
        const double* costs = &network.unary[network.first_state[variable]];
        sat_.prefer(literal(variable, int(std::min_element(costs, costs + network.size(variable)) - costs)));
    }
}

Literal Feasibility::literal(int variable, int state) const {
    return network_.size(variable) == 2 ? positive(first_proposition_[variable]) ^ (state == 0)
                                        : positive(first_proposition_[variable] + state);
}

// Several states of a variable may be true at once. Any of them will do, since the other clauses only ever forbid.
std::vector<Clause> Feasibility::clauses() const {
    std::vector<Clause> clauses;
    for (int variable = 0; variable < network_.count(); ++variable) {
        Clause some_state;
        for (int state = 0; state < network_.size(variable); ++state) {
            some_state.push_back(literal(variable, state));
            if (network_.unary[network_.first_state[variable] + state] == FORBIDDEN)
                clauses.push_back({negation(some_state.back())});
        }
        if (some_state.size() != 2) clauses.push_back(std::move(some_state));
    }
    for (const Table& table : network_.tables)
        for (std::size_t at = 0; at < table.size; ++at) {
            if (network_.values[table.first_value + at] < FORBIDDEN) continue;
            Clause& clause = clauses.emplace_back();
            clause.reserve(table.arity);
            std::size_t stride = table.size;
            for (int variable : network_.scope(table)) {
                stride /= network_.size(variable);
                clause.push_back(negation(literal(variable, int(at / stride % network_.size(variable)))));
            }
        }
    return clauses;
}

Verdict Feasibility::advance(double more_work) {
    return sat_.solve(Sat::UNLIMITED, std::int64_t(more_work / WORK_PER_STEP));
}

double Feasibility::work() const { return WORK_PER_STEP * double(sat_.steps()); }

States Feasibility::states() const {
    States states(network_.count());
    for (int variable = 0; variable < network_.count(); ++variable) {
        const auto holds = [&](Literal literal) { return sat_.in_model(variable_of(literal)) == literal; };
        while (!holds(literal(variable, states[variable]))) ++states[variable];
    }
    return states;
}

}  // namespace bucketwise::search
