// The submodule bucketwise._native.counting. Its stub describes each name.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "arrays.hpp"
#include "counting/counter.hpp"

using namespace nanobind::literals;

namespace bucketwise::counting {

namespace {

template <class Number>
using Flat = nb::ndarray<const Number, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

std::vector<Clause> clauses_of(const std::vector<int>& sizes, const Flat<std::int32_t>& literals,
                               const Flat<std::int64_t>& starts) {
    std::vector<Clause> clauses;
    for (std::size_t at = 1; at < starts.size(); ++at) {
        if (starts(at - 1) < 0 || starts(at - 1) > starts(at) || std::size_t(starts(at)) > literals.size())
            throw std::invalid_argument("a clause lies outside the literals");
        for (Literal& literal : clauses.emplace_back(literals.data() + starts(at - 1), literals.data() + starts(at))) {
            if (sizes.at(std::abs(literal) - 1) != 2) throw std::invalid_argument("a literal needs two states");
            literal = 2 * (std::abs(literal) - 1) + (literal > 0);
        }
    }
    return clauses;
}

void construct(Counter* place, std::vector<int> sizes, const std::vector<int>& hidden,
               std::vector<std::vector<int>> scopes, const nb::sequence& tables, const Flat<std::int32_t>& literals,
               const Flat<std::int64_t>& starts, std::vector<int> asked, Goal goal, double memory, int threads,
               nb::handle parameters) {
    Task task{std::move(sizes), {}, {}, {}, std::move(asked), goal, memory, threads, parameters_of(parameters)};
    task.clauses = clauses_of(task.sizes, literals, starts);
    const Sources sources(tables);
    task.counted.assign(task.sizes.size(), true);
    for (int variable : hidden) task.counted.at(variable) = false;
    for (std::size_t at = 0; at < scopes.size(); ++at) {
        const std::span<const double> table = sources.spans.at(at);
        std::size_t entries = 1;
        for (int variable : scopes[at]) entries *= task.sizes.at(variable);
        if (entries != table.size()) throw std::invalid_argument("a table does not match its scope");
        task.tables.push_back({std::move(scopes[at]), {table.data(), table.data() + entries}});
    }
    new (place) Counter(std::move(task));
}

std::optional<Answer> run(Counter& counter) {
    try {
        return counter.run();
    } catch (const Cancelled&) {
        return {};
    }
}

nb::bytes integer_bytes(const Answer& answer) {
    std::vector<char> bytes;
    for (std::uint32_t digit : answer.integer.digits())
        for (int shift = 0; shift < 32; shift += 8) bytes.push_back(char(digit >> shift));
    return nb::bytes(bytes.data(), bytes.size());
}

}  // namespace

void bind(nb::module_ module) {
    nb::enum_<Goal>(module, "Goal")
        .value("WEIGHT", Goal::weight)
        .value("INTEGER", Goal::integer)
        .value("SOLUTION", Goal::solution);

    nb::class_<Answer>(module, "Answer")
        .def_prop_ro("weight", [](const Answer& a) { return std::pair(a.weight.mantissa(), a.weight.exponent()); })
        .def_prop_ro("integer", integer_bytes)
        .def_ro("marginals", &Answer::marginals)
        .def_ro("states", &Answer::states)
        .def_ro("decisions", &Answer::decisions)
        .def_ro("eliminations", &Answer::eliminations);

    nb::class_<Counter>(module, "Counter")
        .def("__init__", construct, "sizes"_a, "hidden"_a, "scopes"_a, "tables"_a, "literals"_a, "starts"_a, "asked"_a,
             "goal"_a, "memory"_a, "threads"_a, "parameters"_a)
        .def("run", run, nb::call_guard<nb::gil_scoped_release>())
        .def(
            "run_until",
            [](Counter& counter, double work, double seconds) { return counter.pacer.run_until(work, seconds); },
            nb::call_guard<nb::gil_scoped_release>())
        .def("end", [](Counter& counter) { counter.pacer.end(); })
        .def("cancel", [](Counter& counter) { counter.pacer.cancel(); })
        .def_prop_ro("spent", [](const Counter& counter) { return counter.pacer.spent(); })
        .def_prop_ro("log_bounds", [](const Counter& counter) {
            return std::pair(counter.log_lower_bound.load(), counter.log_upper_bound.load());
        });
}

}  // namespace bucketwise::counting
