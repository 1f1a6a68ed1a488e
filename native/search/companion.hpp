// What the methods that search beside branch and bound have in common. Each runs on one thread, in short steps.
#pragma once

#include <functional>

#include "search/network.hpp"

namespace bucketwise::search {

// How a method meets the incumbents, in the terms of the network that it searches.
struct Goal {
    std::function<double()> cutoff;  // only what costs less is still of use; other threads lower it at any time
    std::function<void(const States&)> offer;
};

struct Progress {
    double bound = -FORBIDDEN;  // on the cost of all that is below the cutoff: FORBIDDEN once there is nothing
    double searched = 0;        // about what fraction of its tree it has been through, if it has a tree
    bool is_done = false;       // it has proved all that it can, or does not suit the network
};

class Companion {
public:
    virtual ~Companion() = default;
    virtual double advance(double work) = 0;  // does about so much, and returns how much

    Progress progress;

protected:
    void complete() { progress = {FORBIDDEN, 1, true}; }
};

}  // namespace bucketwise::search
