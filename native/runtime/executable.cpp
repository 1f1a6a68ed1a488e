#include "runtime/executable.hpp"

#include <ranges>
#include <span>

namespace bucketwise {
namespace {

// Up to here a scalar loop over listed offsets beats setting up tiles. A sum of this many products of residues is
// exact.
constexpr double MOST_LISTED = 256;
constexpr double MOST_LISTED_IN_LANES = 4096;  // likewise for a loop in vectors, as in a matrix times a vector

std::size_t result_axes(const Axes& axes) {
    return std::ranges::count_if(axes, [](const Axis& axis) { return axis.stride[C] != 0; });
}

bool runs_in_lanes(std::span<const Axis> results) {
    const auto contiguous = [&](Operand operand) {
        return std::ranges::all_of(results, [&](const Axis& axis) { return axis.stride[operand] == axis.stride[C]; });
    };
    const auto absent = [&](Operand operand) {
        return std::ranges::all_of(results, [&](const Axis& axis) { return axis.stride[operand] == 0; });
    };
    return (contiguous(A) || absent(A)) && (contiguous(B) || absent(B)) && (contiguous(A) || contiguous(B));
}

}  // namespace

void Executable::prepare() {
    if (prepared_) return;
    // An earlier call may have run out of memory halfway.
    codes.assign(program.steps.size(), {}), copies.assign(program.loads.size(), {});
    loops.clear(), step_offsets.clear(), load_offsets.clear(), seconds = 0;
    for (std::size_t at = 0; at < codes.size(); ++at) {
        const Step& step = program.steps[at];
        if (step.on_device) continue;
        const double terms = terms_of(program, step);
        seconds += codes[at].seconds = seconds_of(program, step, terms);
        if (step.op == Op::Load) prepare_load(step, codes[at]);
        else if (step.b >= 0 && step.op != Op::Choose) prepare_binary(step, terms, codes[at]);
    }
    host_seconds = seconds;
    for (int number = 0; const Stretch& stretch : program.stretches) {
        seconds += codes[stretch.first].seconds = stretch.seconds;
        codes[stretch.first].stretch = number++;
    }
    prepared_ = true;
}

void Executable::prepare_load(const Step& step, Code& code) {
    const Slot& out = program.slots[step.out];
    Copy& copy = copies[step.a];
    for (int variable : program.loads[step.a].scope | std::views::reverse) {
        const Index size = program.sizes.at(variable);
        if (size > 1 && !holds(out.scope, variable)) copy.assigned.push_back({variable, copy.source_entries});
        copy.source_entries *= size;
    }
    // The fastest axes are listed, and a loop walks the rest.
    const Axes axes = axes_of(program, step);
    const std::size_t rank = result_axes(axes);
    std::size_t inner = 0;
    code.results = 1;
    while (inner < rank && (code.results < 8 || code.results * axes[inner].size <= MOST_LISTED))
        code.results *= int(axes[inner++].size);
    code.listed = load_offsets.size();
    enumerate(axes.begin(), inner, A, code.results, load_offsets);
    copy.axes.assign(axes.begin() + inner, axes.begin() + rank);
}

void Executable::prepare_binary(const Step& step, double terms, Code& code) {
    const Axes axes = axes_of(program, step);
    const InstructionSet& set = instruction_set();
    const std::size_t rank = result_axes(axes);
    const double results = program.slots[step.out].entries;
    code.in_lanes = results >= set.width && terms <= std::min(MOST_LISTED_IN_LANES, results * MOST_LISTED) &&
                    results <= MOST_LISTED && runs_in_lanes({axes.begin(), rank});
    if (terms > MOST_LISTED && !code.in_lanes) {
        code.loops = int(loops.size());
        loops.push_back(plan_loops(axes, step.op != Op::Divide, set.width, set.window));
        return;
    }
    code.results = int(results);
    code.terms = int(terms) / code.results;
    code.listed = step_offsets.size();
    for (Operand operand : {A, B}) enumerate(axes.begin(), rank, operand, code.results, step_offsets);
    for (Operand operand : {A, B})
        enumerate(axes.begin() + rank, axes.size() - rank, operand, code.terms, step_offsets);
}

}  // namespace bucketwise
