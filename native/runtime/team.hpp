// The one way in which native code starts threads. They end with their team, so a forked child never misses one.
//
// Keep what a thread needs in a vector indexed by `member`. Avoid thread_local: the C library aborts where it cannot
// allocate one, and MinGW destroys them after freeing their storage.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace bucketwise {

// For a thread that Python starts to run native code: ask the first before starting it, and have the thread call the
// second before anything else. team.cpp says why.
bool may_start_thread();
void allocate_exception_state();

class Team {
public:
    using Job = std::function<void(std::int64_t task, int member)>;  // member 0 is the caller
    using Poll = std::function<void()>;

    explicit Team(int size) : size_(size) {}
    ~Team();

    // Counts the caller. It shrinks where the system refuses a thread, so no task may wait for another to begin.
    int size() const { return size_; }

    // Runs `job` once for each task, and returns when all are done. While the caller waits for the last of them, it
    // calls `poll` about once a millisecond, which is the place to look for Ctrl-C. After an exception from either, no
    // further task begins, and the first exception is rethrown here once the running ones have ended.
    void share(std::int64_t tasks, const Job& job, const Poll& poll = {});

    // Whether a task or `poll` has thrown. A long task looks at this and returns early.
    bool failed() const { return failed_.load(std::memory_order_relaxed); }

private:
    void start_threads();
    void publish(std::int64_t limit);
    void serve(int member);
    void work(int member);
    void note_failure();

    int size_;
    std::vector<std::thread> threads_;
    const Job* job_ = nullptr;
    std::int64_t first_ = 0;
    std::atomic<std::int64_t> next_{0}, limit_{0}, done_{0};  // tickets, counted over all jobs
    std::atomic<int> ready_{0};                               // threads that can throw without allocating
    std::atomic<bool> failed_{false};
    std::exception_ptr failure_;

    // Idle threads sleep here. std::atomic::wait loses wake-ups in MinGW's GCC 12.
    std::mutex mutex_;
    std::condition_variable published_;
};

}  // namespace bucketwise
