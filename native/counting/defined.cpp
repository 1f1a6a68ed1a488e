#include "counting/defined.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <optional>
#include <utility>

#include "counting/rewrite.hpp"
#include "sat/sat.hpp"

namespace bucketwise::counting {

namespace {

constexpr std::size_t MOST_PAIRS = 2000;  // of clauses, to resolve for one variable
constexpr std::int64_t DEFINITION_CONFLICTS = 100;

class Resolver {
public:
    Resolver(Formula& formula, Pacer& pacer)
        : formula_(formula),
          pacer_(pacer),
          occurrences_(2 * formula.variables()),
          barred_(formula.variables()),
          waiting_(formula.variables()),
          local_(formula.variables(), -1) {
        for (const SoftClause& clause : formula.soft)
            for (Literal literal : clause.literals) barred_[variable_of(literal)] = true;
        for (Literal literal : formula.asked)
            if (literal >= 0) barred_[variable_of(literal)] = true;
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
        std::erase_if(formula_.implied, [&](const Clause& clause) {
            return std::ranges::any_of(clause, [&](Literal literal) { return images[variable_of(literal)] == ALWAYS; });
        });
        substitute(formula_, images);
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

    void add(Clause clause) {
        revisit(clause);
        for (Literal literal : clause) occurrences_[literal].push_back(int(clauses_.size()));
        clauses_.push_back(std::move(clause));
    }

    bool is_subsumed(const Clause& clause) {
        for (Literal literal : clause) {
            steps_ += occurrences_[literal].size();
            for (int number : occurrences_[literal]) {
                const Clause& other = clauses_[number];
                if (!other.empty() && other[0] == literal && std::ranges::includes(clause, other)) return true;
            }
        }
        return false;
    }

    // Nothing if they would be more, or longer, than the clauses that they replace.
    std::optional<std::vector<Clause>> resolvents(int variable) {
        const Literal pivot = positive(variable);
        const std::vector<int>&with = holders(pivot), &against = holders(negation(pivot));
        if (pairs(variable) > MOST_PAIRS) return {};
        std::int64_t room = 0;
        for (const auto* side : {&with, &against})
            for (int clause : *side) room += clauses_[clause].size();
        std::vector<Clause> found;
        Clause merged;
        for (int one : with) {
            for (int other : against) {
                merged = clauses_[one];
                merged.insert(merged.end(), clauses_[other].begin(), clauses_[other].end());
                steps_ += 4 * merged.size();
                std::erase_if(merged, [&](Literal literal) { return variable_of(literal) == variable; });
                if (!tidy(merged) || is_subsumed(merged)) continue;
                if (merged.empty()) return {};  // the formula has no model, which the solver will find
                found.push_back(merged);
                room -= merged.size();
                if (room < 0 || found.size() > with.size() + against.size()) return {};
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
        auto found = resolvents(variable);
        if (found && (!formula_.counted[variable] || is_defined(variable))) {
            for (Literal literal : literals)
                for (int clause : holders(literal)) revisit(std::exchange(clauses_[clause], {}));
            for (Clause& clause : *found) add(std::move(clause));
            return true;
        }
        if (!formula_.counted[variable] && is_defined(variable)) {
            formula_.counted[variable] = true;
            for (Literal literal : literals)
                for (int clause : holders(literal)) revisit(clauses_[clause]);
        }
        return false;
    }

    Formula& formula_;
    Pacer& pacer_;
    std::vector<Clause> clauses_;                // sorted; an empty one has gone
    std::vector<std::vector<int>> occurrences_;  // by literal, and may still list clauses that have gone
    std::vector<char> barred_, waiting_;
    std::deque<int> queue_;
    std::vector<int> local_;  // a neighbour's number in the test of a definition
    std::int64_t steps_ = 0;
};

}  // namespace

bool eliminate_defined(Formula& formula, std::int64_t most_steps, Pacer& pacer) {
    return Resolver(formula, pacer).run(most_steps);
}

}  // namespace bucketwise::counting
