#include "minibuckets/messages.hpp"

#include <algorithm>

namespace bucketwise::minibuckets {

namespace {

constexpr double LEAST_WEIGHT = 0.05;  // a part's weight stays above this fraction of an equal share
// Beliefs only steer the shifts, and any finite shifts give a bound. So a belief of zero is taken as a small one.
constexpr double LEAST_BELIEF = 1e-30;
constexpr std::size_t ENTRIES_BETWEEN_POLLS = 1 << 15, BLOCK_ENTRIES = 256;
constexpr double PART_WORK = 300, INPUT_WORK = 0.5, MAXIMUM_WORK = 1, SUM_WORK = 8;  // the last three for each entry

std::size_t entries_of(const std::vector<int>& sizes, const std::vector<int>& scope) {
    std::size_t entries = 1;
    for (int variable : scope) entries *= sizes[variable];
    return entries;
}

// Where the entries of one row of a mini-bucket start in each of its inputs, and then in its shift.
struct Offsets {
    std::size_t operator[](std::size_t input) const { return outer[input] + inner[input * rows]; }

    const std::ptrdiff_t* outer;
    const int* inner;
    std::size_t rows;
};

// Takes the largest entry out of all, and lifts those that are more than `range` below it.
template <class Number>
void normalise(std::vector<Number>& logs, double range) {
    const Number top = std::ranges::max(logs);
    for (Number& entry : logs) entry = top > -INFINITY ? std::max(entry - top, Number(-range)) : 0;
}

}  // namespace

Function transposed(const std::vector<int>& sizes, std::span<const int> scope, std::span<const double> table,
                    std::vector<int> wanted) {
    Function function{std::move(wanted), std::vector<double>(table.size())};
    std::vector<std::size_t> strides(function.scope.size());
    std::size_t stride = 1, source = 0;
    for (auto variable = scope.rbegin(); variable != scope.rend(); stride *= sizes[*variable++])
        if (const auto axis = std::ranges::find(function.scope, *variable); axis != function.scope.end())
            strides[axis - function.scope.begin()] = stride;
    std::vector<int> states(strides.size());
    for (double& entry : function.logs) {
        entry = table[source];
        for (std::size_t axis = 0; axis < states.size(); ++axis) {
            source += strides[axis];
            if (++states[axis] < sizes[function.scope[axis]]) break;
            source -= strides[axis] * std::exchange(states[axis], 0);
        }
    }
    return function;
}

Function in_logarithms(const std::vector<int>& sizes, const std::vector<int>& scope, std::span<const double> table,
                       std::vector<int> wanted) {
    Function function = transposed(sizes, scope, table, std::move(wanted));
    for (double& entry : function.logs) entry = std::log(entry);
    return function;
}

MiniBuckets::MiniBuckets(std::vector<int> sizes, std::vector<Function> tables, const Layout& layout,
                         std::optional<Maxima> maxima)
    : maxima_(std::move(maxima)),
      sizes_(std::move(sizes)),
      functions_(std::move(tables)),
      originals_(static_cast<int>(functions_.size())) {
    while (functions_.size() < layout.scopes.size()) functions_.push_back({layout.scopes[functions_.size()], {}});
    buckets_.reserve(layout.order.size());
    for (int variable : layout.order) {
        const std::vector<std::vector<int>>& groups = layout.inputs[buckets_.size()];
        const std::span messages = std::span(layout.scopes).subspan(originals_ + senders_.size(), groups.size());
        Function shift{{variable}, {}};
        if (maxima_ && groups.size() > 1)
            std::ranges::copy_if(messages[0], std::back_inserter(shift.scope), [&](int other) {
                return std::ranges::all_of(messages,
                                           [&](const auto& scope) { return std::ranges::count(scope, other); });
            });
        shift.logs.resize(entries_of(sizes_, shift.scope));
        const double weight = maxima_ && maxima_->maximised[variable] ? 0 : 1.0 / groups.size();
        Bucket& bucket = buckets_.emplace_back(Bucket{variable, {}, groups.size() == 1});
        bucket.parts.reserve(groups.size());
        for (const std::vector<int>& inputs : groups) {
            const int message = originals_ + static_cast<int>(senders_.size());
            senders_.push_back(&bucket.parts.emplace_back(MiniBucket{inputs, message, weight, 0, shift, {}}));
            bucket.exact = bucket.exact && std::ranges::all_of(inputs, [this](int input) { return is_exact(input); });
        }
        exact_.resize(senders_.size(), bucket.exact);
    }
}

// Calls visit(row, logs, offsets) for each entry of the message, with the sum of the inputs and the shift for each
// state of the bucket's variable. The rows of the fastest few axes are added up together, as one block.
template <class Visit>
void MiniBuckets::for_each_row(const Bucket& bucket, const MiniBucket& part, const Visit& visit) {
    const std::vector<int>& scope = functions_[part.message].scope;
    const std::size_t inputs = part.inputs.size() + 1, size = sizes_[bucket.variable];
    const std::size_t all_rows = entries_of(sizes_, scope);
    std::size_t inner_axes = 0, rows = 1;
    while (inner_axes < scope.size() && rows * size < BLOCK_ENTRIES) rows *= sizes_[scope[inner_axes++]];
    // How far each input's offset moves when an outer axis advances and all faster ones return to 0.
    std::vector<std::ptrdiff_t> jumps((scope.size() + 1) * inputs), outer(inputs);
    std::vector<int> inner(inputs * rows);
    std::vector<const double*> tables;
    for (std::size_t input = 0; input < inputs; ++input) {
        const Function& function = input + 1 < inputs ? functions_[part.inputs[input]] : part.shift;
        tables.push_back(function.logs.data());
        int* offsets = &inner[input * rows];
        std::ptrdiff_t stride = size, first_outer = size;
        for (std::size_t axis = 0, own = 1, filled = 1; axis < scope.size(); ++axis) {
            const bool held = own < function.scope.size() && function.scope[own] == scope[axis];
            jumps[axis * inputs + input] = (held ? stride : 0) - (stride - first_outer);
            if (axis < inner_axes)
                for (const std::size_t period = filled; filled < period * sizes_[scope[axis]]; ++filled)
                    offsets[filled] = offsets[filled - period] + int(held ? stride : 0);
            if (held) stride *= sizes_[function.scope[own++]];
            if (axis < inner_axes) first_outer = stride;
        }
    }
    std::vector<int> states(scope.size());
    std::vector<double> block(rows * size);
    const auto add_up = [&](auto length) {
        std::ranges::fill(block, 0);
        for (std::size_t input = 0; input < inputs; ++input) {
            double* __restrict sums = block.data();
            const double* table = tables[input] + outer[input];
            for (int offset : std::span(&inner[input * rows], rows))
                for (std::size_t state = 0; state < length; ++state) *sums++ += table[offset + state];
        }
    };
    for (std::size_t first = 0; first < all_rows; first += rows) {
        const auto visit_all = [&](auto length) {
            add_up(length);
            for (std::size_t row = 0; row < rows; ++row)
                visit(first + row, std::span(&block[row * length], std::size_t(length)),
                      Offsets{outer.data(), &inner[row], rows});
        };
        size == 2 ? visit_all(std::integral_constant<std::size_t, 2>()) : visit_all(size);
        std::size_t axis = inner_axes;
        while (axis < scope.size() && ++states[axis] == sizes_[scope[axis]]) states[axis++] = 0;
        for (std::size_t input = 0; input < inputs; ++input) outer[input] += jumps[axis * inputs + input];
        if ((entries_unpolled_ += block.size()) > ENTRIES_BETWEEN_POLLS && (entries_unpolled_ = 0, !(*proceed_)()))
            throw Stopped{};
    }
    work_ += PART_WORK + double(all_rows * size) * (INPUT_WORK * inputs + (part.weight > 0 ? SUM_WORK : MAXIMUM_WORK));
}

bool MiniBuckets::tighten(const Proceed& proceed) {
    for (const int before = passes_; passes_ == before;)
        if (!step(proceed)) return false;
    return true;
}

bool MiniBuckets::step(const Proceed& proceed) {
    proceed_ = &proceed;
    try {
        if (bound_ == -INFINITY || buckets_.empty()) next_ = std::ssize(buckets_);
        else if (next_ >= 0) forward(buckets_[next_++]);
        else if (Bucket& bucket = buckets_[-++next_]; !bucket.exact)
            for (MiniBucket& part : bucket.parts)
                part.weight > 0 ? send_sums_back(bucket, part) : send_maxima_back(bucket, part);
    } catch (const Stopped&) {
        return false;
    }
    if (next_ < std::ssize(buckets_) && scales_ > -INFINITY) return true;
    for (int number = 0; number < originals_; ++number)
        if (functions_[number].scope.empty()) scales_ += functions_[number].logs[0];
    if (bound_ > -INFINITY) bound_ = scales_;
    scales_ = 0, next_ = -std::ssize(buckets_), ++passes_;
    return true;
}

void MiniBuckets::release_cavities() {
    for (MiniBucket* part : senders_) part->cavity = std::vector<float>();
}

void MiniBuckets::forward(Bucket& bucket) {
    if (bucket.parts.size() > 1) bucket.parts[0].weight > 0 ? match_sums(bucket) : match_maxima(bucket);
    for (MiniBucket& part : bucket.parts) {
        if (!bucket.exact || passes_ == 0) send(bucket, part);
        scales_ += part.scale;
    }
}

// Moves the parts of a bucket to the mean of their max-marginals (Flerova, Ihler, Dechter and Otten 2011).
void MiniBuckets::match_maxima(Bucket& bucket) {
    const std::size_t count = bucket.parts.size(), entries = bucket.parts[0].shift.logs.size();
    std::vector<std::vector<double>> beliefs(count, std::vector<double>(entries, -INFINITY));
    for (std::size_t at = 0; at < count; ++at) {
        const MiniBucket& part = bucket.parts[at];
        for_each_row(bucket, part, [&](std::size_t row, std::span<double> logs, Offsets offsets) {
            const double back = part.cavity.empty() ? 0 : part.cavity[row];
            double* largest = &beliefs[at][offsets[part.inputs.size()]];
            for (double entry : logs) *largest = std::max(*largest, entry + back), ++largest;
        });
        normalise(beliefs[at], count * maxima_->range);
    }
    const double quantum = maxima_->quantum;
    for (std::size_t entry = 0; entry < entries; ++entry) {
        double mean = 0, moved = 0;
        for (const std::vector<double>& belief : beliefs) mean += belief[entry] / count;
        for (std::size_t at = 1; at < count; ++at) {
            double change = mean - beliefs[at][entry];
            if (quantum > 0) change = std::floor(change / quantum) * quantum;
            moved += bucket.parts[at].shift.logs[entry] += change;
        }
        bucket.parts[0].shift.logs[entry] = -moved;
    }
}

// Moves the parts of a bucket toward one belief, and weight toward those of less entropy.
void MiniBuckets::match_sums(Bucket& bucket) {
    const int size = int(bucket.parts[0].shift.logs.size());
    const std::size_t count = bucket.parts.size();
    std::vector<std::vector<double>> beliefs(count, std::vector<double>(size));
    std::vector<double> entropies(count), mean(size);
    double mean_entropy = 0, total = 0;
    for (std::size_t at = 0; at < count; ++at) {
        const MiniBucket& part = bucket.parts[at];
        mean_entropy += part.weight * (entropies[at] = belief(bucket, part, beliefs[at]));
        for (int state = 0; state < size; ++state) mean[state] += part.weight * beliefs[at][state];
    }
    for (std::size_t at = 0; at < count; ++at) {
        MiniBucket& part = bucket.parts[at];
        for (int state = 0; state < size; ++state)
            part.shift.logs[state] += part.weight * (mean[state] - beliefs[at][state]);
        if (passes_ > 0) part.weight *= std::exp(-part.weight * (entropies[at] - mean_entropy));
        total += part.weight = std::max(part.weight, LEAST_WEIGHT / count);
    }
    for (MiniBucket& part : bucket.parts) part.weight /= total;
}

// Fills in the logarithms of a part's belief over its shift's scope. Returns the variable's entropy given the others.
double MiniBuckets::belief(const Bucket& bucket, const MiniBucket& part, std::vector<double>& marginal) {
    const int size = sizes_[bucket.variable];
    const double inverse = 1 / part.weight;
    double reference = -INFINITY, total = 0, entropy = 0;  // the sums are in units of exp(reference)
    std::vector<double> terms(size);
    for_each_row(bucket, part, [&](std::size_t row, std::span<double> logs, Offsets offsets) {
        std::ranges::copy(logs, terms.data());
        const auto [peak, sum] = exponentiate(terms.data(), size, inverse);
        const double height = peak * inverse + (part.cavity.empty() ? 0 : part.cavity[row]);
        if (!(height > reference - 40)) return;
        if (height > reference) {
            const double shrink = std::exp(reference - height);
            for (double& each : marginal) each *= shrink;
            total *= shrink, entropy *= shrink, reference = height;
        }
        const double mass = std::exp(height - reference);
        total += mass * sum, entropy += mass * sum * std::log(sum);
        for (int state = 0; state < size; ++state) {
            marginal[offsets[part.inputs.size()] + state] += mass * terms[state];
            entropy += terms[state] > 0 ? mass * terms[state] * (peak - logs[state]) * inverse : 0;
        }
    });
    for (double& each : marginal) each = total > 0 ? std::log(std::max(each / total, LEAST_BELIEF)) : 0;
    return total > 0 ? entropy / total : 0;
}

void MiniBuckets::send(const Bucket& bucket, MiniBucket& part) {
    Function& message = functions_[part.message];
    message.logs.resize(entries_of(sizes_, message.scope));
    const int size = sizes_[bucket.variable];
    const double weight = part.weight, inverse = 1 / weight;
    if (weight == 0)
        for_each_row(bucket, part, [&](std::size_t row, std::span<double> logs, Offsets) {
            message.logs[row] = std::ranges::max(logs);
        });
    else
        for_each_row(bucket, part, [&](std::size_t row, std::span<double> logs, Offsets) {
            const auto [peak, sum] = exponentiate(logs.data(), size, inverse);
            message.logs[row] = sum > 0 ? peak + weight * std::log(sum) : -INFINITY;
        });
    part.scale = std::ranges::max(message.logs);
    if (part.scale > -INFINITY)
        for (double& entry : message.logs) entry -= part.scale;
}

// Fills the cavity of each sender of an inexact input with `value`. Returns those inputs' places, with the cavities.
std::vector<std::pair<std::size_t, float*>> MiniBuckets::reset_cavities(const MiniBucket& part, float value) {
    std::vector<std::pair<std::size_t, float*>> senders;
    for (std::size_t input = 0; input < part.inputs.size(); ++input) {
        if (is_exact(part.inputs[input])) continue;
        std::vector<float>& cavity = senders_[part.inputs[input] - originals_]->cavity;
        cavity.assign(functions_[part.inputs[input]].logs.size(), value);
        senders.emplace_back(input, cavity.data());
    }
    return senders;
}

// The senders of a part's inputs divide its max-marginals among them, as in tree-reweighted message passing. One that
// sums takes them as the logarithms of probabilities.
void MiniBuckets::send_maxima_back(const Bucket& bucket, MiniBucket& part) {
    const auto senders = reset_cavities(part, -INFINITY);
    if (senders.empty()) return;
    for_each_row(bucket, part, [&](std::size_t row, std::span<double> logs, Offsets offsets) {
        const double back = (part.cavity.empty() ? 0 : part.cavity[row]) - part.scale;
        for (const auto& [input, cavity] : senders)
            for (float* largest = cavity + offsets[input]; double entry : logs)
                *largest = std::max(*largest, float(entry + back)), ++largest;
    });
    for (const auto& [input, _] : senders) {
        MiniBucket& sender = *senders_[part.inputs[input] - originals_];
        const std::vector<double>& message = functions_[sender.message].logs;
        normalise(sender.cavity, INFINITY);
        double total = 0;
        for (std::size_t row = 0; row < message.size(); ++row) {
            float& entry = sender.cavity[row];
            if (sender.weight > 0) total += entry = std::exp(entry);
            else if (entry > -INFINITY) entry = float(entry / senders.size() - message[row]);
        }
        if (sender.weight > 0)
            for (float& entry : sender.cavity) entry /= float(total);
    }
}

// The part's `cavity` holds its receiver's belief about the message's scope. This spreads that belief over the senders
// of its inputs, and then takes the part's own message out of it.
void MiniBuckets::send_sums_back(const Bucket& bucket, MiniBucket& part) {
    const Function& message = functions_[part.message];
    if (message.scope.empty()) part.cavity.assign(1, 1);
    const auto senders = reset_cavities(part, 0);
    const int size = sizes_[bucket.variable];
    const double inverse = 1 / part.weight;
    if (!senders.empty())
        for_each_row(bucket, part, [&](std::size_t row, std::span<double> logs, Offsets offsets) {
            if (part.cavity[row] < LEAST_BELIEF) return;
            const double sum = exponentiate(logs.data(), size, inverse).second, share = part.cavity[row] / sum;
            for (const auto& [input, cavity] : senders)
                for (int state = 0; state < size && sum > 0; ++state)
                    cavity[offsets[input] + state] += static_cast<float>(share * logs[state]);
        });
    if (bucket.parts.size() == 1) return part.cavity = std::vector<float>(), void();  // only matching reads it
    for (std::size_t row = 0; row < part.cavity.size(); ++row) {
        const bool believed = part.cavity[row] >= LEAST_BELIEF;
        part.cavity[row] =
            believed ? static_cast<float>(std::log(part.cavity[row]) - message.logs[row] * inverse) : -INFINITY;
    }
}

}  // namespace bucketwise::minibuckets
