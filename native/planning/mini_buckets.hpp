// Splitting a bucket into mini-buckets (Dechter and Rish 2003), for bounds and for a sampler's proposal alike.
#pragma once

#include <vector>

namespace bucketwise {

struct MiniBucket {
    std::vector<int> functions;
    std::vector<int> scope;  // sorted
    double entries = 1;
};

struct Partitioner {
    // Largest first, each function joins the mini-bucket that it enlarges least. `functions` are places in `scopes`,
    // each of which is sorted. A function that passes a limit by itself shares its mini-bucket only with its subsets.
    std::vector<MiniBucket> split(std::vector<int> functions, const std::vector<std::vector<int>>& scopes) const;

    std::vector<int> sizes;
    double most_entries;
    double i_bound;  // the most variables in a mini-bucket
};

}  // namespace bucketwise
