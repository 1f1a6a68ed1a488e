// AND/OR search in rounds. Each has a better order and larger mini-buckets than the last, and searches under them for
// about as long as they took to make, or to its end if that is in sight.
#pragma once

#include <optional>

#include "ordering/graph.hpp"
#include "search/and_or.hpp"
#include "search/part.hpp"

namespace bucketwise::search {

class GrowingAndOr : public Companion {
public:
    GrowingAndOr(Part& part, BranchAndBound& searcher, double bytes)
        : part_(part), searcher_(searcher), bytes_(bytes) {}

    double advance(double work) override;

private:
    double begin_round();
    double find_order(const ordering::Graph& graph, bool is_new);
    std::optional<minibuckets::Layout> lay_out(const std::vector<int>& sizes, const minibuckets::Scopes& scopes);
    bool is_worth_another_pass(double bound, double cutoff);
    double tighten(double work);
    double search(double work);

    Part& part_;
    BranchAndBound& searcher_;
    const double bytes_;

    std::shared_ptr<const Node> root_, node_;  // the part's root, and that with its messages built in
    ordering::Order order_;
    double most_entries_ = 2, round_work_ = 0, search_work_ = 0, first_bound_ = 0, last_bound_ = 0;
    bool is_last_round_ = false, passes_pay_ = false;
    std::optional<minibuckets::MiniBuckets> heuristic_;
    std::optional<ContextCache> cache_;  // for this network and order
    std::optional<AndOrTree> tree_;
};

}  // namespace bucketwise::search
