// Two kinds of number that never overflow, with one interface.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

namespace bucketwise {

using Words = std::vector<std::uint32_t>;

template <class Plain>
void append(Words& words, const Plain& value) {
    words.resize(words.size() + sizeof value / 4);
    std::memcpy(&words[words.size() - sizeof value / 4], &value, sizeof value);
}

template <class Plain>
void take(const std::uint32_t*& words, Plain& value) {
    std::memcpy(&value, words, sizeof value);
    words += sizeof value / 4;
}

// mantissa * 2^exponent: a double's precision at any magnitude.
class Real {
public:
    Real(double value = 0) { set(value); }

    void set(double value) { mantissa_ = value, exponent_ = 0, normalise(); }
    void shift(std::int64_t bits) { exponent_ += bits; }
    bool is_zero() const { return mantissa_ == 0; }
    Real rounded() const { return *this; }
    double mantissa() const { return mantissa_; }
    std::int64_t exponent() const { return exponent_; }
    double log() const { return std::log(mantissa_) + double(exponent_) * std::log(2.0); }
    double over(const Real& other) const { return scaled(mantissa_ / other.mantissa_, exponent_ - other.exponent_); }

    void multiply(const Real& other) {
        mantissa_ *= other.mantissa_, exponent_ += other.exponent_;
        if (mantissa_ < 0.5) mantissa_ *= 2, --exponent_;
    }

    void divide(const Real& other) { mantissa_ /= other.mantissa_, exponent_ -= other.exponent_, normalise(); }

    bool operator==(const Real&) const = default;
    friend Real operator*(Real one, const Real& other) { return one.multiply(other), one; }
    friend Real operator/(Real one, const Real& other) { return one.divide(other), one; }
    friend Real operator+(Real one, const Real& other) { return one.add(other), one; }

    void add(Real other) {
        if (is_zero() || (!other.is_zero() && other.exponent_ > exponent_)) std::swap(*this, other);
        mantissa_ += scaled(other.mantissa_, other.exponent_ - exponent_);
        if (mantissa_ >= 1) mantissa_ /= 2, ++exponent_;
    }

    void write(Words& words) const { append(words, mantissa_), append(words, exponent_); }
    void read(const std::uint32_t*& words) { take(words, mantissa_), take(words, exponent_); }

private:
    static double scaled(double value, std::int64_t bits) {
        return std::ldexp(value, int(std::clamp<std::int64_t>(bits, -4000, 4000)));
    }

    void normalise() {
        int more;
        mantissa_ = std::frexp(mantissa_, &more);
        exponent_ += more;
    }

    double mantissa_ = 0;  // from 0.5 up to 1, or 0
    std::int64_t exponent_ = 0;
};

// A whole number of any size.
class Natural {
public:
    using Digit = std::uint64_t;

    Natural(double whole = 0) { set(whole); }

    void set(double whole) { digits_.assign(whole != 0, Digit(whole)); }  // below 2^64
    bool is_zero() const { return digits_.empty(); }
    const std::vector<Digit>& digits() const { return digits_; }
    double log() const { return rounded().log(); }

    Real rounded() const {
        const std::size_t skipped = digits_.size() - std::min<std::size_t>(digits_.size(), 2);
        double top = 0;
        for (std::size_t at = digits_.size(); at-- > skipped;) top = top * 0x1p64 + double(digits_[at]);
        Real real(top);
        real.shift(std::int64_t(64 * skipped));
        return real;
    }

    void shift(std::int64_t bits) {
        if (is_zero() || bits == 0) return;
        scale(Digit(1) << bits % 64);
        digits_.insert(digits_.begin(), bits / 64, 0);
    }

    void multiply(const Natural& other) {
        if (is_zero() || other.is_zero()) return digits_.clear();
        if (other.digits_.size() == 1) return scale(other.digits_[0]);
        Natural product;
        product.add_product(*this, other);
        digits_.swap(product.digits_);
    }

    void add(const Natural& other) { add_multiple(other, 1, 0); }

    void add_product(const Natural& one, const Natural& other) {
        if (one.digits_.size() < other.digits_.size()) return add_product(other, one);
        for (std::size_t at = 0; at < other.digits_.size(); ++at) add_multiple(one, other.digits_[at], at);
    }

    void write(Words& words) const {
        words.push_back(std::uint32_t(digits_.size()));
        for (Digit digit : digits_) append(words, digit);
    }

    void read(const std::uint32_t*& words) {
        digits_.resize(*words++);
        for (Digit& digit : digits_) take(words, digit);
    }

private:
    using Double = unsigned __int128;

    void scale(Digit factor) {
        if (factor == 1) return;
        Double carry = 0;
        for (Digit& digit : digits_) digit = Digit(carry += Double(digit) * factor), carry >>= 64;
        if (carry) digits_.push_back(Digit(carry));
    }

    // Adds other * factor * 2^(64 * place).
    void add_multiple(const Natural& other, Digit factor, std::size_t place) {
        if (factor == 0 || other.is_zero()) return;
        if (is_zero() && factor == 1 && place == 0) return void(digits_ = other.digits_);
        digits_.resize(std::max(digits_.size(), place + other.digits_.size()));
        Double carry = 0;
        for (Digit digit : other.digits_) {
            carry += Double(digit) * factor + digits_[place];
            digits_[place++] = Digit(carry), carry >>= 64;
        }
        for (; carry; carry >>= 64, ++place) {
            if (place == digits_.size()) digits_.push_back(0);
            digits_[place] = Digit(carry += digits_[place]);
        }
    }

    std::vector<Digit> digits_;  // the least first, with no leading zero
};

}  // namespace bucketwise
