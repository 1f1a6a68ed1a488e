#include "runtime/team.hpp"

#include <cfenv>
#include <chrono>
#include <utility>

#if defined(__linux__)
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#endif

namespace bucketwise {
namespace {

constexpr int SPINS = 600;  // the next large step usually comes sooner than a sleeping thread wakes
constexpr auto POLL_INTERVAL = std::chrono::milliseconds(1);

// glibc allocates a thread's exception state when the thread first throws, and aborts if that fails. So under
// `ulimit -v` or `-d`, a thread starts only where there is room, and has that state before anything else is allocated.
#if defined(__linux__)
bool address_space_is_limited() {
    const auto limited = [](auto kind) {
        rlimit limit;
        return getrlimit(kind, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
    };
    return limited(RLIMIT_AS) || limited(RLIMIT_DATA);
}

bool room_for_a_thread() {
    constexpr std::size_t MARGIN = 4 << 20;
    pthread_attr_t defaults;
    std::size_t stack = 0;
    if (pthread_attr_init(&defaults) != 0) return false;
    pthread_attr_getstacksize(&defaults, &stack);
    pthread_attr_destroy(&defaults);
    void* pages = mmap(nullptr, stack + MARGIN, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return pages != MAP_FAILED && munmap(pages, stack + MARGIN) == 0;
}
#else
bool address_space_is_limited() { return false; }
bool room_for_a_thread() { return true; }
#endif

}  // namespace

bool may_start_thread() { return !address_space_is_limited() || room_for_a_thread(); }

void allocate_exception_state() { [[maybe_unused]] const volatile bool handling = bool(std::current_exception()); }

Team::~Team() {
    if (threads_.empty()) return;
    publish(-1);
    for (std::thread& thread : threads_) thread.join();
}

void Team::share(std::int64_t tasks, const Job& job, const Poll& poll) {
    if (int(threads_.size()) + 1 < size_) start_threads();
    job_ = &job, first_ = next_.load(), failed_ = false;
    const std::int64_t limit = first_ + tasks;
    publish(limit);
    work(0);
    for (std::int64_t spin = 0; done_.load() < limit; ++spin) {
        if (!poll || spin < SPINS) {
            std::this_thread::yield();
            continue;
        }
        std::this_thread::sleep_for(POLL_INTERVAL);
        try {
            if (!failed()) poll();
        } catch (...) {
            note_failure();
        }
    }
    if (failed()) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void Team::start_threads() {
    const bool limited = address_space_is_limited();
    try {
        while (int(threads_.size()) + 1 < size_ && (!limited || room_for_a_thread())) {
#if defined(_WIN32)
            // On Windows a new thread does not inherit the floating-point settings. MinGW's exp and log would round
            // differently in it, and a seeded result would depend on which thread took which task.
            std::fenv_t settings;
            std::fegetenv(&settings);
            threads_.emplace_back([=, this, member = int(threads_.size()) + 1] {
                std::fesetenv(&settings);
                serve(member);
            });
#else
            threads_.emplace_back(&Team::serve, this, int(threads_.size()) + 1);
#endif
            while (limited && ready_.load() < int(threads_.size())) std::this_thread::yield();
        }
    } catch (const std::exception&) {  // the threads that did start do the work
    }
    size_ = int(threads_.size()) + 1;
}

// Lets the threads take tickets up to `limit`, or ends them if that is negative.
void Team::publish(std::int64_t limit) {
    {
        const std::lock_guard lock(mutex_);
        limit_.store(limit);
    }
    published_.notify_all();
}

void Team::serve(int member) {
    allocate_exception_state();
    ++ready_;
    for (std::int64_t limit = limit_.load(); limit >= 0; limit = limit_.load()) {
        work(member);
        for (int spin = 0; spin < SPINS && limit_.load() == limit; ++spin) std::this_thread::yield();
        if (limit_.load() != limit) continue;
        std::unique_lock lock(mutex_);
        published_.wait(lock, [&] { return limit_.load() != limit; });
    }
}

void Team::work(int member) {
    for (std::int64_t ticket = next_.load(); ticket < limit_.load();) {
        if (!next_.compare_exchange_weak(ticket, ticket + 1)) continue;
        try {
            if (!failed()) (*job_)(ticket - first_, member);
        } catch (...) {
            note_failure();
        }
        ++done_;
        ticket = next_.load();
    }
}

void Team::note_failure() {
    if (!failed_.exchange(true)) failure_ = std::current_exception();
}

}  // namespace bucketwise
