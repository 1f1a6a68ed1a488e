// An elimination order that suits AND/OR search.
#pragma once

#include "minibuckets/layout.hpp"

namespace bucketwise::search {

// The variables of one clique can come in any order, at the same width. This puts those that part a wide subtree from
// the rest highest in the pseudo-tree, so that the rest is searched with the subtree's value, and not with a bound.
// `exact` has no split bucket.
std::vector<int> with_separators_on_top(const minibuckets::Layout& exact, const std::vector<int>& sizes,
                                        const std::vector<int>& levels);

}  // namespace bucketwise::search
