// The inner loops of dual decomposition: a table's least entry for each state of one axis, with the others' messages.
#pragma once

#include <array>
#include <cmath>
#include <utility>

#include "search/network.hpp"

namespace bucketwise::search {

using Rooms = std::array<std::vector<double>, 2>;  // working space

// Compilers make branches of the scalar forms of these minima, and do not vectorise them.
using Pair = double __attribute__((vector_size(16)));

inline Pair pair_at(const double* first) { return Pair{first[0], first[1]}; }

struct Hard {
    template <class Number>
    Number operator()(Number one, Number other) const {
        return one < other ? one : other;
    }
};

// A minimum whose corner is rounded by a parabola. It is never above the true one, which is all that a bound needs.
struct Soft {
    explicit Soft(double temperature) : width(temperature), curve(0.25 / temperature) {}

    Pair operator()(Pair one, Pair other) const {
        const Pair least = one < other ? one : other, near = least + width - (one > other ? one : other);
        const Pair overlap = near > 0 ? near : 0;
        return least - overlap * curve * overlap;
    }
    double operator()(double one, double other) const { return (*this)(Pair{one, one}, Pair{other, other})[0]; }

    double width, curve;
};

// For each combination of states of the axes from `first` up to `last`, the sum of their messages.
inline const double* message_sums(const Network& network, const double* messages, int first, int last,
                                  std::vector<double>& room) {
    static constexpr double NOTHING = 0;
    if (first == last) return &NOTHING;
    const double* sums = messages + network.first_message[last - 1];
    if (first + 1 == last) return sums;
    std::size_t length = network.size(network.axes[last - 1]), total = length;
    for (int axis = first; axis < last - 1; ++axis) total *= network.size(network.axes[axis]);
    if (room.size() < total) room.resize(total);
    for (int axis = last - 2; axis >= first; --axis) {
        const double* message = messages + network.first_message[axis];
        const int size = network.size(network.axes[axis]);
        for (int state = size - 1; state >= 0; --state)
            for (std::size_t at = 0; at < length; ++at) room[state * length + at] = sums[at] + message[state];
        sums = room.data(), length *= size;
    }
    return sums;
}

// The messages of the axes before a holder's and after it.
inline std::pair<const double*, const double*> other_messages(const Network& network, const double* messages,
                                                              const Holder& holder, Rooms& rooms) {
    const Table& table = network.tables[holder.table];
    static constexpr double NOTHING = 0;
    if (table.arity == 2) {
        const double* other = messages + network.first_message[table.first_axis + 1 - holder.position];
        return holder.position ? std::pair(other, &NOTHING) : std::pair(&NOTHING, other);
    }
    const int axis = table.first_axis + holder.position;
    return {message_sums(network, messages, table.first_axis, axis, rooms[0]),
            message_sums(network, messages, axis + 1, table.first_axis + table.arity, rooms[1])};
}

// For a table whose variables all have two states, and for both states of one of them. The recursion unrolls.
template <int ARITY, int POSITION, int AXIS, class Minimum>
inline Pair least_of_binary(const double* values, const double* messages, Minimum minimum) {
    if constexpr (AXIS == ARITY) return Pair{values[0], values[1 << (ARITY - 1 - POSITION)]};
    else if constexpr (AXIS == POSITION) return least_of_binary<ARITY, POSITION, AXIS + 1>(values, messages, minimum);
    else
        return minimum(
            least_of_binary<ARITY, POSITION, AXIS + 1>(values, messages, minimum) + messages[2 * AXIS],
            least_of_binary<ARITY, POSITION, AXIS + 1>(values + (1 << (ARITY - 1 - AXIS)), messages, minimum) +
                messages[2 * AXIS + 1]);
}

template <int ARITY, int POSITION = 0, class Minimum>
inline Pair binary_marginal(const double* values, const double* messages, int position, Minimum minimum) {
    if constexpr (POSITION + 1 < ARITY)
        if (position != POSITION) return binary_marginal<ARITY, POSITION + 1>(values, messages, position, minimum);
    return least_of_binary<ARITY, POSITION, 0>(values, messages, minimum);
}

// For each of two rows, the least sum of an entry and its counterpart in `added`.
template <class Minimum>
inline Pair least_sums(const double* one, const double* other, const double* added, int length, Minimum minimum) {
    if (length == 1) return Pair{*one, *other} + *added;
    Pair first = pair_at(one) + pair_at(added), second = pair_at(other) + pair_at(added);
    int at = 2;
    for (; at + 4 <= length; at += 4) {
        const Pair low = pair_at(added + at), high = pair_at(added + at + 2);
        first = minimum(first, minimum(pair_at(one + at) + low, pair_at(one + at + 2) + high));
        second = minimum(second, minimum(pair_at(other + at) + low, pair_at(other + at + 2) + high));
    }
    Pair least = minimum(Pair{first[0], second[0]}, Pair{first[1], second[1]});
    for (; at < length; ++at) least = minimum(least, Pair{one[at], other[at]} + added[at]);
    return least;
}

// For each of some pairs of columns, the least sum of an entry and its row's number in `added`.
template <int PAIRS, class Minimum>
inline void least_rows(const double* values, int stride, const double* added, int rows, double* out, Minimum minimum) {
    Pair least[PAIRS];
    for (int at = 0; at < PAIRS; ++at) least[at] = pair_at(values + 2 * at) + added[0];
    for (int row = 1; row < rows; ++row) {
        values += stride;
        if (added[row] == FORBIDDEN) continue;
        for (int at = 0; at < PAIRS; ++at) least[at] = minimum(least[at], pair_at(values + 2 * at) + added[row]);
    }
    for (int at = 0; at < PAIRS; ++at) out[2 * at] = least[at][0], out[2 * at + 1] = least[at][1];
}

// What `out` gets for a dead state is unspecified.
template <class Minimum>
inline void marginal(const Network& network, const double* messages, const Holder& holder, int size,
                     double* __restrict out, Minimum minimum, Rooms& rooms) {
    const Table& table = network.tables[holder.table];
    const double* values = &network.values[table.first_value];
    if (table.arity <= 5 && table.size == std::size_t(1) << table.arity) {
        const double* first = messages + holder.message - 2 * holder.position;
        const Pair least = table.arity == 2   ? binary_marginal<2>(values, first, holder.position, minimum)
                           : table.arity == 3 ? binary_marginal<3>(values, first, holder.position, minimum)
                           : table.arity == 4 ? binary_marginal<4>(values, first, holder.position, minimum)
                                              : binary_marginal<5>(values, first, holder.position, minimum);
        out[0] = least[0], out[1] = least[1];
        return;
    }
    const auto [before, after] = other_messages(network, messages, holder, rooms);
    const double* own = messages + holder.message;
    const int length = holder.after, stride = size * length;
    // Two states at a time. Of an odd number, the last but one is taken twice.
    if (length == 1 && size > 1) {
        int state = 0;
        for (; state + 8 <= size; state += 8)
            least_rows<4>(values + state, stride, before, holder.before, out + state, minimum);
        for (; state < size; state += 2) {
            const int first = std::min(state, size - 2);
            least_rows<1>(values + first, stride, before, holder.before, out + first, minimum);
        }
        return;
    }
    for (int state = 0; state < size; ++state) {
        if (own[state] == FORBIDDEN) continue;
        const int first = state, second = state + 1 < size ? ++state : state;
        Pair least = {FORBIDDEN, FORBIDDEN};
        for (int row = 0; row < holder.before; ++row) {
            if (before[row] == FORBIDDEN) continue;
            const double* start = values + std::ptrdiff_t(row) * stride;
            const Pair sums =
                before[row] + least_sums(start + first * length, start + second * length, after, length, minimum);
            least = row == 0 ? sums : minimum(least, sums);
        }
        out[first] = least[0], out[second] = least[1];
    }
}

}  // namespace bucketwise::search
