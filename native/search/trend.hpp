// How far a method is from its proof, judged by how its bound has risen with its work.
#pragma once

#include <algorithm>
#include <cmath>

namespace bucketwise::search {

// A bound tends to rise by about the same amount each time that the work doubles.
class Trend {
public:
    void note(double work, double bound) {
        now_ = {work, bound};
        if (std::isfinite(bound) && work >= 2 * newer_.work) older_ = newer_, newer_ = now_;
    }

    double bound() const { return now_.bound; }

    // How many more times the work must double for the bound to reach the cutoff. It is `unknown` at first.
    double doublings(double cutoff, double unknown) const {
        if (older_.work == 0 || !std::isfinite(cutoff)) return unknown;
        const double rise = (now_.bound - older_.bound) / std::log2(now_.work / older_.work);
        return rise > 0 ? std::max(cutoff - now_.bound, 0.0) / rise : INFINITY;
    }

private:
    struct Point {
        double work = 0, bound = 0;
    } older_, newer_, now_;
};

}  // namespace bucketwise::search
