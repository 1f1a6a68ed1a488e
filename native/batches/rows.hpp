// The rows of a table of cases, as the feed of a program that takes a block of them at a time.
//
// A load is fed if its source's scope starts with the row variable. The source table itself has no such axis:
//  - a variable that has a column and is not an axis of the loaded table takes each row's state;
//  - a table over one open variable alone becomes that variable's indicator: 1 at the row's state, all 1 at a gap;
//  - a source that is named in `received` gives way to one message for each row.
#pragma once

#include <optional>

#include "runtime/run.hpp"

namespace bucketwise {

constexpr int GAP = -1;

// Tables that sum to 1, end to end. An entry too small for a double is stored as its logarithm, and so is negative.
struct Messages {
    double* tables = nullptr;
    Index count = 0, entries = 0;
    const Index* which = nullptr;  // the table of each row
};

// The expected counts of one source table, from its derivative.
struct Counted {
    int source, output;
    Index start;  // in Rows::counts
};

class Rows : public Feed {
public:
    // `cells[column * count + row]` is the state of `variables[column]`, or GAP.
    Rows(int row_variable, Scope variables, const int* cells, Index count)
        : Feed(row_variable), variables_(std::move(variables)), cells_(cells), count_(count) {}

    void start(Run& run, const Inputs& inputs) override;
    bool load(Run& run, const Step& step) override;
    bool next(Run& run) override;

    Index count() const { return count_; }

    std::vector<std::pair<int, Messages>> received;  // by source
    const double* weights = nullptr;                 // of each row, in the counts

    // The results. Those that are left empty are not read. The row is the fastest axis.
    std::span<double> log10;         // of the value, or of its sum where it is a table
    std::vector<double*> marginals;  // for each state of each output after the value; each output sums to 1
    std::span<double> counts;
    std::vector<Counted> counted;
    std::span<int> best;  // the best state of each of the variables `decoded`
    Scope decoded;
    Messages sent;  // the value, scaled to sum to 1. A later row may receive it, so a block must be a single row.
    std::optional<Scope> sent_best;  // if set, what is sent instead is 1 at the best states of these variables

private:
    // Where the entries of a loaded table are in its source.
    struct Lookup {
        const double* source = nullptr;
        bool fed = false;
        Index fixed = 0;                                    // the offset that all rows share
        std::vector<std::pair<const int*, Index>> columns;  // and their strides
        const int* indicated = nullptr;                     // the column of an indicator
        const Messages* messages = nullptr;
        std::vector<Index> offsets;
        std::vector<Index> derivative_offsets;  // of the same entries
    };

    Lookup look_up(const Run& run, const Step& step, std::span<const double> source) const;
    std::vector<Index> offsets_in(const Program& program, const Scope& layout, const Scope& table) const;
    double load_one_row(const Lookup& lookup, double* out) const;
    void load_block(const Lookup& lookup, double* out);
    void load_indicator(const Lookup& lookup, double* out) const;
    void find_rows(const Lookup& lookup);
    void read_values(const Run& run);
    void read_marginals(const Run& run);
    void add_counts(const Run& run, const Counted& table);
    void add_shared_counts(const Lookup& lookup, const double* derivative, double* to);
    void send(const Run& run);
    void send_best(const Run& run);

    Scope variables_;
    const int* cells_;
    Index count_;

    std::vector<const int*> column_of_;  // by variable
    std::vector<char> complete_;         // likewise: whether it has a column without gaps
    std::vector<Lookup> lookups_;        // by load
    std::vector<int> load_of_;           // by source
    Index length_ = 1;                   // of a block
    Index first_ = 0, filled_ = 0;       // the block's rows; its other places repeat the last of them
    std::vector<Index> bases_;           // of each row of the block, in the source that is being read
    std::vector<double> sums_, terms_;
    std::vector<int> states_;
};

}  // namespace bucketwise
