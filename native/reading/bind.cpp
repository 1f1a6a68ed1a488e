// The submodule bucketwise._native.reading. Its stub describes each name.
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <cmath>

#include "arrays.hpp"
#include "reading/csv.hpp"
#include "reading/words.hpp"

namespace bucketwise::reading {
namespace {

using Offsets = std::vector<std::int64_t>;

auto rows(Offsets& values, std::size_t width) {
    const std::size_t count = values.size() / width;
    return to_numpy(std::move(values), {count, width});
}

// An upper bound on the words from `start` on. The readers reserve this many, since a vector that grows holds its
// entries twice while it does.
std::size_t most_words(std::string_view text, std::size_t start) {
    std::size_t count = 1;
    for (std::size_t at = start + 1; at < text.size(); ++at) count += int(text[at - 1] <= ' ') & int(text[at] > ' ');
    return count;
}

nb::tuple numbers(std::string_view text, std::size_t start, bool whole) {
    std::vector<double> values;
    Offsets others;
    values.reserve(most_words(text, start));
    for (Words words(text, start); words.next();) {
        const std::optional<double> value = whole ? words.whole() : words.number();
        if (!value)
            others.insert(others.end(),
                          {std::int64_t(values.size()), std::int64_t(words.begin), std::int64_t(words.end)});
        if (!value && !whole) break;
        values.push_back(value.value_or(NAN));
    }
    return nb::make_tuple(to_numpy(std::move(values)), rows(others, 3));
}

auto counted_lists(const Array& values, std::int64_t start, std::int64_t count) {
    Offsets heads{start};
    for (const std::int64_t end = values.size(); std::ssize(heads) <= count && start < end; heads.push_back(start)) {
        const double length = values.data()[start];
        if (!(length >= 0 && length < double(end - start)) || length != std::floor(length)) break;
        start += 1 + std::int64_t(length);
    }
    return to_numpy(std::move(heads));
}

nb::tuple clauses(std::string_view text, bool weighted, double most) {
    std::vector<std::int32_t> literals;
    std::vector<double> weights;
    Offsets starts{0}, others, lines;
    std::int64_t first = -1, fault = -1;
    bool is_open = false;
    literals.reserve(most_words(text, 0));
    for (Words words(text, 0); words.next();) {
        const std::int64_t begin = words.begin;
        if (words.starts_line && words.initial() == '%' && !weighted) break;  // as SATLIB's files end
        if (const char letter = words.initial() | ' ';
            words.starts_line && (letter == 'c' || letter == 'p' || letter == 'w')) {
            words.take_line();
            lines.insert(lines.end(), {begin, std::int64_t(words.end)});
            continue;
        }
        if (first < 0) first = begin;
        if (!std::exchange(is_open, true) && weighted) {
            const std::optional<double> weight =
                (words.initial() | ' ') == 'h' && words.end == words.begin + 1 ? INFINITY : words.whole();
            if (!weight) others.insert(others.end(), {std::int64_t(weights.size()), begin, std::int64_t(words.end)});
            weights.push_back(weight.value_or(NAN));
            continue;
        }
        const double literal = words.number().value_or(NAN);
        if (!(std::abs(literal) <= most) || literal != std::int32_t(literal)) fault = fault < 0 ? begin : fault;
        else if (literal != 0) literals.push_back(std::int32_t(literal));
        else starts.push_back(literals.size()), is_open = false;
    }
    return nb::make_tuple(to_numpy(std::move(literals)), to_numpy(std::move(starts)), to_numpy(std::move(weights)),
                          rows(others, 3), rows(lines, 2), first, fault, is_open);
}

nb::tuple csv_rows(std::string_view text, char separator, bool is_padded, int width, bool is_last) {
    CsvRows rows = [&] {
        nb::gil_scoped_release released;
        return CsvRows(text, separator, is_padded, width, is_last);
    }();
    nb::list columns;
    for (Column& column : rows.columns)
        columns.append(nb::make_tuple(column.values, to_numpy(std::move(column.codes))));
    return nb::make_tuple(columns, to_numpy(std::move(rows.counts)), to_numpy(std::move(rows.lines)), rows.rest,
                          rows.fault ? rows.fault : "");
}

nb::str joined_rows(const std::vector<std::vector<std::string_view>>& cells, Grid<const int, 2> codes, char separator,
                    std::string_view end) {
    if (cells.empty() || codes.shape(0) != cells.size()) throw nb::value_error("each column needs its codes");
    std::string text;
    for (std::size_t row = 0; row < codes.shape(1); ++row) {
        for (std::size_t column = 0; column < cells.size(); ++column) {
            if (const int code = codes(column, row); code >= 0) text += cells[column].at(code);
            text += separator;
        }
        text.pop_back(), text += end;
    }
    return nb::str(text.data(), text.size());
}

}  // namespace

void bind(nb::module_ module) {
    module.def("numbers", numbers);
    module.def("counted_lists", counted_lists);
    module.def("clauses", clauses);
    module.def("csv_rows", csv_rows);
    module.def("joined_rows", joined_rows);
}

}  // namespace bucketwise::reading
