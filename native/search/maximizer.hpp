// The exact, resumable search for a problem's best assignments.
#pragma once

#include <deque>

#include "search/clauses.hpp"
#include "search/part.hpp"

namespace bucketwise::search {

// Values are natural logarithms, or scores. Effort is shared out by counted work, so one thread always repeats itself.
class Maximizer {
public:
    // It looks for the `wanted` best of the assignments whose value is above `to_beat`.
    Maximizer(Input input, std::size_t wanted, double to_beat, int threads, double memory, double seconds,
              const Parameters& parameters);

    // Searches until a thread has done `work`, in counted seconds, and returns the most that any thread did.
    double improve(double work, double seconds);

    bool is_solved() const;
    double upper() const;                         // no assignment is better, rounding included
    double rounding() const;                      // totals this close to the best count as tied with it
    std::vector<Incumbents::Entry> best() const;  // values and assignments, best first
    Domains domains() const;                      // these hold assignments as good as the best
    int pivot() const;                            // a good variable to divide the search on, or -1
    std::int64_t nodes() const;

private:
    std::shared_ptr<Node> without_zeros(std::shared_ptr<Node> node);
    void divide(Network base, double cutoff);
    void serve(int worker, Turn& turn, double until_work);
    void learn_clauses(BranchAndBound& searcher);
    double least_cost() const;

    const Input input_;
    const Parameters parameters_;
    const std::size_t wanted_;
    double shift_ = 0;
    Memory memory_;
    std::deque<BranchAndBound> searchers_;
    Precision precision_;
    std::shared_ptr<const Node> given_;              // kept for clause learning, until an assignment is known
    std::shared_ptr<const ReductionRecord> record_;  // from the base, which the parts divide among them
    double constant_ = 0;
    int count_ = 0;
    std::vector<std::vector<int>> components_;  // of the base
    std::deque<Part> parts_;
    std::optional<Feasibility> learner_;
    std::atomic<bool> is_impossible_ = false;
    std::atomic<std::size_t> next_part_ = 0;
};

}  // namespace bucketwise::search
