// Lets a computation on other threads run in turns of counted work, so that none of its loops has to be resumable.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace bucketwise {

struct Cancelled {};

class Pacer {
public:
    // A step is about one visit to a watched clause. This is its work, in counted seconds (common/budget.hpp).
    static constexpr double STEP_SECONDS = 7e-9;
    static constexpr std::int64_t UNPACED = INT64_MAX;

    explicit Pacer(std::int64_t allowed = UNPACED) : allowed_(allowed) {}

    // For the computation to call often. They block between two turns, and throw `Cancelled` to unwind the thread.
    void spend(std::int64_t steps) { spent_.fetch_add(steps / threads, std::memory_order_relaxed), check(); }
    void spend_seconds(double work) { spend(std::int64_t(work / STEP_SECONDS)); }
    void check() {
        if (spent_.load(std::memory_order_relaxed) >= allowed_.load(std::memory_order_relaxed)) wait();
    }

    // For the thread that gives the turns. The computation runs until it has spent `work` in all, or has ended.
    // It returns false if `seconds` on the clock have passed first. Either way the computation then pauses.
    bool run_until(double work, double seconds) {
        std::unique_lock lock(mutex_);
        if (is_cancelled_) return true;
        allowed_ = std::int64_t(std::min(work / STEP_SECONDS + 1, 1e18));
        changed_.notify_all();
        const auto is_over = [&] { return has_ended_ || spent_ >= allowed_; };
        const bool is_in_time = changed_.wait_for(lock, std::chrono::duration<double>(seconds), is_over);
        allowed_ = 0;
        return is_in_time;
    }

    double spent() const { return double(spent_) * STEP_SECONDS; }

    // Before and after each computation, which may follow one another.
    void begin() {
        const std::lock_guard lock(mutex_);
        has_ended_ = false;
    }

    void end() {
        const std::lock_guard lock(mutex_);
        has_ended_ = true;
        changed_.notify_all();
    }

    void cancel() {
        const std::lock_guard lock(mutex_);
        is_cancelled_ = true, allowed_ = 0;
        changed_.notify_all();
    }

    int threads = 1;  // that spend side by side; it may change only while one thread runs

private:
    void wait() {
        std::unique_lock lock(mutex_);
        changed_.notify_all();
        changed_.wait(lock, [&] { return is_cancelled_ || spent_ < allowed_; });
        if (is_cancelled_) throw Cancelled{};
    }

    std::atomic<std::int64_t> spent_ = 0, allowed_;
    bool has_ended_ = false, is_cancelled_ = false;
    std::mutex mutex_;
    std::condition_variable changed_;
};

}  // namespace bucketwise
