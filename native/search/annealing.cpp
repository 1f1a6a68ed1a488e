#include "search/annealing.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace bucketwise::search {
namespace {

constexpr double NEGLIGIBLE = 10;  // times the temperature
constexpr int MOST_QUENCHES = 8;
constexpr double HOTTEST = 0.5;   // the first temperature, divided by a large rise in cost from one move
constexpr double COLDEST = 0.25;  // the last temperature, divided by a small one

bool is_accepted(double rise, double temperature, ordering::Random& random) {
    return rise < 0 || (rise < NEGLIGIBLE * temperature && random.uniform() < 0.95 * std::exp(-rise / temperature));
}

}  // namespace

Annealer::Annealer(const Network& network, double most) : network_(network), strides_(network.axes.size()) {
    for (const auto* costs : {&network.unary, &network.values})
        for (double cost : *costs)
            if (cost < FORBIDDEN) most_ = std::max(most_, cost);
    most_ = most_ > 0 ? std::min(1.5 * most_, most) : 1;
    for (const Table& table : network.tables)
        has_exclusions_ |= table.arity == 2 && std::ranges::count(network.costs(table), FORBIDDEN);
    for (const Holder& holder : network.holders)
        strides_[network.tables[holder.table].first_axis + holder.position] = holder.after;
}

void Annealer::reset(States states) {
    states_ = std::move(states), cost_ = 0;
    fields_.clear(), offsets_.clear();
    for (double cost : network_.unary) fields_.push_back(std::min(cost, most_));
    for (const Table& table : network_.tables) offsets_.push_back(network_.offset(table, states_));
    for (int variable = 0; variable < network_.count(); ++variable)
        for (const Holder& holder : network_.holding(variable)) {
            const double* line = &network_.values[offsets_[holder.table] - states_[variable] * holder.after];
            for (int state = 0; state < network_.size(variable); ++state)
                fields_[network_.first_state[variable] + state] += std::min(line[state * holder.after], most_);
        }
    work_ += 3.0 * network_.first_message.back();
}

void Annealer::move(int variable, int state) {
    const int old = std::exchange(states_[variable], state);
    cost_ += fields_[network_.first_state[variable] + state] - fields_[network_.first_state[variable] + old];
    const double most = most_;
    for (const Holder& holder : network_.holding(variable)) {
        const Table& table = network_.tables[holder.table];
        const std::ptrdiff_t shift = std::ptrdiff_t(state - old) * holder.after;
        for (int axis = table.first_axis; axis < table.first_axis + table.arity; ++axis) {
            const int other = network_.axes[axis], stride = strides_[axis], size = network_.size(other);
            if (other == variable) continue;
            const double *from = &network_.values[offsets_[holder.table] - states_[other] * stride], *to = from + shift;
            double* field = &fields_[network_.first_state[other]];
            for (int each = 0; each < size; ++each)
                field[each] += std::min(to[each * stride], most) - std::min(from[each * stride], most);
            work_ += 5 + size;
        }
        offsets_[holder.table] += shift;
    }
}

// There is none unless a neighbour's present state forbids this one.
Annealer::Ejection Annealer::ejection(int variable, int state) {
    const double* own = &fields_[network_.first_state[variable]];
    Ejection best;
    for (const Holder& holder : network_.holding(variable)) {
        const Table& table = network_.tables[holder.table];
        const double *before = &network_.values[offsets_[holder.table]],
                     *after = before + (state - states_[variable]) * holder.after;
        work_ += 3;
        if (table.arity > 2 || *after < FORBIDDEN) continue;
        const int axis = table.first_axis + 1 - holder.position, other = network_.axes[axis], old = states_[other];
        const double* field = &fields_[network_.first_state[other]];
        // The neighbour's costs as they will be once this variable has moved.
        const auto cost = [&](int each) {
            const std::ptrdiff_t at = (each - old) * strides_[axis];
            return field[each] + std::min(after[at], most_) - std::min(before[at], most_);
        };
        const double first = own[state] - own[states_[variable]] - cost(old);
        for (int each = 0; each < network_.size(other); ++each)
            if (const double rise = first + cost(each); each != old && rise < best.rise) best = {other, each, rise};
        work_ += 2.0 * network_.size(other);
        break;
    }
    return best;
}

bool Annealer::try_ejection(int variable, double temperature, ordering::Random& random) {
    const int size = network_.size(variable);
    if (size == 1) return false;
    const int state = (states_[variable] + 1 + random.below(size - 1)) % size;
    const Ejection found = ejection(variable, state);
    if (!is_accepted(found.rise, temperature, random)) return false;
    move(variable, state), move(found.variable, found.state);
    return true;
}

// Metropolis for two states, and the heat bath for more. True if some variable moved.
bool Annealer::sweep(double temperature, ordering::Random& random) {
    bool moved = false;
    for (int variable = 0; variable < network_.count(); ++variable) {
        const double* field = &fields_[network_.first_state[variable]];
        const int size = network_.size(variable), old = states_[variable];
        int state = old;
        if (size == 2) {
            if (is_accepted(field[1 - old] - field[old], temperature, random)) state = 1 - old;
        } else {
            const double* least = std::min_element(field, field + size);
            if (*least < field[old]) state = int(least - field);
            double total = 0;
            for (int each = 0; each < size; ++each)
                if (const double rise = field[each] - *least; rise < NEGLIGIBLE * temperature) {
                    const double weight = rise > 0 ? std::exp(-rise / temperature) : 1;
                    if (total += weight; total == weight || random.uniform() * total < weight) state = each;
                }
        }
        if (state != old) move(variable, state), moved = true;
        for (int tried = 0; has_exclusions_ && tried <= size / 4; ++tried)
            moved |= try_ejection(variable, temperature, random);
    }
    work_ += 8.0 * network_.count() + 2.0 * fields_.size();
    if (cost_ < best_cost_ && sweeps_left_ <= half_) best_cost_ = cost_, best_ = states_;
    return moved;
}

void Annealer::quench(ordering::Random& random) {
    for (int pass = 0; pass < MOST_QUENCHES && sweep(0, random); ++pass) {
    }
}

// The temperatures span the rises of single moves from a local minimum.
void Annealer::start(States states, int sweeps, double warmth, ordering::Random& random) {
    reset(std::move(states));
    best_ = states_, best_cost_ = 0;
    quench(random);
    std::vector<double> rises;
    for (int variable = 0; variable < network_.count(); ++variable) {
        const double* field = &fields_[network_.first_state[variable]];
        double least = FORBIDDEN;
        for (int state = 0; state < network_.size(variable); ++state)
            for (double rise :
                 {field[state] - field[states_[variable]], has_exclusions_ ? ejection(variable, state).rise : 0})
                if (rise > 1e-9 * most_) least = std::min(least, rise);
        if (least < FORBIDDEN) rises.push_back(least);
    }
    if (rises.empty()) rises.push_back(most_);
    std::ranges::sort(rises);
    temperature_ = warmth * HOTTEST * rises[rises.size() * 3 / 4];
    cooling_ = std::pow(std::min(COLDEST * rises[rises.size() / 10] / temperature_, 0.3), 1.0 / sweeps);
    sweeps_left_ = sweeps, half_ = sweeps / 2;
}

bool Annealer::advance(double budget, double& work, ordering::Random& random) {
    work += std::exchange(work_, 0);
    for (; sweeps_left_ > 0 && work_ < budget; temperature_ *= cooling_) {
        if (sweeps_left_-- == 1) quench(random);
        else sweep(temperature_, random);
        // The first half of the run is forgotten, since an assignment unlike its start is of use even if it is worse.
        if (sweeps_left_ > half_) best_cost_ = FORBIDDEN;
    }
    work += std::exchange(work_, 0);
    return sweeps_left_ == 0;
}

}  // namespace bucketwise::search
