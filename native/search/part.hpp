// The search of one connected network by any number of threads, in short steps.
//
// A step goes to the root's bound, to local search or to the tree, whichever is behind its share of the work. The tree
// is searched in dives from the open branch with the least bound (hybrid best-first search, Allouche and others 2015).
#pragma once

#include "search/cooling.hpp"
#include "search/local.hpp"
#include "search/trend.hpp"

namespace bucketwise::search {

class Part {
public:
    Part(Network network, Precision precision, std::size_t wanted, double cutoff, int workers, BranchAndBound& searcher,
         Memory& memory);

    // False if there was nothing for this worker to do.
    bool step(int worker, BranchAndBound& searcher);
    void offer(const States& states, BranchAndBound& searcher, bool with_mixtures = false) {
        with_mixtures ? fuse(*base_, states, incumbents, searcher) : searcher.offer(*base_, states, incumbents);
    }

    bool is_solved() const { return solved_; }
    bool is_impossible() const { return solved_ && incumbents.least() == FORBIDDEN; }
    double bound() const;           // of the assignments that are not among the incumbents
    void note(Trend& trend) const;  // its own bound and work, without those of the other methods
    const std::vector<int>& names() const { return base_->network.names; }

    // All that is better than the incumbents lies within these.
    Domains domains() const;
    // A reduced network that holds all that is better. It has no groups, whose links would make a pseudo-tree deep.
    std::shared_ptr<const Node> root() const;
    void raise_bound(double bound);  // to what another method has shown
    int pivot() const;               // the name of the variable that the root branches on, or -1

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
    std::shared_ptr<Node> grouped(BranchAndBound& searcher) const;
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

    mutable std::mutex mutex_;                       // for the members up to the next comment
    std::shared_ptr<const Node> root_, plain_root_;  // the second is the last before groups, if the first has those
    std::vector<Branch> open_;                       // a heap
    double bound_ = -FORBIDDEN, given_up_ = FORBIDDEN, first_bound_ = -FORBIDDEN, others_bound_ = -FORBIDDEN;
    double work_[TASKS] = {}, work_at_success_ = 0, total_at_success_ = 0, tree_size_ = FORBIDDEN;
    int restarts_ = 0;
    bool root_is_busy_ = false;
    double round_due_ = 0, root_cutoff_ = FORBIDDEN;  // the work at which a round is due; the cutoff of the last one
    bool is_cooling_ = false, rounds_pay_ = true;

    // Only the worker at the root touches these.
    std::optional<Cooling> cooling_;
    int hot_rounds_ = 0;
    bool has_tried_groups_ = false, is_grouped_round_ = false;
};

}  // namespace bucketwise::search
