// A program: flat steps on tables that share one arena.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "planning/short_list.hpp"

namespace bucketwise {

using Index = std::int64_t;
using Scope = std::vector<int>;    // variables, slowest axis first
using Layout = ShortList<int, 4>;  // the same, for the tables of a tree or a program

// A binary step merges away the variables that its operands have and its result lacks.
enum class Op : std::uint8_t {
    Load,        // copy a source table, with its assigned variables at their states
    One,         // the constant 1
    SumProduct,  // sum of a * b
    MaxProduct,  // max of a * b
    MaxSum,      // max of a + b
    Divide,      // a / b, and 0 where b is 0
    Power,       // a ^ exponent, in the logarithmic domains only
    Choose,      // decode: give the variables that the result lacks their best states. The result has no numbers.
};

enum class Home : std::uint8_t { Host, Device, Both };  // placement.hpp explains these, and stretches

struct Slot {
    Layout scope;
    double entries = 1;
    Index offset = 0;  // in the arena, in entries
    Home home = Home::Host;
    Index range = 0;  // where its device::Range is, if the device reads or writes it
};

struct Step {
    Op op;
    bool reverse = false;          // part of the second pass
    int a = -1, b = -1, out = -1;  // slots, except that a load's `a` indexes Program::loads
    int wave = 0, task = 0;        // the tasks of one wave above 0 are independent, and may run side by side
    double exponent = 1;
    bool on_device = false;
    bool on_matrices = false;  // its tables are laid out for the device's matrix product
};

// Steps that the device runs without a word to the host.
struct Stretch {
    int first, last;
    double seconds;
    std::vector<int> sent{}, fetched{};  // slots
    // Its part of the mirror: the sent tables, the chosen states if it decodes, the ranges, and the fetched tables.
    // All before `results` is copied to the device, and all from `states` to `end` is copied back.
    Index start = 0, states = 0, ranges = 0, results = 0, end = 0;
    bool awaited = false;  // the host waits for its end, and otherwise goes on beside it

    bool chooses() const { return states < ranges; }
};

struct Load {
    int source;
    Layout scope;  // of the source table
};

struct Program {
    std::vector<Index> sizes;
    std::vector<Slot> slots;
    std::vector<Step> steps;
    std::vector<Load> loads;
    std::vector<int> outputs;
    std::vector<int> traceback;  // the steps whose operands stay in the arena for decoding, in running order
    int shared_steps = 0;        // this many steps at the start are the same in every slice
    double arena_entries = 0;

    std::vector<Stretch> stretches;
    double device_entries = 0;
    Index rows = 1;             // of cases, that the decoding steps serve at once
    double wanted_results = 0;  // as in Placement
};

// Measured on one core. The planner compares programs with these on every machine, so that plans repeat.
inline double step_seconds(double a, double b, double out, double terms) {
    const double setup = 25e-9 + std::min(terms * 0.4e-9, 200e-9);
    return setup + terms * 0.045e-9 + (a + b + 1.3 * out) * 0.35e-9;
}

// A step that takes less than this is not worth waking a thread for.
constexpr double SHARED_STEP_SECONDS = 30e-6;

struct Cost {
    double operations = 0;        // products formed
    double serial_seconds = 0;    // in steps that run on one thread
    double parallel_seconds = 0;  // on one thread, in steps that several can share
};

double entries_of(const Program& program, std::span<const int> scope);
double terms_of(const Program& program, const Step& step);
double seconds_of(const Program& program, const Step& step, double terms);
Cost cost_of(const Program& program, int first, int last);

// Gives the slots of one home their offsets from `start` on, and returns the end. Slots share memory unless they are
// alive together; `pinned` ones never die.
double lay_out(Program& program, const std::vector<char>& pinned, Home home = Home::Host, double start = 0);

struct Placement;

// Collects steps in running order.
class Builder {
public:
    explicit Builder(std::vector<Index> sizes);

    void reserve(std::size_t loads, std::size_t steps);

    static constexpr int ONE = 0;
    int load(int source, Layout source_scope, Layout scope);
    int step(Op op, int a, int b, Layout scope);
    int power(int a, double exponent);
    void choose(int a, int b, Layout given);

    // Drops what `outputs` do not need, moves to the front what does not depend on the `sliced` variables, keeps the
    // operands of the first pass's `traced` steps, and lays out the arena. This uses up the builder.
    // With `hold_loads`, even a table that is only loaded stays in the arena from one slice to the next.
    // With a `placement`, the large steps go to the device, and none may be traced.
    Program finish(std::vector<int> outputs, const std::vector<Op>& traced, const Scope& sliced, bool hold_loads,
                   const Placement* placement = nullptr);

    const Layout& scope(int slot) const { return program_.slots.at(slot).scope; }
    const std::vector<Index>& sizes() const { return program_.sizes; }

    int wave = 0, task = 0;  // stamped on the steps that follow
    bool reverse = false;

private:
    int append(Op op, int a, int b, Layout scope);
    Program program_;
};

inline bool holds(std::span<const int> scope, int variable) {
    return std::ranges::find(scope, variable) != scope.end();
}

template <class Visit>
void each_operand(const Step& step, Visit visit) {
    if (step.op != Op::Load && step.a >= 0) visit(step.a);
    if (step.b >= 0) visit(step.b);
}

}  // namespace bucketwise
