// A satisfiability solver with conflict-driven clause learning, made for very many similar questions.
//
// It keeps the last model that it found. A question is a stack of assumptions, and the solver answers by repairing that
// model where the assumptions break it, so the cost follows the change and not the size of the formula.
#pragma once

#include <cstdint>
#include <limits>
#include <span>

#include "common/pacer.hpp"
#include "sat/activity.hpp"
#include "sat/clause.hpp"

namespace bucketwise {

enum class Verdict { satisfiable, unsatisfiable, unknown };

class Sat {
public:
    static constexpr std::int64_t UNLIMITED = std::numeric_limits<std::int64_t>::max();

    // No clause may name a variable twice. `implied` clauses follow from the others, and only propagate.
    Sat(int variables, const std::vector<Clause>& clauses, const std::vector<Clause>& implied, Pacer& pacer);

    void prefer(Literal literal) { phases_[variable_of(literal)] = literal; }  // when its variable is first decided
    void limit_learned(double bytes) { most_learned_bytes_ = bytes; }

    // Opens a level and propagates. After false, which means that no model is left, the caller must backtrack.
    bool assume(Literal literal);
    void backtrack(int level);
    void fix(Literal literal);  // at level 0, one that holds in every model
    int level() const { return int(starts_.size()); }

    // Looks for a model that agrees with the assumptions. What it proves on the way stays on the trail.
    // Running out of steps counts as a restart, and the next call goes on from there.
    Verdict solve(std::int64_t most_conflicts = UNLIMITED, std::int64_t most_steps = UNLIMITED);

    // The same from level 0, under assumptions that it makes itself. If no model satisfies them all, `core` is a
    // subset of them that already cannot hold together.
    Verdict solve_assuming(std::span<const Literal> assumed, std::int64_t most_conflicts, std::int64_t most_steps);
    const Clause& core() const { return core_; }

    // Only at level 0.
    Literal add_variable();
    void add_clause(Clause clause);

    // Whether propagation alone derives one of the given clauses from the others; if so it is dropped. Only for a
    // solver that has learned nothing and has no implied clauses, at level 0.
    bool drop_if_redundant(std::size_t index, const Clause& clause);

    bool holds(Literal literal) const { return values_[literal] > 0; }
    bool is_open(int variable) const { return values_[positive(variable)] == 0; }
    const std::int8_t* values() const { return values_.data(); }  // by literal: 1, -1, or 0 if it is not assigned
    std::span<const Literal> trail(int from_level) const {
        return std::span(trail_).subspan(from_level == 0 ? 0 : starts_[from_level - 1]);
    }

    Literal in_model(int variable) const { return model_[variable]; }
    bool model_has(Literal literal) const { return model_[variable_of(literal)] == literal; }
    const std::vector<int>& flipped() const { return flipped_; }  // the variables that the last repair changed
    double activity(int variable) const { return activity_.of(variable); }
    std::int64_t steps() const { return steps_; }  // a measure of the time spent, the same on every machine

private:
    // A clause of three or more literals is its place in `arena_`. Any other reason for an assignment is negative.
    using Reason = int;
    static constexpr Reason DECIDED = -1, UNIT = -2;
    static constexpr Reason binary(Literal other) { return -3 - other; }
    static constexpr int SIZE = 0, GLUE = 1, USED = 2, HEADER = 3;  // the words before a clause's literals

    struct Watch {
        Reason clause;
        Literal blocker;
    };

    // A literal that follows from the levels up to `level`, but was learned above them. Assumptions are not
    // undone to assert it in its place, so each new level asserts it again.
    struct Late {
        Literal literal;
        Reason reason;
        int level;
    };

    std::span<Literal> literals(Reason clause) { return {&arena_[clause + HEADER], std::size_t(arena_[clause])}; }
    std::span<const Literal> antecedents(Reason reason, Literal& room);
    Reason attach(const Clause& clause, int glue);
    void watch(Reason clause);
    void assign(Literal literal, Reason reason);
    void decide(Literal literal);
    bool propagate();
    Late learn();
    bool is_implied_by_learned(Literal literal, int depth);
    double learned_bytes() const;
    void forget();
    void focus_on(int variable);
    Literal next_decision();
    void keep_model();
    void find_core(Literal failed);

    void pace();

    Pacer* pacer_;
    bool contradictory_ = false, has_model_ = false;
    std::vector<int> arena_;
    std::size_t permanent_ = 0;                     // the part of the arena that is never forgotten
    std::vector<Reason> given_;                     // for each of the formula's clauses
    std::vector<std::vector<Literal>> binaries_;    // by literal: what must hold if it does not
    std::vector<std::vector<Watch>> watches_;       // by literal
    std::vector<std::vector<Reason>> occurrences_;  // by literal, in the formula's longer clauses

    std::vector<std::int8_t> values_;
    std::vector<int> levels_;
    std::vector<Reason> reasons_;
    std::vector<Literal> trail_;
    std::vector<std::size_t> starts_;
    std::size_t propagated_ = 0;
    std::vector<Late> late_;

    std::vector<Literal> model_, phases_;  // by variable
    std::vector<int> flipped_;
    std::size_t agreed_ = 0;    // so much of the trail holds in the model
    std::size_t repaired_ = 0;  // so much of it breaks no clause, with the model's values for the open variables

    Activity activity_;
    bool focusing_ = false;       // on the variables of this question's conflicts, once repair has proved hard
    std::vector<char> in_focus_;  // by variable
    std::vector<int> focus_;

    std::span<const Literal> assumed_;  // by `solve_assuming`, one on each of the first levels
    Clause conflict_, learned_, core_;
    std::vector<char> marks_;
    std::vector<int> marked_;
    std::int64_t steps_ = 0, paced_steps_ = 0;
    std::int64_t remembered_ = 0, most_remembered_ = 2000;
    double most_learned_bytes_ = std::numeric_limits<double>::infinity();
    std::int64_t restarts_ = 1;
};

}  // namespace bucketwise
