#include "runtime/run.hpp"

#include <cfenv>
#include <numeric>
#include <stdexcept>

#include "runtime/traceback.hpp"

namespace bucketwise {
namespace {

constexpr int RANGE_FLAGS = FE_UNDERFLOW | FE_OVERFLOW;
constexpr double LEAST_THREADED_SECONDS = 1.5e-3;
constexpr double LONGEST_TASK_SECONDS = 1e-3;
constexpr double CHECK_SECONDS = 200e-6;  // of small steps, between two looks at the flags and the clock
constexpr auto POLL_INTERVAL = std::chrono::milliseconds(50);
constexpr int ROW_SLACK = 100;  // a row may fall this many binary places below the largest before rows are rescaled

}  // namespace

std::span<const double> Inputs::source(std::size_t number) const {
    if (number >= tables.size() + more_tables.size()) throw std::invalid_argument("a source table is missing");
    return number < tables.size() ? tables[number] : more_tables[number - tables.size()];
}

Run::Run(std::shared_ptr<Executable> executable, double* arena) : executable_(std::move(executable)), arena_(arena) {
    if (!(program().arena_entries < 1e17)) throw std::bad_alloc();
    if (!arena_) memory_ = Memory(std::size_t(program().arena_entries)), arena_ = memory_.data();
    executable_->prepare();
    states.assign(program().sizes.size(), -1);
    scales.resize(program().slots.size());
}

bool Run::execute(const Inputs& inputs) {
    Team team(executable_->host_seconds > LEAST_THREADED_SECONDS ? inputs.threads : 1);
    inputs_ = &inputs, team_ = &team, domain = inputs.domain;
    stopped_ = out_of_range_ = false, failure_ = nullptr, done_ = 0, next_check_ = CHECK_SECONDS, next_poll_ = {};
    if (inputs.feed) inputs.feed->start(*this, inputs);
    row_shifts.resize(inputs.feed ? program().sizes[inputs.feed->row_variable] : 0);

    if (int(scratch_.size()) < team.size()) scratch_.resize(team.size());

    std::feclearexcept(RANGE_FLAGS);
    if (inputs.wanted >= 0) run_towards(inputs.wanted);
    else run_from(inputs.again ? program().shared_steps : 0);
    while (inputs.feed && !stopped_ && inputs.feed->next(*this)) run_from(program().shared_steps);
    await_device();  // of a run that was stopped
    note_range();
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    return !out_of_range_;
}

void Run::run_towards(int output) {
    const auto& [steps, outputs] = std::tie(program().steps, program().outputs);
    towards_.resize(outputs.size());
    std::vector<int>& own = towards_.at(output);
    if (own.empty()) {
        std::vector<char> needed(program().slots.size());
        needed[outputs[0]] = needed[outputs[output]] = true;
        for (int at = int(steps.size()) - 1; at >= 0; --at) {
            if (!needed[steps[at].out]) continue;
            each_operand(steps[at], [&](int slot) { needed[slot] = true; });
            own.push_back(at);
        }
    }
    for (auto at = own.rbegin(); at != own.rend(); ++at) run_step(*at, 0, false);
}

void Run::mask(int slot) {
    double* const first = table(slot);
    const Index entries = Index(program().slots[slot].entries);
    Index stride = entries;
    for (int variable : program().slots[slot].scope) {
        const Index whole = std::exchange(stride, stride / program().sizes[variable]), kept = states[variable] * stride;
        for (double* at = first; kept >= 0 && at < first + entries; at += whole)
            std::fill(at, at + kept, 0.0), std::fill(at + kept + stride, at + whole, 0.0);
    }
}

void Run::run_from(int first) {
    const auto& steps = program().steps;
    const Team& team = *team_;
    std::ranges::fill(row_shifts, 0.0), timings.clear(), chosen.clear();
    const int count = int(steps.size());
    for (int at = first, end; at < count && !stopped_; at = end) {
        end = at + 1;
        if (const int stretch = executable_->codes[at].stretch; stretch >= 0) {
            end = program().stretches[stretch].last;
            start_stretch(stretch);
        } else if (steps[at].wave > 0 && team.size() > 1 && !inputs_->feed) {
            while (end < count && steps[end].wave == steps[at].wave) ++end;
            run_wave(at, end);
        } else if (executable_->codes[at].seconds > CHECK_SECONDS) {
            const auto start = std::chrono::steady_clock::now();
            run_step(at, 0, team.size() > 1);
            timings.emplace_back(at, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
        } else {
            run_step(at, 0, team.size() > 1);
        }
        for (int step = at; step < end; ++step) done_ += executable_->codes[step].seconds;
        if (done_ > next_check_) note_range(), poll(), next_check_ = done_ + CHECK_SECONDS;
    }
}

// The processor notes every underflow and overflow in its flags, so the fast path pays nothing to detect them.
void Run::note_range() {
    if (domain == Domain::Linear && std::fetestexcept(RANGE_FLAGS)) out_of_range_ = stopped_ = true;
}

void Run::poll() {
    const auto now = std::chrono::steady_clock::now();
    if (next_poll_ == decltype(next_poll_){}) next_poll_ = now + POLL_INTERVAL;
    if (now < next_poll_ || stopped_) return;
    call_out([this] { inputs_->poll(done_ / executable_->seconds); });
    next_poll_ = std::chrono::steady_clock::now() + POLL_INTERVAL;
}

// The caller's own code may throw, and its arithmetic says nothing about the run's range.
void Run::call_out(const std::function<void()>& call) {
    try {
        call();
    } catch (...) {
        if (!stopped_.exchange(true)) failure_ = std::current_exception();
    }
    std::feclearexcept(RANGE_FLAGS);
}

// A variable with one state needs no choice, and the row variable is at its own state in each row.
void Run::begin_choosing() {
    if (!chosen.empty()) return;
    const Index rows = std::max(Index(row_shifts.size()), Index(1));
    if (!program().stretches.empty() && rows != program().rows)
        throw std::invalid_argument("the program decodes another number of rows");
    for (Index size : program().sizes) chosen.insert(chosen.end(), rows, size == 1 ? 0 : -1);
    if (!inputs_->feed) return;
    const auto own = chosen.begin() + inputs_->feed->row_variable * rows;
    std::iota(own, own + rows, 0);
}

void Run::run_wave(int first, int last) {
    const auto& steps = program().steps;
    std::vector<int> starts;
    for (int at = first; at < last; ++at)
        if (at == first || steps[at].task != steps[at - 1].task) starts.push_back(at);
    starts.push_back(last);
    team_->share(Index(starts.size()) - 1, [&](Index task, int member) {
        for (int at = starts[task]; at < starts[task + 1] && !stopped_; ++at) run_step(at, member, false);
        note_range();
        if (member == 0) poll();
    });
}

void Run::run_step(int at, int member, bool shared) {
    const Step& step = program().steps[at];
    const Code& code = executable_->codes[at];
    if (step.op == Op::Choose) {
        return choose(*this, step);
    } else if (step.b >= 0) {
        const Kernel& kernel = instruction_set().kernels[algebra_of(step.op, domain)];
        const bool swapped = code.loops >= 0 && executable_->loops[code.loops].swapped;
        const int a = swapped ? step.b : step.a, b = swapped ? step.a : step.b;
        const Scaling scaling = scaling_of(step.op, domain, scales[a], scales[b]);
        const Operands operands{table(a), table(b), table(step.out), scaling.a, scaling.b, inputs_->modulus};
        const Index entries = Index(program().slots[step.out].entries);
        const double top = code.loops >= 0 ? run_tiles(kernel, code, operands, entries, member, shared)
                                           : kernel.listed({executable_->step_offsets.data() + code.listed,
                                                            code.results, code.terms, code.in_lanes},
                                                           operands);
        scales[step.out] = {scaling.shift, top};
    } else if (step.op == Op::Load) {
        if (!inputs_->feed || !inputs_->feed->load(*this, step)) load(step, code);
    } else if (step.op == Op::Power) {
        raise(step);
    } else {
        *table(step.out) = in_logs(domain) ? 0 : 1;
        scales[step.out] = {0, *table(step.out)};
    }
    if (row_shifts.size() > 1 && domain == Domain::Linear) scale_rows(step);
}

double Run::run_tiles(const Kernel& kernel, const Code& code, Operands operands, Index entries, int member,
                      bool shared) {
    const Loops& loops = executable_->loops[code.loops];
    const auto room = [this](int by) {
        if (!scratch_[by].data()) scratch_[by] = Memory(SCRATCH_VECTORS * 8);
        return scratch_[by].data();
    };
    if (loops.scatters) std::fill_n(operands.c, entries, kernel.identity);
    std::vector<double> parts((loops.parts - 1) * entries, kernel.identity);

    double top = -INFINITY;
    if (code.seconds <= SHARED_STEP_SECONDS && loops.parts == 1) {
        top = kernel.tiles(loops, operands, 0, loops.tiles(), 0, room(member));
    } else {
        const double wanted = std::max(4.0 * team_->size(), code.seconds / LONGEST_TASK_SECONDS);
        const Index pieces = std::min(loops.tiles(), Index(wanted));
        std::vector<double> tops(pieces * loops.parts, top);
        const Team::Job job = [&](Index task, int by) {
            if (stopped_) return;
            const Index piece = task % pieces, part = task / pieces;
            const auto boundary = [&](Index at) {
                return loops.tiles() / pieces * at + std::min(at, loops.tiles() % pieces);
            };
            Operands own = operands;
            if (part > 0) own.c = parts.data() + (part - 1) * entries;
            tops[task] = kernel.tiles(loops, own, boundary(piece), boundary(piece + 1), int(part), room(by));
            note_range();
            if (by == 0) poll();
        };
        if (shared && tops.size() > 1) team_->share(Index(tops.size()), job);
        else
            for (Index task = 0; task < Index(tops.size()); ++task) job(task, member);
        top = std::ranges::max(tops);
    }
    if (loops.scatters || loops.parts > 1)
        top = kernel.merge(operands.c, parts.data(), loops.parts - 1, entries, operands.modulus);
    return top;
}

void Run::load(const Step& step, const Code& code) {
    const Copy& copy = executable_->copies[step.a];
    const std::span<const double> source = inputs_->source(program().loads[step.a].source);
    if (Index(source.size()) != copy.source_entries) throw std::invalid_argument("a source table has the wrong size");
    const double* from = source.data();
    for (const auto& [variable, stride] : copy.assigned) {
        if (states[variable] < 0) throw std::invalid_argument("an assigned variable has no state");
        from += states[variable] * stride;
    }

    double* const out = table(step.out);
    const Index entries = Index(program().slots[step.out].entries), *offsets = &executable_->load_offsets[code.listed];
    Index digits[64];
    std::fill_n(digits, copy.axes.size(), 0);
    for (double* to = out; to < out + entries; to += code.results) {
        for (int at = 0; at < code.results; ++at) to[at] = from[offsets[at]];
        for (std::size_t at = 0; at < copy.axes.size(); ++at) {
            from += copy.axes[at].stride[A];
            if (++digits[at] < copy.axes[at].size) break;
            from -= copy.axes[at].stride[A] * std::exchange(digits[at], 0);
        }
    }
    if (inputs_->masks) mask(step.out);
    if (domain == Domain::Logarithmic)
        for (Index at = 0; at < entries; ++at) out[at] = out[at] > 0 ? std::log(out[at]) : -INFINITY;
    scales[step.out] = {0, settled_top(step.out)};
}

// The largest magnitude in a table that the kernels did not write. Under a modulus, it also reduces the entries.
double Run::settled_top(int slot) {
    const Kernel& kernel = instruction_set().kernels[algebra_of(Op::SumProduct, domain)];
    return kernel.merge(table(slot), nullptr, 0, Index(program().slots[slot].entries), inputs_->modulus);
}

void Run::raise(const Step& step) {
    if (!in_logs(domain) || !(step.exponent > 0))
        throw std::invalid_argument("a power needs logarithms and an exponent above 0");
    const double* from = table(step.a);
    double* to = table(step.out);
    for (Index at = 0, entries = Index(program().slots[step.out].entries); at < entries; ++at)
        to[at] = from[at] * step.exponent;
    scales[step.out] = {scales[step.a].shift * step.exponent, scales[step.a].top * step.exponent};
}

// Each table of the first pass is a factor of the value exactly once, so its rows' shifts add up to the value's.
void Run::scale_rows(const Step& step) {
    const Slot& slot = program().slots[step.out];
    if (slot.scope.empty() || slot.scope.back() != inputs_->feed->row_variable) return;
    const Index rows = Index(row_shifts.size()), entries = Index(slot.entries);
    std::vector<double>& factors = row_factors_;
    factors.resize(rows);
    double* const values = table(step.out);
    instruction_set().row_maxima(values, entries, rows, factors.data());

    const int top = exponent_of(scales[step.out].top);
    const double floor = power_of_two(std::max(top - ROW_SLACK, -1022));
    int sunk = 0;
    for (double largest : factors) sunk += (largest > 0) & (largest < floor);
    if (sunk == 0) return;
    for (Index row = 0; row < rows; ++row) {
        const int up = factors[row] > 0 ? std::min(top - exponent_of(factors[row]), 1023) : 0;
        factors[row] = power_of_two(up);
        if (!step.reverse) row_shifts[row] -= up;
    }
    for (Index start = 0; start < entries; start += rows)
        for (Index row = 0; row < rows; ++row) values[start + row] *= factors[row];
}

}  // namespace bucketwise
