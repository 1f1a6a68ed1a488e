// Rewrites that keep a formula's value, and the probabilities of its asked literals, and make it quicker to count.
#pragma once

#include "common/pacer.hpp"
#include "counting/formula.hpp"

namespace bucketwise::counting {

enum class Preprocessed { no_model, cut_short, done };

// One round of passes. The first round leaves out the dearer ones.
// Each pass stops after `pass_steps`, except that deciding whether there is a model takes as long as it must. A
// formula that has one is left with it, and with tidy clauses, none of them of a single literal.
Preprocessed preprocess(Formula& formula, int round, std::int64_t pass_steps, double learned_bytes, Pacer& pacer);

}  // namespace bucketwise::counting
