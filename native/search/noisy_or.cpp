#include "search/noisy_or.hpp"

#include <algorithm>
#include <cmath>

#include "search/network.hpp"

namespace bucketwise::search {
namespace {

// A smaller weight is raised to this, so that no product of four underflows. That can only lower a bound.
constexpr double LEAST_WEIGHT = 1e-75;
constexpr std::size_t MOST_POINTS = 1 << 20;  // in all hulls of one function
constexpr std::size_t FEW_POINTS = 16;        // one hull may always have this many
constexpr double LEVEL = 1 - 1e-14;           // rounding can make a level stretch fall this much

double raised(double weight) { return weight > 0 ? std::max(weight, LEAST_WEIGHT) : 0; }

double weight_of(double cost) { return cost == 0 ? 1 : cost < FORBIDDEN ? std::max(std::exp(-cost), LEAST_WEIGHT) : 0; }

}  // namespace

NoisyOr::State NoisyOr::State::of_cause(double term) { return {term, weight_of(term), raised(-std::expm1(-term))}; }

NoisyOr::Ends NoisyOr::ends(const State& output_state) const {
    return {output_state.absent ? finish[0] : FORBIDDEN, output_state.present ? finish[1] : FORBIDDEN};
}

double NoisyOr::cost(double sum, Ends ends) const {
    if (ends[0] == ends[1]) return ends[0];
    const double absent = ends[0] + (start + sum);
    return ends[1] == FORBIDDEN ? absent : cost_of_sum(absent, ends[1] - std::log(-std::expm1(-(start + sum))));
}

// The ratio of two states' weights is monotone in the sum, so it is greatest at one end of the sum's range.
double least_output_rise(const Network& network, const Table& table, const double* messages, int from, int to) {
    const NoisyOr& rule = network.noisy[table.noisy];
    const int* firsts = &network.first_message[table.first_axis];
    double least = 0, most = 0;
    for (int position = 0; position < table.arity; ++position) {
        double low = FORBIDDEN, high = 0;
        for (int at = firsts[position]; at < firsts[position + 1]; ++at)
            if (const double term = rule.states[at - firsts[0]].term; messages[at] < FORBIDDEN)
                low = std::min(low, term), high = std::max(high, term);
        least += low, most += high;
    }
    const NoisyOr::State* own = &rule.states[firsts[rule.output] - firsts[0]];
    const auto rise = [&](double sum) {
        const double found = rule.cost(sum, rule.ends(own[to])) - rule.cost(sum, rule.ends(own[from]));
        return std::isnan(found) ? -FORBIDDEN : found + own[to].cost - own[from].cost;
    };
    const double found = std::min(rise(least), rise(most));
    return found < FORBIDDEN ? found : -FORBIDDEN;
}

void NoisyMarginals::begin(const Network& network, const double* messages, bool forward) {
    network_ = &network, messages_ = messages, forward_ = forward;
    if (cursors_.size() < network.noisy.size()) cursors_.resize(network.noisy.size());
    later_.clear(), points_.assign(1, {1, 0});
    for (const Table& table : network.tables) {
        if (table.noisy < 0) continue;
        const auto leak = NoisyOr::State::of_cause(network.noisy[table.noisy].start);
        Cursor& cursor = cursors_[table.noisy];
        cursor.points.assign(1, {leak.absent, leak.present});
        cursor.earlier = {0, 1, 0}, cursor.passed = 0, cursor.later = later_.size();
        later_.resize(later_.size() + table.arity);
        Hull hull{0, 1, 0};
        for (int turn = table.arity - 1; turn >= 0; --turn) {
            later_[cursor.later + turn] = hull;
            if (turn > 0)
                hull = extended(table, forward ? turn : table.arity - 1 - turn, points_.data(), hull, points_);
        }
    }
}

// The hull with one more axis, appended to `out`.
NoisyMarginals::Hull NoisyMarginals::extended(const Table& table, int position, const Point* points, Hull hull,
                                              std::vector<Point>& out) {
    const Network& network = *network_;
    const NoisyOr& rule = network.noisy[table.noisy];
    const int first = network.first_message[table.first_axis + position];
    const std::span causes(&rule.states[first - network.first_message[table.first_axis]],
                           network.size(network.axes[table.first_axis + position]));
    const std::span<const Point> before(points + hull.first, hull.count);
    merged_.clear();
    const bool is_cause = position != rule.output;  // the output leaves the hull as it is
    double lowest = is_cause ? FORBIDDEN : 0;
    if (!is_cause) merged_.assign(before.begin(), before.end());
    for (std::size_t state = 0; is_cause && state < causes.size(); ++state)
        lowest = std::min(lowest, causes[state].cost + messages_[first + state]);
    for (std::size_t state = 0; is_cause && lowest < FORBIDDEN && state < causes.size(); ++state) {
        const NoisyOr::State& cause = causes[state];
        const double weight = weight_of(cause.cost + messages_[first + state] - lowest);
        if (weight == 0) continue;
        mapped_.clear();
        for (const auto [absent, present] : before)
            mapped_.push_back({weight * absent * cause.absent, weight * (present + absent * cause.present)});
        spare_.resize(merged_.size() + mapped_.size());
        std::ranges::merge(merged_, mapped_, spare_.begin(), std::greater(), &Point::absent, &Point::absent);
        merged_.swap(spare_);
    }

    // Where a present effect is worth at least an absent one, so is any weight that moves over to it.
    const double moved = rule.output < 0 && rule.finish[1] <= rule.finish[0];
    const auto worth = [&](const Point& point) { return point.absent + moved * point.present; };
    const auto keep_hull = [&] {
        std::size_t count = 0;
        for (const Point point : merged_) {
            if (count > 0 && point.present <= merged_[count - 1].present) continue;
            for (; count > 0; --count) {
                const Point &last = merged_[count - 1], &prior = merged_[count - (count > 1 ? 2 : 1)];
                const bool is_inside = count > 1 && (prior.absent - last.absent) * (point.present - last.present) >=
                                                        (last.absent - point.absent) * (last.present - prior.present);
                if (!is_inside && worth(point) < worth(last)) break;
            }
            merged_[count++] = point;
        }
        merged_.resize(count);
    };
    // Too many points give way to the outer corner of each two.
    for (keep_hull(); merged_.size() > std::max(FEW_POINTS, MOST_POINTS / table.arity); keep_hull()) {
        for (std::size_t at = 0; at < merged_.size(); at += 2)
            merged_[at / 2] = {merged_[at].absent, merged_[std::min(at + 1, merged_.size() - 1)].present};
        merged_.resize((merged_.size() + 1) / 2);
    }
    if (merged_.empty()) return {out.size(), 0, FORBIDDEN};
    const double scale = std::max(merged_.front().absent, merged_.back().present);
    bool is_raised = false;
    for (Point& point : merged_) {
        point = {raised(point.absent / scale), raised(point.present / scale)};
        is_raised |= point.absent == LEAST_WEIGHT || point.present == LEAST_WEIGHT;
    }
    if (is_raised) keep_hull();
    out.insert(out.end(), merged_.begin(), merged_.end());
    return {out.size() - merged_.size(), merged_.size(), hull.cost + lowest - std::log(scale)};
}

void NoisyMarginals::marginal(const Table& table, int position, double* out) {
    const Network& network = *network_;
    const NoisyOr& rule = network.noisy[table.noisy];
    Cursor& cursor = cursors_[table.noisy];
    const int turn = forward_ ? position : table.arity - 1 - position;
    for (; cursor.passed < turn; ++cursor.passed) {
        const int passed = forward_ ? cursor.passed : table.arity - 1 - cursor.passed;
        passed_.swap(cursor.points), cursor.points.clear();
        cursor.earlier = extended(table, passed, passed_.data(), cursor.earlier, cursor.points);
    }
    const Hull& later = later_[cursor.later + turn];
    const int* firsts = &network.first_message[table.first_axis];
    const auto states_of = [&](int axis) {
        return std::span(rule.states).subspan(firsts[axis] - firsts[0], firsts[axis + 1] - firsts[axis]);
    };
    const double* own = messages_ + firsts[position];
    for (const NoisyOr::State& state : states_of(position)) {
        double found = FORBIDDEN;
        if (*own++ == FORBIDDEN) {
            *out++ = FORBIDDEN;
            continue;
        }
        if (position == rule.output) found = least(cursor, later, {}, rule.ends(state));
        else if (rule.output < 0) found = least(cursor, later, state, rule.finish);
        else
            for (const double* message = messages_ + firsts[rule.output];
                 const NoisyOr::State& end : states_of(rule.output))
                if (const double added = end.cost + *message++; added < FORBIDDEN)
                    found = std::min(found, added + least(cursor, later, state, rule.ends(end)));
        *out++ = found + state.cost;
    }
}

// As the later point moves along its hull, the best earlier point moves one way along its own.
double NoisyMarginals::least(const Cursor& cursor, const Hull& later, const NoisyOr::State& cause,
                             NoisyOr::Ends finish) const {
    const double lowest = std::min(finish[0], finish[1]);
    if (lowest == FORBIDDEN || cursor.earlier.count == 0 || later.count == 0) return FORBIDDEN;
    const double if_absent = weight_of(finish[0] - lowest), if_present = weight_of(finish[1] - lowest);
    const std::span<const Point> earlier(cursor.points);
    double best = 0;
    std::size_t at = 0;
    for (const auto [absent, present] : std::span(points_).subspan(later.first, later.count)) {
        const double one = if_absent * cause.absent * absent + if_present * (cause.present * absent + present);
        const double other = if_present * (absent + present);
        const auto value = [&](std::size_t place) {
            return one * earlier[place].absent + other * earlier[place].present;
        };
        double top = value(at);
        for (std::size_t next = at + 1; next < earlier.size() && value(next) >= LEVEL * top; ++next)
            if (value(next) > top) top = value(at = next);
        for (std::size_t next = at; next-- > 0 && value(next) >= LEVEL * top;)
            if (value(next) > top) top = value(at = next);
        best = std::max(best, top);
    }
    return lowest + cursor.earlier.cost + later.cost - std::log(best);
}

}  // namespace bucketwise::search
