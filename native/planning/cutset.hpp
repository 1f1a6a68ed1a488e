// Choosing the variables to condition on: for slices within a memory limit, and for bounds.
#pragma once

#include "planning/program.hpp"

namespace bucketwise {

// Variables whose assignment leaves none of these tables above `most_entries` entries, as far as `count` of them can.
// Each is the one that the oversize tables hold most, times its `favour`. One of favour 0 is never taken.
Scope choose_cutset(const std::vector<Index>& sizes, const std::vector<Layout>& scopes, double most_entries,
                    const std::vector<double>& favour, std::size_t count);

}  // namespace bucketwise
