// bucketwise._native.planning; planning.pyi describes it.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cmath>
#include <numeric>

#include "arrays.hpp"
#include "planning/cutset.hpp"
#include "planning/mini_buckets.hpp"
#include "planning/placement.hpp"
#include "planning/simplify.hpp"
#include "planning/tree.hpp"
#include "runtime/executable.hpp"

// A layout comes from and goes to Python as any list of numbers does.
template <>
struct nanobind::detail::type_caster<bucketwise::Layout> : list_caster<bucketwise::Layout, int> {};

namespace bucketwise::planning {
namespace {

using namespace nb::literals;

void bind_sources(nb::module_& module) {
    nb::class_<Sources>(module, "Sources")
        .def(nb::init<const nb::sequence&>())
        .def("with_tables",
             [](Sources sources, const nb::dict& changed) {
                 for (auto [table, array] : changed) sources.replace(nb::cast<std::size_t>(table), array);
                 return sources;
             })
        .def("with_zeros",
             [](Sources& sources) {
                 std::vector<char> flags(sources.spans.size());
                 for (std::size_t table = 0; table < flags.size(); ++table) flags[table] = sources.has_zero(table);
                 return nb::bytes(flags.data(), flags.size());
             })
        .def("with_empty_rows", [](Sources& sources) {
            std::vector<int> found;
            for (int table = 0; table < int(sources.spans.size()); ++table)
                if (sources.has_empty_row(table)) found.push_back(table);
            return found;
        });
}

// A program is pickled for the workers of a cluster, and with a prepared query.
using FlatStretch = std::tuple<int, int, double, Scope, Scope, Index, Index, Index, Index, Index, bool>;
using FlatProgram = std::tuple<std::vector<Index>, std::vector<std::tuple<Scope, double, Index, int, Index>>,
                               std::vector<std::tuple<int, int, int, int, int, int, bool, double, bool, bool>>,
                               std::vector<std::pair<int, Scope>>, std::vector<int>, std::vector<int>, int, double,
                               std::vector<FlatStretch>, double, Index, double>;

FlatProgram flattened(const Program& program) {
    FlatProgram flat{program.sizes,
                     {},
                     {},
                     {},
                     program.outputs,
                     program.traceback,
                     program.shared_steps,
                     program.arena_entries,
                     {},
                     program.device_entries,
                     program.rows,
                     program.wanted_results};
    for (const auto& [scope, entries, offset, home, range] : program.slots)
        std::get<1>(flat).emplace_back(scope, entries, offset, int(home), range);
    for (const auto& [op, reverse, a, b, out, wave, task, exponent, on_device, on_matrices] : program.steps)
        std::get<2>(flat).emplace_back(int(op), a, b, out, wave, task, reverse, exponent, on_device, on_matrices);
    for (const auto& [source, scope] : program.loads) std::get<3>(flat).emplace_back(source, scope);
    for (const auto& [first, last, seconds, sent, fetched, start, states, ranges, results, end, awaited] :
         program.stretches)
        std::get<8>(flat).emplace_back(first, last, seconds, sent, fetched, start, states, ranges, results, end,
                                       awaited);
    return flat;
}

Program restored(const FlatProgram& flat) {
    const auto& [sizes, slots, steps, loads, outputs, traceback, shared_steps, arena_entries, stretches, device_entries,
                 rows, wanted_results] = flat;
    Program program{
        sizes, {}, {}, {}, outputs, traceback, shared_steps, arena_entries, {}, device_entries, rows, wanted_results};
    for (const auto& [scope, entries, offset, home, range] : slots)
        program.slots.push_back({scope, entries, offset, Home(home), range});
    for (const auto& [op, a, b, out, wave, task, reverse, exponent, on_device, on_matrices] : steps)
        program.steps.push_back({Op(op), reverse, a, b, out, wave, task, exponent, on_device, on_matrices});
    for (const auto& [source, scope] : loads) program.loads.push_back({source, scope});
    for (const auto& [first, last, seconds, sent, fetched, start, states, ranges, results, end, awaited] : stretches)
        program.stretches.push_back(
            {first, last, seconds, sent, fetched, start, states, ranges, results, end, awaited});
    return program;
}

void bind_program(nb::module_& module) {
    nb::enum_<Op>(module, "Op")
        .value("LOAD", Op::Load)
        .value("ONE", Op::One)
        .value("SUM_PRODUCT", Op::SumProduct)
        .value("MAX_PRODUCT", Op::MaxProduct)
        .value("MAX_SUM", Op::MaxSum)
        .value("DIVIDE", Op::Divide)
        .value("POWER", Op::Power)
        .value("CHOOSE", Op::Choose);

    nb::class_<Placement>(module, "Placement")
        .def(nb::init<Index, double, double, double, int, double, double, double, double, double, double, double,
                      double, double, double, double, double, double>(),
             "rows"_a, "least_step_seconds"_a, "least_near_seconds"_a, "least_total_seconds"_a, "longest_bridge"_a,
             "overlap_seconds"_a, "wanted_results"_a, "most_terms"_a, "most_early_results"_a, "matrix_gain"_a,
             "wave_seconds"_a, "matrix_call_seconds"_a, "round_trip_seconds"_a, "copied_entry_seconds"_a,
             "entry_seconds"_a, "term_seconds"_a, "matrix_term_seconds"_a, "serial_term_seconds"_a);

    nb::class_<Executable>(module, "Program", nb::is_weak_referenceable())
        .def_prop_ro("sizes", [](const Executable& self) { return self.program.sizes; })
        .def_prop_ro("outputs", [](const Executable& self) { return self.program.outputs; })
        .def_prop_ro("peak_bytes",
                     [](const Executable& self) {
                         return (self.program.arena_entries + self.program.device_entries) * sizeof(double);
                     })
        .def_prop_ro("device_bytes",
                     [](const Executable& self) { return self.program.device_entries * sizeof(double); })
        .def("__getstate__", [](const Executable& self) { return flattened(self.program); })
        .def("__setstate__", [](Executable& self, const FlatProgram& flat) { new (&self) Executable(restored(flat)); })
        .def("__len__", [](const Executable& self) { return self.program.steps.size(); })
        .def("scope", [](const Executable& self, int slot) { return self.program.slots.at(slot).scope; })
        .def(
            "cost",
            [](const Executable& self, bool shared) {
                const int split = self.program.shared_steps, end = int(self.program.steps.size());
                const Cost cost = shared ? cost_of(self.program, 0, split) : cost_of(self.program, split, end);
                return std::tuple(cost.operations, cost.serial_seconds, cost.parallel_seconds);
            },
            "shared"_a)
        .def("steps", [](const Executable& self) {
            std::vector<std::tuple<Op, int, int, int>> steps;
            for (const Step& step : self.program.steps)
                steps.emplace_back(step.op, step.op == Op::Load ? self.program.loads[step.a].source : step.a, step.b,
                                   step.out);
            return steps;
        });

    nb::class_<Builder>(module, "Builder")
        .def(nb::init<std::vector<Index>>())
        .def("copy", [](const Builder& self) { return self; })
        .def("load", &Builder::load)
        .def("step", &Builder::step)
        .def("power", &Builder::power)
        .def("contract", &contract, "op"_a, "slots"_a, "scope"_a, "first"_a = Scope{})
        .def("scope", &Builder::scope)
        .def(
            "finish",
            [](Builder& self, std::vector<int> outputs, const std::vector<Op>& traced, const Scope& sliced,
               bool hold_loads, const Placement* placement) {
                return std::make_shared<Executable>(
                    self.finish(std::move(outputs), traced, sliced, hold_loads, placement));
            },
            "outputs"_a, "traced"_a = std::vector<Op>{}, "sliced"_a = Scope{}, "hold_loads"_a = false,
            "placement"_a.none() = nb::none());
    module.attr("ONE") = Builder::ONE;
}

void bind_tree(nb::module_& module) {
    nb::class_<Tree>(module, "Tree")
        .def(nb::init<std::vector<Index>, std::vector<Layout>, const Scope&, const std::vector<int>&, std::vector<Op>,
                      Scope>())
        .def("copy", [](const Tree& self) { return self; })
        .def("rotate", &Tree::rotate, "sweeps"_a, "heat"_a = 0, "focus"_a = 0, "most_entries"_a = 1e300, "seed"_a = 0,
             nb::call_guard<nb::gil_scoped_release>())
        .def("assign", &Tree::assign)
        .def("cutset", &Tree::cutset, nb::call_guard<nb::gil_scoped_release>())
        .def("__len__", &Tree::size)
        .def("time_shares", &Tree::time_shares)
        .def_prop_ro("seconds", &Tree::seconds)
        .def_prop_ro("largest", &Tree::largest)
        .def("lower", [](const Tree& self, Builder& builder, const std::vector<int>& sources, Scope marginals,
                         std::vector<int> derivatives, bool choices, double checkpointing, bool waves) {
            const auto load = [&](int leaf, Layout layout) {
                return builder.load(sources.at(leaf), self.source_scope(leaf), std::move(layout));
            };
            return self.lower(builder, load, {std::move(marginals), std::move(derivatives), choices, checkpointing},
                              waves);
        });
}

void bind_partitioner(nb::module_& module) {
    nb::class_<Partitioner>(module, "Partitioner")
        .def(nb::init<std::vector<int>, double, double>())
        .def("split", [](const Partitioner& self, std::vector<Scope> scopes) {
            std::vector<int> functions(scopes.size());
            std::iota(functions.begin(), functions.end(), 0);
            for (Scope& scope : scopes) std::ranges::sort(scope);
            std::vector<std::vector<int>> parts;
            for (MiniBucket& part : self.split(functions, scopes)) parts.push_back(std::move(part.functions));
            return parts;
        });
}

std::vector<Function> copies(const std::vector<Scope>& scopes, const std::vector<Array>& tables) {
    std::vector<Function> functions;
    for (std::size_t at = 0; at < scopes.size(); ++at)
        functions.push_back({scopes[at], std::vector(tables.at(at).data(), tables[at].data() + tables[at].size())});
    return functions;
}

void bind_simplifier(nb::module_& module) {
    nb::enum_<Numbers>(module, "Numbers")
        .value("WEIGHTS", Numbers::Weights)
        .value("INTEGERS", Numbers::Integers)
        .value("LOGS", Numbers::Logs);

    nb::class_<Simplifier>(module, "Simplifier")
        .def("__init__",
             [](Simplifier* self, const std::vector<Index>& sizes, std::vector<int> ranks, const Scope& spare,
                Numbers numbers, bool maximise) {
                 std::vector<char> flags(sizes.size());
                 for (int variable : spare) flags.at(variable) = true;
                 new (self) Simplifier(sizes, std::move(ranks), std::move(flags), numbers, maximise);
             })
        .def("add",
             [](Simplifier& self, const std::vector<Scope>& scopes, const std::vector<Array>& tables) {
                 for (Function& function : copies(scopes, tables)) self.add(std::move(function));
             })
        .def("restrict", &Simplifier::restrict)
        .def("run", &Simplifier::run, nb::call_guard<nb::gil_scoped_release>())
        .def_ro("live", &Simplifier::live)
        .def("functions", [](const Simplifier& self) {
            std::pair<std::vector<Scope>, std::vector<nb::ndarray<nb::numpy, double>>> found;
            for (const Function& function : self.functions) {
                if (function.values.empty()) continue;
                std::vector<std::size_t> shape;
                for (int variable : function.scope) shape.push_back(self.live[variable].size());
                found.first.push_back(function.scope), found.second.push_back(to_numpy(function.values, shape));
            }
            return found;
        });
}

}  // namespace

void bind(nb::module_ module) {
    bind_sources(module);
    bind_program(module);
    bind_tree(module);
    module.def("choose_cutset", &choose_cutset);
    bind_partitioner(module);
    bind_simplifier(module);
}

}  // namespace bucketwise::planning
