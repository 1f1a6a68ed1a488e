// bucketwise._native.batches; batches.pyi describes it.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "arrays.hpp"
#include "batches/rows.hpp"

namespace bucketwise::batches {
namespace {

using Strided = nb::ndarray<double, nb::ndim<2>, nb::device::cpu>;

// The arrays stay where NumPy has them, for as long as the rows live.
class HeldRows : public Rows {
public:
    HeldRows(int row_variable, const Scope& variables, const Grid<const int, 2>& cells)
        : Rows(row_variable, variables, cells.data(), Index(cells.shape(1))) {
        if (cells.shape(0) != variables.size() || count() == 0) throw nb::value_error("the cells have the wrong shape");
        hold(cells);
    }

    template <class Held>
    std::span<typename Held::Scalar> hold(const Held& array) {
        held_.emplace_back(array);
        return {array.data(), array.size()};
    }

    template <class Held>
    std::span<typename Held::Scalar> by_row(const Held& array) {
        if (Index(array.shape(array.ndim() - 1)) != count())
            throw nb::value_error("an array needs an entry for each row");
        return hold(array);
    }

    Messages messages(const Grid<double, 2>& tables, const Grid<const Index, 1>& which) {
        return {hold(tables).data(), Index(tables.shape(0)), Index(tables.shape(1)), by_row(which).data()};
    }

private:
    std::vector<nb::ndarray<nb::ro>> held_;
};

}  // namespace

void bind(nb::module_ module) {
    using namespace nb::literals;
    nb::class_<Feed>(module, "Feed");
    nb::class_<HeldRows, Feed>(module, "Rows")
        .def(nb::init<int, const Scope&, const Grid<const int, 2>&>())
        .def("receive",
             [](HeldRows& self, int source, const Grid<double, 2>& tables, const Grid<const Index, 1>& which) {
                 self.received.emplace_back(source, self.messages(tables, which));
             })
        .def(
            "send",
            [](HeldRows& self, const Grid<double, 2>& tables, const Grid<const Index, 1>& which,
               std::optional<Scope> best) {
                if (self.log10.empty()) throw nb::value_error("read_log10 comes before send");
                self.sent = self.messages(tables, which), self.sent_best = std::move(best);
            },
            "tables"_a.noconvert(), "which"_a, "best"_a.none())
        .def(
            "read_log10", [](HeldRows& self, const Grid<double, 1>& out) { self.log10 = self.by_row(out); },
            "out"_a.noconvert())
        .def(
            "read_marginals",
            [](HeldRows& self, const Strided& out, const std::vector<Index>& places) {
                if (self.count() > 1 && out.size() > 0 && out.stride(1) != 1)
                    throw nb::value_error("the rows must be contiguous");
                double* const first = self.by_row(out).data();
                for (Index place : places) {
                    if (place < 0 || place >= Index(out.shape(0))) throw nb::value_error("a state has no room");
                    self.marginals.push_back(first + place * out.stride(0));
                }
            },
            "out"_a.noconvert(), "places"_a)
        .def(
            "read_counts",
            [](HeldRows& self, const Grid<double, 1>& out, const std::vector<std::tuple<int, int, Index>>& tables,
               const Grid<const double, 1>& weights) {
                self.counts = self.hold(out), self.weights = self.by_row(weights).data();
                for (const auto& [source, output, start] : tables) self.counted.push_back({source, output, start});
            },
            "out"_a.noconvert(), "tables"_a, "weights"_a)
        .def(
            "read_best",
            [](HeldRows& self, const Grid<int, 2>& out, const Scope& variables) {
                if (out.shape(0) != variables.size()) throw nb::value_error("an array needs a row for each variable");
                self.best = self.by_row(out), self.decoded = variables;
            },
            "out"_a.noconvert(), "variables"_a);
}

}  // namespace bucketwise::batches
