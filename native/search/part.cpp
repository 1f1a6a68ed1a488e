#include "search/part.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "search/groups.hpp"

namespace bucketwise::search {
namespace {

constexpr int FIRST_HOT_SWEEPS = 30, MOST_HOT_SWEEPS = 2000;
constexpr double GOOD_ROUND = 0.3;       // after a round that closes this share of the gap, the next is due at once
constexpr double SMALL_ROOT = 0.25;      // a root below this fraction of the base's size gets no groups
constexpr double OPEN_BYTES = 64 << 20;  // beyond this, dives run to their end

bool is_later(const Branch& one, const Branch& other) { return one.bound > other.bound; }

}  // namespace

Part::Part(Network network, Precision precision, std::size_t wanted, double cutoff, int workers,
           BranchAndBound& searcher, Memory& memory)
    : incumbents(network, precision, wanted, cutoff), memory_(memory), workers_(workers) {
    auto base = std::make_shared<Node>(std::move(network), nullptr);
    base->count_in(memory_);
    sweep_cold(*base, FORBIDDEN, incumbents.quantum(), searcher);
    base_ = std::move(base), bound_ = base_->dual.bound;
    if (bound_ < FORBIDDEN) offer(base_->dual.rounded(base_->network, searcher.noisy_marginals), searcher);
    note_progress();
}

Domains Part::domains() const {
    const std::lock_guard lock(mutex_);
    if (solved_) return Domains(base_->network.count());
    const Node& root = root_ ? *root_ : *base_;
    Domains domains(root.network.count());
    for (int variable = 0; variable < root.network.count(); ++variable)
        domains[variable] = root.dual.live_states(root.network, variable);
    return restored_domains(root.record.get(), std::move(domains));
}

std::shared_ptr<const Node> Part::root() const {
    const std::lock_guard lock(mutex_);
    return plain_root_ ? plain_root_ : root_ ? root_ : base_;
}

void Part::raise_bound(double bound) {
    const std::lock_guard lock(mutex_);
    others_bound_ = std::max(others_bound_, bound);
    note_progress();
}

int Part::pivot() const {
    const std::lock_guard lock(mutex_);
    return !solved_ && root_ && root_->variable >= 0 ? root_->network.names[root_->variable] : -1;
}

double Part::bound() const {
    const std::lock_guard lock(mutex_);
    return std::max(bound_, others_bound_);
}

void Part::note(Trend& trend) const {
    const std::lock_guard lock(mutex_);
    trend.note(total_work(), bound_);
}

double Part::open_bound() const {
    double least = std::min(given_up_, open_.empty() ? FORBIDDEN : open_.front().bound);
    for (const Worker& worker : workers_)
        if (worker.restarts == restarts_) least = std::min(least, worker.bound);
    return least;
}

void Part::note_progress() {
    if (restarts_ > 0) bound_ = std::max(bound_, open_bound());
    if (std::max(bound_, others_bound_) >= incumbents.cutoff()) solved_ = true;
}

Part::Task Part::next_task(const Worker& worker, const Parameters& parameters) const {
    const double total = total_work(), cutoff = incumbents.cutoff();
    if (!root_) return root_is_busy_ ? TASKS : ROOT;
    // Local search goes before the first round, whose temperature follows from the gap.
    if (work_[LOCAL] == 0 && base_->network.count() > 0) return LOCAL;
    const bool is_due = is_cooling_ || total >= round_due_ || cutoff < root_cutoff_;
    const double root_share = rounds_pay_ ? parameters.paying_root_share : parameters.root_share;
    if (!root_is_busy_ && is_due && work_[ROOT] <= root_share * total) return ROOT;
    const bool has_branch = !open_.empty() || (!worker.stack.empty() && worker.restarts == restarts_);
    if (base_->network.count() == 0) return has_branch ? TREE : TASKS;
    if (!has_branch) return LOCAL;
    // Local search gets most of the time once the tree shows no sign of ending, and less the longer it finds nothing.
    const bool is_stalled = total * WORK_SECONDS > parameters.stalled_from && cutoff < FORBIDDEN &&
                            cutoff - bound_ > 0.8 * (cutoff - first_bound_);
    const double hope = cutoff < FORBIDDEN ? std::clamp(20 * total_at_success_ / total, 0.3, 1.0) : 1;
    const double share = hope * (is_stalled ? parameters.stalled_local_share : parameters.local_search_share);
    return work_[LOCAL] - 0.7 * work_at_success_ < share * work_[TREE] ? LOCAL : TREE;
}

bool Part::step(int number, BranchAndBound& searcher) {
    Worker& worker = workers_[number];
    std::unique_lock lock(mutex_);
    const Task task = next_task(worker, searcher.parameters);
    if (task == TASKS) return false;
    root_is_busy_ |= task == ROOT;
    searcher.patience = std::clamp(std::sqrt((work_[LOCAL] + work_[TREE]) / 1e8), 1.0, 8.0);
    lock.unlock();

    const double work = searcher.work(), cutoff = incumbents.cutoff();
    if (task == ROOT) root_ ? improve_root(searcher) : replace_root(*base_, searcher);
    if (task == LOCAL) worker.local.step(*base_, incumbents, searcher);
    if (task == TREE) search_tree(worker, searcher);

    lock.lock();
    work_[task] += searcher.work() - work + 100;
    if (task == LOCAL && incumbents.cutoff() < cutoff) work_at_success_ = work_[LOCAL];
    if (incumbents.cutoff() < cutoff) total_at_success_ = total_work();
    if (task == ROOT) root_is_busy_ = false, is_cooling_ = cooling_.has_value();
    note_progress();
    return true;
}

void Part::restart(std::shared_ptr<const Node> root, double bound) {
    ++restarts_;
    given_up_ = FORBIDDEN, tree_size_ = root->network.sweep_work();
    open_.clear();
    BranchAndBound::push(std::move(root), bound, open_);
    std::ranges::reverse(open_);
}

// The base with groups of exclusive states, if it has any.
std::shared_ptr<Node> Part::grouped(BranchAndBound& searcher) const {
    const Network& base = base_->network;
    std::vector<int> places;
    double work = 0;
    auto network = with_groups(base, incumbents.cutoff() - base.constant, searcher.names, places, work);
    searcher.add_work(work);
    if (!network) return nullptr;
    auto record = std::make_shared<ReductionRecord>(base, places, network->count());
    return searcher.reduced(Node(std::move(*network), std::move(record)), {{}, {}, incumbents.precision.whole});
}

// A round that only a better incumbent has brought on has no hot sweeps. One round tries groups.
void Part::begin_cooling(BranchAndBound& searcher) {
    std::unique_lock lock(mutex_);
    const double total = total_work(), base_work = base_->network.sweep_work();
    const bool has_waited = total >= round_due_;
    lock.unlock();
    // Groups are sought in the base, whose tables are as they were given. That does not pay once the root is far
    // smaller.
    const bool tries_groups = total >= searcher.parameters.groups_from * base_work && incumbents.wanted == 1 &&
                              root_->network.sweep_work() > SMALL_ROOT * base_work &&
                              !std::exchange(has_tried_groups_, true);
    std::shared_ptr<Node> node = tries_groups ? grouped(searcher) : nullptr;
    if (!(is_grouped_round_ = node != nullptr)) node = searcher.reduced(*root_, {{}, {}, incumbents.precision.whole});
    const double gap = incumbents.movable(root_->dual.bound, node->network.count(), 0.5);
    lock.lock();
    const bool is_due = has_waited || is_grouped_round_, heats = is_due && gap > 0 && gap < FORBIDDEN;
    const int sweeps = heats ? std::min(FIRST_HOT_SWEEPS << std::min(hot_rounds_++, 10), MOST_HOT_SWEEPS) : 0;
    if (is_due) round_due_ = 3 * (total_work() + sweeps * node->network.sweep_work());
    cooling_.emplace(std::move(node), sweeps, gap);
}

// Each round cools the root's messages, rounds them to an assignment, and reduces the root.
void Part::improve_root(BranchAndBound& searcher) {
    if (!cooling_) begin_cooling(searcher);
    if (!cooling_->advance(incumbents, searcher)) return;
    const std::shared_ptr<const Node> cooled = cooling_->node;
    if (cooled->dual.bound < FORBIDDEN) {
        const States rounded = cooled->dual.rounded(cooled->network, searcher.noisy_marginals);
        fuse(*base_, restored(cooled->record.get(), rounded), incumbents, searcher);
    }
    const double gain = cooled->dual.bound - root_->dual.bound, gap = incumbents.cutoff() - root_->dual.bound;
    const bool is_better = gain >= (is_grouped_round_ ? searcher.parameters.groups_gain * gap : 0);
    {
        const std::lock_guard lock(mutex_);
        if (is_better && is_grouped_round_) tree_size_ = FORBIDDEN, plain_root_ = root_;
        if (cooling_->is_hot && (rounds_pay_ = gain > GOOD_ROUND * gap)) round_due_ = 0;
    }
    cooling_.reset();
    replace_root(is_better ? *cooled : *root_, searcher);
}

// The tree starts again if the root has shrunk much, or its bound has overtaken the tree's.
void Part::replace_root(const Node& better, BranchAndBound& searcher) {
    const double cutoff = incumbents.cutoff();
    double lost = FORBIDDEN;
    std::shared_ptr<const Node> root = searcher.expand(better, {}, incumbents, lost);
    const std::lock_guard lock(mutex_);
    root_cutoff_ = cutoff;
    if (!root || root->dual.bound < first_bound_ + 0.02 * (cutoff - first_bound_)) round_due_ *= 3;
    if (!root) {
        if (!root_) root_ = base_;
        bound_ = std::max(bound_, lost);
        return;
    }
    const bool has_overtaken = root->dual.bound > bound_ + 0.05 * (cutoff - bound_);
    root_ = root, first_bound_ = std::max(first_bound_, root->dual.bound), bound_ = std::max(bound_, first_bound_);
    if (has_overtaken || root->network.sweep_work() < 0.7 * tree_size_ || (given_up_ < FORBIDDEN && open_.empty()))
        restart(std::move(root), first_bound_);
}

void Part::search_tree(Worker& worker, BranchAndBound& searcher) {
    std::vector<Branch>& stack = worker.stack;
    std::unique_lock lock(mutex_);
    if (worker.restarts != restarts_) stack.clear(), worker.restarts = restarts_, worker.bound = FORBIDDEN;
    if (stack.empty()) {
        if (open_.empty()) return;
        std::ranges::pop_heap(open_, is_later);
        stack.push_back(std::move(open_.back()));
        open_.pop_back();
        worker.bound = stack[0].bound, worker.dive_work = 0;
    }
    lock.unlock();

    const double work = searcher.work(), lost = searcher.descend(stack, incumbents, searcher.step_work);
    worker.dive_work += searcher.work() - work;

    lock.lock();
    if (worker.restarts != restarts_) return;
    given_up_ = std::min(given_up_, lost);
    const bool has_room = double(memory_.used) < std::min(OPEN_BYTES, memory_.limit / 2);
    const bool dive_ends =
        has_room && incumbents.least() < FORBIDDEN && worker.dive_work > searcher.parameters.dive_share * work_[TREE];
    const std::size_t shared = dive_ends ? stack.size() : open_.empty() && stack.size() > 1 && workers_.size() > 1;
    for (std::size_t at = 0; at < shared; ++at)
        open_.push_back(std::move(stack[at])), std::ranges::push_heap(open_, is_later);
    stack.erase(stack.begin(), stack.begin() + std::ptrdiff_t(shared));
    worker.bound = stack.empty() ? FORBIDDEN : std::ranges::min(stack, {}, &Branch::bound).bound;
    if (!has_room && std::erase_if(open_, [&](const Branch& branch) { return branch.bound >= incumbents.cutoff(); }))
        std::ranges::make_heap(open_, is_later);
}

}  // namespace bucketwise::search
