#include "counting/search.hpp"

#include <algorithm>
#include <type_traits>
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

Shared::Shared(const Formula& formula, double bytes, const Parameters& parameters, Pacer& pacer_)
    : incidence(formula),
      cache(parameters.cache_memory * bytes),
      pacer(pacer_),
      table_memory(parameters.component_memory * bytes),
      eager(parameters.eager_counter) {
    if (!formula.asked.empty()) asked.resize(formula.variables());
    for (Literal literal : formula.asked)
        if (literal >= 0) asked[variable_of(literal)] = true;
}

template <class Number>
ComponentSearch<Number>::ComponentSearch(Shared& shared, const Sat& sat)
    : shared_(shared),
      incidence_(shared.incidence),
      sat_(sat),
      splitter_(incidence_),
      frames_(1),
      probabilities_(2 * shared.asked.size()) {
    for (const SoftClause& clause : incidence_.formula.soft) weights_.emplace_back().set(clause.weight);
    restart();
}

template <class Number>
void ComponentSearch<Number>::restart() {
    sat_.backtrack(0);
    depth_ = 0;
    parts_.clear();
    top().component = splitter_.whole();
    split();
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
    if (component.variables.size() == 1) count_alone(component, number_);
    else if (shared_.cache.find(component.key, result_)) unpack(result_, component, number_);
    else return enter(component);
    top().product.multiply(number_);
}

// Propagation leaves a variable alone only with soft clauses.
template <class Number>
void ComponentSearch<Number>::count_alone(const Component& component, Number& value) {
    const int variable = component.variables[0];
    Number& if_false = other_;
    value.set(1), if_false.set(1);
    for (int clause : component.clauses) {
        const bool fails_if_false = std::ranges::binary_search(incidence_.literals(clause), positive(variable));
        (fails_if_false ? if_false : value).multiply(weights_[clause - incidence_.first_soft]);
    }
    if constexpr (std::is_same_v<Number, Real>) {
        Real total = value;
        total.add(if_false);
        if (!shared_.asked.empty()) set_probabilities(variable, value.over(total), if_false.over(total));
    }
    value.add(if_false);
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

    const std::uint64_t notice = busy_slot(shared_, component.key).load(std::memory_order_relaxed);
    const Literal taken = Literal(notice & 0x7FFFFFFF);
    frame.is_announced = notice >> 32 == component.key.high >> 32 &&
                         std::ranges::count(component.variables, variable_of(taken)) &&
                         incidence_.formula.counted[variable_of(taken)];
    frame.literal = frame.is_announced ? negation(taken) : choose(component);
    begin_branch();
}

// The variable that is highest in the decomposition, in most clauses and in most recent conflicts. Its value in the
// solver's model comes first, since that branch needs no new model.
template <class Number>
Literal ComponentSearch<Number>::choose(const Component& component) {
    const std::vector<int>& frequencies = splitter_.frequencies(component);
    int best = 0;
    double highest = -1;
    for (std::size_t at = 0; at < frequencies.size(); ++at) {
        const int variable = component.variables[at];
        const double score = shared_.priorities[variable] + frequencies[at] + sat_.activity(variable);
        if (incidence_.formula.counted[variable] && (score > highest || (score == highest && variable < best)))
            highest = score, best = variable;
    }
    return sat_.in_model(best);
}

template <class Number>
void ComponentSearch<Number>::begin_branch() {
    Frame& frame = top();
    if (frame.is_announced && shared_.cache.find(frame.component.key ^ incidence_.literal_keys[frame.literal], result_))
        unpack(result_, frame.component, frame.product);
    else if (sat_.assume(frame.literal) && sat_.solve() == Verdict::satisfiable) split();
    else frame.product.set(0);
}

template <class Number>
void ComponentSearch<Number>::split() {
    Frame& frame = top();
    splitter_.split(frame.component, sat_.values(), parts_);
    frame.product.set(1);
    frame.product.shift(
        std::ranges::count_if(splitter_.unconstrained, [&](int v) { return incidence_.formula.counted[v]; }));
    for (int clause : splitter_.falsified) frame.product.multiply(weights_[clause - incidence_.first_soft]);
    if (shared_.asked.empty()) return;
    for (int variable : splitter_.unconstrained) set_probabilities(variable, 0.5, 0.5);
    for (int variable : splitter_.assigned)
        set_probabilities(variable, sat_.holds(positive(variable)), !sat_.holds(positive(variable)));
}

template <class Number>
void ComponentSearch<Number>::end_branch() {
    Frame& frame = top();
    sat_.backtrack(frame.level);
    if (!frame.is_second) {
        pack(frame.product, frame.component, frame.first);
        if (frame.is_announced)
            shared_.cache.store(frame.component.key ^ incidence_.literal_keys[frame.literal], frame.first);
        frame.is_second = true, frame.literal = negation(frame.literal);
        if (last_gain_ > frame.began) frame.expected = std::max(frame.expected, steps() - frame.began);
        return begin_branch();
    }

    if (!frame.first.empty()) {
        const std::uint32_t* words = frame.first.data();
        Number& first = number_;
        first.read(words);
        other_ = frame.product;
        frame.product.add(first);
        if constexpr (std::is_same_v<Number, Real>) {
            const bool any = !shared_.asked.empty();
            const double first_share = any ? first.over(frame.product) : 0,
                         share = any ? other_.over(frame.product) : 0;
            for (int variable : asked_in(frame.component)) {
                for (Literal literal : {positive(variable), negation(positive(variable))}) {
                    double in_first;
                    take(words, in_first);
                    probabilities_[literal] = first_share * in_first + share * probabilities_[literal];
                }
            }
        }
    }
    pack(frame.product, frame.component, result_);
    shared_.cache.store(frame.component.key, result_);
    --depth_;
    top().product.multiply(frame.product);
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
        frame.is_announced = true;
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
    for (int variable = 0; variable < formula.variables() && !shared_.asked.empty(); ++variable)
        if (shared_.asked[variables[variable]])
            formula.asked.insert(formula.asked.end(), {positive(variable), negation(positive(variable))});

    const double allowed = double(searched_steps) * STEP_SECONDS / ADVANTAGE;
    Elimination elimination(formula, allowed, shared_.table_memory, shared_.pacer);
    const bool done = elimination.run(number_, result_);
    const std::int64_t cost = planning_steps(component) + std::int64_t(elimination.spent / STEP_SECONDS);
    elimination_steps_ += cost;
    if (done) {
        ++eliminations_;
        if (double(searched_steps) > ADVANTAGE * double(cost)) last_gain_ = steps();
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
    unpack(result, frame.component, frame.product);
    if (!is_whole) return;
    frame.is_second = true, frame.first.clear();
    end_branch();
}

// A part that is not counted yet weighs at least as much as the solver's model of it.
template <class Number>
double ComponentSearch<Number>::log_lower_bound() const {
    const auto log_weight = [&](const Component& component) {
        double sum = 0;
        const auto holds = [&](Literal literal) { return sat_.in_model(variable_of(literal)) == literal; };
        for (int clause : component.clauses)
            if (clause >= incidence_.first_soft && std::ranges::none_of(incidence_.literals(clause), holds))
                sum += weights_[clause - incidence_.first_soft].log();
        return sum;
    };
    double bound = 0;
    for (std::size_t depth = depth_ + 1, end = parts_.size(); depth-- > 0; end = frames_[depth].parts) {
        const Frame& frame = frames_[depth];
        bound += frame.product.log();
        for (std::size_t part = frame.parts; part < end; ++part) bound += log_weight(parts_[part]);
        if (!frame.is_second || frame.first.empty()) continue;
        Number first;
        const std::uint32_t* words = frame.first.data();
        first.read(words);
        const double high = std::max(bound, first.log()), low = std::min(bound, first.log());
        bound = std::isfinite(low) ? high + std::log1p(std::exp(low - high)) : high;
    }
    return bound;
}

template <class Number>
const std::vector<int>& ComponentSearch<Number>::asked_in(const Component& component) {
    asked_.clear();
    if (shared_.asked.empty()) return asked_;
    for (int variable : component.variables)
        if (shared_.asked[variable]) asked_.push_back(variable);
    if (!std::ranges::is_sorted(asked_)) std::ranges::stable_sort(asked_);
    splitter_.steps += 3 * asked_.size();
    return asked_;
}

template <class Number>
void ComponentSearch<Number>::pack(const Number& value, const Component& component, Words& result) {
    result.clear();
    value.write(result);
    for (int variable : asked_in(component))
        append(result, std::array{probabilities_[positive(variable)], probabilities_[negation(positive(variable))]});
}

template <class Number>
void ComponentSearch<Number>::unpack(const Words& result, const Component& component, Number& value) {
    const std::uint32_t* words = result.data();
    value.read(words);
    for (int variable : asked_in(component))
        take(words, probabilities_[positive(variable)]), take(words, probabilities_[negation(positive(variable))]);
}

template <class Number>
void ComponentSearch<Number>::set_probabilities(int variable, double if_true, double if_false) {
    probabilities_[positive(variable)] = if_true, probabilities_[negation(positive(variable))] = if_false;
}

template class ComponentSearch<Real>;
template class ComponentSearch<Natural>;

}  // namespace bucketwise::counting
