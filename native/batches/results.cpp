// Reading the results of a block of rows. Each is a ratio within its own row, so the scale of a row drops out.
#include <numbers>
#include <stdexcept>

#include "batches/rows.hpp"
#include "runtime/traceback.hpp"

namespace bucketwise {
namespace {

constexpr double LOG10_2 = std::numbers::ln2 / std::numbers::ln10;
constexpr double LEAST_PLAIN_LOG = -600;  // below this, an entry of a message is stored as its logarithm
constexpr int LANES = 8;

// Exact where the number is 1, however large its two parts are.
double log10_of(double stored, double shift) {
    if (!(stored > 0)) return -INFINITY;
    const int exponent = std::clamp(exponent_of(stored), -1022, 1022);
    return std::log(stored * power_of_two(-exponent)) * std::numbers::log10e + (exponent + shift) * LOG10_2;
}

// Turns the logarithms in each row into numbers of which the largest is 1.
void exponentiate(double* table, Index entries, Index rows, Index pitch) {
    for (Index row = 0; row < rows; ++row) {
        double top = -INFINITY;
        for (Index entry = 0; entry < entries; ++entry) top = std::max(top, table[entry * pitch + row]);
        for (Index entry = 0; entry < entries; ++entry) {
            double& value = table[entry * pitch + row];
            value = top > -INFINITY ? std::exp(value - top) : 0;
        }
    }
}

void sum_rows(const double* table, Index entries, Index rows, Index pitch, double* sums) {
    std::fill_n(sums, rows, 0.0);
    for (Index entry = 0; entry < entries; ++entry)
        for (Index row = 0; row < rows; ++row) sums[row] += table[entry * pitch + row];
}

// In separate lanes, since the compiler may not reorder one long sum.
double dot(const double* a, const double* b, Index length) {
    double lanes[LANES] = {}, sum = 0;
    Index at = 0;
    for (; at + LANES <= length; at += LANES)
        for (int lane = 0; lane < LANES; ++lane) lanes[lane] += a[at + lane] * b[at + lane];
    for (; at < length; ++at) sum += a[at] * b[at];
    for (double lane : lanes) sum += lane;
    return sum;
}

double total(const double* table, Index length) {
    double lanes[4] = {}, sum = 0;
    Index at = 0;
    for (; at + 4 <= length; at += 4)
        for (int lane = 0; lane < 4; ++lane) lanes[lane] += table[at + lane];
    for (; at < length; ++at) sum += table[at];
    return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]) + sum;
}

}  // namespace

bool Rows::next(Run& run) {
    if (sent.tables && !sent_best) send(run);
    else if (!log10.empty()) read_values(run);
    if (!marginals.empty()) read_marginals(run);
    for (const Counted& table : counted) add_counts(run, table);
    if (!best.empty()) {
        best_in_rows(run, row_variable, filled_, states_);
        for (Index to = first_; int variable : decoded)
            std::copy_n(&states_.at(variable * length_), filled_, &best[std::exchange(to, to + count_)]);
    }
    if (sent_best) send_best(run);
    first_ += length_, filled_ = std::min(length_, count_ - first_);
    return filled_ > 0;
}

void Rows::read_values(const Run& run) {
    const int slot = run.program().outputs[0];
    const double *stored = run.table(slot), shift = run.scales[slot].shift;
    for (Index row = 0; row < filled_; ++row)
        log10[first_ + row] = in_logs(run.domain) ? (stored[row] + shift) * std::numbers::log10e
                                                  : log10_of(stored[row], shift + run.row_shifts[row]);
}

void Rows::read_marginals(const Run& run) {
    const Program& program = run.program();
    const Index filled = filled_;
    double* const sums = sums_.data();
    for (std::size_t output = 1, place = 0; place < marginals.size(); ++output) {
        const int slot = program.outputs.at(output);
        const Index entries = Index(program.slots[slot].entries), size = entries / length_;
        const double* table = run.table(slot);
        if (in_logs(run.domain)) {
            terms_.assign(table, table + entries);
            exponentiate(terms_.data(), size, filled, length_);
            table = terms_.data();
        }
        sum_rows(table, size, filled, length_, sums);
        for (const double* state = table; state != table + entries; state += length_) {
            double* const to = marginals.at(place++) + first_;
            for (Index row = 0; row < filled; ++row) to[row] = state[row] / sums[row];
        }
    }
}

// A table times the derivative by it is, in each row, the posterior of the table's variables up to a factor.
void Rows::add_counts(const Run& run, const Counted& table) {
    const Lookup& lookup = lookups_[load_of_[table.source]];
    const int slot = run.program().outputs[table.output];
    const double* const derivative = run.table(slot);
    const Index row_stride = holds(run.program().slots[slot].scope, row_variable);
    const bool logs = in_logs(run.domain);
    double* const to = &counts[table.start];
    if (lookup.columns.empty() && row_stride == 1 && !logs) return add_shared_counts(lookup, derivative, to);

    find_rows(lookup);
    const Index entries = Index(lookup.offsets.size()), filled = filled_;
    terms_.resize(entries * filled);
    for (Index entry = 0; entry < entries; ++entry) {
        const double *own = lookup.source + lookup.offsets[entry],
                     *rest = derivative + lookup.derivative_offsets[entry];
        double* const terms = &terms_[entry * filled];
        for (Index row = 0; row < filled; ++row)
            terms[row] =
                logs ? std::log(own[bases_[row]]) + rest[row * row_stride] : own[bases_[row]] * rest[row * row_stride];
    }
    if (logs) exponentiate(terms_.data(), entries, filled, filled);
    sum_rows(terms_.data(), entries, filled, filled, sums_.data());
    for (Index entry = 0; entry < entries; ++entry)
        for (Index row = 0; row < filled; ++row)
            if (const double term = terms_[entry * filled + row]; term > 0)
                to[bases_[row] + lookup.offsets[entry]] += term / sums_[row] * weights[first_ + row];
}

// The same for a table that all rows share, in loops that run along the rows.
void Rows::add_shared_counts(const Lookup& lookup, const double* derivative, double* to) {
    const Index entries = Index(lookup.offsets.size()), filled = filled_;
    const double* const table = lookup.source + lookup.fixed;
    double* const shares = sums_.data();
    std::fill_n(shares, filled, 0.0);
    for (Index entry = 0; entry < entries; ++entry) {
        const double own = table[lookup.offsets[entry]], *rest = derivative + lookup.derivative_offsets[entry];
        for (Index row = 0; row < filled; ++row) shares[row] += own * rest[row];
    }
    for (Index row = 0; row < filled; ++row) shares[row] = shares[row] > 0 ? weights[first_ + row] / shares[row] : 0;
    for (Index entry = 0; entry < entries; ++entry)
        if (const Index at = lookup.offsets[entry]; table[at] > 0)
            to[lookup.fixed + at] += table[at] * dot(derivative + lookup.derivative_offsets[entry], shares, filled);
}

void Rows::send_best(const Run& run) {
    Index place = 0;
    for (int variable : *sent_best) {
        const int given = column_of_[variable] ? column_of_[variable][first_] : GAP;
        place = place * run.program().sizes[variable] + (given > GAP ? given : std::max(states_.at(variable), 0));
    }
    double* const to = sent.tables + sent.which[first_] * sent.entries;
    std::fill_n(to, sent.entries, 0.0);
    to[place] = log10[first_] > -INFINITY;
}

void Rows::send(const Run& run) {
    const int slot = run.program().outputs[0];
    const double* const from = run.table(slot);
    const auto [shift, top] = run.scales[slot];
    const Index entries = sent.entries;
    double* const to = sent.tables + sent.which[first_] * entries;
    double sum = 0;
    if (top == (in_logs(run.domain) ? -INFINITY : 0)) {
        std::fill_n(to, entries, 0.0);
        log10[first_] = -INFINITY;
    } else if (in_logs(run.domain)) {
        for (Index entry = 0; entry < entries; ++entry) sum += std::exp(from[entry] - top);
        const double whole = top + std::log(sum);
        for (Index entry = 0; entry < entries; ++entry) {
            const double logarithm = from[entry] - whole;
            to[entry] = logarithm > LEAST_PLAIN_LOG || logarithm == -INFINITY ? std::exp(logarithm) : logarithm;
        }
        log10[first_] = (whole + shift) * std::numbers::log10e;
    } else {
        sum = total(from, entries);
        const double share = 1 / sum;
        for (Index entry = 0; entry < entries; ++entry) to[entry] = from[entry] * share;
        log10[first_] = log10_of(sum, shift);
    }
}

}  // namespace bucketwise
