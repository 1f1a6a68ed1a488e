#include "runtime/whole.hpp"

#include <array>
#include <ranges>

namespace bucketwise {

namespace {

constexpr std::size_t POLLED_DIGITS = 1 << 22;  // of products, between two polls

// Goes through all the states of the variables of up to three tables, with the place of the entry in each.
class Odometer {
public:
    explicit Odometer(const Program& program) : program_(program) {}

    void start(std::array<const Layout*, 3> scopes) {
        axes_.clear(), places = {};
        for (int table = 0; table < 3; ++table) {
            Index stride = 1;
            for (int variable : *scopes[table] | std::views::reverse) {
                auto axis = std::ranges::find(axes_, variable, &Axis::variable);
                if (axis == axes_.end()) axis = axes_.insert(axis, {variable, 0, {}});
                axis->strides[table] = std::exchange(stride, stride * program_.sizes[variable]);
            }
        }
    }

    // Holds the variables that the first table lacks at their states.
    void assign(std::span<const int> states) {
        std::erase_if(axes_,
                      [&](const Axis& axis) { return !axis.strides[0] && (move(axis, states[axis.variable]), true); });
    }

    bool next() {
        for (Axis& axis : axes_) {
            if (++axis.state < program_.sizes[axis.variable]) return move(axis, 1), true;
            move(axis, 1 - std::exchange(axis.state, 0));
        }
        return false;
    }

    std::array<Index, 3> places;

private:
    struct Axis {
        int variable;
        Index state;
        std::array<Index, 3> strides;
    };

    void move(const Axis& axis, Index states) {
        for (int table = 0; table < 3; ++table) places[table] += states * axis.strides[table];
    }

    const Program& program_;
    std::vector<Axis> axes_;
};

}  // namespace

Natural whole_value(const Program& program, const Inputs& inputs, std::span<const int> states) {
    std::vector<Natural> arena(std::size_t(program.arena_entries));
    const auto table = [&](int slot) { return &arena[program.slots[slot].offset]; };
    const auto scope = [&](int slot) { return &program.slots[slot].scope; };
    Odometer odometer(program);
    const auto& at = odometer.places;
    std::size_t digits = 0;
    for (const Step& step : program.steps) {
        Natural* const out = table(step.out);
        for (Index entry = 0; entry < program.slots[step.out].entries; ++entry) out[entry].set(step.op == Op::One);
        if (step.op == Op::Load) {
            const Load& load = program.loads[step.a];
            const std::span<const double> source = inputs.source(load.source);
            odometer.start({scope(step.out), &load.scope, &load.scope}), odometer.assign(states);
            do out[at[0]].set(source[at[1]]);
            while (odometer.next());
        } else if (step.op != Op::One) {
            const Natural *a = table(step.a), *b = table(step.b);
            odometer.start({scope(step.out), scope(step.a), scope(step.b)});
            do {
                if (step.op == Op::SumProduct || out[at[0]].is_zero()) out[at[0]].add_product(a[at[1]], b[at[2]]);
                if ((digits += 8 + a[at[1]].digits().size() * b[at[2]].digits().size()) < POLLED_DIGITS) continue;
                digits = 0, inputs.poll(double(&step - program.steps.data()) / double(program.steps.size()));
            } while (odometer.next());
        }
    }
    return *table(program.outputs[0]);
}

}  // namespace bucketwise
