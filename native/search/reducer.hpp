// Making a smaller network with the same least cost: dead states and settled variables go, the messages are built in,
// tables merge and lose the axes that they do not need, and variables whose message is small are eliminated.
#pragma once

#include "search/dual.hpp"
#include "search/record.hpp"

namespace bucketwise::search {

struct Reduction {
    std::span<const char> allowed = {};  // for each state, unless it is empty
    std::span<const int> order = {};     // these variables are eliminated, whatever that takes
    bool exact = false;                  // sums do not round, so an axis is needless only if it is exactly so
    bool only_sums = false;              // no variable is eliminated by a minimum
    bool first = false;                  // the network has not been reduced before, so any table may merge or shrink
};

// It holds only working space, which is reused. One thread needs one.
class Reducer {
public:
    // The result's constant is FORBIDDEN if nothing is left. `record` gets all but its link to earlier ones.
    Network reduce(const Network& network, const Dual& dual, const Reduction& how, ReductionRecord& record);

    double work = 0;
    bool is_sparing = false;    // it eliminates almost nothing of its own accord
    double most_tabulated = 0;  // a noisy-OR with no more entries becomes a table

private:
    struct Entry : Table {
        bool alive, changed;
        bool is_alone = false;  // no other table has all its variables
    };

    struct Noisy {
        std::vector<int> scope;
        NoisyOr rule;
    };

    bool load_variables(const Dual& dual);
    void load_table(const Table& table, const Dual& dual);
    void absorb(const Entry& entry);
    void keep(const Entry& entry);
    void load_noisy(const Table& table, const Dual& dual);
    void tabulate(const Noisy& noisy);
    void sum_output(Noisy& noisy);
    void find_lone_tables();
    void settle(int table);
    bool drop_axis(int table, int position);
    void detach(int variable, int table);
    void retire(int table);
    bool gather_scope(int variable, double most);
    bool is_cheap(int variable, bool may_grow);
    void eliminate(int variable);
    void add_into(double* target, std::span<const int> scope, const Entry& source);
    void touch(int variable);
    Network compacted();

    std::span<const int> scope(const Entry& table) const {
        return {axes_.data() + table.first_axis, std::size_t(table.arity)};
    }
    double* unary(int variable) { return &unary_[record_->first_live[variable]]; }
    double* allocate(std::size_t count);

    const Network* network_ = nullptr;
    ReductionRecord* record_ = nullptr;
    Reduction how_;
    double constant_ = 0;
    std::vector<int> sizes_;  // 1 once a variable has gone
    std::vector<double> unary_, values_;
    std::size_t used_ = 0;  // of `values_`
    std::vector<Entry> tables_;
    std::vector<Noisy> noisy_;
    std::vector<int> in_noisy_;  // for each variable, how many of those hold it. Such a variable is not eliminated
    std::vector<int> axes_;
    std::vector<std::vector<int>> holders_;
    std::vector<int> touched_, scope_, outer_, inner_, others_;
    std::vector<char> is_touched_, marks_;
    std::vector<double> sums_;
};

}  // namespace bucketwise::search
