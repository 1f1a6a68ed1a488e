#include "planning/placement.hpp"

#include <cmath>
#include <map>
#include <numeric>
#include <ranges>

#include "device/launch.hpp"

namespace bucketwise {
namespace {

constexpr double LONGEST_STRETCH_SECONDS = 0.05;  // Ctrl-C and the time limit are looked at between stretches
constexpr double ALIGNMENT = 16;                  // entries in a line of the device's cache
constexpr int RANGE_ENTRIES = sizeof(device::Range) / sizeof(double);
constexpr int FIRST_WAVE = 1 << 22;  // above the numbers of the host's waves
constexpr int FAR = 1 << 30;

double aligned(double entries) { return std::ceil(entries / ALIGNMENT) * ALIGNMENT; }

bool is_product(Op op) { return op == Op::SumProduct || op == Op::MaxProduct; }

Scope joined(Scope first, const Scope& second, const Scope& third) {
    for (const Scope* more : {&second, &third}) first.insert(first.end(), more->begin(), more->end());
    return first;
}

double traffic_seconds(const Program& program, const Step& step, const Placement& placement) {
    const double entries =
        program.slots[step.a].entries + program.slots[step.b].entries + program.slots[step.out].entries;
    return entries * placement.entry_seconds;
}

// Writes a program's steps again, with each large one in a form that suits the device.
class Rewriter {
public:
    Rewriter(Program& program, const Placement& placement) : program_(program), placement_(placement) {
        for (const Step& step : std::exchange(program.steps, {{.op = Op::One, .out = Builder::ONE}})) {
            if (step.op == Op::Choose) decode(step);
            else if (step.op != Op::One) compute(step);
        }
    }

private:
    void compute(Step step) {
        step.on_device = is_product(step.op) &&
                         seconds_of(program_, step, terms_of(program_, step)) >= placement_.least_step_seconds;
        if (step.on_device && (as_matrices(step) || in_two(step))) return;
        append(step);
    }

    // Where arithmetic outweighs memory traffic, it pays to copy the tables into matrices for the device's own product.
    bool as_matrices(Step step) {
        const auto [batch, m, n, k] = matrix_axes(program_, step);
        if (step.op != Op::SumProduct || std::max({entries(batch), entries(m), entries(n), entries(k)}) >= 0x1p31)
            return false;
        const double terms = terms_of(program_, step), traffic = traffic_seconds(program_, step, placement_);
        const double with_copies =
            placement_.matrix_call_seconds + 3 * traffic + terms * placement_.matrix_term_seconds;
        if (traffic + terms * placement_.term_seconds < placement_.matrix_gain * with_copies) return false;
        const auto copied = [&](int from, const Scope& layout) {
            if (program_.slots[from].scope == Layout(layout)) return from;
            return append(reading(step, from, Builder::ONE, slot(layout)));
        };
        const int a = copied(step.a, joined(batch, m, k)), b = copied(step.b, joined(batch, k, n));
        Step product = reading(step, a, b, slot(joined(batch, m, n)));
        product.on_matrices = true;
        append(reading(step, append(product), Builder::ONE, step.out));
        return true;
    }

    // One thread merges all the terms of a result. So a step with few results first keeps some of the variables that it
    // eliminates, the fastest of its larger operand, and a second step eliminates those.
    bool in_two(const Step& step) {
        const Slot out = program_.slots[step.out];
        const bool a_leads = program_.slots[step.a].entries >= program_.slots[step.b].entries;
        double results = out.entries, terms = terms_of(program_, step) / results;
        if (terms <= placement_.most_terms) return false;
        Scope kept;  // fastest first
        const auto keep = [&](int variable) {
            if (holds(kept, variable)) return;
            if (const double size = double(program_.sizes[variable]); !holds(out.scope, variable)) {
                const bool wanted =
                    results < placement_.wanted_results && results * size <= 8 * placement_.wanted_results;
                if (!wanted || terms / size < std::max(2.0, placement_.most_terms / 4)) return;
                results *= size, terms /= size;
            }
            kept.push_back(variable);
        };
        for (int from : {a_leads ? step.a : step.b, a_leads ? step.b : step.a, step.out})
            std::ranges::for_each(program_.slots[from].scope | std::views::reverse, keep);
        if (results == out.entries) return false;
        const int partial = append(reading(step, step.a, step.b, slot({kept.rbegin(), kept.rend()})));
        if (step.op == Op::MaxProduct) partials_[{step.a, step.b}] = partial;
        compute(reading(step, partial, Builder::ONE, step.out));
        return true;
    }

    // A step that was made in two is decoded in two, the second first.
    void decode(Step step) {
        if (const auto found = partials_.find({step.a, step.b}); found != partials_.end()) {
            decode(reading(step, found->second, Builder::ONE, step.out));
            step.out = slot(program_.slots[found->second].scope);
            program_.slots[step.out].entries = 1;
        }
        append(step);
    }

    static Step reading(Step like, int a, int b, int out) { return like.a = a, like.b = b, like.out = out, like; }

    double entries(const Scope& scope) const { return entries_of(program_, scope); }

    int slot(const Scope& scope) {
        program_.slots.push_back({scope, entries(scope)});
        return int(program_.slots.size()) - 1;
    }

    int append(const Step& step) {
        if (step.on_device) program_.slots[step.out].home = Home::Device;
        return program_.steps.emplace_back(step).out;
    }

    Program& program_;
    const Placement& placement_;
    std::map<std::pair<int, int>, int> partials_;  // by the operands
};

// The slots that each step waits for. A decoding step also waits for those that choose its given variables.
class Dependencies {
public:
    explicit Dependencies(const Program& program) : program_(program), choosers_(program.sizes.size(), -1) {
        for (const Step& step : program.steps)
            if (step.op == Op::Choose)
                each_operand(step, [&](int slot) {
                    for (int variable : program.slots[slot].scope)
                        if (!holds(program.slots[step.out].scope, variable)) choosers_[variable] = step.out;
                });
    }

    void each(const Step& step, auto visit) const {
        each_operand(step, visit);
        if (step.op != Op::Choose) return;
        for (int variable : program_.slots[step.out].scope)
            if (choosers_[variable] >= 0) visit(choosers_[variable]);
    }

private:
    const Program& program_;
    std::vector<int> choosers_;  // by variable
};

// Moves the steps that `joins` picks to the device. It is told how many steps lead from the device to one, and back.
void add_near(Program& program, const Dependencies& inputs, auto joins) {
    std::vector<int> since(program.slots.size(), FAR), until = since;
    for (const Step& step : program.steps) {
        if (step.on_device) since[step.out] = until[step.out] = 0;
        inputs.each(step, [&](int slot) { since[step.out] = std::min(since[step.out], since[slot] + 1); });
    }
    for (Step& step : program.steps | std::views::reverse) {
        inputs.each(step, [&](int slot) { until[slot] = std::min(until[slot], until[step.out] + 1); });
        step.on_device |=
            (is_product(step.op) || step.op == Op::Choose) && joins(step, since[step.out], until[step.out]);
        if (step.on_device) program.slots[step.out].home = Home::Device;
    }
}

void add_small_steps(Program& program, const Dependencies& inputs, const Placement& placement) {
    // Many steps of middling size lie around the large ones, and share a few waves. A long chain of them would be slow.
    add_near(program, inputs, [&](const Step& step, int since, int until) {
        return std::min(since, until) <= placement.longest_bridge &&
               seconds_of(program, step, terms_of(program, step)) >= placement.least_near_seconds;
    });
    for (Step& step : program.steps)
        if (step.op == Op::Choose)
            each_operand(step, [&](int slot) { step.on_device |= program.slots[slot].home == Home::Device; });
    // A few tiny steps on the way from one to another cost less there than a trip to the host and back.
    add_near(program, inputs,
             [&](const Step&, int since, int until) { return since <= placement.longest_bridge + 1 - until; });
}

double device_seconds(const Program& program, const Step& step, const Placement& placement) {
    if (step.op == Op::Choose) return 0;
    const double results = program.slots[step.out].entries, terms = terms_of(program, step);
    const double arithmetic =
        step.on_matrices ? placement.matrix_call_seconds + terms * placement.matrix_term_seconds
                         : std::max(terms * placement.term_seconds, terms / results * placement.serial_term_seconds);
    return traffic_seconds(program, step, placement) + arithmetic;
}

// A stretch of the device's steps ends where the host must answer it, or has worked long enough for it: the host then
// prepares the next one while it runs.
// Returns, for each slot, the stretch that first needs it. The host makes its own just before that one starts.
std::vector<int> cut_into_stretches(Program& program, const Dependencies& inputs, const Placement& placement) {
    std::vector<int> needed_by(program.slots.size(), FAR), maker(program.slots.size());
    std::vector<Stretch>& stretches = program.stretches;
    std::vector<int> demanded;  // the host's slots that a step is the first to need
    double host_seconds = 0;    // of those that the last stretch needs
    for (int at = 0; at < int(program.steps.size()); ++at) {
        const Step& step = program.steps[at];
        maker[step.out] = at;
        if (!step.on_device) continue;
        const int last = int(stretches.size()) - 1;
        bool must_answer = false;
        double seconds = 0;
        demanded.assign(1, step.out);
        for (std::size_t next = 0; next < demanded.size(); ++next) {
            const Step& needed = program.steps[maker[demanded[next]]];
            if (next > 0) seconds += seconds_of(program, needed, terms_of(program, needed));
            inputs.each(needed, [&](int slot) {
                must_answer |= next > 0 && needed_by[slot] == last && program.slots[slot].home == Home::Device;
                if (needed_by[slot] == FAR) needed_by[slot] = -2, demanded.push_back(slot);
            });
        }
        if (last < 0 || must_answer || host_seconds > placement.overlap_seconds ||
            stretches.back().seconds > LONGEST_STRETCH_SECONDS ||
            (stretches.back().first < program.shared_steps) != (at < program.shared_steps))
            stretches.push_back({.first = at, .last = at, .seconds = placement.round_trip_seconds}), host_seconds = 0;
        for (int slot : demanded) needed_by[slot] = int(stretches.size()) - 1;
        host_seconds += seconds;
        stretches.back().last++, stretches.back().seconds += device_seconds(program, step, placement);
    }
    return needed_by;
}

// The shared steps of all slices stay in front.
void sort_into_stretches(Program& program, const std::vector<int>& needed_by) {
    const auto turn = [&](const Step& step) { return std::pair(needed_by[step.out], step.on_device); };
    const auto split = program.steps.begin() + program.shared_steps;
    std::ranges::stable_sort(program.steps.begin(), split, {}, turn);
    std::ranges::stable_sort(split, program.steps.end(), {}, turn);
    for (int at = 0; Stretch & stretch : program.stretches) {
        while (!program.steps[at].on_device) ++at;
        const int length = stretch.last - stretch.first;
        stretch.first = at, stretch.last = at += length;
    }
}

// The steps of a wave run side by side. Each joins the first wave that has its operands, except that those with large
// results keep their order, which was chosen to save memory.
void form_waves(Program& program, const Dependencies& inputs, const Placement& placement) {
    std::vector<int> wave_of(program.slots.size());
    int last = FIRST_WAVE;
    for (Stretch& stretch : program.stretches) {
        const std::span steps(program.steps.begin() + stretch.first, program.steps.begin() + stretch.last);
        const int before = last;
        for (int last_large = before; Step & step : steps) {
            const bool is_large = program.slots[step.out].entries > placement.most_early_results;
            step.wave = 1 + (is_large ? last_large : before), step.task = step.out;
            inputs.each(step, [&](int slot) { step.wave = std::max(step.wave, wave_of[slot] + 1); });
            wave_of[step.out] = step.wave, last = std::max(last, step.wave);
            if (is_large) last_large = step.wave;
        }
        std::ranges::stable_sort(steps, {}, &Step::wave);
        stretch.seconds += (last - before) * placement.wave_seconds;
    }
}

// Returns the entries of the mirrored part.
double lay_out_mirror(Program& program, const Placement& placement) {
    std::vector<char> read_on_host(program.slots.size());
    for (int slot : program.outputs) read_on_host[slot] = true;
    for (const Step& step : program.steps)
        if (!step.on_device) each_operand(step, [&](int slot) { read_on_host[slot] = true; });

    double top = sizeof(device::Counters) / sizeof(double);
    const auto take = [&](double entries) { return Index(std::min(std::exchange(top, top + entries), 1e18)); };
    const auto mirror = [&](int slot, std::vector<int>& crossing) {
        if (program.slots[slot].entries >= ALIGNMENT) top = aligned(top);
        program.slots[slot].home = Home::Both, program.slots[slot].offset = take(program.slots[slot].entries);
        crossing.push_back(slot);
    };
    for (Stretch& stretch : program.stretches) {
        const std::span steps(program.steps.begin() + stretch.first, program.steps.begin() + stretch.last);
        stretch.start = take(0);
        for (const Step& step : steps)
            each_operand(step, [&](int slot) {
                if (program.slots[slot].home == Home::Host) mirror(slot, stretch.sent);
            });
        stretch.states = take(0);
        if (std::ranges::count(steps, Op::Choose, &Step::op))
            take(std::ceil(double(program.sizes.size()) * double(placement.rows) * sizeof(int) / sizeof(double)));
        stretch.ranges = take(0);
        for (int slot : stretch.sent) program.slots[slot].range = take(RANGE_ENTRIES);
        for (const Step& step : steps) program.slots[step.out].range = take(RANGE_ENTRIES);
        stretch.results = take(0);
        for (const Step& step : steps)
            if (read_on_host[step.out]) mirror(step.out, stretch.fetched);
        stretch.end = stretch.fetched.empty() && !stretch.chooses() ? stretch.states : take(0);
        stretch.seconds += double(take(0) - stretch.start) * placement.copied_entry_seconds;
    }
    return aligned(top);
}

// The host waits for a stretch where it needs a result before the next one, and often enough to notice Ctrl-C.
void mark_awaited(Program& program) {
    std::vector<int> fetched_by(program.slots.size(), -1);
    int first_running = 0;
    double seconds = 0;
    for (int number = 0, count = int(program.stretches.size()); number < count; ++number) {
        Stretch& stretch = program.stretches[number];
        for (int slot : stretch.fetched) fetched_by[slot] = number;
        seconds += stretch.seconds;
        stretch.awaited = number + 1 == count || stretch.chooses() || seconds > LONGEST_STRETCH_SECONDS;
        for (int at = stretch.last; !stretch.awaited && at < program.stretches[number + 1].first; ++at)
            each_operand(program.steps[at], [&](int slot) { stretch.awaited |= fetched_by[slot] >= first_running; });
        if (stretch.awaited) first_running = number + 1, seconds = 0;
    }
}

}  // namespace

MatrixAxes matrix_axes(const Program& program, const Step& step) {
    const Layout &a = program.slots[step.a].scope, &b = program.slots[step.b].scope, &c = program.slots[step.out].scope;
    MatrixAxes axes;
    for (int variable : c) {
        if (holds(a, variable)) (holds(b, variable) ? axes.batch : axes.m).push_back(variable);
        else if (holds(b, variable)) axes.n.push_back(variable);
    }
    for (int variable : a)
        if (holds(b, variable) && !holds(c, variable)) axes.k.push_back(variable);
    return axes;
}

bool choose_device_steps(Program& program, const Placement& placement) {
    double total = 0;
    for (const Step& step : program.steps)
        if (const double seconds = seconds_of(program, step, terms_of(program, step));
            is_product(step.op) && seconds >= placement.least_step_seconds)
            total += seconds;
    if (total <= placement.least_total_seconds) return false;
    Rewriter(program, placement);
    return true;
}

void place(Program& program, const Placement& placement, const std::vector<char>& pinned) {
    const Dependencies inputs(program);
    add_small_steps(program, inputs, placement);
    sort_into_stretches(program, cut_into_stretches(program, inputs, placement));
    form_waves(program, inputs, placement);
    const double mirrored = lay_out_mirror(program, placement);
    mark_awaited(program);
    program.arena_entries = lay_out(program, pinned, Home::Host, mirrored);
    program.device_entries = lay_out(program, pinned, Home::Device, mirrored);
    program.rows = placement.rows, program.wanted_results = placement.wanted_results;
}

}  // namespace bucketwise
