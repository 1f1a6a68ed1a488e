// Counting by search with component caching (Bacchus, Dalmao and Pitassi 2003; Sang and others 2004).
//
// A branch is entered only when the solver has a model of it, as in d4 (Lagniez and Marquis 2017). So no component is
// ever counted beside one that has no model, and no learned clause can make a cached value wrong.
//
// Every thread searches the whole formula, and they share the cache. One that meets another in a component takes the
// other branch, and each leaves a component as soon as the cache has its value. One that follows another into a branch
// splits it by the other's implied literals. Its own learned clauses would give other parts, and they would never meet.
#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <optional>

#include "counting/components.hpp"
#include "counting/elimination.hpp"
#include "counting/trace.hpp"
#include "sat/sat.hpp"

namespace bucketwise::counting {

// What the threads of one search have in common.
struct Shared {
    Shared(const Formula& formula, double cache_bytes, double table_bytes, bool eager, Pacer& pacer);

    const Incidence incidence;
    std::optional<Trace> trace;  // where more than the value is wanted
    Cache cache;
    Pacer& pacer;
    std::vector<double> priorities;  // by variable, from a decomposition
    TableMemory table_memory;
    const bool eager;          // at first, threads meet at every step and components are eliminated at once
    bool is_shared = false;    // whether more threads may join
    bool has_company = false;  // whether more than one thread searches
    std::atomic<bool> halted = false;
    // For components that take long, by key: more bits of the key, and the literal of a branch that is in hand.
    std::array<std::atomic<std::uint64_t>, 1 << 12> busy{};
};

template <class Number>
class ComponentSearch {
public:
    // `sat` has a model of the formula.
    ComponentSearch(Shared& shared, const Sat& sat);

    // Goes on until the value is known, and then returns true; or until it has taken `steps` more, or is halted.
    bool run(std::int64_t steps);
    void restart();
    void meet_others();  // `run` calls it often

    const Sat& sat() const { return sat_; }
    std::int64_t steps() const { return sat_.steps() + splitter_.steps + elimination_steps_; }
    std::int64_t eliminations() const { return eliminations_; }
    double log_bound(bool upper) const;  // on the value, from what has been counted so far

    const Number& value() const { return frames_[0].product; }
    Trace::Items& items() { return frames_[0].items; }

private:
    // A component that is being counted.
    struct Frame {
        Component component;
        Literal literal;    // of the branch in hand
        Key path;           // of the literals of all branches down to this one
        int level;          // the solver's, before the branch
        std::size_t parts;  // where the branch's uncounted parts begin in `parts_`
        bool is_second;
        bool is_announced;        // to other threads, so that its branches are cached too
        Number product;           // of the branch's weight and its parts so far
        std::int64_t began, due;  // in steps: when the count began, and after how many more elimination is tried
        std::int64_t expected;    // steps for the branch in hand, where elimination has paid in a like one; or 0
        Words assigned;           // the literals by which the branch in hand was split, if others may join
        Trace::Items items;       // of the branch in hand, if there is a trace
        Words first;              // the result of the first branch
    };

    static constexpr std::int64_t EAGER_STEPS = 300'000;

    bool is_eager() const { return shared_.eager && steps() < EAGER_STEPS; }
    Frame& top() { return frames_[depth_]; }
    void count(const Component& component);
    void count_alone(const Component& component);
    void enter(const Component& component);
    Literal choose(const Component& component);
    void begin_branch();
    void split(bool follows);
    Key split_key(const Frame& frame) const;
    Literal taken_by_other(const Component& component) const;
    void end_branch();
    void eliminate_slow_component();
    bool eliminate(std::size_t depth, std::int64_t searched_steps);
    void abandon(std::size_t depth, const Words& result, bool is_whole);

    // A result is a value, and then its node in the trace if there is one.
    void pack(Frame& frame, Words& result);
    void multiply(Frame& frame, const Words& result);
    void replace(Frame& frame, const Words& result);

    Shared& shared_;
    const Incidence& incidence_;
    Sat sat_;
    Splitter splitter_;
    std::vector<Number> weights_;                         // of the numbered soft clauses
    std::vector<Number> literal_weights_, free_weights_;  // by literal; and by variable, the sum of its two
    std::deque<Frame> frames_;  // the first is the whole formula, with one branch; those past `depth_` are spare
    std::size_t depth_ = 0;
    std::vector<Component> parts_;
    std::int64_t decisions_ = 0, next_meeting_ = 0, paced_steps_ = 0;
    std::int64_t elimination_steps_ = 0, attempts_ = 0, eliminations_ = 0;
    std::int64_t last_gain_ = 0;     // when an elimination last cost far less than the search before it
    std::int64_t next_attempt_ = 0;  // at elimination; each that fails puts off the next

    Words result_;
    std::vector<std::int8_t> followed_;  // values by literal, as the thread that is followed had them
    Number number_;
};

extern template class ComponentSearch<Real>;
extern template class ComponentSearch<Natural>;

}  // namespace bucketwise::counting
