#include "runtime/traceback.hpp"

#include <map>
#include <numeric>
#include <random>
#include <ranges>
#include <set>

namespace bucketwise {
namespace {

// The choice that one step leaves open: the states of the variables that it eliminates, given those of its result.
class Choice {
public:
    void open(const Run& run, int traced) { open(run, run.program().steps[run.program().traceback[traced]]); }

    void open(const Run& run, const Step& step) {
        const Program& program = run.program();
        a_ = run.table(step.a), b_ = run.table(step.b), logs_ = in_logs(run.domain);
        // The two scales are split evenly, since the first pass may have applied them to either operand.
        const auto half = [](const Scale& of) {
            return power_of_two(std::min(CEILING / 2 - exponent_of(of.top), 1023));
        };
        if (!logs_) scale_a_ = half(run.scales[step.a]), scale_b_ = half(run.scales[step.b]);
        given_.clear(), open_.clear(), visits_.clear(), ranked_.clear(), options = 1;
        for (Operand operand : {A, B}) {
            Index stride = 1;
            for (int variable : program.slots[operand == A ? step.a : step.b].scope | std::views::reverse) {
                const bool given = holds(program.slots[step.out].scope, variable);
                auto& axes = given ? given_ : open_;
                auto axis = std::ranges::find(axes, variable, &Open::variable);
                if (axis == axes.end()) {
                    axes.push_back({variable, int(program.sizes[variable]), {}});
                    axis = axes.end() - 1;
                    if (!given) options *= axis->size;
                }
                axis->stride[operand] = stride;
                stride *= axis->size;
            }
        }
    }

    using Context = std::pair<Index, Index>;

    // `states[variable * pitch]` is a variable's state.
    Context context(const int* states, Index pitch) const {
        Context at{};
        for (const Open& axis : given_) {
            const int state = states[axis.variable * pitch];
            at.first += state * axis.stride[A], at.second += state * axis.stride[B];
        }
        return at;
    }

    // Calls `visit(option, weight)` for every option. Weights are logarithms if the run's tables are.
    template <class Visit>
    void each(Context at, Visit visit) const {
        int digits[128];
        std::fill_n(digits, open_.size(), 0);
        for (Index option = 0; option < options; ++option) {
            visit(option, logs_ ? a_[at.first] + b_[at.second] : product(a_[at.first], b_[at.second]));
            for (std::size_t place = 0; place < open_.size(); ++place) {
                const Open& axis = open_[place];
                const int move = ++digits[place] < axis.size ? 1 : 1 - std::exchange(digits[place], 0);
                at.first += move * axis.stride[A], at.second += move * axis.stride[B];
                if (move == 1) break;
            }
        }
    }

    // The best option after `previous`, in the order of falling weight and then rising number.
    struct Option {
        Index number = -1;
        double weight = INFINITY;
    };
    Option after(Context at, Option previous) const {
        Option best{-1, zero()};
        each(at, [&](Index number, double weight) {
            const bool later = weight < previous.weight || (weight == previous.weight && number > previous.number);
            if (later && weight > best.weight) best = {number, weight};
        });
        return best;
    }

    // The same for a caller that will walk down the options of one context. A long list is sorted once.
    Option next_ranked(Context at, Option previous) {
        if (options <= MOST_SCANNED) return after(at, previous);
        const auto precedes = [](Option a, Option b) {
            return a.weight > b.weight || (a.weight == b.weight && a.number < b.number);
        };
        auto found = ranked_.find(at);
        if (found == ranked_.end()) {
            if (++visits_[at] <= SCANS_BEFORE_SORTING) return after(at, previous);
            found = ranked_.try_emplace(at).first;
            each(at, [&](Index number, double weight) {
                if (weight > zero()) found->second.push_back({number, weight});
            });
            std::ranges::sort(found->second, precedes);
        }
        const auto next = std::ranges::upper_bound(found->second, previous, precedes);
        return next == found->second.end() ? Option{-1, zero()} : *next;
    }

    double zero() const { return logs_ ? -INFINITY : 0; }

    double log_ratio(double weight, double to) const {
        if (logs_) return weight - to;
        return weight / to > 1e-300 ? std::log(weight / to) : std::log(weight) - std::log(to);
    }

    void take(Index option, int* states, Index pitch) const {
        for (const Open& axis : open_) states[axis.variable * pitch] = int(option % axis.size), option /= axis.size;
    }

    // `states[variable * pitch + row]` is a variable's state in one of the rows.
    void take_best(int* states, Index rows, Index pitch) const {
        for (int* row = states; row != states + rows; ++row)
            take(std::max<Index>(after(context(row, pitch), {}).number, 0), row, pitch);
    }

    Index options = 1;

private:
    // Whichever operand is the smaller is scaled last, so that a product that the first pass could form does not
    // vanish.
    double product(double a, double b) const {
        const double even = (a * scale_a_) * (b * scale_b_);
        if (std::min(a * scale_a_, b * scale_b_) > 1e-290 || a == 0 || b == 0) return even;
        int exponent_a, exponent_b;
        const double mantissa = std::frexp(a, &exponent_a) * std::frexp(b, &exponent_b);
        return std::ldexp(mantissa, exponent_a + exponent_b + exponent_of(scale_a_) + exponent_of(scale_b_));
    }

    struct Open {
        int variable, size;
        std::array<Index, 2> stride;
    };
    const double *a_ = nullptr, *b_ = nullptr;
    double scale_a_ = 1, scale_b_ = 1;
    bool logs_ = false;
    ShortList<Open, 8> given_, open_;

    static constexpr Index MOST_SCANNED = 128, SCANS_BEFORE_SORTING = 32;
    std::map<Context, int> visits_;
    std::map<Context, std::vector<Option>> ranked_;
};

// An assignment not yet written out: it follows `parent` down to one step, takes `option` there, and then the best.
struct Deviation {
    double gap;
    Index parent;
    int traced;
    Choice::Option option;

    bool operator<(const Deviation& other) const {
        return std::tuple(-gap, parent, traced) < std::tuple(-other.gap, other.parent, other.traced);
    }
};

}  // namespace

void choose(Run& run, const Step& step) {
    run.begin_choosing();
    const Index rows = Index(run.chosen.size() / run.states.size());
    Choice choice;
    choice.open(run, step);
    choice.take_best(run.chosen.data(), rows, rows);
}

void best_in_rows(const Run& run, int row_variable, Index rows, std::vector<int>& states) {
    const Index pitch = run.program().sizes[row_variable];
    if (states = run.chosen; !states.empty()) return;
    states.assign(run.program().sizes.size() * pitch, -1);
    std::iota(states.begin() + row_variable * pitch, states.begin() + (row_variable + 1) * pitch, 0);
    Choice choice;
    for (int traced = int(run.program().traceback.size()) - 1; traced >= 0; --traced)
        choice.open(run, traced), choice.take_best(states.data(), rows, pitch);
}

Ranked best_assignments(const Run& run, Index count, const std::function<void()>& poll) {
    if (!run.chosen.empty()) return {run.chosen, {0}};
    const Index width = Index(run.program().sizes.size());
    const int steps = int(run.program().traceback.size());
    std::vector<Choice> choices(count > 1 ? steps : 1);
    Ranked ranked;
    std::set<Deviation> waiting{{0, -1, steps, {}}};
    for (Index rank = 0; rank < count && !waiting.empty(); ++rank) {
        if (rank % 64 == 63) poll();
        const Deviation next = waiting.extract(waiting.begin()).value();
        ranked.gaps.push_back(next.gap);
        ranked.states.resize((rank + 1) * width, -1);
        int* states = ranked.states.data() + rank * width;
        if (next.parent >= 0) std::copy_n(ranked.states.data() + next.parent * width, width, states);

        const std::size_t room = count - rank - 1;
        for (int traced = std::min(next.traced, steps - 1); traced >= 0; --traced) {
            Choice& choice = choices[count > 1 ? traced : 0];
            if (rank == 0) choice.open(run, traced);
            const Choice::Context context = choice.context(states, 1);
            const Choice::Option taken = traced == next.traced ? next.option : choice.next_ranked(context, {});
            if (taken.number < 0) return {};  // the value is zero
            choice.take(taken.number, states, 1);
            if (room == 0) continue;
            const Choice::Option rival = choice.next_ranked(context, taken);
            if (rival.number < 0) continue;
            const Deviation deviation{next.gap + choice.log_ratio(rival.weight, taken.weight), rank, traced, rival};
            if (waiting.size() >= room && !(deviation < *waiting.rbegin())) continue;
            waiting.insert(deviation);
            if (waiting.size() > room) waiting.erase(std::prev(waiting.end()));
        }
    }
    return ranked;
}

Enumeration::Enumeration(const Run& run) : run(run), states_(run.program().sizes.size(), -1) {}

std::vector<int> Enumeration::take(Index count) {
    const std::size_t steps = run.program().traceback.size();
    std::vector<Choice> choices(steps);  // the last step first
    for (std::size_t depth = 0; depth < steps; ++depth) choices[depth].open(run, int(steps - 1 - depth));
    std::vector<int> rows;
    while (count > 0) {
        if (std::exchange(begun_, true)) {
            while (!untried_.empty() && untried_.back().empty()) untried_.pop_back();
            if (untried_.empty()) break;
            choices[untried_.size() - 1].take(untried_.back().back(), states_.data(), 1);
            untried_.back().pop_back();
        }
        if (untried_.size() == steps) {
            rows.insert(rows.end(), states_.begin(), states_.end()), --count;
            continue;
        }
        const Choice& choice = choices[untried_.size()];
        std::vector<Index>& options = untried_.emplace_back();
        choice.each(choice.context(states_.data(), 1), [&](Index option, double weight) {
            if (weight > choice.zero()) options.push_back(option);
        });
        std::ranges::reverse(options);
    }
    return rows;
}

std::vector<int> draw_assignments(const Run& run, Index count, std::uint64_t seed, const std::function<void()>& poll) {
    std::vector<int> states(run.program().sizes.size() * count, -1);
    std::mt19937_64 random(seed);
    std::vector<std::pair<Choice::Context, Index>> draws(count);
    std::vector<double> cumulative;
    Choice choice;
    for (int traced = int(run.program().traceback.size()) - 1; traced >= 0; --traced) {
        poll();
        choice.open(run, traced);
        for (Index draw = 0; draw < count; ++draw) draws[draw] = {choice.context(&states[draw], count), draw};
        if (choice.options > 32) std::ranges::sort(draws);  // so that draws in one context share its distribution
        cumulative.resize(choice.options);
        for (Index at = 0; at < count; ++at) {
            const auto& [context, draw] = draws[at];
            if (at == 0 || context != draws[at - 1].first) {
                choice.each(context, [&](Index option, double weight) { cumulative[option] = weight; });
                if (in_logs(run.domain))
                    for (const double top = std::ranges::max(cumulative); double& weight : cumulative)
                        weight = std::exp(weight - top);
                std::partial_sum(cumulative.begin(), cumulative.end(), cumulative.begin());
            }
            const double target = double(random() >> 11) * 0x1p-53 * cumulative.back();
            const Index option = std::ranges::upper_bound(cumulative, target) - cumulative.begin();
            choice.take(std::min(option, choice.options - 1), &states[draw], count);
        }
    }
    return states;
}

}  // namespace bucketwise
