// Orders in which to build a circuit's decision diagram. Its size can differ by many powers of ten between two of them.
#pragma once

#include "counting/circuit.hpp"

namespace bucketwise::counting {

// How the inputs are ordered.
enum class Heuristic { down_a_tree, force, up_a_tree, depth_first };

// The nodes that something reads, each after its operands.
std::vector<int> walk(const Circuit& circuit, Heuristic heuristic, Pacer& pacer);

}  // namespace bucketwise::counting
