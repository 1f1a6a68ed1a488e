// What a computation may spend: counted work, which its choices rest on, and a deadline, which only stops it.
//
// Work is in the seconds that it takes one core of the machine in docs/performance.md. It is counted and not measured,
// so a computation that ends before its deadline gives the same result on any load.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>

namespace bucketwise {

// One thread uses it. Each other thread gets a `part`.
class Budget {
public:
    using Poll = std::function<void()>;  // called several times a second; it throws to end the computation

    explicit Budget(Poll poll, double seconds = INFINITY, double work = INFINITY)
        : poll_(std::move(poll)), seconds_(seconds), work_(work) {}

    // With the same deadline, and a count of its own.
    Budget part(Poll poll, double work = INFINITY) const { return Budget(std::move(poll), seconds_ - elapsed(), work); }

    void spend(double work) { spent_ += work; }
    double spent() const { return spent_; }

    bool has_passed() const { return elapsed() > seconds_; }  // whether the deadline has; any thread may ask

    // The work that is left, or the time to the deadline if that is less.
    double left() {
        if (elapsed() > next_poll_) poll_(), next_poll_ = elapsed() + POLL_SECONDS;
        return std::min(work_ - spent_, seconds_ - elapsed());
    }

private:
    using Clock = std::chrono::steady_clock;
    static constexpr double POLL_SECONDS = 0.02;

    double elapsed() const { return std::chrono::duration<double>(Clock::now() - began_).count(); }

    Poll poll_;
    Clock::time_point began_ = Clock::now();
    double seconds_, work_, spent_ = 0, next_poll_ = POLL_SECONDS;
};

}  // namespace bucketwise
