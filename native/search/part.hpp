// The search of one connected network by any number of threads, in short steps.
//
// A step goes to the root's bound, to local search or to the tree, whichever is behind its share of the work. The tree
// is searched in dives from the open branch with the least bound (hybrid best-first search, Allouche and others 2015).
#pragma once

#include "search/local.hpp"

namespace bucketwise::search {

class Part {
public:
    Part(Network network, Precision precision, std::size_t wanted, double cutoff, int workers, BranchAndBound& searcher,
         Memory& memory);

    // False if there was nothing for this worker to do.
    bool step(int worker, BranchAndBound& searcher);
    void offer(const States& states, BranchAndBound& searcher) { searcher.offer(*base_, states, incumbents); }

    bool is_solved() const { return solved_; }
    double bound() const;  // of the assignments that are not among the incumbents

    // All that is better than the incumbents lies within these.
    Domains domains() const;
    int pivot() const;  // the name of the variable that the root branches on, or -1

    Incumbents incumbents;

private:
    enum Task { ROOT, LOCAL, TREE, TASKS };

    struct Worker {
        std::vector<Branch> stack;
        double bound = FORBIDDEN;  // of its stack, when its last step began or ended
        double dive_work = 0;
        int restarts = 0;
        LocalSearch local;
    };

    Task next_task(const Worker& worker, const Parameters& parameters) const;
    void make_root(BranchAndBound& searcher);
    void begin_cooling(BranchAndBound& searcher);
    void replace_root(const Node& better, BranchAndBound& searcher);
    void improve_root(BranchAndBound& searcher);
    void restart(std::shared_ptr<const Node> root, double bound);
    void search_tree(Worker& worker, BranchAndBound& searcher);
    double open_bound() const;
    double total_work() const { return work_[ROOT] + work_[LOCAL] + work_[TREE]; }
    void note_progress();

    Memory& memory_;
    std::shared_ptr<const Node> base_;
    std::vector<Worker> workers_;
    std::atomic<bool> solved_ = false;

    mutable std::mutex mutex_;  // for all that follows, but the cooling, which only the worker at the root touches
    std::shared_ptr<const Node> root_;
    std::vector<Branch> open_;  // a heap
    double bound_ = -FORBIDDEN, given_up_ = FORBIDDEN, first_bound_ = -FORBIDDEN;
    double work_[TASKS] = {}, work_at_success_ = 0, total_at_success_ = 0, tree_size_ = FORBIDDEN;
    int restarts_ = 0;
    bool root_is_busy_ = false;

    struct Cooling {
        std::shared_ptr<Node> node;
        double temperature = 0, factor = 1, cutoff = FORBIDDEN, due = 0;
        int sweeps_left = 0, rounds = 0;
    } cooling_;
};

}  // namespace bucketwise::search
