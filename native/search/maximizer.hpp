// The exact, resumable search for a problem's best assignments.
#pragma once

#include <deque>
#include <map>

#include "search/companion.hpp"
#include "search/part.hpp"
#include "search/trend.hpp"

namespace bucketwise::search {

enum class Method { BRANCH_AND_BOUND, AND_OR, CORES, PACKING, QUADRATIC };

// Values are natural logarithms, or scores. Effort is shared out by counted work, so one thread always repeats itself.
class Maximizer {
public:
    // It looks for the `wanted` best of the assignments whose value is above `to_beat`.
    Maximizer(Input input, std::size_t wanted, double to_beat, int threads, double memory, double seconds,
              const Parameters& parameters);

    // Searches until a thread has done `work`, in counted seconds, and returns the most that any thread did.
    // The first thread uses the method, and the others go on with branch and bound.
    double improve(double work, double seconds, Method method);
    double setup_work(Method method) const;  // a forecast for its first step, or FORBIDDEN while it does not suit
    double promise(Method method);  // the share of the work that it deserves, which is 0 once it can do no more

    // An assignment from elsewhere, with state 0 for the assigned variables. Each part takes what is better in it.
    void offer(const States& given, double seconds);

    bool is_solved() const;
    double upper() const;                         // no assignment is better, rounding included
    double rounding() const;                      // totals this close to the best count as tied with it
    std::vector<Incumbents::Entry> best() const;  // values and assignments, best first
    Domains domains() const;                      // these hold assignments as good as the best
    int pivot() const;                            // a good variable to divide the search on, or -1
    double work() const { return searchers_[0].work() * WORK_SECONDS; }  // of the first thread

private:
    struct Attempt {
        std::unique_ptr<Companion> companion;
        double constant = 0, error = 0;  // its costs less the part's, and the rounding in that
        double work = 0;
        Trend trend;
        bool is_first = false;  // it only seeks the part's first assignment
        bool is_done = false;
    };

    std::shared_ptr<Node> without_zeros(std::shared_ptr<Node> node);
    void divide(Network base, double cutoff);
    void serve(int worker, Turn& turn, double until_work);
    States within(const States& base, std::size_t number) const;  // a part's own states
    double least_cost() const;

    void accompany(Method method, Turn& turn);
    std::vector<std::size_t> open_parts(Method method);
    void begin(Attempt& attempt, Method method, std::size_t number);
    double promise_of(const Attempt& attempt, const Part& part) const;
    double attempt_bytes() const;
    bool is_priced() const;

    const Input input_;
    const Parameters parameters_;
    const std::size_t wanted_;
    double shift_ = 0;
    Memory memory_;
    std::deque<BranchAndBound> searchers_;
    Precision precision_;
    std::shared_ptr<const ReductionRecord> record_;  // from the base, which the parts divide among them
    double constant_ = 0;
    int count_ = 0;
    std::vector<std::vector<int>> components_;  // of the base
    std::deque<Part> parts_;
    std::map<std::pair<Method, std::size_t>, Attempt> attempts_;  // by the number of their part
    bool is_plain_ = false;  // whether the one best assignment of plain tables is wanted, whatever its value
    double import_work_ = 0, clause_bytes_ = 0, priced_bytes_ = 0;
    std::atomic<bool> is_impossible_ = false;
    std::atomic<std::size_t> next_part_ = 0;
};

}  // namespace bucketwise::search
