// Lets a computation on other threads run in slices of time, so that none of its loops has to be resumable.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

namespace bucketwise {

struct Cancelled {};

class Pacer {
public:
    enum class State { running, paused, cancelled };

    // For the computation to call often. It blocks during a pause, and throws `Cancelled` to unwind the thread.
    void check() {
        if (state_.load(std::memory_order_relaxed) != State::running) wait();
    }

    void set(State state) {
        const std::lock_guard lock(mutex_);
        if (state_ != State::cancelled) state_ = state;
        changed_.notify_all();
    }

private:
    void wait() {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [&] { return state_ != State::paused; });
        if (state_ == State::cancelled) throw Cancelled{};
    }

    std::atomic<State> state_ = State::running;
    std::mutex mutex_;
    std::condition_variable changed_;
};

}  // namespace bucketwise
