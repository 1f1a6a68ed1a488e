#include "counting/defined.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <optional>
#include <utility>

#include "counting/definitions.hpp"
#include "counting/rewrite.hpp"
#include "sat/sat.hpp"

namespace bucketwise::counting {

namespace {

constexpr std::size_t MOST_PAIRS = 2000;  // of clauses, to resolve for one variable
constexpr std::int64_t DEFINITION_CONFLICTS = 100;
constexpr int LITERALS_PER_GROWTH = 4;

class Resolver {
public:
    Resolver(Formula& formula, int growth, Pacer& pacer)
        : formula_(formula),
          growth_(growth),
          pacer_(pacer),
          occurrences_(2 * formula.variables()),
          filed_(2 * formula.variables()),
          barred_(formula.variables()),
          waiting_(formula.variables()),
          local_(formula.variables(), -1) {
        for (const SoftClause& clause : formula.soft)
            for (Literal literal : clause.literals) barred_[variable_of(literal)] = true;
        for (Clause& clause : std::exchange(formula.clauses, {})) add(std::move(clause));
    }

    bool run(std::int64_t most_steps) {
        std::ranges::stable_sort(queue_, {}, [&](int variable) { return pairs(variable); });
        std::vector<Literal> images = identity(formula_);
        for (; !queue_.empty() && steps_ < most_steps; queue_.pop_front()) {
            const std::int64_t before = steps_;
            const int variable = queue_.front();
            if (eliminate(variable)) barred_[variable] = true, images[variable] = ALWAYS;
            waiting_[variable] = false;
            pacer_.spend(steps_ - before);
        }
        for (Clause& clause : clauses_)
            if (!clause.empty()) formula_.clauses.push_back(std::move(clause));
        remove_variables(formula_, images);
        return queue_.empty();
    }

private:
    const std::vector<int>& holders(Literal literal) {
        steps_ += occurrences_[literal].size();
        std::erase_if(occurrences_[literal], [&](int clause) { return clauses_[clause].empty(); });
        return occurrences_[literal];
    }

    std::size_t pairs(int variable) const {
        return occurrences_[positive(variable)].size() * occurrences_[negation(positive(variable))].size();
    }

    void revisit(const Clause& clause) {
        for (Literal literal : clause)
            if (const int variable = variable_of(literal); !barred_[variable] && !waiting_[variable])
                waiting_[variable] = true, queue_.push_back(variable);
    }

    static std::uint64_t signature(const Clause& clause) {
        std::uint64_t bits = 0;
        for (Literal literal : clause) bits |= std::uint64_t(1) << (literal & 63);
        return bits;
    }

    void add(Clause clause) {
        revisit(clause);
        for (Literal literal : clause) occurrences_[literal].push_back(int(clauses_.size()));
        const Literal rarest = std::ranges::min(clause, {}, [&](Literal literal) { return filed_[literal].size(); });
        filed_[rarest].push_back({signature(clause), int(clauses_.size())});
        clauses_.push_back(std::move(clause));
    }

    bool is_subsumed(const Clause& clause) {
        const std::uint64_t others = ~signature(clause);
        for (Literal literal : clause) {
            steps_ += 1 + filed_[literal].size() / 8;
            for (const auto& [bits, number] : filed_[literal])
                if (!(bits & others) && !clauses_[number].empty() && std::ranges::includes(clause, clauses_[number]))
                    return true;
        }
        return false;
    }

    // Into `merged_`. False if it always holds.
    bool resolve(const Clause& one, const Clause& other, int variable) {
        merged_.clear();
        steps_ += 1 + (one.size() + other.size()) / 2;
        for (auto a = one.begin(), b = other.begin(); a != one.end() || b != other.end();) {
            const Literal literal = b == other.end() || (a != one.end() && *a < *b) ? *a++ : *b++;
            if (variable_of(literal) == variable || (!merged_.empty() && merged_.back() == literal)) continue;
            if (!merged_.empty() && merged_.back() == negation(literal)) return false;
            merged_.push_back(literal);
        }
        return true;
    }

    // Nothing if they would be more, or longer, than the clauses that they replace. Where `gate` defines the variable,
    // the resolvents of two other clauses follow from the rest (Een and Biere 2005).
    std::optional<std::vector<Clause>> resolvents(int variable, const Definition& gate) {
        const Literal pivot = positive(variable);
        const std::vector<int>&with = occurrences_[pivot], &against = occurrences_[negation(pivot)];
        std::int64_t room = 0;
        for (const auto* side : {&with, &against})
            for (int clause : *side) room += clauses_[clause].size();
        const int growth = formula_.counted[variable] ? 0 : growth_;
        room += LITERALS_PER_GROWTH * growth;
        const auto is_gate = [&](int clause) {
            return gate.clauses.empty() || std::ranges::count(gate.clauses, &clauses_[clause]);
        };
        std::vector<Clause> found;
        for (int one : with) {
            const bool with_all = is_gate(one);
            for (int other : against) {
                if (!(with_all || is_gate(other)) || !resolve(clauses_[one], clauses_[other], variable) ||
                    is_subsumed(merged_))
                    continue;
                if (merged_.empty()) return {};  // the formula has no model, which the solver will find
                room -= merged_.size();
                if (room < 0 || found.size() == with.size() + against.size() + growth) return {};
                found.push_back(merged_);
            }
        }
        return found;
    }

    // Whether no assignment of its neighbours allows both its values, by its own clauses and those among them. Clauses
    // with another variable that is projected away are left out.
    bool is_defined(int variable) {
        std::vector<int> neighbours;
        std::vector<Clause> clauses;
        const auto copy = [&](const Clause& clause) {
            clauses.emplace_back();
            for (Literal literal : clause) {
                if (variable_of(literal) == variable) continue;
                int& number = local_[variable_of(literal)];
                if (number < 0) number = int(neighbours.size()), neighbours.push_back(variable_of(literal));
                clauses.back().push_back(positive(number) ^ (literal & 1));
            }
        };
        for (Literal literal : {positive(variable), negation(positive(variable))})
            for (int clause : holders(literal))
                if (has_only_counted_others(clauses_[clause], variable)) copy(clauses_[clause]);
        if (clauses.empty()) return false;
        const auto is_local = [&](Literal literal) { return local_[variable_of(literal)] >= 0; };
        for (int neighbour : neighbours)
            for (Literal literal : {positive(neighbour), negation(positive(neighbour))})
                for (int number : holders(literal))
                    if (clauses_[number][0] == literal && std::ranges::all_of(clauses_[number], is_local))
                        copy(clauses_[number]);
        for (int neighbour : neighbours) local_[neighbour] = -1;

        Sat sat(int(neighbours.size()), clauses, {}, pacer_);
        const bool defined = sat.solve(DEFINITION_CONFLICTS) == Verdict::unsatisfiable;
        steps_ += sat.steps() + 20 * clauses.size();
        return defined;
    }

    bool has_only_counted_others(const Clause& clause, int variable) const {
        return std::ranges::all_of(
            clause, [&](Literal l) { return variable_of(l) == variable || formula_.counted[variable_of(l)]; });
    }

    bool eliminate(int variable) {
        const std::array literals{positive(variable), negation(positive(variable))};
        own_.clear();
        for (Literal literal : literals)
            for (int clause : holders(literal)) own_.push_back(&clauses_[clause]);
        if (pairs(variable) > MOST_PAIRS) return false;
        steps_ += 10 + 4 * own_.size();
        const Definition gate = definition(variable, own_);
        const auto is_counted = [&](const Clause* clause) { return has_only_counted_others(*clause, variable); };
        const auto has_definition = [&] {
            return (!gate.clauses.empty() && std::ranges::all_of(gate.clauses, is_counted)) || is_defined(variable);
        };
        auto found = resolvents(variable, gate);
        if (found && (!formula_.counted[variable] || has_definition())) {
            for (Literal literal : literals)
                for (int clause : holders(literal)) revisit(std::exchange(clauses_[clause], {}));
            for (Clause& clause : *found) add(std::move(clause));
            return true;
        }
        if (!formula_.counted[variable] && has_definition()) {
            formula_.counted[variable] = true;
            for (Literal literal : literals)
                for (int clause : holders(literal)) revisit(clauses_[clause]);
        }
        return false;
    }

    Formula& formula_;
    int growth_;
    Pacer& pacer_;
    std::vector<Clause> clauses_;                // sorted; an empty one has gone
    std::vector<std::vector<int>> occurrences_;  // by literal, and may still list clauses that have gone
    // For the test of subsumption: each clause with its signature, under just one of its literals.
    std::vector<std::vector<std::pair<std::uint64_t, int>>> filed_;
    Clause merged_;
    std::vector<const Clause*> own_;
    std::vector<char> barred_, waiting_;
    std::deque<int> queue_;
    std::vector<int> local_;  // a neighbour's number in the test of a definition
    std::int64_t steps_ = 0;
};

}  // namespace

bool eliminate_defined(Formula& formula, int growth, std::int64_t most_steps, Pacer& pacer) {
    return Resolver(formula, growth, pacer).run(most_steps);
}

}  // namespace bucketwise::counting
