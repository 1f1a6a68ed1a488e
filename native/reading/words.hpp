// The words of an ASCII text, and the numbers that they spell.
#pragma once

#include <Python.h>

#include <cstdint>
#include <optional>
#include <string_view>

namespace bucketwise::reading {

constexpr int EXACT_DIGITS = 15;  // a double holds every whole number of this many

inline bool is_space(char letter) { return (letter >= 9 && letter <= 13) || (letter >= 28 && letter <= 32); }
inline bool is_line_end(char letter) { return letter == '\n' || letter == '\r'; }
inline bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

// A cursor that stands on one word, between the offsets `begin` and `end`.
class Words {
public:
    Words(std::string_view text, std::size_t start) : begin(start), end(start), text_(text) {}

    bool next() {
        starts_line = end == 0;
        for (begin = end; begin < text_.size() && is_space(text_[begin]); ++begin)
            starts_line |= is_line_end(text_[begin]);
        for (end = begin; end < text_.size() && !is_space(text_[end]);) ++end;
        return begin < end;
    }

    void take_line() {
        while (end < text_.size() && !is_line_end(text_[end])) ++end;
    }

    char initial() const { return text_[begin]; }

    // A sign and up to EXACT_DIGITS digits.
    std::optional<double> whole() const {
        std::size_t at = begin + (initial() == '-' || initial() == '+');
        if (at == end || end - at > EXACT_DIGITS) return {};
        std::int64_t digits = 0;
        for (; at < end; ++at) {
            if (!is_digit(text_[at])) return {};
            digits = 10 * digits + (text_[at] - '0');
        }
        return initial() == '-' ? -double(digits) : double(digits);
    }

    // What Python's `float` gives, unless that rounds a number that is not zero to zero. The caller holds the GIL.
    std::optional<double> number() const {
        if (const std::optional<double> value = short_decimal()) return value;
        char* stop = nullptr;
        const double value = PyOS_string_to_double(text_.data() + begin, &stop, nullptr);
        if (stop != text_.data() + end) return PyErr_Clear(), std::nullopt;
        for (std::size_t at = begin; value == 0 && at < end && (text_[at] | ' ') != 'e'; ++at)
            if (is_digit(text_[at]) && text_[at] != '0') return {};
        return value;
    }

    std::size_t begin, end;
    bool starts_line = false;

private:
    // The digits and their power of ten are both exact, so their quotient is rounded correctly (Clinger).
    std::optional<double> short_decimal() const {
        std::size_t at = begin + (initial() == '-' || initial() == '+');
        if (end - at > EXACT_DIGITS) return {};
        std::int64_t digits = 0, scale = 0;
        bool has_digit = false;
        for (; at < end; ++at) {
            if (is_digit(text_[at])) digits = 10 * digits + (text_[at] - '0'), scale *= 10, has_digit = true;
            else if (text_[at] == '.' && scale == 0) scale = 1;
            else return {};
        }
        if (!has_digit) return {};
        const double value = scale > 1 ? double(digits) / double(scale) : double(digits);
        return initial() == '-' ? -value : value;
    }

    std::string_view text_;  // a NUL or a space follows it
};

}  // namespace bucketwise::reading
