// How the device runs each of its steps: which results a thread computes, and which threads are neighbours.
#pragma once

#include <array>
#include <variant>

#include "device/launch.hpp"
#include "planning/program.hpp"
#include "runtime/scaling.hpp"

namespace bucketwise::device {

struct KernelCall {
    Index listed;  // the byte of `Calls::words` at which its steps are listed
    int steps;
    unsigned tickets;
};

struct MatrixProduct {
    std::array<Index, 3> tables;  // where a, b and c begin
    Index batch, m, n, k;
};

struct Calls {
    std::vector<Word> words;
    std::vector<std::vector<std::variant<KernelCall, MatrixProduct>>> stretches;
};

// For a card that runs so many `blocks` at once, of so many `threads` each.
Calls plan_calls(const Program& program, Domain domain, int blocks, int threads);

}  // namespace bucketwise::device
