// A formula as tables again, for elimination.
#pragma once

#include <map>

#include "counting/encode.hpp"
#include "ordering/graph.hpp"

namespace bucketwise::counting {

// Literals of which exactly one holds become the states of one variable, and clauses over the same variables share a
// table. A long clause waits for an order, and then becomes small tables. Whole weights stay exact.
class Tabulation {
public:
    // Where a variable of the formula went: one of its literals holds in just one state of a variable of the tables.
    struct Place {
        int variable = -1, state = 0;
        Literal literal = NEVER;

        bool holds(Literal asked, int in_state) const { return (asked == literal) == (in_state == state); }
    };

    // The entries of a table at which an asked soft clause is falsified.
    struct Spot {
        int asked;
        std::size_t table;
        std::vector<std::size_t> entries;
    };

    // The clauses must be tidy.
    explicit Tabulation(const Formula& formula);

    // Of the variables, and then a vertex for each long clause.
    ordering::Graph graph() const;

    // Writes the long clauses along an order of `graph()`, and returns an order of the variables. It is as good, except
    // where several branches of the elimination tree each bring a part of the same clauses.
    ordering::Order link_long_clauses(const ordering::Graph& graph, const ordering::Order& order);

    // Writes them by inclusion and exclusion instead, for whole weights only, and leaves `graph()` as it is. Returns
    // the tables whose last entry must be -1. It is left at 0, which gives an upper bound.
    std::vector<std::size_t> expand_long_clauses();

    bool has_long_clauses() const { return !long_clauses_.empty(); }

    std::vector<int> sizes;
    std::vector<int> levels;  // 1 for a counted variable if any is projected away, and otherwise 0
    std::vector<Table> tables;
    std::vector<Place> places;
    std::vector<Spot> spots;
    bool is_possible = true;  // false if a long clause has a variable that is projected away, and no room as one table

private:
    // The part of a clause that is over one variable of the tables.
    struct Condition {
        int variable;
        std::vector<int> failing;  // states
    };
    using Conditions = std::vector<Condition>;

    struct Weight {
        double value;  // where the clause is falsified: 0 unless it is soft
        int asked;
    };

    void add_variables(const Formula& formula);
    int add_variable(int size, int level);
    Conditions conditions_of(const Clause& clause) const;
    static std::vector<int> scope_of(const Conditions& conditions);
    bool fits_one_table(const Conditions& conditions) const;
    void multiply(const Conditions& conditions, Weight weight);
    Condition link(const Conditions& conditions);
    std::vector<std::size_t> failing_entries(const Conditions& conditions) const;
    std::vector<double>& table_over(const std::vector<int>& scope);

    int counted_level_;
    std::vector<std::pair<Conditions, Weight>> long_clauses_;
    std::map<std::vector<int>, std::size_t> latest_;  // table over each scope
};

}  // namespace bucketwise::counting
