// The mini-buckets of an order: scopes only. An estimate compares dozens of these within its time limit.
#pragma once

#include <vector>

namespace bucketwise::minibuckets {

using Scopes = std::vector<std::vector<int>>;

struct Layout {
    // A mini-bucket has at most `most_entries` entries, or else a single function. `order` lists every variable of the
    // scopes.
    Layout(const std::vector<int>& sizes, const Scopes& table_scopes, std::vector<int> order, double most_entries);

    std::vector<int> order;  // first eliminated first
    double most_entries;
    Scopes scopes;                                      // of the tables and then the messages, in elimination order
    std::vector<std::vector<std::vector<int>>> inputs;  // for each bucket, the functions of each of its messages
    double work = 0;                                    // the entries of all mini-buckets
    double entries = 0;                                 // of all messages
    bool is_split = false;
};

}  // namespace bucketwise::minibuckets
