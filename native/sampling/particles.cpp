#include "sampling/particles.hpp"

#include <algorithm>
#include <numeric>

#include "ordering/random.hpp"

namespace bucketwise::sampling {

namespace {

constexpr int BLOCK = 256;           // particles that take a draw together
constexpr int BLOCK_ENTRIES = 4096;  // and the most entries of their conditionals, which stay in the cache
constexpr int NO_VARIABLE = -1;
constexpr double RESAMPLE_BELOW = 0.5;  // the effective share of the particles
constexpr std::size_t ENTRIES_BETWEEN_POLLS = 1 << 17;
constexpr double COOLING = 1.5;        // by which the tables' power grows in each sweep of the search for anchors
constexpr double LEAST_NEARBY = 1e-9;  // the chance of any state around an anchor, so that none is out of reach
constexpr std::size_t FIRST_DISTANCE = 2, FIRST_MARGINAL = FIRST_DISTANCE + MOST_ANCHORS * DISTANCES;  // in a result

// What a particle's state was drawn from.
struct Conditional {
    const double* terms;
    double peak, sum;  // as `exponentiate` gives them
    double change;     // in the logarithm of the product, from the particle's former state
};

template <class Value>
void inherit(std::vector<Value>& column, const std::vector<std::uint16_t>& ancestors, std::vector<Value>& spare) {
    std::ranges::transform(ancestors, spare.begin(), [values = column.data()](std::uint16_t at) { return values[at]; });
    column.swap(spare);
}

double span_of(const Function& function) {
    double low = INFINITY, high = -INFINITY;
    for (double entry : function.logs)
        if (entry > -INFINITY) low = std::min(low, entry), high = std::max(high, entry);
    return high > low ? high - low : 0;
}

double reads_of(const std::vector<Draw>& draws, const std::vector<int>& sizes) {
    double reads = 0;
    for (const Draw& each : draws) reads += (each.terms.size() + 4.0) * sizes[each.variable] + 4 * each.messages.size();
    return reads;
}

}  // namespace

// The states are kept a column for each variable, so that the indices of a block of particles are found in vectors.
template <class State>
class Sampler::Population {
public:
    Population(const Sampler& sampler, int count, std::uint64_t seed, const Proceed& proceed)
        : sampler_(sampler),
          proceed_(proceed),
          count_(count),
          random_{seed},
          columns_(sampler.sizes_.size()),
          spare_(count),
          weights_(count, 1),
          gains_(count) {}

    bool run(Method method, std::span<double> result) {
        const Anchor* start = method.anchor < 0 ? nullptr : &sampler_.anchors_.at(method.anchor);
        if (!(method.sweeps ? annealed(method.sweeps, start) : guided())) return false;
        result[0] = log_mean_, result[1] = largest_loss_;
        if (log_mean_ == -INFINITY) return true;
        restore_lineages();
        double* shares = &result[FIRST_DISTANCE];
        for (const Anchor& anchor : sampler_.anchors_) {
            const std::vector<std::int64_t> apart = distances(anchor.states);
            for (int at = 0; at < count_; ++at)
                shares[apart[at] * DISTANCES / (anchor.states.size() + 1)] += weights_[at] / count_;
            shares += DISTANCES;
        }
        if (!sampler_.marginals_) return true;
        // A sweep gives the cutset's conditionals, and sets apart the particles that share an ancestor.
        for (const std::vector<Draw>* draws : {&sampler_.sweep_, &sampler_.rest_})
            for (const Draw& next : *draws)
                if (!draw_for_marginal(next, &result[sampler_.starts_[next.variable]])) return false;
        return true;
    }

    // Simulated annealing, from guided draws and from uniform ones. Gives the heaviest assignments that lie far apart,
    // each with the logarithm of its weight.
    std::vector<std::pair<double, std::vector<int>>> good_assignments() {
        if (!guided()) return {};
        restore_lineages();
        for (const Draw& each : sampler_.sweep_) draw_uniformly(each.variable, count_ / 2);
        for (int sweep = 0; sweep < COOLING_SWEEPS; ++sweep)
            for (const Draw& each : sampler_.sweep_)
                if (!draw(each, std::pow(COOLING, sweep), [](int, const Conditional&) {})) return {};
        evaluate(sampler_.tables_, totals_);

        std::vector<std::pair<double, std::vector<int>>> found;
        std::int64_t widest = 0;
        while (found.size() < MOST_ANCHORS) {
            const auto best = std::ranges::max_element(totals_);
            if (*best == -INFINITY) break;
            std::vector<int> states;
            for (const Draw& each : sampler_.sweep_) states.push_back(columns_[each.variable][best - totals_.begin()]);
            const std::vector<std::int64_t> apart = distances(states);
            found.emplace_back(*best - sampler_.scale_, std::move(states));
            for (int at = 0; at < count_ && found.size() == 1; ++at)
                if (totals_[at] > -INFINITY) widest = std::max(widest, apart[at]);
            for (int at = 0; at < count_; ++at)
                if (3 * apart[at] <= widest) totals_[at] = -INFINITY;
        }
        return found;
    }

private:
    struct Generation {
        std::vector<std::uint16_t> ancestors;
        std::vector<int> left_behind;  // variables that no later draw reads, whose columns were not resampled
    };

    bool guided() {
        log_mean_ = sampler_.constant_;
        for (std::size_t position = 0; position < sampler_.cutset_.size(); ++position) {
            const Draw& next = sampler_.cutset_[position];
            const auto note_sum = [&](int particle, const Conditional& drawn) {
                if (next.weighs)
                    gains_[particle] = drawn.sum > 0 ? drawn.peak + std::log(drawn.sum) - next.scale : -INFINITY;
            };
            if (!draw(next, 1, note_sum)) return false;
            live_.push_back(next.variable);
            if (!next.weighs) continue;
            evaluate(next.messages, totals_);
            for (int at = 0; at < count_; ++at)
                gains_[at] = weights_[at] > 0 && totals_[at] > -INFINITY ? gains_[at] - totals_[at] : -INFINITY;
            const double before = log_mean_;
            if (!reweigh()) break;
            largest_loss_ = std::max(largest_loss_, before - log_mean_);
            if (is_uneven() && position + 1 < sampler_.cutset_.size()) resample_lazily(position);
        }
        return true;
    }

    // `totals_` holds the logarithm of each particle's product of tables, over its chance at the start.
    bool annealed(int sweeps, const Anchor* start) {
        const std::vector<Draw>& draws = sampler_.sweep_;
        const auto nearby = [&](std::size_t position) { return start ? start->nearby[position].data() : nullptr; };
        log_mean_ = -sampler_.scale_;
        std::fill(gains_.begin(), gains_.end(), 0);
        for (std::size_t position = 0; position < draws.size(); ++position) {
            const int variable = draws[position].variable;
            if (const double* chances = nearby(position)) {
                const auto note_chance = [&](int at, const Conditional&) {
                    gains_[at] += chances[columns_[variable][at]];
                };
                if (!draw(Draw{variable, {Lookup{chances, 1, {}}}, {}}, 1, note_chance)) return false;
            } else {
                log_mean_ += std::log(sampler_.sizes_[variable]);
                draw_uniformly(variable, 0);
            }
        }
        evaluate(sampler_.tables_, totals_);
        for (int at = 0; at < count_; ++at) totals_[at] -= gains_[at];
        const auto note_change = [&](int particle, const Conditional& drawn) {
            if (weights_[particle] > 0) totals_[particle] += drawn.change;
        };
        // The steps are even while the ties are weak, and then grow with the power, as the totals' spread shrinks.
        const double strength = std::max(sampler_.strength_, 1e-3);
        double power = 0;
        for (int sweep = 1; sweep <= sweeps; ++sweep) {
            const double next = sweep == sweeps ? 1 : std::expm1(std::log1p(strength) * sweep / sweeps) / strength;
            for (int at = 0; at < count_; ++at)
                gains_[at] = weights_[at] > 0 ? (next - power) * totals_[at] : -INFINITY;
            if (!reweigh() || sweep == sweeps) break;
            if (is_uneven()) {
                const std::vector<std::uint16_t> ancestors = resample();
                for (const Draw& each : sampler_.sweep_) inherit(columns_[each.variable], ancestors, spare_);
                inherit(totals_, ancestors, gains_);
            }
            power = next;
            for (std::size_t position = 0; position < draws.size(); ++position)
                if (!draw(draws[position], power, note_change, nearby(position))) return false;
        }
        return true;
    }

    void draw_uniformly(int variable, int first) {
        columns_[variable].resize(count_);
        for (int at = first; at < count_; ++at)
            columns_[variable][at] = static_cast<State>(random_.below(sampler_.sizes_[variable]));
    }

    // For each particle, in how many variables of the cutset it differs from these states.
    std::vector<std::int64_t> distances(const std::vector<int>& states) const {
        std::vector<std::int32_t> counts(count_);
        for (std::size_t position = 0; position < states.size(); ++position) {
            const State* column = columns_[sampler_.sweep_[position].variable].data();
            const auto state = static_cast<State>(states[position]);
            for (int at = 0, end = count_; at < end; ++at) counts[at] += column[at] != state;
        }
        return {counts.begin(), counts.end()};
    }

    // Adds up the weighted conditionals, which vary less than the states drawn from them.
    bool draw_for_marginal(const Draw& next, double* marginal) {
        const int size = sampler_.sizes_[next.variable];
        return draw(next, 1, [&](int particle, const Conditional& drawn) {
            const double share = drawn.sum > 0 ? weights_[particle] / (drawn.sum * count_) : 0;
            for (int state = 0; state < size; ++state) marginal[state] += share * drawn.terms[state];
        });
    }

    // Draws a variable for each particle, from the product of the draw's terms to this power. With the
    // logarithms of a `start`, that distribution has the rest of the power.
    template <class Note>
    bool draw(const Draw& next, double power, const Note& note, const double* start = nullptr) {
        const int size = sampler_.sizes_[next.variable], block = std::clamp(BLOCK_ENTRIES / size, 1, BLOCK);
        std::vector<State>& column = columns_[next.variable];
        column.resize(count_);
        for (int first = 0; first < count_; first += block) {
            const int count = std::min(block, count_ - first);
            logs_.assign(static_cast<std::size_t>(count) * size, 0);
            for (const Lookup& term : next.terms) add(term, first, count, size, logs_.data());
            terms_ = logs_;
            for (int at = 0, row = 0; at < count; ++at, row += size) {
                for (int state = 0; start && state < size; ++state)
                    terms_[row + state] = (logs_[row + state] -= start[state]) + start[state] / power;
                const auto [peak, sum] = exponentiate(&terms_[row], size, power);
                const int state = choose(&terms_[row], size, sum), former = column[first + at];
                column[first + at] = static_cast<State>(state);
                note(first + at, Conditional{&terms_[row], peak, sum, logs_[row + state] - logs_[row + former]});
            }
            if ((unpolled_ += logs_.size() * next.terms.size()) > ENTRIES_BETWEEN_POLLS) {
                unpolled_ = 0;
                if (!proceed_()) return false;
            }
        }
        return true;
    }

    void evaluate(const std::vector<Lookup>& functions, std::vector<double>& sums) {
        sums.assign(count_, 0);
        for (int first = 0; first < count_; first += BLOCK)
            for (const Lookup& function : functions)
                add(function, first, std::min(BLOCK, count_ - first), 1, &sums[first]);
    }

    void add(const Lookup& lookup, int first, int count, int size, double* logs) {
        std::uint32_t offsets[BLOCK];
        std::fill_n(offsets, count, 0);
        for (const auto& [variable, stride] : lookup.axes) {
            const State* states = columns_[variable].data() + first;
            const std::uint32_t step = stride;
            for (int at = 0; at < count; ++at) offsets[at] += step * states[at];
        }
        const double* table = lookup.logs;
        const std::size_t stride = lookup.stride;
        if (size == 2)
            for (int at = 0; at < count; ++at)
                logs[2 * at] += table[offsets[at]], logs[2 * at + 1] += table[offsets[at] + stride];
        else
            for (int at = 0; at < count; ++at)
                for (int state = 0; state < size; ++state) *logs++ += table[offsets[at] + state * stride];
    }

    int choose(const double* terms, int size, double sum) {
        const double point = random_.uniform() * sum;
        int chosen = 0;
        double below = 0;
        for (int state = 0; state + 1 < size; ++state) chosen += (below += terms[state]) <= point;
        return chosen;
    }

    // Multiplies the weights by the gains, and moves their mean into `log_mean_`. False if no weight is left.
    bool reweigh() {
        const double peak = std::ranges::max(gains_);
        if (peak == -INFINITY) return log_mean_ = peak, false;
        double sum = 0;
        for (int at = 0; at < count_; ++at) sum += weights_[at] *= std::exp(gains_[at] - peak);
        for (double& weight : weights_) weight = weight / sum * count_;
        log_mean_ += peak + std::log(sum / count_);
        return true;
    }

    bool is_uneven() const {
        return count_ < RESAMPLE_BELOW * std::inner_product(weights_.begin(), weights_.end(), weights_.begin(), 0.0);
    }

    // Systematic resampling. It evens the weights, and gives the ancestor of each new particle.
    std::vector<std::uint16_t> resample() {
        std::vector<std::uint16_t> ancestors(count_);
        int last = count_ - 1, ancestor = 0;
        while (weights_[last] == 0) --last;
        double reached = weights_[0];
        const double offset = random_.uniform();
        for (int at = 0; at < count_; ++at) {
            while (reached <= at + offset && ancestor < last) reached += weights_[++ancestor];
            ancestors[at] = static_cast<std::uint16_t>(ancestor);
        }
        std::ranges::fill(weights_, 1);
        return ancestors;
    }

    // Copies only the columns that are read after this position of the cutset. `restore_lineages` copies the others.
    void resample_lazily(std::size_t position) {
        Generation& generation = generations_.emplace_back(Generation{resample(), {}});
        std::erase_if(live_, [&](int variable) {
            const bool is_read = sampler_.last_read_[variable] > position;
            if (is_read) inherit(columns_[variable], generation.ancestors, spare_);
            else generation.left_behind.push_back(variable);
            return !is_read;
        });
    }

    void restore_lineages() {
        std::vector<std::uint16_t> lineage(count_);
        std::iota(lineage.begin(), lineage.end(), 0);
        for (; !generations_.empty(); generations_.pop_back()) {
            for (std::uint16_t& ancestor : lineage) ancestor = generations_.back().ancestors[ancestor];
            for (int variable : generations_.back().left_behind) inherit(columns_[variable], lineage, spare_);
        }
    }

    const Sampler& sampler_;
    const Proceed& proceed_;
    const int count_;
    ordering::Random random_;
    std::vector<std::vector<State>> columns_;
    std::vector<State> spare_;
    std::vector<double> weights_, gains_, totals_;  // for each particle
    std::vector<double> logs_, terms_;              // for each state of each particle of a block
    double log_mean_ = 0, largest_loss_ = 0;
    std::vector<int> live_;
    std::vector<Generation> generations_;
    std::size_t unpolled_ = 0;
};

Sampler::Sampler(const MiniBuckets& proposal, std::vector<Function> conditionals, bool marginals)
    : sizes_(proposal.sizes()),
      conditionals_(std::move(conditionals)),
      marginals_(marginals),
      last_read_(sizes_.size()),
      starts_{FIRST_MARGINAL},
      narrow_(std::ranges::all_of(sizes_, [](int size) { return size <= 256; })) {
    const std::vector<Function>& functions = proposal.functions();
    std::vector<std::vector<Lookup>> blankets(sizes_.size());
    const bool forward = !proposal.has_messages();
    for (const Function& function : functions)
        if (forward && function.scope.empty() && !function.logs.empty()) constant_ += function.logs[0];
    for (auto bucket = proposal.buckets().rbegin(); bucket != proposal.buckets().rend(); ++bucket) {
        Draw next{bucket->variable, {}, {}, 0, forward || bucket->parts.size() > 1};
        for (const MiniBucket& part : bucket->parts)
            for (int input : part.inputs)
                if (!functions[input].logs.empty()) next.terms.push_back(lookup(functions[input], next.variable));
        if (bucket->exact && !forward) {
            if (marginals) rest_.push_back(std::move(next));
            continue;
        }
        for (const MiniBucket& part : bucket->parts) {
            scale_ += part.scale;
            if (next.weighs && !forward) {
                next.messages.push_back(lookup(functions[part.message], NO_VARIABLE));
                next.scale += part.scale;
            }
            for (int input : part.inputs) {
                const Function& function = functions[input];
                if (function.logs.empty()) continue;
                for (int variable : function.scope) last_read_[variable] = cutset_.size();
                if (!proposal.is_exact(input)) continue;
                for (int variable : function.scope) blankets[variable].push_back(lookup(function, variable));
                tables_.push_back(lookup(function, NO_VARIABLE));
                strength_ += (span_of(function) - strength_) / tables_.size();
            }
        }
        cutset_.push_back(std::move(next));
    }
    for (const Draw& each : cutset_) sweep_.push_back({each.variable, std::move(blankets[each.variable]), {}});
    if (!marginals) return;
    for (const Function& table : conditionals_) rest_.push_back({table.scope[0], {lookup(table, table.scope[0])}, {}});
    for (int size : sizes_) starts_.push_back(starts_.back() + size);
}

Lookup Sampler::lookup(const Function& function, int variable) const {
    Lookup found{function.logs.data(), 0, {}};
    std::size_t stride = 1;
    for (int other : function.scope) {
        if (other == variable) found.stride = stride;
        else found.axes.emplace_back(other, static_cast<std::uint32_t>(stride));
        stride *= sizes_[other];
    }
    return found;
}

std::vector<double> Sampler::find_anchors(int particles, std::uint64_t seed, const Proceed& proceed) {
    auto found = narrow_ ? Population<std::uint8_t>(*this, particles, seed, proceed).good_assignments()
                         : Population<std::uint32_t>(*this, particles, seed, proceed).good_assignments();
    std::vector<double> logs;
    anchors_.clear();
    for (auto& [log, states] : found) logs.push_back(log), anchors_.push_back(anchor_at(std::move(states)));
    return logs;
}

Sampler::Anchor Sampler::anchor_at(std::vector<int> states) const {
    Anchor anchor{std::move(states), {}};
    std::vector<int> by_variable(sizes_.size());
    for (std::size_t at = 0; at < sweep_.size(); ++at) by_variable[sweep_[at].variable] = anchor.states[at];
    for (const Draw& each : sweep_) {
        const int size = sizes_[each.variable];
        std::vector<double>& logs = anchor.nearby.emplace_back(size);
        for (const Lookup& term : each.terms) {
            std::size_t offset = 0;
            for (const auto& [variable, stride] : term.axes) offset += std::size_t{stride} * by_variable[variable];
            for (int state = 0; state < size; ++state) logs[state] += term.logs[offset + state * term.stride];
        }
        const double sum = exponentiate(logs.data(), size).second + size * LEAST_NEARBY;
        for (double& entry : logs) entry = std::log((entry + LEAST_NEARBY) / sum);
    }
    return anchor;
}

bool Sampler::run(Method method, std::uint64_t seed, std::span<double> result, const Proceed& proceed) const {
    if (narrow_) return Population<std::uint8_t>(*this, method.particles, seed, proceed).run(method, result);
    return Population<std::uint32_t>(*this, method.particles, seed, proceed).run(method, result);
}

std::size_t Sampler::particle_bytes() const {
    const auto splits = std::ranges::count_if(cutset_, [](const Draw& each) { return each.weighs; });
    const std::size_t columns = cutset_.size() + rest_.size() + 1, generations = 1 + splits;
    return columns * (narrow_ ? 1 : 4) + generations * sizeof(std::uint16_t) + 5 * sizeof(double);
}

double Sampler::particle_reads(int sweeps) const {
    const double sweep = reads_of(sweep_, sizes_);
    return 1 + (sweeps ? sweeps * sweep : reads_of(cutset_, sizes_)) +
           (marginals_ ? sweep + reads_of(rest_, sizes_) : 0);
}

}  // namespace bucketwise::sampling
