// The submodule bucketwise._native.search. Its stub describes each name.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <stdexcept>

#include "arrays.hpp"
#include "search/decomposition.hpp"
#include "search/maximizer.hpp"

namespace bucketwise::search {
namespace {

Input input_of(std::vector<int> sizes, std::vector<std::vector<int>> scopes, const Sources& tables,
               const std::vector<int>& summed, const std::vector<std::pair<int, int>>& assigned, bool scores) {
    Input input{std::move(sizes), std::move(scopes), tables.spans, {}, {}, scores};
    input.summed.resize(input.sizes.size()), input.assigned.assign(input.sizes.size(), -1);
    for (int variable : summed) input.summed.at(variable) = true;
    for (const auto& [variable, state] : assigned) {
        if (state < 0 || state >= input.sizes.at(variable)) throw std::invalid_argument("no such state");
        input.assigned[variable] = state;
    }
    if (input.scopes.size() != input.tables.size()) throw std::invalid_argument("each table needs one scope");
    for (std::size_t table = 0; table < input.tables.size(); ++table) {
        double entries = 1;
        for (int variable : input.scopes[table]) entries *= input.sizes.at(variable);
        if (entries != double(input.tables[table].size()) || entries >= 0x1p31)
            throw std::invalid_argument("a table does not fit its scope");
    }
    return input;
}

using GivenNoisy = std::tuple<std::vector<int>, Array, double, int, std::vector<int>>;

Input::Noisy noisy_of(const Input& input, const GivenNoisy& given) {
    const auto& [inputs, terms, start, output, signs] = given;
    std::size_t states = 0;
    for (int variable : inputs) states += input.sizes.at(variable);
    const bool sums_inputs = std::ranges::any_of(inputs, [&](int variable) { return input.summed[variable]; });
    if (states != terms.size() || input.sizes.at(output) != int(signs.size()) || sums_inputs)
        throw std::invalid_argument("a noisy-OR does not fit its variables");
    return {inputs, {terms.data(), terms.data() + states}, start, output, signs};
}

int checked(const Decomposition& decomposition, int variable) {
    if (variable < 0 || variable >= decomposition.count()) throw std::out_of_range("no such variable");
    return variable;
}

// It keeps the arrays that the search reads.
struct Bound {
    Sources tables;
    std::size_t variables;
    std::optional<Maximizer> search;
};

}  // namespace

void bind(nb::module_ module) {
    using namespace nb::literals;
    nb::class_<Decomposition>(module, "DualDecomposition")
        .def("__init__",
             [](Decomposition* self, std::vector<int> sizes, std::vector<std::vector<int>> scopes,
                std::vector<Array> tables, bool scores) {
                 new (self) Decomposition(
                     input_of(std::move(sizes), std::move(scopes), Sources(std::move(tables)), {}, {}, scores));
             })
        .def("copy", [](const Decomposition& self) { return self; })
        .def("assign",
             [](Decomposition& self, int variable, int state) { self.assign(checked(self, variable), state); })
        .def("live", [](const Decomposition& self, int variable) { return self.live(checked(self, variable)); })
        .def("sweep", &Decomposition::sweep, nb::call_guard<nb::gil_scoped_release>())
        .def_prop_ro("bound", &Decomposition::bound);

    nb::enum_<Method>(module, "Method")
        .value("BRANCH_AND_BOUND", Method::BRANCH_AND_BOUND)
        .value("AND_OR", Method::AND_OR)
        .value("CORES", Method::CORES)
        .value("PACKING", Method::PACKING)
        .value("QUADRATIC", Method::QUADRATIC);

    nb::class_<Bound>(module, "Maximizer")
        .def(
            "__init__",
            [](Bound* self, std::vector<int> sizes, std::vector<std::vector<int>> scopes, nb::sequence tables,
               const std::vector<int>& summed, const std::vector<std::pair<int, int>>& assigned, bool scores,
               const std::vector<GivenNoisy>& noisy, std::vector<int> summed_first, std::size_t wanted, double to_beat,
               int threads, double memory, double seconds, nb::handle table) {
                const Parameters parameters = parameters_of(table);
                Sources sources(tables);
                Input input = input_of(std::move(sizes), std::move(scopes), sources, summed, assigned, scores);
                for (const GivenNoisy& given : noisy) input.noisy.push_back(noisy_of(input, given));
                for (int variable : summed_first)
                    if (!input.summed.at(variable)) throw std::invalid_argument("only a summed variable can go first");
                input.summed_first = std::move(summed_first);
                new (self) Bound{std::move(sources), input.sizes.size(), std::nullopt};
                try {
                    const nb::gil_scoped_release unlocked;
                    self->search.emplace(std::move(input), std::max<std::size_t>(wanted, 1), to_beat, threads, memory,
                                         seconds, parameters);
                } catch (...) {
                    self->~Bound();
                    throw;
                }
            },
            "sizes"_a, "scopes"_a, "tables"_a, "summed"_a, "assigned"_a, "scores"_a, "noisy"_a, "summed_first"_a,
            "wanted"_a, "to_beat"_a, "threads"_a, "memory"_a, "seconds"_a, "parameters"_a)
        .def(
            "improve",
            [](Bound& self, double work, double seconds, Method method) {
                return self.search->improve(work, seconds, method);
            },
            "work"_a, "seconds"_a, "method"_a = Method::BRANCH_AND_BOUND, nb::call_guard<nb::gil_scoped_release>())
        .def(
            "offer",
            [](Bound& self, const States& states, double seconds) {
                if (states.size() != self.variables) throw std::invalid_argument("each variable needs a state");
                self.search->offer(states, seconds);
            },
            nb::call_guard<nb::gil_scoped_release>())
        .def("setup_work", [](const Bound& self, Method method) { return self.search->setup_work(method); })
        .def_prop_ro("work", [](const Bound& self) { return self.search->work(); })
        .def("promise", [](Bound& self, Method method) { return self.search->promise(method); })
        .def("best", [](const Bound& self) { return self.search->best(); })
        .def("domains", [](const Bound& self) { return self.search->domains(); })
        .def_prop_ro("pivot", [](const Bound& self) { return self.search->pivot(); })
        .def_prop_ro("is_solved", [](const Bound& self) { return self.search->is_solved(); })
        .def_prop_ro("upper", [](const Bound& self) { return self.search->upper(); })
        .def_prop_ro("rounding", [](const Bound& self) { return self.search->rounding(); });
}

}  // namespace bucketwise::search
