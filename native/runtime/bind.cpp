// bucketwise._native.runtime; runtime.pyi describes it.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/vector.h>

#include "arrays.hpp"
#include "runtime/derivatives.hpp"
#include "runtime/traceback.hpp"
#include "runtime/whole.hpp"

namespace bucketwise::runtime {
namespace {

using namespace nb::literals;

void begin_in(Run* run, std::shared_ptr<Executable> executable, Grid<double, 1> arena) {
    if (double(arena.size()) < executable->program.arena_entries + Memory::OVERREAD / sizeof(double))
        throw nb::value_error("the arena is too small");
    new (run) Run(std::move(executable), arena.data());
}

void assign(const Program& program, const nb::dict& given, std::vector<int>& states) {
    for (auto [key, value] : given) {
        const int variable = nb::cast<int>(key), state = nb::cast<int>(value);
        if (state < 0 || state >= program.sizes.at(variable)) throw nb::value_error("a state is out of range");
        states[variable] = state;
    }
}

// For code that runs without the GIL. Ctrl-C stops it, and so does whatever `progress` raises.
void report(nb::handle progress, double done) {
    check_signals();
    nb::gil_scoped_acquire gil;
    if (!progress.is_none()) progress(done);
}

bool execute(Run& run, const Sources& tables, std::vector<Array> more_tables, const nb::dict& states, Domain domain,
             int threads, nb::handle progress, double modulus, Feed* feed, bool again, nb::handle device, bool masks,
             int wanted) {
    if (masks) std::ranges::fill(run.states, -1);
    assign(run.program(), states, run.states);
    const Sources more(std::move(more_tables));
    const auto poll = [progress](double done) { report(progress, done); };
    const auto launch = [=](int stretch) {
        nb::gil_scoped_acquire gil;
        device.attr("launch")(domain, modulus, stretch);
    };
    const auto wait = [device] {
        nb::gil_scoped_acquire gil;
        device.attr("wait")();
    };
    nb::gil_scoped_release released;
    return run.execute(
        {tables.spans, more.spans, domain, modulus, threads, feed, again, poll, launch, wait, masks, wanted});
}

nb::object whole(std::shared_ptr<Executable> executable, const Sources& tables, std::vector<Array> more_tables,
                 const nb::dict& given, nb::handle progress) {
    std::vector<int> states(executable->program.sizes.size());
    assign(executable->program, given, states);
    const Sources more(std::move(more_tables));
    Inputs inputs;
    inputs.tables = tables.spans, inputs.more_tables = more.spans;
    inputs.poll = [progress](double done) { report(progress, done); };
    Natural value;
    {
        nb::gil_scoped_release released;
        value = whole_value(executable->program, inputs, states);
    }
    return to_python(value);
}

auto view(Run& run, int slot) {
    if (run.program().slots.at(slot).home == Home::Device) throw nb::value_error("this table stayed on the device");
    std::vector<std::size_t> shape;
    for (int variable : run.program().slots[slot].scope) shape.push_back(run.program().sizes[variable]);
    const nb::ndarray<nb::numpy, double> array(run.table(slot), shape.size(), shape.data(), nb::find(run));
    return std::pair(array, run.scales[slot].shift);
}

void distributions(const Run& run, int first, int last, Grid<double, 1> out, Grid<const Index, 1> places) {
    const Program& program = run.program();
    const Index *place = places.data(), *const end = place + places.size();
    const bool logs = in_logs(run.domain);
    for (int output = first; output < last; ++output) {
        const int slot = program.outputs.at(output);
        const double *from = run.table(slot), top = run.scales[slot].top;
        const auto weight = [&](Index at) { return !logs ? from[at] : top > -INFINITY ? std::exp(from[at] - top) : 0; };
        const Index entries = Index(program.slots[slot].entries);
        double total = 0;
        for (Index at = 0; at < entries; ++at) total += weight(at);
        for (Index at = 0; at < entries; ++at, ++place) {
            if (place == end || std::size_t(*place) >= out.size()) throw nb::value_error("a place is out of range");
            out.data()[*place] = total > 0 ? weight(at) / total : 0;
        }
    }
}

nb::tuple derivatives(const Run& run, int output, const Sources& tables, const std::vector<Array>& more_tables,
                      const std::vector<int>& wanted, const std::vector<int>& computed) {
    std::vector<Differentiated> parts;
    auto next = computed.begin();
    for (const int own = int(tables.spans.size()); int source : wanted) {
        const bool present = next != computed.end() && *next == source;
        const auto entries = source < own ? tables.spans.at(source).size() : more_tables.at(source - own).size();
        parts.push_back({source, present ? run.program().outputs.at(output++) : -1, Index(entries)});
        next += present;
    }
    Derivatives read = read_derivatives(run, parts);
    auto values = to_numpy(std::move(read.values));
    if (read.exponents.empty()) return nb::make_tuple(values, read.exponent);
    return nb::make_tuple(values, to_numpy(std::move(read.exponents)));
}

auto best(const Run& run, Index count, nb::handle progress) {
    Ranked ranked;
    {
        nb::gil_scoped_release released;
        ranked = best_assignments(run, count, [progress] { report(progress, 1); });
    }
    return std::pair(to_numpy(std::move(ranked.states), {ranked.gaps.size(), run.states.size()}), ranked.gaps);
}

auto draw(const Run& run, Index count, std::uint64_t seed, nb::handle progress) {
    std::vector<int> states;
    {
        nb::gil_scoped_release released;
        states = draw_assignments(run, count, seed, [progress] { report(progress, 1); });
    }
    return to_numpy(std::move(states), {run.states.size(), std::size_t(count)});
}

}  // namespace

void bind(nb::module_ module) {
    nb::enum_<Domain>(module, "Domain")
        .value("LINEAR", Domain::Linear)
        .value("LOGARITHMIC", Domain::Logarithmic)
        .value("ADDITIVE", Domain::Additive)
        .value("MODULAR", Domain::Modular);

    module.attr("OVERREAD_BYTES") = Memory::OVERREAD;
    module.def("require_room_for_thread", [] {
        if (may_start_thread()) return;
        PyErr_SetString(PyExc_MemoryError, "the address space has no room for another thread");
        throw nb::python_error();
    });
    module.def("allocate_exception_state", allocate_exception_state);
    module.def("whole_value", whole, "program"_a, "tables"_a, "more_tables"_a, "states"_a, "progress"_a.none());
    module.def("instructions", [] { return instruction_set().name; });

    nb::class_<Run>(module, "Run")
        .def(nb::init<std::shared_ptr<Executable>>())
        .def("__init__", &begin_in, "program"_a, "arena"_a.noconvert(), nb::keep_alive<1, 3>())
        .def("execute", &execute, "tables"_a, "more_tables"_a, "states"_a, "domain"_a, "threads"_a = 1,
             "progress"_a = nb::none(), "modulus"_a = 0.0, "feed"_a = nb::none(), "again"_a = false,
             "device"_a = nb::none(), "masks"_a = false, "wanted"_a = -1)
        .def_ro("domain", &Run::domain)
        .def_ro("timings", &Run::timings)
        .def("table", &view)
        .def("number",
             [](const Run& run, int output) {
                 const int slot = run.program().outputs.at(output);
                 return std::pair(*run.table(slot), run.scales[slot].shift);
             })
        .def("distributions", &distributions, "first"_a, "last"_a, "out"_a.noconvert(), "places"_a)
        .def("derivatives", &derivatives)
        .def("best", &best, "count"_a, "progress"_a = nb::none())
        .def("draw", &draw, "count"_a, "seed"_a, "progress"_a = nb::none());

    nb::class_<Enumeration>(module, "Enumeration")
        .def(nb::init<const Run&>(), nb::keep_alive<1, 2>())
        .def("take", [](Enumeration& self, Index count) {
            std::vector<int> rows = self.take(count);
            const std::size_t width = self.run.states.size(), length = width ? rows.size() / width : 0;
            return to_numpy(std::move(rows), {length, width});
        });
}

}  // namespace bucketwise::runtime
