// Passing arrays to and from NumPy, and the parameters from Python.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <algorithm>
#include <span>
#include <vector>

#include "common/parameters.hpp"

namespace bucketwise {

namespace nb = nanobind;

using Array = nb::ndarray<const double, nb::c_contig, nb::device::cpu>;

inline Parameters parameters_of(nb::handle table) {
#define BUCKETWISE_READ(Type, name) nb::cast<Type>(table.attr(#name)),
    return {BUCKETWISE_PARAMETERS(BUCKETWISE_READ)};
#undef BUCKETWISE_READ
}

// Tables that stay where NumPy has them.
class Sources {
public:
    explicit Sources(std::vector<Array> tables) : arrays_(std::move(tables)) {
        for (const Array& array : arrays_) add(array);
    }

    // For a whole model. Holding the arrays' Python objects takes a tenth of the memory that holding each `Array` does.
    explicit Sources(const nb::sequence& tables) {
        const std::size_t count = nb::len(tables);
        owners_.reserve(count), spans.reserve(count), row_lengths_.reserve(count);
        for (nb::handle table : tables) add(hold(table, owners_.emplace_back()));
    }

    void replace(std::size_t table, nb::handle other) {
        const Array array = hold(other, owners_.at(table));
        if (array.size() != spans[table].size()) throw nb::value_error("a new table must have the old one's size");
        spans[table] = {array.data(), array.size()};
        if (!zeros_.empty()) zeros_[table] = Zeros::Unknown;
    }

    enum class Zeros : char { Unknown, None, Some, WholeRow };  // a row runs along the last axis

    // Each table is read once, and only if it is asked about. The caller holds the GIL.
    Zeros zeros(std::size_t table) {
        zeros_.resize(spans.size(), Zeros::Unknown);
        Zeros& found = zeros_.at(table);
        if (found != Zeros::Unknown) return found;
        const std::ptrdiff_t length = row_lengths_[table];
        found = Zeros::None;
        for (const double *row = spans[table].data(), *end = row + spans[table].size(); row < end; row += length) {
            const auto count = std::count(row, row + length, 0.0);
            if (count == length) return found = Zeros::WholeRow;
            if (count > 0) found = Zeros::Some;
        }
        return found;
    }

    std::vector<std::span<const double>> spans;

private:
    void add(const Array& array) {
        spans.emplace_back(array.data(), array.size());
        row_lengths_.push_back(array.ndim() ? int(array.shape(array.ndim() - 1)) : 1);
    }

    // A table of another type or layout is converted, and then the copy must be kept.
    Array hold(nb::handle table, nb::object& owner) {
        owner = nb::borrow(table);
        Array array;
        return nb::try_cast(table, array, false) ? array : arrays_.emplace_back(nb::cast<Array>(table));
    }

    std::vector<Array> arrays_;
    std::vector<nb::object> owners_;
    std::vector<int> row_lengths_;
    std::vector<Zeros> zeros_;
};

template <class Number>
nb::ndarray<nb::numpy, Number> to_numpy(std::vector<Number> values, const std::vector<std::size_t>& shape) {
    auto* owned = new std::vector<Number>(std::move(values));
    owned->reserve(1);
    nb::capsule owner(owned, [](void* vector) noexcept { delete static_cast<std::vector<Number>*>(vector); });
    return {owned->data(), shape.size(), shape.data(), owner};
}

// For code that runs without the GIL: raises KeyboardInterrupt after Ctrl-C.
inline void check_signals() {
    nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

}  // namespace bucketwise
