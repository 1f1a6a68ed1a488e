// Eliminating variables by resolution, where that keeps the count.
#pragma once

#include "common/pacer.hpp"
#include "counting/formula.hpp"

namespace bucketwise::counting {

// A variable that is projected away may be replaced by the resolvents of its clauses. So may one that the others
// define, such as a gate's output, since each model of the resolvents extends in just one way (Lagniez, Lonca and
// Marquis 2016). Those with a weight or an asked literal stay, as do those whose going would enlarge the formula.
// Where one that is projected away is defined by counted ones, it becomes counted, so that the search may branch on it.
// One that is projected away may add up to `growth` clauses by going. False if `most_steps` ran out first.
bool eliminate_defined(Formula& formula, int growth, std::int64_t most_steps, Pacer& pacer);

}  // namespace bucketwise::counting
