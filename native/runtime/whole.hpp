// Running a program on whole numbers of any size, one entry at a time.
#pragma once

#include "common/numbers.hpp"
#include "runtime/run.hpp"

namespace bucketwise {

// The first output of a program of sums of products, whose tables hold whole numbers below 2^53. Its maxima must be of
// zeros and ones. A step costs as much as its own numbers are long, where runs modulo primes cost as much as the value.
Natural whole_value(const Program& program, const Inputs& inputs, std::span<const int> states);

}  // namespace bucketwise
