#include "counting/preprocess.hpp"

#include <algorithm>
#include <numeric>

#include "common/sets.hpp"
#include "counting/defined.hpp"
#include "counting/rewrite.hpp"
#include "sat/sat.hpp"

namespace bucketwise::counting {

namespace {

constexpr std::int64_t BACKBONE_CONFLICTS = 2000, HIDDEN_BACKBONE_CONFLICTS = 300, SHORTENING_CONFLICTS = 50;
constexpr int GROWTH = 4;  // the clauses that resolving a hidden variable away may add, after the first round
// As multiples of a pass's steps: what it may spend without a success, and in all.
constexpr double PART_IN_HAND = 0.1, MOST_PARTS = 3;
constexpr double WORTH_ALL = 0.02;  // success with this fraction of its candidates earns a pass its steps

// How many of the solver's steps a pass may take. It has a small part of them in hand, which each success tops up.
class PassSteps {
public:
    explicit PassSteps(std::int64_t steps) : steps_(double(steps)) {}

    // The pass looks at so many variables or clauses.
    void begin(const Sat& sat, std::size_t candidates) {
        sat_ = &sat, reward_ = steps_ / (WORTH_ALL * double(candidates + 1));
        limit_ = spent() + PART_IN_HAND * steps_, end_ = spent() + MOST_PARTS * steps_;
    }
    void reward(std::size_t successes = 1) {
        if (successes) limit_ = std::min({limit_ + reward_ * double(successes), spent() + PART_IN_HAND * steps_, end_});
    }
    bool allows() {
        ran_out = ran_out || spent() >= limit_;
        return spent() < limit_;
    }

    bool ran_out = false;  // in any pass

private:
    double spent() const { return double(sat_->steps()); }

    const Sat* sat_ = nullptr;
    double steps_, reward_ = 0, limit_ = 0, end_ = 0;
};

// Fixes the literals that hold in every model. Each model found clears all the variables in which it is new.
void fix_backbone(Sat& sat, const Formula& formula, PassSteps& steps) {
    std::vector<char> varies(formula.variables());
    steps.begin(sat, varies.size());
    for (const bool counted : {true, false}) {
        for (int variable = 0; variable < formula.variables() && steps.allows(); ++variable) {
            if (formula.counted[variable] != counted || varies[variable] || !sat.is_open(variable)) continue;
            const Literal literal = sat.in_model(variable);
            const std::size_t fixed = sat.trail(0).size();
            const std::int64_t conflicts = counted ? BACKBONE_CONFLICTS : HIDDEN_BACKBONE_CONFLICTS;
            const Verdict verdict = sat.assume(negation(literal)) ? sat.solve(conflicts) : Verdict::unsatisfiable;
            sat.backtrack(0);
            if (verdict == Verdict::unsatisfiable) sat.fix(literal);
            steps.reward(sat.trail(0).size() - fixed);
            if (verdict == Verdict::satisfiable)
                for (int other : sat.flipped()) varies[other] = true;
        }
    }
}

// Two literals are equivalent if propagation from each value of one gives the other the same value. A counted variable
// stands for its class where there is one.
std::vector<Literal> equivalents(Sat& sat, const Formula& formula, PassSteps& steps) {
    std::vector<Literal> images = identity(formula);
    std::vector<int> implied_by(2 * images.size(), -1);
    steps.begin(sat, images.size());
    std::vector<char> probed(images.size());
    for (const bool counted : {true, false}) {
        for (int variable = 0; variable < formula.variables() && steps.allows(); ++variable) {
            if (formula.counted[variable] != counted || probed[variable] || !sat.is_open(variable)) continue;
            probed[variable] = true;
            if (sat.assume(negation(positive(variable))))
                for (Literal literal : sat.trail(1)) implied_by[negation(literal)] = variable;
            sat.backtrack(0);
            if (sat.assume(positive(variable))) {
                for (Literal literal : sat.trail(1)) {
                    if (implied_by[literal] != variable || probed[variable_of(literal)]) continue;
                    probed[variable_of(literal)] = true, steps.reward();
                    images[variable_of(literal)] = positive(variable) ^ (literal & 1);
                }
            }
            sat.backtrack(0);
        }
    }
    for (Literal literal : sat.trail(0)) images[variable_of(literal)] = ALWAYS ^ (literal & 1);
    return images;
}

// Takes a literal out of a clause where the formula implies the rest (vivification: Piette, Hamadi and Sais 2008).
void shorten_clauses(Sat& sat, std::vector<Clause>& clauses, PassSteps& steps) {
    steps.begin(sat, clauses.size());
    const auto follows_without = [&](const Clause& clause, std::size_t skipped) {
        bool possible = true;
        for (std::size_t at = 0; at < clause.size() && possible; ++at)
            possible = at == skipped || sat.assume(negation(clause[at]));
        possible = possible && sat.solve(SHORTENING_CONFLICTS) != Verdict::unsatisfiable;
        sat.backtrack(0);
        return !possible;
    };
    for (Clause& clause : clauses) {
        if (std::ranges::any_of(clause, [&](Literal literal) { return sat.holds(literal); })) continue;
        for (std::size_t at = clause.size(); at-- > 0 && clause.size() > 2 && steps.allows();)
            if (follows_without(clause, at)) clause.erase(clause.begin() + at), steps.reward();
    }
}

// Clauses that follow from the others only tie components together, so they are kept for propagation alone. Long
// clauses are tried first, and then those between the variables that are in most clauses.
void set_aside_redundant(Formula& formula, PassSteps& steps, Pacer& pacer) {
    std::vector<int> occurrences(formula.variables());
    for (const Clause& clause : formula.clauses)
        for (Literal literal : clause) ++occurrences[variable_of(literal)];
    std::ranges::stable_sort(formula.clauses, std::greater(), [&](const Clause& clause) {
        int least = occurrences[variable_of(clause[0])];
        for (Literal literal : clause) least = std::min(least, occurrences[variable_of(literal)]);
        return std::pair(clause.size(), least);
    });
    Sat sat(formula.variables(), formula.clauses, {}, pacer);
    steps.begin(sat, formula.clauses.size());
    std::vector<Clause> kept;
    for (std::size_t index = 0; index < formula.clauses.size(); ++index) {
        Clause& clause = formula.clauses[index];
        const bool redundant = steps.allows() && sat.drop_if_redundant(index, clause);
        steps.reward(redundant);
        (redundant ? formula.implied : kept).push_back(std::move(clause));
    }
    formula.clauses = std::move(kept);
}

// Returns whether there is a model.
bool probe(Formula& formula, bool shorten, PassSteps& steps, double learned_bytes, Pacer& pacer) {
    Sat sat = formula.solver(learned_bytes, pacer);
    if (sat.solve() == Verdict::unsatisfiable) return false;
    formula.model.resize(formula.variables());
    for (int variable = 0; variable < formula.variables(); ++variable)
        formula.model[variable] = sat.model_has(positive(variable));
    if (std::ranges::count(formula.counted, true) == 0) return true;
    fix_backbone(sat, formula, steps);
    if (shorten) shorten_clauses(sat, formula.clauses, steps);
    substitute(formula, equivalents(sat, formula, steps));
    return true;
}

// Of a part that has no counted variable, all that matters is that it has a model.
void settle_hidden_parts(Formula& formula) {
    if (!formula.is_projected()) return;
    DisjointSets parts(formula.variables());
    for (const Clause& clause : formula.clauses)
        for (Literal literal : clause)
            parts.attach(parts.root(variable_of(literal)), parts.root(variable_of(clause[0])));
    std::vector<char> matters(formula.variables());
    for (int variable = 0; variable < formula.variables(); ++variable)
        matters[parts.root(variable)] |= formula.counted[variable];
    std::vector<Literal> images = identity(formula);
    for (int variable = 0; variable < formula.variables(); ++variable)
        if (!matters[parts.root(variable)]) images[variable] = formula.model[variable] ? ALWAYS : NEVER;
    if (images != identity(formula)) remove_variables(formula, images);
}

void propagate_units(Formula& formula, Pacer& pacer) {
    while (std::ranges::any_of(formula.clauses, [](const Clause& clause) { return clause.size() == 1; })) {
        const Sat sat(formula.variables(), formula.clauses, {}, pacer);
        std::vector<Literal> images = identity(formula);
        for (Literal literal : sat.trail(0)) images[variable_of(literal)] = ALWAYS ^ (literal & 1);
        substitute(formula, images);
    }
    std::erase_if(formula.implied, [](const Clause& clause) { return clause.size() < 2; });
}

}  // namespace

Preprocessed preprocess(Formula& formula, int round, std::int64_t pass_steps, double learned_bytes, Pacer& pacer) {
    PassSteps steps(pass_steps);
    if (!probe(formula, round > 0, steps, learned_bytes, pacer)) return Preprocessed::no_model;
    propagate_units(formula, pacer);
    settle_hidden_parts(formula);
    if (round > 0) set_aside_redundant(formula, steps, pacer);
    steps.ran_out |= !eliminate_defined(formula, round > 0 ? GROWTH : 0, pass_steps, pacer);
    propagate_units(formula, pacer);
    return steps.ran_out ? Preprocessed::cut_short : Preprocessed::done;
}

}  // namespace bucketwise::counting
