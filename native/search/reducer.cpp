#include "search/reducer.hpp"

#include <algorithm>
#include <cmath>

namespace bucketwise::search {
namespace {

// A variable is eliminated if its message is no larger than its tables together, or than this.
constexpr double SMALL_MESSAGE = 32, SMALL_SUM_MESSAGE = 256;
// And if its bucket is not larger than this, or than a few times its tables.
constexpr double SMALL_BUCKET = 1 << 12;
constexpr std::size_t MOST_TABLES = 12;  // in a bucket that is looked at
// Rounding leaves entries this far from separable. Where it could hide a real cost, the table stays as it is.
constexpr double NOISE = 0x1p-48, NOISY_ABOVE = 1 << 10, INEXACT_ABOVE = 0x1p50;

// Each offset becomes `size` offsets, a stride apart.
void extend(std::vector<int>& offsets, int size, int stride) {
    const std::size_t length = offsets.size();
    offsets.resize(length * size);
    for (int state = 1; state < size; ++state)
        for (std::size_t at = 0; at < length; ++at) offsets[state * length + at] = offsets[at] + state * stride;
}

}  // namespace

Network Reducer::reduce(const Network& network, const Dual& dual, const Reduction& how, ReductionRecord& record) {
    network_ = &network, record_ = &record, how_ = how;
    used_ = 0, tables_.clear(), axes_.clear(), touched_.clear(), noisy_.clear();
    in_noisy_.assign(network.count(), 0);
    if (load_variables(dual)) {
        for (const Table& table : network.tables) table.noisy < 0 ? load_table(table, dual) : load_noisy(table, dual);
        if (how.first) find_lone_tables();
        for (int table = 0; table < int(tables_.size()); ++table)
            if (tables_[table].changed) settle(table);
        for (int variable : how.order)
            if (sizes_[variable] > 1 && constant_ < FORBIDDEN) gather_scope(variable, FORBIDDEN), eliminate(variable);
        for (bool may_grow : {false, true}) {
            for (int variable = network.count() - 1; variable >= 0; --variable) touch(variable);
            for (std::size_t at = 0; at < touched_.size() && constant_ < FORBIDDEN; ++at) {
                const int variable = touched_[at];
                is_touched_[variable] = false;
                if (sizes_[variable] > 1 && is_cheap(variable, may_grow)) eliminate(variable);
            }
            touched_.clear();
        }
        for (Noisy& noisy : noisy_) sum_output(noisy);
    }
    work += 500 + 40.0 * network.count() + 15.0 * network.axes.size() + 1.5 * used_;
    if (constant_ < FORBIDDEN) return compacted();
    Network nothing;
    nothing.constant = FORBIDDEN;
    nothing.index();
    return nothing;
}

bool Reducer::load_variables(const Dual& dual) {
    const Network& network = *network_;
    const int count = network.count();
    if (int(holders_.size()) < count) holders_.resize(count);
    sizes_.resize(count), is_touched_.assign(count, false), marks_.assign(count, false), unary_.clear();
    record_->first_live.reserve(count + 1), record_->live.reserve(network.unary.size() - dual.dead);
    record_->first_live.push_back(0);
    constant_ = dual.bound == FORBIDDEN ? FORBIDDEN : network.constant;
    for (int variable = 0; variable < count && constant_ < FORBIDDEN; ++variable) {
        const int first = network.first_state[variable];
        for (int state = 0; state < network.size(variable); ++state) {
            if (dual.beliefs[first + state] == FORBIDDEN || (!how_.allowed.empty() && !how_.allowed[first + state]))
                continue;
            double cost = network.unary[first + state];
            for (const Holder& holder : network.holding(variable)) cost -= dual.messages[holder.message + state];
            if (cost < FORBIDDEN) unary_.push_back(cost), record_->live.push_back(state);
        }
        record_->first_live.push_back(int(unary_.size()));
        sizes_[variable] = record_->size(variable);
        if (sizes_[variable] <= 1) constant_ += sizes_[variable] ? unary_.back() : FORBIDDEN;
        holders_[variable].clear();
    }
    return constant_ < FORBIDDEN;
}

double* Reducer::allocate(std::size_t count) {
    if ((used_ += count) > values_.size()) values_.resize(used_ + used_ / 2);
    return &values_[used_ - count];
}

void Reducer::load_table(const Table& table, const Dual& dual) {
    const Network& network = *network_;
    Entry entry{{int(axes_.size()), 0, used_, 1}, true, false};
    for (int variable : network.scope(table))
        if (sizes_[variable] > 1) axes_.push_back(variable), ++entry.arity, entry.size *= sizes_[variable];
    entry.changed = entry.size < table.size || how_.first;
    double* out = allocate(entry.size);

    // The rows are the live combinations of all axes but the last.
    const int last_axis = table.first_axis + table.arity - 1, last = network.axes[last_axis];
    const std::size_t rows = entry.size / sizes_[last];
    if (outer_.size() < rows) outer_.resize(rows);
    if (sums_.size() < rows) sums_.resize(rows);
    outer_[0] = 0, sums_[0] = 0;
    std::size_t length = 1;
    for (int axis = last_axis - 1, stride = network.size(last); axis >= table.first_axis; --axis) {
        const int variable = network.axes[axis], *live = &record_->live[record_->first_live[variable]];
        const double* message = &dual.messages[network.first_message[axis]];
        for (int place = sizes_[variable] - 1; place >= 0; --place)
            for (std::size_t at = 0; at < length; ++at) {
                outer_[place * length + at] = outer_[at] + live[place] * stride;
                sums_[place * length + at] = sums_[at] + message[live[place]];
            }
        length *= sizes_[variable], stride *= network.size(variable);
    }
    const int size = sizes_[last], *live = &record_->live[record_->first_live[last]];
    const double* message = &dual.messages[network.first_message[last_axis]];
    for (std::size_t row = 0; row < rows; ++row, out += size) {
        const double *in = &network.values[table.first_value + outer_[row]], added = sums_[row];
        if (size == network.size(last))
            for (int state = 0; state < size; ++state) out[state] = in[state] + added + message[state];
        else
            for (int place = 0; place < size; ++place) out[place] = in[live[place]] + added + message[live[place]];
    }
    keep(entry);
}

// Adds a table of one variable to that variable's costs, or a table of none to the constant.
void Reducer::absorb(const Entry& entry) {
    const double* values = &values_[entry.first_value];
    if (entry.arity == 0) constant_ += *values;
    else
        for (std::size_t place = 0; place < entry.size; ++place) unary(axes_[entry.first_axis])[place] += values[place];
}

// Adds the table that was allocated last to the list, unless it is small enough to absorb.
void Reducer::keep(const Entry& entry) {
    if (entry.arity >= 2) {
        for (int variable : scope(entry)) holders_[variable].push_back(int(tables_.size()));
        tables_.push_back(entry);
        return;
    }
    absorb(entry);
    used_ = entry.first_value, axes_.resize(entry.first_axis);
}

void Reducer::touch(int variable) {
    if (!is_touched_[variable]) is_touched_[variable] = true, touched_.push_back(variable);
}

void Reducer::detach(int variable, int table) {
    std::vector<int>& holders = holders_[variable];
    *std::find(holders.rbegin(), holders.rend(), table) = holders.back();
    holders.pop_back();
    touch(variable);
}

void Reducer::retire(int table) {
    tables_[table].alive = false;
    for (int variable : scope(tables_[table]))
        if (sizes_[variable] != 1) detach(variable, table);
}

// Looking among a variable's tables for one that covers each would be quadratic in a dense network.
void Reducer::find_lone_tables() {
    others_.assign(network_->count(), 0);
    for (int variable = 0; variable < network_->count(); ++variable) {
        const auto count = [&](int change) {
            for (int table : holders_[variable])
                for (int other : scope(tables_[table])) others_[other] += change;
        };
        count(1);
        for (int table : holders_[variable])
            if (Entry& entry = tables_[table]; entry.arity == 2 && scope(entry)[0] == variable)
                entry.is_alone = others_[scope(entry)[1]] == 1;
        count(-1);
    }
}

// A new or changed table loses its needless axes, and then joins a table that covers it, if there is one.
void Reducer::settle(int table) {
    Entry& entry = tables_[table];
    if (!entry.alive) return;
    for (int position = entry.arity - 1; position >= 0 && entry.arity > 1; --position) drop_axis(table, position);
    if (entry.arity <= 1) return absorb(entry), retire(table);
    if (entry.is_alone) return;
    const int rarest = std::ranges::min(scope(entry), {}, [&](int variable) { return holders_[variable].size(); });
    for (int other : holders_[rarest])
        if (const Entry& wider = tables_[other];
            other != table && wider.size >= entry.size && std::ranges::includes(scope(wider), scope(entry))) {
            add_into(&values_[wider.first_value], scope(wider), entry);
            return retire(table);
        }
}

// If a table is the sum of a function of one axis and a function of the others, the first goes to that variable.
bool Reducer::drop_axis(int table, int position) {
    Entry& entry = tables_[table];
    const int variable = axes_[entry.first_axis + position], size = sizes_[variable];
    std::size_t after = 1;
    for (int other : scope(entry).subspan(position + 1)) after *= sizes_[other];
    double* values = &values_[entry.first_value];
    const double noise = how_.exact ? 0 : NOISE, scale = std::abs(constant_) / 8;
    const double most = how_.exact ? INEXACT_ABOVE : NOISY_ABOVE * (1 + scale);
    const double* model = nullptr;
    for (std::size_t start = 0; start < entry.size; start += size * after)
        for (const double *column = values + start, *end = column + after; column < end; ++column) {
            if (!model && *column < FORBIDDEN) model = column;
            for (std::size_t at = after; at < size * after; at += after) {
                if ((column[at] == FORBIDDEN) != (*column == FORBIDDEN)) return false;
                if (*column == FORBIDDEN) continue;
                const auto [least, largest] = std::minmax({column[at], *column, model[at], *model});
                const double error = std::abs((column[at] - *column) - (model[at] - *model));
                if (largest > most || error > noise * (scale + std::abs(least))) return false;
            }
        }
    int best = 0;
    for (int place = 1; model && place < size; ++place)
        if (model[place * after] < model[best * after]) best = place;
    for (int place = 0; model && place < size; ++place)
        unary(variable)[place] += model[place * after] - model[best * after];
    for (std::size_t start = 0, to = 0; start < entry.size; start += size * after)
        for (std::size_t at = 0; at < after; ++at) values[to++] = values[start + best * after + at];

    detach(variable, table);
    int* axes = &axes_[entry.first_axis];
    std::copy(axes + position + 1, axes + entry.arity--, axes + position);
    entry.size /= size;
    return true;
}

// Adds a table to one over more variables. The scope of that is in ascending order too, but for its first variable.
void Reducer::add_into(double* target, std::span<const int> wider, const Entry& source) {
    outer_.assign(1, 0), inner_.assign(1, 0);
    for (auto variable = wider.rbegin(); variable != wider.rend(); ++variable) {
        int stride = 0;
        for (int other : scope(source)) stride = other == *variable ? 1 : stride * sizes_[other];
        extend(inner_.size() < 32 ? inner_ : outer_, sizes_[*variable], stride);
    }
    for (int start : outer_) {
        const double* values = &values_[source.first_value + start];
        for (int at : inner_) *target++ += values[at];
    }
    work += 60 + 0.6 * outer_.size() * inner_.size();
}

// Puts a variable's neighbours in `scope_`, unless they have more than `most` combinations.
bool Reducer::gather_scope(int variable, double most) {
    scope_.clear();
    double size = 1;
    for (auto table = holders_[variable].begin(); table != holders_[variable].end() && size <= most; ++table)
        for (int other : scope(tables_[*table]))
            if (other != variable && !marks_[other])
                marks_[other] = true, scope_.push_back(other), size *= sizes_[other];
    for (int other : scope_) marks_[other] = false;
    return size <= most;
}

bool Reducer::is_cheap(int variable, bool may_grow) {
    const bool summed = network_->summed[variable];
    if ((how_.only_sums && !summed) || in_noisy_[variable] || holders_[variable].size() > MOST_TABLES) return false;
    double total = 0, largest = 1;
    for (int table : holders_[variable])
        total += double(tables_[table].size), largest = std::max(largest, double(tables_[table].size));
    const double most = is_sparing  ? 2
                        : !may_grow ? largest
                                    : std::max(total, summed ? SMALL_SUM_MESSAGE : SMALL_MESSAGE);
    if (!gather_scope(variable,
                      std::min(most, std::max({SMALL_BUCKET, 2 * total, double(sizes_[variable])}) / sizes_[variable])))
        return false;
    // Sums come before minima.
    return summed || std::ranges::none_of(scope_, [&](int other) { return network_->summed[other]; });
}

// `scope_` holds the variable's neighbours.
void Reducer::eliminate(int variable) {
    std::ranges::sort(scope_);
    Entry message{{int(axes_.size()), int(scope_.size()), used_, 1}, true, true};
    for (int other : scope_) axes_.push_back(other), message.size *= sizes_[other];
    const std::size_t size = sizes_[variable], length = message.size, first = record_->values.size();
    for (std::size_t place = 0; place < size; ++place)
        record_->values.insert(record_->values.end(), length, unary(variable)[place]);
    double* joint = &record_->values[first];
    scope_.insert(scope_.begin(), variable);
    for (int table : holders_[variable]) add_into(joint, scope_, tables_[table]);
    sizes_[variable] = 1;
    for (int table : holders_[variable]) retire(table);

    double* out = allocate(length);
    std::copy_n(joint, length, out);
    for (std::size_t place = 1; place < size; ++place)
        for (std::size_t at = 0; at < length; ++at) out[at] = std::min(out[at], joint[place * length + at]);
    if (network_->summed[variable]) {
        for (std::size_t at = 0; at < length; ++at) {
            double sum = 0;
            for (std::size_t place = 0; place < size; ++place)
                if (const double cost = joint[place * length + at]; cost < FORBIDDEN)
                    sum += cost == out[at] ? 1 : std::exp(out[at] - cost);
            if (sum > 1) out[at] -= std::log(sum);
        }
        record_->values.resize(first);
        work += 5.0 * size * length;
    } else {
        record_->buckets.push_back({variable, int(record_->axes.size()), message.arity, first, length});
        record_->axes.insert(record_->axes.end(), scope_.begin() + 1, scope_.end());
    }
    work += 200 + 2.0 * size * length;
    const double least = *std::min_element(out, out + length);
    if ((constant_ += least) == FORBIDDEN) return;
    for (std::size_t at = 0; at < length; ++at) out[at] -= least;

    // The message takes in the tables that it covers.
    others_.clear();
    for (int other : scope(message))
        for (int table : holders_[other])
            if (const auto inner = scope(tables_[table]);
                inner[0] == other && std::ranges::includes(scope(message), inner))
                others_.push_back(table);
    for (int table : others_) add_into(out, scope(message), tables_[table]), retire(table);
    for (int other : scope(message)) holders_[other].push_back(int(tables_.size()));
    tables_.push_back(message);
    settle(int(tables_.size()) - 1);
}

Network Reducer::compacted() {
    Network result;
    const int count = network_->count();
    result.names.reserve(count), result.summed.reserve(count), result.first_state.reserve(count + 1),
        result.unary.reserve(unary_.size());
    record_->survivors.reserve(count);
    others_.resize(count);
    for (int variable = 0; variable < count; ++variable) {
        if (sizes_[variable] == 1) continue;
        const std::span costs(unary(variable), sizes_[variable]);
        const double least = std::ranges::min(costs);
        if ((constant_ += least) < FORBIDDEN)
            for (double& cost : costs) cost -= least;
        others_[variable] = result.count();
        record_->survivors.push_back(variable);
        result.add_variable(network_->names[variable], network_->summed[variable], costs);
    }
    std::size_t values = 0;
    for (const Entry& table : tables_) values += table.alive ? table.size : 0;
    result.values.reserve(values), result.axes.reserve(axes_.size()), result.tables.reserve(tables_.size());
    for (const Entry& table : tables_)
        if (table.alive) result.add_table(scope(table), {&values_[table.first_value], table.size});
    for (Noisy& noisy : noisy_) result.add_noisy(noisy.scope, std::move(noisy.rule));
    for (int& variable : result.axes) variable = others_[variable];
    result.constant = constant_;
    result.index();
    return result;
}

}  // namespace bucketwise::search
