#include "search/dual.hpp"

#include <algorithm>
#include <type_traits>

#include "search/marginals.hpp"

namespace bucketwise::search {
namespace {

constexpr int MOST_COMPARED_STATES = 32;  // of a summed variable; comparing each with each is quadratic

// To a multiple of `quantum`, which is 0 or a power of two. Adding a large number rounds the lower bits away.
double rounded_down(double cost, double quantum) {
    const double large = 0x1.8p52 * quantum, nearest = (cost + large) - large;
    return nearest - (nearest > cost ? quantum : 0);
}

// The least that a table's cost rises from one state of a holder's variable to another, over the live states of the
// others. Where `from` is forbidden and `to` is not, that is `if_freed`.
double least_rise(const Network& network, const double* messages, const Holder& holder, int size, int from, int to,
                  double if_freed, Rooms& rooms) {
    if (const Table& table = network.tables[holder.table]; table.noisy >= 0)
        return holder.position == network.noisy[table.noisy].output
                   ? least_output_rise(network, table, messages, from, to)
                   : -FORBIDDEN;
    const auto [before, after] = other_messages(network, messages, holder, rooms);
    const double* values = &network.values[network.tables[holder.table].first_value];
    double least = FORBIDDEN;
    for (int row = 0; row < holder.before; ++row, values += size * holder.after) {
        if (before[row] == FORBIDDEN) continue;
        for (int at = 0; at < holder.after; ++at) {
            const double old = values[from * holder.after + at], next = values[to * holder.after + at];
            if (after[at] < FORBIDDEN && next < FORBIDDEN)
                least = std::min(least, old < FORBIDDEN ? next - old : if_freed);
        }
    }
    return least;
}

}  // namespace

Dual::Dual(const Network& network)
    : bound(network.constant),
      messages(network.first_message.back()),
      beliefs(network.unary.size()),
      offsets(network.count()),
      own_(network.unary),
      marginals_(messages.size()),
      last_(network.tables.size(), -1) {
    for (int variable = 0; network.has_sums && variable < network.count(); ++variable)
        if (network.summed[variable]) allow_for_sum(network, variable);
}

// Lowers the costs of a summed variable's states so far that the best of them covers their sum.
//
// The largest term stands for the sum, and each other term is at most as large, and at most as the tables allow. Or
// else one state stands for the sum wherever it is not forbidden, and the largest of the rest does elsewhere. That is
// tighter where all the rest are small beside it, as for a rare cause that is either needed or unlikely.
void Dual::allow_for_sum(const Network& network, int variable) {
    const int size = network.size(variable);
    const double* unary = &network.unary[network.first_state[variable]];
    double* own = &own_[network.first_state[variable]];
    const auto ratio = [&](int from, int to, bool unless_forbidden) {
        if (unary[from] == FORBIDDEN) return FORBIDDEN;
        double rise = unary[to] - unary[from];
        for (const Holder& holder : network.holding(variable)) {
            // Whether a state is forbidden must not depend on another summed variable.
            const auto scope = network.scope(network.tables[holder.table]);
            const bool alone = std::ranges::count_if(scope, [&](int other) { return network.summed[other]; }) == 1;
            const double more = least_rise(network, messages.data(), holder, size, from, to,
                                           unless_forbidden && alone ? FORBIDDEN : -FORBIDDEN, rooms_);
            if (more == -FORBIDDEN) return FORBIDDEN;
            rise += more;
        }
        return std::exp(-rise);
    };

    int leader = -1;
    double led = 2;
    for (int state = 0; size <= MOST_COMPARED_STATES && state < size; ++state) {
        double terms = 1;
        for (int other = 0; other < size && terms < led; ++other)
            if (other != state) terms += ratio(state, other, true);
        if (terms < led) leader = state, led = terms;
    }
    for (int state = 0; state < size; ++state) {
        double terms = state == leader ? led : size <= MOST_COMPARED_STATES ? 1 : size;
        for (int other = 0; state != leader && size <= MOST_COMPARED_STATES && other < size; ++other)
            if (other != state && other != leader) terms += std::min(1.0, ratio(state, other, false));
        own[state] -= std::log(terms);
    }
    bound += offsets[variable] = *std::min_element(own, own + size);
}

template <int SIZE, class Minimum>
void Dual::update(const Network& network, NoisyMarginals& noisy_marginals, int variable, double cutoff, double quantum,
                  Minimum minimum) {
    const int size = SIZE ? SIZE : network.size(variable);
    double* __restrict belief = &beliefs[network.first_state[variable]];
    const double* own = &own_[network.first_state[variable]];
    for (int state = 0; state < size; ++state) {
        dead -= belief[state] == FORBIDDEN;
        belief[state] = belief[state] == FORBIDDEN ? FORBIDDEN : own[state];
    }
    int earlier = 0, later = 0;
    for (const Holder& holder : network.holding(variable)) {
        double* least = &marginals_[holder.message];
        if (const Table& table = network.tables[holder.table]; table.noisy >= 0) {
            noisy_marginals.marginal(table, holder.position, least);
        } else if (std::exchange(last_[holder.table], variable) != variable) {
            marginal(network, messages.data(), holder, size, least, minimum, rooms_);
            if constexpr (std::is_same_v<Minimum, Soft>)
                for (int state = 0; state < size; ++state) least[state] = rounded_down(least[state], quantum);
        }
        for (int state = 0; state < size; ++state) belief[state] += least[state];
        earlier += holder.before > 1, later += holder.after > 1;
    }
    const double least = *std::min_element(belief, belief + size);
    bound += least - std::exchange(offsets[variable], least);
    if (!(bound < cutoff)) {
        bound = FORBIDDEN;
        return;
    }

    // Only the tables that the pass has yet to finish get a share, which carries the cost along.
    double few[SIZE ? SIZE : 1];
    if (!SIZE && int(shares_.size()) < size) shares_.resize(size);
    double* __restrict shares = SIZE ? few : shares_.data();
    const double part = 1.0 / std::max({earlier, later, 1}),
                 gap = network.summed[variable] ? FORBIDDEN : cutoff - bound;
    int gone = 0;
    for (int state = 0; state < size; ++state) {
        if ((belief[state] -= least) >= gap) belief[state] = FORBIDDEN, ++gone;
        shares[state] = rounded_down(belief[state] * part, quantum);
    }
    dead += gone;
    for (const Holder& holder : network.holding(variable)) {
        double* __restrict message = &messages[holder.message];
        const double* marginal = &marginals_[holder.message];
        const double given = (forward_ ? holder.after : holder.before) > 1;
        if (gone)
            for (int state = 0; state < size; ++state)
                message[state] = belief[state] == FORBIDDEN ? FORBIDDEN : given * shares[state] - marginal[state];
        else
            for (int state = 0; state < size; ++state) message[state] = given * shares[state] - marginal[state];
    }
}

void Dual::sweep(const Network& network, NoisyMarginals& noisy_marginals, double cutoff, double quantum,
                 double temperature) {
    if (std::exchange(softened_, temperature > 0) && temperature == 0) std::ranges::fill(last_, -1);
    if (!network.noisy.empty()) noisy_marginals.begin(network, messages.data(), forward_);
    const auto pass = [&](auto minimum) {
        for (int turn = 0, count = network.count(); turn < count && bound < FORBIDDEN; ++turn) {
            const int variable = forward_ ? turn : count - 1 - turn;
            if (network.size(variable) == 2) update<2>(network, noisy_marginals, variable, cutoff, quantum, minimum);
            else update<0>(network, noisy_marginals, variable, cutoff, quantum, minimum);
        }
    };
    if (temperature > 0) pass(Soft(temperature));
    else pass(Hard());
    forward_ = !forward_;
}

void Dual::extrapolate(std::vector<double>& earlier, double momentum, double quantum) {
    if (earlier.empty()) earlier = messages;
    for (std::size_t at = 0; at < messages.size(); ++at) {
        const double message = messages[at], leap = message + rounded_down(momentum * (message - earlier[at]), quantum);
        earlier[at] = message, messages[at] = std::abs(leap) < FORBIDDEN ? leap : message;
    }
    std::ranges::fill(last_, -1);
}

int Dual::best_state(const Network& network, int variable) const {
    const double* belief = &beliefs[network.first_state[variable]];
    return int(std::min_element(belief, belief + network.size(variable)) - belief);
}

std::vector<int> Dual::live_states(const Network& network, int variable) const {
    std::vector<int> live;
    for (int state = 0; state < network.size(variable); ++state)
        if (beliefs[network.first_state[variable] + state] < FORBIDDEN) live.push_back(state);
    return live;
}

void Dual::remove(const Network& network, int variable, int state) {
    dead += std::exchange(beliefs[network.first_state[variable] + state], FORBIDDEN) < FORBIDDEN;
    for (const Holder& holder : network.holding(variable))
        messages[holder.message + state] = FORBIDDEN, last_[holder.table] = -1;
}

void Dual::remove_dominated(const Network& network) {
    for (int variable = 0; variable < network.count(); ++variable) {
        if (network.summed[variable]) continue;
        const int first = network.first_state[variable], size = network.size(variable),
                  best = best_state(network, variable);
        for (int state = 0; state < size; ++state) {
            if (state == best || beliefs[first + state] == FORBIDDEN) continue;
            // A table's least rise is at most the rise of its marginal, so the sum only falls from here.
            double rise = network.unary[first + state] - network.unary[first + best], hope = beliefs[first + state];
            for (const Holder& holder : network.holding(variable)) {
                const double more = least_rise(network, messages.data(), holder, size, best, state, -FORBIDDEN, rooms_);
                rise += more;
                hope += more - (marginals_[holder.message + state] - marginals_[holder.message + best]);
                if (hope < -1e-9) {
                    rise = -FORBIDDEN;
                    break;
                }
            }
            if (rise >= 0) remove(network, variable, state);
        }
    }
}

States Dual::rounded(const Network& network, NoisyMarginals& noisy_marginals) const {
    std::vector<double> held = messages, costs, least;
    Rooms rooms;
    States states(network.count());
    if (!network.noisy.empty()) noisy_marginals.begin(network, held.data(), forward_);
    for (int turn = 0, count = network.count(); turn < count; ++turn) {
        const int variable = forward_ ? turn : count - 1 - turn, first = network.first_state[variable],
                  size = network.size(variable);
        costs.resize(size), least.resize(size);
        for (int state = 0; state < size; ++state)
            costs[state] = beliefs[first + state] == FORBIDDEN ? FORBIDDEN : own_[first + state];
        for (const Holder& holder : network.holding(variable)) {
            if (const Table& table = network.tables[holder.table]; table.noisy >= 0)
                noisy_marginals.marginal(table, holder.position, least.data());
            else marginal(network, held.data(), holder, size, least.data(), Hard(), rooms);
            if (std::ranges::min(least) == FORBIDDEN) continue;
            for (int state = 0; state < size; ++state) costs[state] += least[state];
        }
        const auto best = std::ranges::min_element(costs);
        states[variable] = *best < FORBIDDEN ? int(best - costs.begin()) : best_state(network, variable);
        for (const Holder& holder : network.holding(variable))
            for (int state = 0; state < size; ++state)
                if (state != states[variable]) held[holder.message + state] = FORBIDDEN;
    }
    return states;
}

}  // namespace bucketwise::search
