// Loading the tables of a block of rows.
#include "batches/rows.hpp"

#include <cfenv>
#include <ranges>
#include <stdexcept>

namespace bucketwise {
namespace {

bool is_fed(const Load& load, int row_variable) { return !load.scope.empty() && load.scope[0] == row_variable; }

void check(const Messages& messages, Index entries, Index rows) {
    const auto known = [&](Index at) { return at >= 0 && at < messages.count; };
    if (messages.entries != entries || !std::all_of(messages.which, messages.which + rows, known))
        throw std::invalid_argument("the messages do not fit the program");
}

}  // namespace

void Rows::start(Run& run, const Inputs& inputs) {
    const Program& program = run.program();
    length_ = program.sizes.at(row_variable), first_ = 0, filled_ = std::min(length_, count_);
    bases_.resize(length_), sums_.resize(length_);
    column_of_.assign(program.sizes.size(), nullptr), complete_.assign(program.sizes.size(), false);
    for (const int* column = cells_; int variable : variables_) {
        int least = 0, most = 0;
        for (Index row = 0; row < count_; ++row)
            least = std::min(least, column[row]), most = std::max(most, column[row]);
        if (least < GAP || most >= program.sizes.at(variable)) throw std::invalid_argument("a state is out of range");
        column_of_[variable] = std::exchange(column, column + count_), complete_[variable] = least > GAP;
    }

    lookups_.assign(program.loads.size(), {});
    load_of_.assign(inputs.tables.size() + inputs.more_tables.size(), -1);
    for (const Step& step : program.steps) {
        if (step.op != Op::Load) continue;
        const Load& load = program.loads[step.a];
        load_of_.at(load.source) = step.a;
        if (is_fed(load, row_variable) || !counted.empty())
            lookups_[step.a] = look_up(run, step, inputs.source(load.source));
    }
    std::vector<int> output_of(program.loads.size(), -1);
    for (const Counted& table : counted) {
        if (table.start + Index(inputs.source(table.source).size()) > Index(counts.size()))
            throw std::invalid_argument("there is no room for the counts");
        output_of.at(load_of_[table.source]) = program.outputs.at(table.output);
    }
    for (const Step& step : program.steps)
        if (step.op == Op::Load && output_of[step.a] >= 0)
            lookups_[step.a].derivative_offsets =
                offsets_in(program, program.slots[step.out].scope, program.slots[output_of[step.a]].scope);
    std::ranges::fill(counts, 0.0);

    if (!sent.tables) return;
    if (length_ > 1) throw std::invalid_argument("messages are sent one row at a time");
    Index entries = sent_best ? 1 : Index(program.slots[program.outputs[0]].entries);
    for (int variable : sent_best.value_or(Scope{})) entries *= program.sizes.at(variable);
    check(sent, entries, count_);
}

Rows::Lookup Rows::look_up(const Run& run, const Step& step, std::span<const double> source) const {
    const Program& program = run.program();
    const Load& load = program.loads[step.a];
    const Scope& layout = program.slots[step.out].scope;
    Lookup lookup;
    lookup.source = source.data(), lookup.fed = is_fed(load, row_variable);
    const Scope scope(load.scope.begin() + lookup.fed, load.scope.end());
    lookup.offsets = offsets_in(program, layout, scope);

    Index stride = 1;
    for (int variable : scope | std::views::reverse) {
        if (program.sizes[variable] > 1 && !holds(layout, variable)) {
            if (run.states[variable] >= 0) lookup.fixed += run.states[variable] * stride;
            else if (lookup.fed && complete_[variable]) lookup.columns.emplace_back(column_of_[variable], stride);
            else throw std::invalid_argument("an assigned variable has no state");
        }
        stride *= program.sizes[variable];
    }
    for (const auto& [number, messages] : received)
        if (number == load.source) lookup.messages = &messages, lookup.source = messages.tables;
    if (lookup.messages) check(*lookup.messages, stride, count_);
    else if (Index(source.size()) != stride) throw std::invalid_argument("a source table has the wrong size");
    else if (lookup.fed && scope.size() == 1 && holds(layout, scope[0])) lookup.indicated = column_of_[scope[0]];
    return lookup;
}

// For each entry of one row of a table with this layout, its offset in another table.
std::vector<Index> Rows::offsets_in(const Program& program, const Scope& layout, const Scope& table) const {
    std::vector<Axis> axes;
    Index entries = 1;
    for (int variable : layout | std::views::reverse) {
        if (variable == row_variable) continue;
        Index stride = holds(table, variable);
        for (auto later = table.rbegin(); stride > 0 && *later != variable; ++later) stride *= program.sizes[*later];
        axes.push_back({program.sizes[variable], {stride, 0, 0}});
        entries *= program.sizes[variable];
    }
    std::vector<Index> offsets;
    enumerate(axes.data(), axes.size(), A, entries, offsets);
    return offsets;
}

void Rows::find_rows(const Lookup& lookup) {
    Index* const bases = bases_.data();
    const Index filled = filled_, first = first_;
    std::fill_n(bases, filled, lookup.fixed);
    if (const Messages* messages = lookup.messages)
        for (Index row = 0; row < filled; ++row) bases[row] += messages->which[first + row] * messages->entries;
    for (auto [column, stride] : lookup.columns)
        for (Index row = 0; row < filled; ++row) bases[row] += column[first + row] * stride;
    std::fill(bases + filled, bases + length_, bases[filled - 1]);
}

// Returns the largest entry. As unsigned integers, doubles keep their order, and a negative one is above them all.
double Rows::load_one_row(const Lookup& lookup, double* out) const {
    const double* from = lookup.source + lookup.fixed;
    if (lookup.messages) from += lookup.messages->which[first_] * lookup.messages->entries;
    for (auto [column, stride] : lookup.columns) from += column[first_] * stride;
    const Index *const offsets = lookup.offsets.data(), entries = Index(lookup.offsets.size());
    std::uint64_t tops[2] = {};
    const auto copy = [&](Index entry, std::uint64_t& top) {
        top = std::max(top, std::bit_cast<std::uint64_t>(out[entry] = from[offsets[entry]]));
    };
    for (Index entry = 1; entry < entries; entry += 2) copy(entry - 1, tops[0]), copy(entry, tops[1]);
    copy(entries - 1, tops[0]);
    return std::bit_cast<double>(std::max(tops[0], tops[1]));
}

// A cache line of each entry at a time, so that both the source and the table are read in runs.
void Rows::load_block(const Lookup& lookup, double* out) {
    constexpr int LINE = 8;
    find_rows(lookup);
    const Index length = length_;
    Index first = 0;
    for (; first + LINE <= length; first += LINE) {
        const double* from[LINE];
        for (int row = 0; row < LINE; ++row) from[row] = lookup.source + bases_[first + row];
        for (double* to = out + first; Index offset : lookup.offsets) {
            for (int row = 0; row < LINE; ++row) to[row] = from[row][offset];
            to += length;
        }
    }
    for (; first < length; ++first)
        for (double* to = out + first; Index offset : lookup.offsets)
            *std::exchange(to, to + length) = lookup.source[bases_[first] + offset];
}

void Rows::load_indicator(const Lookup& lookup, double* out) const {
    const int* const cells = lookup.indicated + first_;
    const Index filled = filled_;
    for (int state = 0; state < int(lookup.offsets.size()); ++state, out += length_) {
        for (Index row = 0; row < filled; ++row) out[row] = int((cells[row] == state) | (cells[row] == GAP));
        std::fill(out + filled, out + length_, out[filled - 1]);
    }
}

bool Rows::load(Run& run, const Step& step) {
    const Lookup& lookup = lookups_[step.a];
    if (!lookup.fed) return false;
    const std::span table(run.table(step.out), lookup.offsets.size() * length_);
    if (lookup.indicated) {
        load_indicator(lookup, table.data());
    } else if (length_ > 1) {
        load_block(lookup, table.data());
    } else if (const double top = load_one_row(lookup, table.data()); top > 0 && run.domain == Domain::Linear) {
        run.scales[step.out] = {0, top};
        return true;
    }

    if (in_logs(run.domain)) {
        for (double& entry : table) entry = entry > 0 ? std::log(entry) : entry < 0 ? entry : -INFINITY;
    } else if (lookup.messages) {
        std::uint64_t signs = 0;
        for (double entry : table) signs |= std::bit_cast<std::uint64_t>(entry + 0.0);
        if (signs >> 63) std::feraiseexcept(FE_UNDERFLOW);
    }
    const Kernel& kernel = instruction_set().kernels[algebra_of(Op::SumProduct, run.domain)];
    run.scales[step.out] = {0, kernel.merge(table.data(), nullptr, 0, Index(table.size()), 0)};
    return true;
}

}  // namespace bucketwise
