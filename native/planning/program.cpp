#include "planning/program.hpp"

#include <ranges>
#include <stdexcept>

#include "planning/placement.hpp"

namespace bucketwise {

double entries_of(const Program& program, std::span<const int> scope) {
    double entries = 1;
    for (int variable : scope) entries *= program.sizes.at(variable);
    return entries;
}

double terms_of(const Program& program, const Step& step) {
    const Slot& out = program.slots[step.out];
    double terms = out.entries;
    if (step.b < 0 || step.op == Op::Choose) return terms;
    const Layout& a = program.slots[step.a].scope;
    for (int variable : a)
        if (!holds(out.scope, variable)) terms *= program.sizes[variable];
    for (int variable : program.slots[step.b].scope)
        if (!holds(out.scope, variable) && !holds(a, variable)) terms *= program.sizes[variable];
    return terms;
}

double seconds_of(const Program& program, const Step& step, double terms) {
    const double out = program.slots[step.out].entries;
    if (step.op == Op::Choose) return 100e-9;
    if (step.b < 0) return 20e-9 + out * 0.8e-9;
    return step_seconds(program.slots[step.a].entries, program.slots[step.b].entries, out, terms);
}

Cost cost_of(const Program& program, int first, int last) {
    Cost cost;
    for (int at = first; at < last; ++at) {
        const Step& step = program.steps[at];
        const double terms = terms_of(program, step), seconds = seconds_of(program, step, terms);
        const bool parallel = step.wave > 0 || (step.b >= 0 && seconds > SHARED_STEP_SECONDS);
        if (!step.on_device) (parallel ? cost.parallel_seconds : cost.serial_seconds) += seconds;
        if (step.b >= 0) cost.operations += terms;
    }
    for (const Stretch& stretch : program.stretches)
        if (first <= stretch.first && stretch.first < last) cost.serial_seconds += stretch.seconds;
    return cost;
}

Builder::Builder(std::vector<Index> sizes) {
    program_.sizes = std::move(sizes);
    append(Op::One, -1, -1, {});
}

void Builder::reserve(std::size_t loads, std::size_t steps) {
    program_.loads.reserve(loads), program_.slots.reserve(steps), program_.steps.reserve(steps);
}

int Builder::append(Op op, int a, int b, Layout scope) {
    const double entries = op == Op::Choose ? 1 : entries_of(program_, scope);
    const int out = int(program_.slots.size());
    program_.slots.push_back({std::move(scope), entries});
    program_.steps.push_back({op, reverse, a, b, out, wave, task});
    return out;
}

int Builder::load(int source, Layout source_scope, Layout scope) {
    program_.loads.push_back({source, std::move(source_scope)});
    return append(Op::Load, int(program_.loads.size()) - 1, -1, std::move(scope));
}

int Builder::step(Op op, int a, int b, Layout scope) {
    const int count = int(program_.slots.size());
    if (op < Op::SumProduct || op > Op::Divide || std::min(a, b) < 0 || std::max(a, b) >= count)
        throw std::invalid_argument("a step takes a binary operation and two earlier slots");
    return append(op, a, b, std::move(scope));
}

int Builder::power(int a, double exponent) {
    const int out = append(Op::Power, a, -1, scope(a));
    program_.steps.back().exponent = exponent;
    return out;
}

void Builder::choose(int a, int b, Layout given) { append(Op::Choose, a, b, std::move(given)); }

namespace {

void drop_unused(Program& program) {
    std::vector<char> needed(program.slots.size());
    for (int slot : program.outputs) needed.at(slot) = true;
    for (const Step& step : program.steps | std::views::reverse) {
        needed[step.out] |= step.op == Op::Choose;
        if (needed[step.out]) each_operand(step, [&](int slot) { needed[slot] = true; });
    }
    std::erase_if(program.steps, [&](const Step& step) { return !needed[step.out]; });
}

void hoist_shared(Program& program, const Scope& sliced, bool hold_loads, std::vector<char>& pinned) {
    std::vector<char> is_sliced(program.sizes.size());
    for (int variable : sliced) is_sliced.at(variable) = true;
    std::vector<char> varies(program.slots.size()), feeds_shared(program.slots.size());
    for (const Step& step : program.steps) {
        varies[step.out] = step.op == Op::Choose;  // it depends on the choices before it
        if (step.op == Op::Load)
            for (int variable : program.loads[step.a].scope) varies[step.out] |= is_sliced[variable];
        each_operand(step, [&](int slot) { varies[step.out] |= varies[slot]; });
        if (!varies[step.out]) each_operand(step, [&](int slot) { feeds_shared[slot] = true; });
    }
    // Loading a table again costs little, and holding every table through all slices costs memory.
    for (const Step& step : program.steps)
        if (step.op == Op::Load && !hold_loads && !feeds_shared[step.out]) varies[step.out] = true;
    auto rest = std::ranges::stable_partition(program.steps, [&](const Step& step) { return !varies[step.out]; });
    program.shared_steps = int(rest.begin() - program.steps.begin());
    for (Step& step : rest) {
        each_operand(step, [&](int slot) { pinned[slot] |= !varies[slot]; });
        if (step.wave > 0) step.wave += 1 << 20;  // so that no wave spans the two parts
    }
}

}  // namespace

Program Builder::finish(std::vector<int> outputs, const std::vector<Op>& traced, const Scope& sliced, bool hold_loads,
                        const Placement* placement) {
    if (placement && !traced.empty()) throw std::invalid_argument("the device's steps cannot be traced");
    Program program = std::exchange(program_, {});
    program.outputs = std::move(outputs);
    drop_unused(program);
    const bool uses_device = placement && choose_device_steps(program, *placement);
    std::vector<char> pinned(program.slots.size());
    for (int slot : program.outputs) pinned[slot] = true;
    if (!sliced.empty()) hoist_shared(program, sliced, hold_loads, pinned);
    for (int at = 0; at < int(program.steps.size()); ++at) {
        const Step& step = program.steps[at];
        if (step.reverse || std::ranges::find(traced, step.op) == traced.end()) continue;
        if (terms_of(program, step) == program.slots[step.out].entries) continue;  // it eliminates nothing
        program.traceback.push_back(at);
        each_operand(step, [&](int slot) { pinned[slot] = true; });
    }
    if (uses_device) place(program, *placement, pinned);
    else program.arena_entries = lay_out(program, pinned);
    return program;
}

}  // namespace bucketwise
