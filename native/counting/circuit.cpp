#include "counting/circuit.hpp"

#include <algorithm>
#include <utility>

#include "common/sets.hpp"
#include "counting/definitions.hpp"
#include "counting/rewrite.hpp"

namespace bucketwise::counting {

namespace {

constexpr Literal UNKNOWN = -3;
constexpr std::int64_t CLAUSE_STEPS = 10;

// Works forward from the inputs. A variable becomes a gate once the clauses in which all others are known define it.
class Extraction {
public:
    Extraction(const Formula& formula, Circuit& circuit, Pacer& pacer)
        : formula_(formula),
          circuit_(circuit),
          pacer_(pacer),
          occurrences_(formula.variables()),
          ready_(formula.variables()),
          is_used_(formula.clauses.size()) {
        circuit.wires.assign(formula.variables(), UNKNOWN), circuit.gates.resize(formula.variables());
        for (const Clause& clause : formula.clauses) {
            for (Literal literal : clause) occurrences_[variable_of(literal)].push_back(int(unknown_.size()));
            unknown_.push_back(int(clause.size()));
            if (clause.size() == 1) offer(int(unknown_.size()) - 1);
        }
    }

    // Counted variables go first, since one that is a function of hidden inputs must still be counted.
    void run() {
        for (const SoftClause& clause : formula_.soft)
            if (clause.weight != 1)
                for (Literal literal : clause.literals) know(variable_of(literal), literal & ~1);
        close();
        for (const bool counted : {true, false})
            for (int variable = 0; variable < formula_.variables(); ++variable)
                if (formula_.counted[variable] == counted) know(variable, positive(variable)), close();
        for (std::size_t number = 0; number < is_used_.size(); ++number)
            if (!is_used_[number]) circuit_.constraints.push_back(either(wired(formula_.clauses[number])));
    }

private:
    void offer(int clause) {
        for (Literal literal : formula_.clauses[clause])
            if (circuit_.wires[variable_of(literal)] == UNKNOWN)
                ready_[variable_of(literal)].push_back(clause), waiting_.push_back(variable_of(literal));
    }

    void know(int variable, Literal wire) {
        if (circuit_.wires[variable] != UNKNOWN) return;
        circuit_.wires[variable] = wire;
        pacer_.spend(CLAUSE_STEPS * std::ssize(occurrences_[variable]));
        for (int clause : occurrences_[variable])
            if (--unknown_[clause] == 1) offer(clause);
    }

    void close() {
        while (!waiting_.empty()) {
            std::vector<int> variables = std::exchange(waiting_, {});
            sort_unique(variables);
            for (int variable : variables)
                if (circuit_.wires[variable] == UNKNOWN) define(variable);
        }
    }

    // The literal holds exactly where one of its clauses needs it to. Unless the definition is total, the clauses of
    // its negation remain as constraints.
    void define(int variable) {
        std::vector<const Clause*> clauses;
        for (int number : ready_[variable]) clauses.push_back(&formula_.clauses[number]);
        pacer_.spend(CLAUSE_STEPS * std::ssize(clauses));
        const Definition found = definition(variable, clauses);
        if (found.clauses.empty()) return;
        Clause reasons;
        for (const Clause* clause : found.clauses) {
            const bool gives = std::ranges::binary_search(*clause, found.literal);
            is_used_[clause - formula_.clauses.data()] = gives || found.is_total;
            if (gives) reasons.push_back(negation(either(wired(*clause))));
        }
        know(variable, either(std::move(reasons)) ^ (found.literal & 1));
    }

    // Without the variable that is not known yet.
    Clause wired(const Clause& clause) const {
        Clause literals;
        for (Literal literal : clause)
            if (const Literal wire = circuit_.wires[variable_of(literal)]; wire != UNKNOWN)
                literals.push_back(wire ^ (literal & 1));
        return literals;
    }

    Literal either(Clause literals) {
        if (!tidy(literals)) return ALWAYS;
        if (literals.size() < 2) return literals.empty() ? NEVER : literals[0];
        circuit_.gates.push_back(std::move(literals));
        return positive(circuit_.nodes() - 1);
    }

    const Formula& formula_;
    Circuit& circuit_;
    Pacer& pacer_;
    std::vector<std::vector<int>> occurrences_, ready_;  // by variable: its clauses, and those that lack only it
    std::vector<int> unknown_, waiting_;                 // unknown variables by clause; variables to try to define
    std::vector<char> is_used_;                          // by clause: whether a gate stands for it
};

// A conjunction that must hold becomes its operands. A disjunction that only one other reads is merged into that, and
// gates that nothing reads go.
void flatten(Circuit& circuit, const Formula& formula) {
    std::vector<char> is_required(2 * circuit.nodes());
    for (Clause pending = std::exchange(circuit.constraints, {}); !pending.empty();) {
        const Literal literal = pending.back();
        pending.pop_back();
        if (literal == ALWAYS || (literal >= 0 && std::exchange(is_required[literal], true))) continue;
        if (literal < 0 || literal == positive(variable_of(literal)) || circuit.is_input(variable_of(literal)))
            circuit.constraints.push_back(literal);
        else
            for (Literal operand : circuit.gates[variable_of(literal)]) pending.push_back(negation(operand));
    }
    std::ranges::reverse(circuit.constraints);

    std::vector<int>& readers = circuit.readers = std::vector<int>(circuit.nodes());
    const auto read = [&](Literal literal) {
        if (literal >= 0) ++readers[variable_of(literal)];
    };
    std::ranges::for_each(circuit.constraints, read);
    for (const SoftClause& clause : formula.soft)
        for (Literal literal : clause.literals)
            if (clause.asked >= 0 && (clause.literals.size() > 1 || !circuit.is_input(variable_of(literal))))
                read(circuit.wires[variable_of(literal)]);
    for (int node = circuit.nodes(); node-- > 0;) {
        if (readers[node] == 0) circuit.gates[node].clear();
        std::ranges::for_each(circuit.gates[node], read);
    }
    for (int node = circuit.nodes(); node-- > 0;) {
        for (Clause pending = std::exchange(circuit.gates[node], {}); !pending.empty();) {
            const Literal literal = pending.back();
            const int below = variable_of(literal);
            pending.pop_back();
            if (literal != positive(below) || readers[below] > 1 || circuit.is_input(below)) {
                circuit.gates[node].push_back(literal);
                continue;
            }
            readers[below] = 0;
            for (Literal operand : std::exchange(circuit.gates[below], {})) pending.push_back(operand);
        }
        std::ranges::reverse(circuit.gates[node]);
    }
}

}  // namespace

Circuit::Circuit(const Formula& formula, Pacer& pacer) {
    Extraction(formula, *this, pacer).run();
    flatten(*this, formula);
}

}  // namespace bucketwise::counting
