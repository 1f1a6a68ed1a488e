// Passing arrays to and from NumPy, and the parameters from Python.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <algorithm>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "common/numbers.hpp"
#include "common/parameters.hpp"

namespace bucketwise {

namespace nb = nanobind;

using Array = nb::ndarray<const double, nb::c_contig, nb::device::cpu>;
template <class Number, std::size_t axes>
using Grid = nb::ndarray<Number, nb::ndim<axes>, nb::c_contig, nb::device::cpu>;

inline Parameters parameters_of(nb::handle table) {
#define BUCKETWISE_READ(Type, name) nb::cast<Type>(table.attr(#name)),
    return {BUCKETWISE_PARAMETERS(BUCKETWISE_READ)};
#undef BUCKETWISE_READ
}

// Tables that stay where NumPy has them.
class Sources {
public:
    explicit Sources(std::vector<Array> tables) : arrays_(std::move(tables)) {
        for (const Array& array : arrays_) add(view_of(array));
    }

    // For a whole model. Holding the arrays' Python objects takes a tenth of the memory that holding each `Array` does.
    explicit Sources(const nb::sequence& tables) {
        const std::size_t count = nb::len(tables);
        owners_.reserve(count), spans.reserve(count), row_lengths_.reserve(count);
        for (nb::handle table : tables) add(hold(table, owners_.emplace_back()));
    }

    void replace(std::size_t table, nb::handle other) {
        const View view = hold(other, owners_.at(table));
        if (view.entries.size() != spans[table].size())
            throw nb::value_error("a new table must have the old one's size");
        spans[table] = view.entries;
        if (!with_zeros_.empty()) with_zeros_[table] = std::nullopt;
        if (!with_empty_row_.empty()) with_empty_row_[table] = std::nullopt;
    }

    // These read a table once, and only if it is asked about. The caller holds the GIL.
    bool has_zero(std::size_t table) {
        with_zeros_.resize(spans.size());
        std::optional<bool>& known = with_zeros_.at(table);
        if (!known) known = std::ranges::count(spans[table], 0.0) > 0;
        return *known;
    }

    bool has_empty_row(std::size_t table) {  // a row runs along the last axis
        with_empty_row_.resize(spans.size());
        std::optional<bool>& known = with_empty_row_.at(table);
        if (known) return *known;
        const std::span<const double> entries = spans[table];
        known = false;
        for (std::size_t at = 0, length = row_lengths_[table]; at < entries.size() && !*known; at += length)
            known = std::ranges::all_of(entries.subspan(at, length), [](double entry) { return entry == 0; });
        return *known;
    }

    std::vector<std::span<const double>> spans;

private:
    struct View {
        std::span<const double> entries;
        std::size_t row_length;
    };

    static View view_of(const Array& array) {
        return {{array.data(), array.size()}, array.ndim() ? array.shape(array.ndim() - 1) : 1};
    }

    void add(const View& view) { spans.push_back(view.entries), row_lengths_.push_back(int(view.row_length)); }

    // The buffer protocol is several times quicker than making an `Array`. A table of another type or layout is
    // converted, and then the copy must be kept.
    View hold(nb::handle table, nb::object& owner) {
        owner = nb::borrow(table);
        Py_buffer buffer;
        if (PyObject_GetBuffer(table.ptr(), &buffer, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) == 0) {
            const View view{{static_cast<const double*>(buffer.buf), buffer.len / sizeof(double)},
                            std::size_t(buffer.ndim ? buffer.shape[buffer.ndim - 1] : 1)};
            const bool is_double = std::string_view(buffer.format) == "d";
            PyBuffer_Release(&buffer);
            if (is_double) return view;
        }
        PyErr_Clear();
        return view_of(arrays_.emplace_back(nb::cast<Array>(table)));
    }

    std::vector<Array> arrays_;
    std::vector<nb::object> owners_;
    std::vector<int> row_lengths_;
    std::vector<std::optional<bool>> with_zeros_, with_empty_row_;
};

template <class Number>
nb::ndarray<nb::numpy, Number> to_numpy(std::vector<Number> values, const std::vector<std::size_t>& shape) {
    auto* owned = new std::vector<Number>(std::move(values));
    owned->reserve(1);
    nb::capsule owner(owned, [](void* vector) noexcept { delete static_cast<std::vector<Number>*>(vector); });
    return {owned->data(), shape.size(), shape.data(), owner};
}

template <class Number>
nb::ndarray<nb::numpy, Number> to_numpy(std::vector<Number> values) {
    const std::size_t count = values.size();
    return to_numpy(std::move(values), {count});
}

inline nb::object to_python(const Natural& number) {
    std::vector<char> bytes;
    for (Natural::Digit digit : number.digits())
        for (int shift = 0; shift < 64; shift += 8) bytes.push_back(char(digit >> shift));
    return nb::int_(0).attr("from_bytes")(nb::bytes(bytes.data(), bytes.size()), "little");
}

// For code that runs without the GIL: raises KeyboardInterrupt after Ctrl-C.
inline void check_signals() {
    nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

}  // namespace bucketwise
