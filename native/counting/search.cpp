#include "counting/search.hpp"

#include <algorithm>
#include <utility>

namespace bucketwise::counting {

namespace {

constexpr std::int64_t MEETING_STEPS = 50'000, MEETING_STEPS_PER_FRAME = 300;  // between looks at other threads' work

std::atomic<std::uint64_t>& busy_slot(Shared& shared, const Key& key) {
    return shared.busy[key.low % shared.busy.size()];
}

constexpr double STEP_SECONDS = Pacer::STEP_SECONDS;
// Elimination is first considered when a search has taken this many times as long as its planning.
constexpr int PATIENCE = 3;
// It must be this many times quicker than the search so far, since it leaves no parts in the cache.
constexpr double ADVANTAGE = 2;
// After an attempt that fails, the search goes on for so many times what the attempt cost.
constexpr int PLANNING_PAUSE = 15, ANNEALING_PAUSE = 6;
// A frame waits for this share of a failed attempt's forecast, since more time also buys a better order.
constexpr double RETRY_SHARE = 0.125, LONGEST_WAIT = 50;
constexpr int EAGER_PERIOD = 7;  // decisions

// About what it takes to tabulate and order a component.
std::int64_t planning_steps(const Component& component) {
    return 3000 + std::int64_t(600 * component.variables.size() + 200 * component.clauses.size());
}

}  // namespace

Shared::Shared(const Formula& formula, double cache_bytes, double table_bytes, bool eager, Pacer& pacer)
    : incidence(formula), cache(cache_bytes), pacer(pacer), table_memory(table_bytes), eager(eager) {}

template <class Number>
ComponentSearch<Number>::ComponentSearch(Shared& shared, const Sat& sat)
    : shared_(shared),
      incidence_(shared.incidence),
      sat_(sat),
      splitter_(incidence_),
      literal_weights_(incidence_.formula.literal_weights<Number>()),
      frames_(1) {
    for (const SoftClause* clause : incidence_.numbered_soft) weights_.emplace_back(clause->weight);
    for (int variable = 0; variable < incidence_.formula.variables(); ++variable)
        free_weights_.push_back(free_weight(literal_weights_, variable));
    restart();
}

template <class Number>
void ComponentSearch<Number>::restart() {
    sat_.backtrack(0);
    depth_ = 0;
    parts_.clear();
    top().component = splitter_.whole();
    top().assigned.clear();
    split(true);
}

template <class Number>
bool ComponentSearch<Number>::run(std::int64_t more_steps) {
    for (const std::int64_t limit = steps() + more_steps; steps() < limit;) {
        if (parts_.size() > top().parts) {
            const Component part = parts_.back();
            parts_.pop_back();
            count(part);
        } else if (depth_ > 0) {
            end_branch();
        } else {
            return true;
        }
        if (steps() < next_meeting_) continue;
        const std::int64_t own_steps = steps() - sat_.steps();  // the solver reports its own
        shared_.pacer.spend(own_steps - std::exchange(paced_steps_, own_steps));
        if (shared_.halted) break;
        meet_others();
        eliminate_slow_component();
        next_meeting_ = is_eager() ? 0 : steps() + MEETING_STEPS + MEETING_STEPS_PER_FRAME * std::int64_t(depth_);
    }
    return false;
}

// Multiplies the branch in hand by one of its parts, or begins to count that.
template <class Number>
void ComponentSearch<Number>::count(const Component& component) {
    const auto is_counted = [&](int variable) { return incidence_.formula.counted[variable]; };
    if (std::ranges::none_of(component.variables, is_counted)) return;
    if (component.variables.size() == 1 && !shared_.trace) return count_alone(component);
    if (shared_.cache.find(component.key, result_)) multiply(top(), result_);
    else enter(component);
}

// Propagation leaves a variable alone only with soft clauses.
template <class Number>
void ComponentSearch<Number>::count_alone(const Component& component) {
    const Literal literal = positive(component.variables[0]);
    Number if_true = literal_weights_[literal], if_false = literal_weights_[negation(literal)];
    for (int clause : component.clauses) {
        const bool fails_if_false = std::ranges::binary_search(incidence_.literals(clause), literal);
        (fails_if_false ? if_false : if_true).multiply(weights_[clause - incidence_.first_soft]);
    }
    if_true.add(if_false);
    top().product.multiply(if_true);
}

template <class Number>
void ComponentSearch<Number>::enter(const Component& component) {
    ++decisions_;
    if (++depth_ == frames_.size()) frames_.emplace_back();
    Frame& frame = top();
    frame.component = component, frame.level = sat_.level(), frame.parts = parts_.size(), frame.is_second = false;

    frame.began = steps(), frame.due = PATIENCE * planning_steps(component);
    const Frame& parent = frames_[depth_ - 1];
    frame.expected = 2 * component.variables.size() > parent.component.variables.size() ? parent.expected : 0;
    if (frame.expected >= frame.due && eliminate(depth_, frame.expected)) return;
    if (is_eager() && decisions_ % EAGER_PERIOD == 0 && eliminate(depth_, EAGER_STEPS)) return;
    frame.expected /= 2;

    const Literal taken = taken_by_other(component);
    frame.is_announced = taken != NEVER;
    frame.literal = frame.is_announced ? negation(taken) : choose(component);
    begin_branch();
}

// The branch that a thread has announced for this component, or NEVER.
template <class Number>
Literal ComponentSearch<Number>::taken_by_other(const Component& component) const {
    const std::uint64_t notice = busy_slot(shared_, component.key).load(std::memory_order_relaxed);
    const Literal taken = Literal(notice & 0x7FFFFFFF);
    const bool is_meant = notice >> 32 == component.key.high >> 32 &&
                          std::ranges::count(component.variables, variable_of(taken)) &&
                          incidence_.formula.counted[variable_of(taken)];
    return is_meant ? taken : NEVER;
}

// The variable that is highest in the decomposition, in most clauses and in most recent conflicts. Its value in the
// solver's model comes first, since that branch needs no new model.
template <class Number>
Literal ComponentSearch<Number>::choose(const Component& component) {
    const std::vector<int>& frequencies = splitter_.frequencies(component, sat_.values());
    int best = 0;
    double highest = -1;
    for (std::size_t at = 0; at < frequencies.size(); ++at) {
        const int variable = component.variables[at];
        const double score =
            shared_.priorities[variable] + double(frequencies[at]) / Splitter::FREQUENCY_UNIT + sat_.activity(variable);
        if (incidence_.formula.counted[variable] && (score > highest || (score == highest && variable < best)))
            highest = score, best = variable;
    }
    return sat_.in_model(best);
}

template <class Number>
void ComponentSearch<Number>::begin_branch() {
    Frame& frame = top();
    const Key key = frame.component.key ^ incidence_.literal_keys[frame.literal];
    frame.path = frames_[depth_ - 1].path ^ incidence_.literal_keys[frame.literal];
    if (frame.is_announced && shared_.cache.find(key, result_)) return replace(frame, result_);
    if (!sat_.assume(frame.literal) || sat_.solve() != Verdict::satisfiable)
        return frame.product.set(0), frame.items.clear();
    const bool follows = frame.is_announced && shared_.cache.find(split_key(frame), frame.assigned);
    split(follows);
    if (frame.is_announced && !follows) shared_.cache.store(split_key(frame), frame.assigned);
}

// The path is part of it, since a hidden literal may be implied by blocked clauses, which another path need not have.
template <class Number>
Key ComponentSearch<Number>::split_key(const Frame& frame) const {
    const Key& branch = incidence_.literal_keys[frame.literal];
    const Key path{frame.path.high, frame.path.low};  // swapped, so that it cannot cancel the branch's key
    return frame.component.key ^ branch ^ path;
}

// If it `follows`, it splits by the frame's `assigned` literals, which the branch implies, and by no others.
template <class Number>
void ComponentSearch<Number>::split(bool follows) {
    Frame& frame = top();
    if (follows) {
        for (Literal literal : frame.assigned)
            if (!sat_.holds(literal)) sat_.assume(literal);
        followed_.assign(sat_.values(), sat_.values() + literal_weights_.size());
        for (int variable : frame.component.variables)
            followed_[positive(variable)] = followed_[negation(positive(variable))] = 0;
        for (Literal literal : frame.assigned) followed_[literal] = 1, followed_[negation(literal)] = -1;
    }
    splitter_.split(frame.component, follows ? followed_.data() : sat_.values(), parts_);
    frame.product.set(1);
    std::int64_t doublings = 0;
    for (int variable : splitter_.unconstrained) {
        if (!incidence_.units[variable].empty()) frame.product.multiply(free_weights_[variable]);
        else doublings += incidence_.formula.counted[variable];
    }
    frame.product.shift(doublings);
    const auto holding = [&](int variable) { return positive(variable) ^ !sat_.holds(positive(variable)); };
    for (int variable : splitter_.assigned)
        if (!incidence_.units[variable].empty()) frame.product.multiply(literal_weights_[holding(variable)]);
    for (int clause : splitter_.falsified) frame.product.multiply(weights_[clause - incidence_.first_soft]);

    frame.assigned.clear();
    if (shared_.is_shared)
        for (int variable : splitter_.assigned) frame.assigned.push_back(holding(variable));

    if (!shared_.trace) return;
    frame.items.clear();
    for (int variable : splitter_.assigned)
        if (shared_.trace->follows(variable)) frame.items.push_back({Trace::LITERAL, holding(variable)});
    for (int variable : splitter_.unconstrained)
        if (shared_.trace->follows(variable)) frame.items.push_back({Trace::FREE, variable});
    for (int clause : splitter_.falsified)
        if (const int asked = incidence_.soft(clause).asked; asked >= 0)
            frame.items.push_back({Trace::FALSIFIED, asked});
}

template <class Number>
void ComponentSearch<Number>::end_branch() {
    Frame& frame = top();
    sat_.backtrack(frame.level);
    if (!frame.is_second) {
        pack(frame, frame.first);
        if (frame.is_announced)
            shared_.cache.store(frame.component.key ^ incidence_.literal_keys[frame.literal], frame.first);
        frame.is_second = true, frame.literal = negation(frame.literal);
        if (last_gain_ > frame.began) frame.expected = std::max(frame.expected, steps() - frame.began);
        return begin_branch();
    }

    if (!frame.first.empty()) {
        const std::uint32_t* words = frame.first.data();
        number_.read(words);
        if (shared_.trace)
            frame.items = {
                shared_.trace->either(int(*words), shared_.trace->all(frame.product.rounded(), frame.items))};
        frame.product.add(number_);
    }
    pack(frame, result_);
    shared_.cache.store(frame.component.key, result_);
    --depth_;
    multiply(top(), result_);
}

// Announces the open components, and takes any result that another thread has found for one of them.
template <class Number>
void ComponentSearch<Number>::meet_others() {
    for (std::size_t depth = 1; depth <= depth_ && shared_.has_company; ++depth) {
        Frame& frame = frames_[depth];
        const Key& key = frame.component.key;
        if (shared_.cache.find(key, result_)) return abandon(depth, result_, true);
        if (shared_.cache.find(key ^ incidence_.literal_keys[frame.literal], result_))
            return abandon(depth, result_, false);
        if (!frame.is_announced && taken_by_other(frame.component) != NEVER) {
            // Both began it at once, and perhaps on different variables. This one begins again, and so follows.
            sat_.backtrack(frame.level);
            parts_.resize(frame.parts), parts_.push_back(frame.component);
            depth_ = depth - 1;
            return;
        }
        if (!std::exchange(frame.is_announced, true) && (depth < depth_ || parts_.size() > frame.parts))
            shared_.cache.store(split_key(frame), frame.assigned);
        busy_slot(shared_, key).store((key.high >> 32 << 32) | frame.literal, std::memory_order_relaxed);
    }
}

// A component is eliminated once its search has taken longer than that will, so it never costs much more than the
// quicker of the two. Outer components are wider than inner ones, so a failure rules out those around it. The
// attempts go in turn to the outermost that is left, which would gain most, and to the middle one.
template <class Number>
void ComponentSearch<Number>::eliminate_slow_component() {
    if (steps() < next_attempt_) return;
    std::vector<std::size_t> ready;
    for (std::size_t depth = 1; depth <= depth_; ++depth)
        if (steps() - frames_[depth].began >= frames_[depth].due) ready.push_back(depth);
    if (ready.empty()) return;
    const std::size_t depth = ready[++attempts_ % 2 ? ready.size() / 2 : 0];
    const std::int64_t before = steps();
    if (eliminate(depth, before - frames_[depth].began)) return;
    next_attempt_ =
        steps() + PLANNING_PAUSE * planning_steps(frames_[depth].component) + ANNEALING_PAUSE * (steps() - before);
}

// Gives a frame its result by elimination, if that is clearly quicker than a search of so many steps.
template <class Number>
bool ComponentSearch<Number>::eliminate(std::size_t depth, std::int64_t searched_steps) {
    const Component& component = frames_[depth].component;
    std::vector<int> variables(component.variables.begin(), component.variables.end());
    std::ranges::sort(variables);
    Formula formula = residual(incidence_, component, variables);

    const double allowed = double(searched_steps) * STEP_SECONDS / ADVANTAGE;
    Trace* const trace = shared_.trace ? &*shared_.trace : nullptr;
    Elimination elimination(formula, allowed, trace && trace->for_draws, shared_.table_memory, shared_.pacer);
    const bool done = elimination.run(number_);
    const std::int64_t cost = planning_steps(component) + std::int64_t(elimination.spent / STEP_SECONDS);
    elimination_steps_ += cost;
    if (done) {
        ++eliminations_;
        if (double(searched_steps) > ADVANTAGE * double(cost)) last_gain_ = steps();
        result_.clear();
        number_.write(result_);
        if (trace) result_.push_back(trace->eliminated(number_.rounded(), elimination, formula, allowed));
        abandon(depth, result_, true);
        return true;
    }
    const double soonest = std::clamp(elimination.needed, 1.2 * allowed, 2 * allowed);
    const double wait = std::clamp(RETRY_SHARE * elimination.needed, soonest, LONGEST_WAIT * allowed);
    // The outermost frame keeps its own turn: a poor order of an inner one must not hide that the whole is narrow.
    for (std::size_t outer = std::min<std::size_t>(depth, 2); outer <= depth; ++outer)
        frames_[outer].due = std::max(frames_[outer].due, std::int64_t(ADVANTAGE * wait / STEP_SECONDS));
    return false;
}

// Drops the work within a frame, given the result of its whole component or of its branch in hand.
template <class Number>
void ComponentSearch<Number>::abandon(std::size_t depth, const Words& result, bool is_whole) {
    depth_ = depth;
    Frame& frame = top();
    parts_.resize(frame.parts);
    replace(frame, result);
    if (!is_whole) return;
    frame.is_second = true, frame.first.clear();
    end_branch();
}

// What is not counted yet weighs at least as much as the solver's model of it, and at most as much as if it had no
// hard clause.
template <class Number>
double ComponentSearch<Number>::log_bound(bool upper) const {
    const auto holds = [&](Literal literal) { return sat_.model_has(literal); };
    const auto log_uncounted = [&](const Component& component, int but = -1) {
        double sum = 0;
        for (int variable : component.variables)
            if (incidence_.formula.counted[variable] && variable != but)
                sum += (upper ? free_weights_[variable] : literal_weights_[sat_.in_model(variable)]).log();
        for (int clause : component.clauses) {
            if (clause < incidence_.first_soft) continue;
            const double weight = incidence_.soft(clause).weight;
            if (upper ? weight > 1 : std::ranges::none_of(incidence_.literals(clause), holds)) sum += std::log(weight);
        }
        return sum;
    };
    double bound = 0;
    for (std::size_t depth = depth_ + 1, end = parts_.size(); depth-- > 0; end = frames_[depth].parts) {
        const Frame& frame = frames_[depth];
        bound += frame.product.log();
        for (std::size_t part = frame.parts; part < end; ++part) bound += log_uncounted(parts_[part]);
        double other = -INFINITY;
        if (frame.is_second && !frame.first.empty()) {
            Number first;
            const std::uint32_t* words = frame.first.data();
            first.read(words);
            other = first.log();
        } else if (upper && depth > 0 && !frame.is_second) {
            other = log_uncounted(frame.component, variable_of(frame.literal)) +
                    literal_weights_[negation(frame.literal)].log();
        }
        const double high = std::max(bound, other), low = std::min(bound, other);
        bound = std::isfinite(low) ? high + std::log1p(std::exp(low - high)) : high;
    }
    return bound;
}

template <class Number>
void ComponentSearch<Number>::pack(Frame& frame, Words& result) {
    result.clear();
    frame.product.write(result);
    if (shared_.trace) result.push_back(shared_.trace->all(frame.product.rounded(), frame.items));
}

template <class Number>
void ComponentSearch<Number>::multiply(Frame& frame, const Words& result) {
    const std::uint32_t* words = result.data();
    number_.read(words);
    frame.product.multiply(number_);
    if (shared_.trace) frame.items.push_back({Trace::PART, int(*words)});
}

template <class Number>
void ComponentSearch<Number>::replace(Frame& frame, const Words& result) {
    frame.product.set(1), frame.items.clear();
    multiply(frame, result);
}

template class ComponentSearch<Real>;
template class ComponentSearch<Natural>;

}  // namespace bucketwise::counting
