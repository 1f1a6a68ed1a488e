// The submodule bucketwise._native.counting. Its stub describes each name.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "arrays.hpp"
#include "counting/counter.hpp"

using namespace nanobind::literals;

namespace bucketwise::counting {

namespace {

std::vector<Clause> clauses_of(const std::vector<int>& sizes, const Grid<const std::int32_t, 1>& literals,
                               const Grid<const std::int64_t, 1>& starts) {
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
               std::vector<std::vector<int>> scopes, const nb::sequence& tables,
               const Grid<const std::int32_t, 1>& literals, const Grid<const std::int64_t, 1>& starts,
               const std::vector<int>& asked, double memory, int threads, nb::handle parameters) {
    Task task{std::move(sizes), {}, {}, {}, memory, threads, parameters_of(parameters)};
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
    for (int table : asked) task.tables.at(table).is_asked = true;
    new (place) Counter(std::move(task));
}

// A method that is cancelled, or that runs out of room, gives nothing.
template <class Result, class... Arguments>
auto guarded(Result (Counter::*method)(Arguments...)) {
    return [method](Counter& counter, Arguments... arguments) -> std::optional<Answer> {
        nb::gil_scoped_release released;
        try {
            return (counter.*method)(arguments...);
        } catch (const Cancelled&) {
        } catch (const OutOfRoom&) {
        }
        return {};
    };
}

nb::tuple chances(const Answer& answer) {
    std::vector<double> mantissas;
    std::vector<std::int64_t> exponents;
    for (const Real& chance : answer.chances)
        mantissas.push_back(chance.mantissa()), exponents.push_back(chance.exponent());
    return nb::make_tuple(to_numpy(std::move(mantissas)), to_numpy(std::move(exponents)));
}

auto take_states(Answer& answer) {
    const std::size_t rows = answer.rows, width = rows ? answer.states.size() / rows : 0;
    return to_numpy(std::exchange(answer.states, {}), {rows, width});
}

}  // namespace

void bind(nb::module_ module) {
    nb::class_<Wish>(module, "Wish")
        .def(nb::init<bool, std::int64_t, std::uint64_t>(), "is_whole"_a, "draws"_a, "seed"_a)
        .def_ro("is_whole", &Wish::is_whole);

    nb::class_<Answer>(module, "Answer")
        .def_prop_ro("weight", [](const Answer& a) { return std::pair(a.weight.mantissa(), a.weight.exponent()); })
        .def_prop_ro("integer", [](const Answer& a) { return to_python(a.integer); })
        .def_prop_ro("chances", chances)
        .def("take_states", take_states)
        .def_ro("is_exact", &Answer::is_exact)
        .def_ro("eliminations", &Answer::eliminations);

    nb::class_<Counter>(module, "Counter")
        .def("__init__", construct, "sizes"_a, "hidden"_a, "scopes"_a, "tables"_a, "literals"_a, "starts"_a, "asked"_a,
             "memory"_a, "threads"_a, "parameters"_a)
        .def("search", guarded<Answer, const Wish&>(&Counter::search))
        .def("compile", guarded(&Counter::compile))
        .def("enumerate", guarded(&Counter::enumerate))
        .def("list", guarded(&Counter::list))
        .def("sample", guarded(&Counter::sample), "population"_a, "is_shuffled"_a, "seed"_a)
        .def_prop_ro("pivots", &Counter::pivots)
        .def_prop_ro("is_fault_tree", [](const Counter& counter) { return counter.is_fault_tree.load(); })
        .def_prop_ro("progress", [](const Counter& counter) { return counter.progress.load(); })
        .def("begin", [](Counter& counter) { counter.pacer.begin(); })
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
