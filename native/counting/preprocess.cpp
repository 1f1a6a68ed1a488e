#include "counting/preprocess.hpp"

#include <algorithm>

#include "counting/defined.hpp"
#include "counting/rewrite.hpp"
#include "sat/sat.hpp"

namespace bucketwise::counting {

namespace {

constexpr std::int64_t BACKBONE_CONFLICTS = 2000, SHORTENING_CONFLICTS = 50;
constexpr int MOST_ROUNDS = 4;
constexpr double WORTH_A_ROUND = 0.98;  // another follows one that leaves less than this share of the variables

// How many of the solver's steps a pass may take.
class PassSteps {
public:
    explicit PassSteps(std::int64_t steps) : steps_(steps) {}

    void begin(const Sat& sat) { limit_ = sat.steps() + steps_; }
    bool allows(const Sat& sat) {
        ran_out = ran_out || sat.steps() >= limit_;
        return sat.steps() < limit_;
    }

    bool ran_out = false;  // in any pass

private:
    std::int64_t steps_, limit_ = 0;
};

// Fixes the literals that hold in every model. Each model found clears all the variables in which it is new.
void fix_backbone(Sat& sat, int variables, PassSteps& steps) {
    std::vector<char> varies(variables);
    steps.begin(sat);
    for (int variable = 0; variable < variables && steps.allows(sat); ++variable) {
        if (varies[variable] || !sat.is_open(variable)) continue;
        const Literal literal = sat.in_model(variable);
        const Verdict verdict = sat.assume(negation(literal)) ? sat.solve(BACKBONE_CONFLICTS) : Verdict::unsatisfiable;
        sat.backtrack(0);
        if (verdict == Verdict::unsatisfiable) sat.fix(literal);
        if (verdict == Verdict::satisfiable)
            for (int other : sat.flipped()) varies[other] = true;
    }
}

// Two literals are equivalent if propagation from each value of one gives the other the same value. A counted variable
// stands for its class where there is one.
std::vector<Literal> equivalents(Sat& sat, const Formula& formula, PassSteps& steps) {
    std::vector<Literal> images = identity(formula);
    std::vector<int> implied_by(2 * images.size(), -1);
    steps.begin(sat);
    std::vector<char> probed(images.size());
    for (const bool counted : {true, false}) {
        for (int variable = 0; variable < formula.variables() && steps.allows(sat); ++variable) {
            if (formula.counted[variable] != counted || probed[variable] || !sat.is_open(variable)) continue;
            probed[variable] = true;
            if (sat.assume(negation(positive(variable))))
                for (Literal literal : sat.trail(1)) implied_by[negation(literal)] = variable;
            sat.backtrack(0);
            if (sat.assume(positive(variable))) {
                for (Literal literal : sat.trail(1)) {
                    if (implied_by[literal] != variable || probed[variable_of(literal)]) continue;
                    probed[variable_of(literal)] = true;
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
    steps.begin(sat);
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
        for (std::size_t at = clause.size(); at-- > 0 && clause.size() > 2 && steps.allows(sat);)
            if (follows_without(clause, at)) clause.erase(clause.begin() + at);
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
    steps.begin(sat);
    std::vector<Clause> kept;
    for (std::size_t index = 0; index < formula.clauses.size(); ++index) {
        Clause& clause = formula.clauses[index];
        const bool redundant = steps.allows(sat) && sat.drop_if_redundant(index, clause);
        (redundant ? formula.implied : kept).push_back(std::move(clause));
    }
    formula.clauses = std::move(kept);
}

// Returns whether there is a model.
bool probe(Formula& formula, bool shorten, PassSteps& steps, double learned_bytes, Pacer& pacer) {
    Sat sat = formula.solver(learned_bytes, pacer);
    if (sat.solve() == Verdict::unsatisfiable) return false;
    if (std::ranges::count(formula.counted, true) == 0) {  // so all that matters is that there is one
        formula.clauses.clear(), formula.implied.clear();
        return true;
    }
    formula.model.resize(formula.variables());
    for (int variable = 0; variable < formula.variables(); ++variable)
        formula.model[variable] = sat.in_model(variable) == positive(variable);
    fix_backbone(sat, formula.variables(), steps);
    if (shorten) shorten_clauses(sat, formula.clauses, steps);
    substitute(formula, equivalents(sat, formula, steps));
    return true;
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

Preprocessed preprocess(Formula& formula, std::int64_t pass_steps, double learned_bytes, Pacer& pacer) {
    substitute(formula, identity(formula));
    if (std::ranges::any_of(formula.clauses, [](const Clause& clause) { return clause.empty(); }))
        return Preprocessed::no_model;
    PassSteps steps(pass_steps);
    steps.ran_out |= !eliminate_defined(formula, pass_steps, pacer);
    for (int round = 0; round < MOST_ROUNDS; ++round) {
        const int before = formula.variables();
        if (!probe(formula, round > 0, steps, learned_bytes, pacer)) return Preprocessed::no_model;
        propagate_units(formula, pacer);
        set_aside_redundant(formula, steps, pacer);
        steps.ran_out |= !eliminate_defined(formula, pass_steps, pacer);
        propagate_units(formula, pacer);
        if (round > 0 && formula.variables() >= WORTH_A_ROUND * before) break;
    }
    return steps.ran_out ? Preprocessed::cut_short : Preprocessed::done;
}

}  // namespace bucketwise::counting
