// The submodule bucketwise._native.ordering. Its stub describes each name.
#include <nanobind/nanobind.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "arrays.hpp"
#include "ordering/anneal.hpp"
#include "ordering/greedy.hpp"
#include "ordering/reduce.hpp"
#include "ordering/search.hpp"

namespace bucketwise::ordering {

namespace {

using namespace nb::literals;
using Measured = std::tuple<Order, int, double, double>;
using Unlocked = nb::call_guard<nb::gil_scoped_release>;

Measured measured(const Graph& graph, Order order) {
    const Cost cost = measure(graph, order);
    return {std::move(order), cost.induced_width, cost.work, cost.largest};
}

Measured measured_greedy(const Graph& graph, Score score, bool weighted, std::uint64_t seed, double most_steps,
                         double seconds) {
    Budget budget(check_signals, seconds);
    return measured(graph, *greedy(graph, {score, weighted, seed, INFINITY, most_steps}, budget));
}

bool is_narrow(const Graph& graph, double most_work) {
    Budget budget(check_signals);
    return greedy(graph, {Score::induced_width, true, 0, most_work, INFINITY}, budget).has_value();
}

Measured measured_anneal(const Graph& graph, const Order& order, bool by_width, double temperature, std::int64_t sweeps,
                         std::uint64_t seed, double seconds) {
    Budget budget(check_signals, seconds);
    return measured(graph, anneal(graph, order, {by_width, temperature, sweeps, seed}, budget));
}

double reporting_search(const Graph& graph, const Order& start, bool by_width, double work, double seconds, int threads,
                        nb::handle report) {
    const auto locked_report = [report](const Order& order) {
        nb::gil_scoped_acquire gil;
        return nb::cast<double>(report(order));
    };
    return search(graph, start, {by_width, work, threads, locked_report, check_signals}, seconds);
}

std::vector<std::pair<int, int>> edges(const Graph& graph) {
    std::vector<std::pair<int, int>> pairs;
    for (int vertex = 0; vertex < graph.count(); ++vertex)
        for (int other : graph.neighbours(vertex))
            if (vertex < other) pairs.emplace_back(vertex, other);
    return pairs;
}

}  // namespace

void bind(nb::module_ module) {
    module.attr("ABSENT") = ABSENT;
    module.attr("KEPT") = KEPT;

    nb::class_<Graph>(module, "Graph")
        .def(nb::init<std::vector<int>, const std::vector<std::vector<int>>&, std::vector<int>>(), "sizes"_a,
             "scopes"_a, "levels"_a)
        .def_ro("levels", &Graph::levels)
        .def_ro("eliminated", &Graph::eliminated)
        .def("edges", edges)
        .def_prop_ro("edge_count", [](const Graph& graph) { return graph.adjacent.size() / 2; });

    nb::enum_<Score>(module, "Score")
        .value("WIDTH", Score::width)
        .value("INDUCED_WIDTH", Score::induced_width)
        .value("FILL", Score::fill)
        .value("CARDINALITY", Score::cardinality)
        .value("DISTANCE", Score::distance);

    nb::class_<Reduction>(module, "Reduction")
        .def_ro("first", &Reduction::first)
        .def_ro("graph", &Reduction::graph)
        .def_ro("vertices", &Reduction::vertices);

    module.def("pass_seconds", pass_seconds);
    module.def("search", reporting_search, Unlocked());
    module.def("anneal", measured_anneal, Unlocked());
    module.def("reduce", reduce, Unlocked());
    module.def("lower_bound", lower_bound, Unlocked());
    module.def("measure", measured, Unlocked());
    module.def("width", width, Unlocked());
    module.def("postorder", postorder, Unlocked());
    module.def("is_narrow", is_narrow, Unlocked());
    module.def("greedy", measured_greedy, Unlocked());
}

}  // namespace bucketwise::ordering
