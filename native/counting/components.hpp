// Splitting what is left of a formula, under a partial assignment, into parts that share no variable.
#pragma once

#include <cstdint>
#include <span>

#include "counting/cache.hpp"
#include "counting/formula.hpp"

namespace bucketwise::counting {

// A formula laid out for `Splitter`. All threads read one. Most binary clauses are only edges: one is unsatisfied
// exactly if both its variables are open. Soft clauses of one literal are that literal's weight. The other clauses are
// numbered, the soft ones last.
struct Incidence {
    explicit Incidence(const Formula& formula);

    // Some of a variable's neighbours by binary clauses, as one word of a set of bits.
    struct Neighbours {
        std::uint64_t bits;
        int word;
    };

    int clauses() const { return int(clause_starts.size()) - 1; }
    std::span<const Literal> literals(int clause) const {
        return {clause_literals.data() + clause_starts[clause], clause_literals.data() + clause_starts[clause + 1]};
    }
    std::span<const Neighbours> neighbours(int variable) const {
        return {rows.data() + row_starts[variable], rows.data() + row_starts[variable + 1]};
    }

    const SoftClause& soft(int clause) const { return *numbered_soft[clause - first_soft]; }

    const Formula& formula;
    std::vector<std::vector<const Clause*>> binaries, implied_binaries;  // by their first variable
    std::vector<std::vector<const SoftClause*>> units;                   // by variable
    std::vector<const SoftClause*> numbered_soft;
    std::vector<char> may_block;                // by variable: it is hidden, and all its clauses are numbered
    std::vector<std::vector<int>> occurrences;  // by literal of such a variable
    std::vector<int> most_partners;  // by literal: the most clauses with its negation that one of its own clashes with
    int first_soft = 0;
    std::vector<int> clause_starts{0}, row_starts{0};
    std::vector<Literal> clause_literals;
    std::vector<Neighbours> rows;
    std::vector<Key> variable_keys, clause_keys;
    std::vector<Key> literal_keys;  // with a component's key, they name its two branches
};

// Open variables and unsatisfied clauses. Both are parts of the splitter's arrays, within those of the parent.
struct Component {
    std::span<int> variables, clauses;
    Key key;
};

// A component as a formula of its own, in which variable i is `variables[i]`. Those are the component's, sorted.
Formula residual(const Incidence& incidence, const Component& component, const std::vector<int>& variables);

class Splitter {
public:
    explicit Splitter(const Incidence& incidence);

    // Before the first split, and before each one that starts again from the top.
    Component whole();

    // Appends the parts of `parent` to `parts`. It moves each part's variables and clauses together, and keeps their
    // order. `values` are by literal, and closed under propagation. Blocked clauses are left out.
    void split(const Component& parent, const std::int8_t* values, std::vector<Component>& parts);

    // What the last split put in no part, besides satisfied clauses.
    std::vector<int> assigned, unconstrained;  // variables
    std::vector<int> falsified;                // soft clauses

    // For each variable of a component, in its order, how many of its clauses hold that variable, in these units.
    static constexpr int FREQUENCY_UNIT = 5;
    const std::vector<int>& frequencies(const Component& component, const std::int8_t* values);

    std::int64_t steps = 0;

private:
    struct Group {
        int leader;  // of the groups that clauses have joined, or itself
        int variables, clauses;
        int part;
    };

    bool is_settled(const Component& parent, const std::int8_t* values);
    void drop_blocked(const Component& parent, const std::int8_t* values);
    void drop(int clause, const std::int8_t* values);
    bool is_blocked(int clause, Literal literal);
    void flood(int variable);
    int leader(int group);
    void join(int clause, std::size_t at, const std::int8_t* values);

    const Incidence& incidence_;
    std::vector<int> variables_, clauses_;
    std::vector<std::uint64_t> open_;  // a set of variables, empty between calls
    std::vector<Group> groups_;        // of variables that binary clauses connect
    std::vector<int> group_of_;        // by variable
    std::vector<int> clause_groups_;   // by place in the parent
    std::vector<int> scratch_, counts_, frequencies_;

    bool has_blocking_;
    std::vector<char> is_live_;    // by clause, during a split: it is the parent's, and neither satisfied nor blocked
    std::vector<Literal> pivots_;  // on which a clause may have become blocked
    std::vector<char> is_pivot_, marks_;  // by literal
    std::vector<int> partners_;           // the live clauses with the negation of the pivot in hand
};

}  // namespace bucketwise::counting
