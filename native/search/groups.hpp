// Groups of states that exclude each other, made visible to the bound.
//
// Dual decomposition sees one table at a time, so it lets each state of such a group be half taken. A chain of new
// variables for each group lets at most one member be taken. That gives the bound the group's clique inequality.
#pragma once

#include <optional>

#include "search/network.hpp"

namespace bucketwise::search {

// The network with those variables, named from `first_name` on, and without the tables that they make needless.
// There is none if no group spans three variables. Entries of at least `gap` count as forbidden.
// `places` gets the new number of each of the network's own variables.
std::optional<Network> with_groups(const Network& network, double gap, int first_name, std::vector<int>& places,
                                   double& work);

}  // namespace bucketwise::search
