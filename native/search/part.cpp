#include "search/part.hpp"

#include <algorithm>
#include <cmath>

namespace bucketwise::search {
namespace {

constexpr double FIRST_TEMPERATURE = 2, COOLING = 0.03;  // in gaps for each variable; and the last against the first
constexpr int FIRST_HOT_SWEEPS = 30, MOST_HOT_SWEEPS = 2000, COLD_SWEEPS = 4;
constexpr double LARGE_WORK = 1e6;
constexpr double OPEN_BYTES = 64 << 20;  // beyond this, dives run to their end

bool is_later(const Branch& one, const Branch& other) { return one.bound > other.bound; }

// Large networks get fewer sweeps once the turn is over.
void sweep_cold(Node& node, double cutoff, double quantum, BranchAndBound& searcher) {
    const double work = node.network.sweep_work();
    for (int sweep = 0; sweep < COLD_SWEEPS && !(sweep > 0 && work > LARGE_WORK && searcher.is_late()); ++sweep)
        node.dual.sweep(node.network, cutoff, quantum), searcher.add_work(work);
}

}  // namespace

Part::Part(Network network, Precision precision, std::size_t wanted, double cutoff, int workers,
           BranchAndBound& searcher, Memory& memory)
    : incumbents(network, precision, wanted, cutoff), memory_(memory), workers_(workers) {
    auto base = std::make_shared<Node>(std::move(network), nullptr);
    base->lease.take(memory_, base->network.bytes() + base->dual.bytes());
    sweep_cold(*base, FORBIDDEN, incumbents.quantum(), searcher);
    base_ = std::move(base), bound_ = base_->dual.bound;
    if (bound_ < FORBIDDEN) offer(base_->dual.rounded(base_->network), searcher);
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

int Part::pivot() const {
    const std::lock_guard lock(mutex_);
    return !solved_ && root_ && root_->variable >= 0 ? root_->network.names[root_->variable] : -1;
}

double Part::bound() const {
    const std::lock_guard lock(mutex_);
    return bound_;
}

double Part::open_bound() const {
    double least = std::min(given_up_, open_.empty() ? FORBIDDEN : open_.front().bound);
    for (const Worker& worker : workers_)
        if (worker.restarts == restarts_) least = std::min(least, worker.bound);
    return least;
}

void Part::note_progress() {
    if (restarts_ > 0) bound_ = std::max(bound_, open_bound());
    if (bound_ >= incumbents.cutoff()) solved_ = true;
}

Part::Task Part::next_task(const Worker& worker, const Parameters& parameters) const {
    const double total = total_work(), cutoff = incumbents.cutoff();
    if (!root_is_busy_ && (!root_ || ((cooling_.sweeps_left > 0 || total >= cooling_.due || cutoff < cooling_.cutoff) &&
                                      work_[ROOT] <= parameters.root_share * total)))
        return ROOT;
    if (!root_) return TASKS;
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
    if (task == ROOT) root_ ? improve_root(searcher) : make_root(searcher);
    if (task == LOCAL) worker.local.step(*base_, incumbents, searcher);
    if (task == TREE) search_tree(worker, searcher);

    lock.lock();
    work_[task] += searcher.work() - work + 100;
    if (task == LOCAL && incumbents.cutoff() < cutoff) work_at_success_ = work_[LOCAL];
    if (incumbents.cutoff() < cutoff) total_at_success_ = total_work();
    if (task == ROOT) root_is_busy_ = false;
    note_progress();
    return true;
}

void Part::restart(std::shared_ptr<const Node> root, double bound) {
    ++restarts_;
    given_up_ = FORBIDDEN, tree_size_ = root->network.sweep_work();
    open_.assign(1, {bound, std::move(root), Branch::ALL});
}

void Part::make_root(BranchAndBound& searcher) {
    auto root = searcher.reduced(*base_, {{}, {}, incumbents.precision.whole});
    const std::lock_guard lock(mutex_);
    root_ = root, first_bound_ = bound_ = std::max(root->dual.bound, bound_);
    restart(std::move(root), bound_);
}

// A round that only a better incumbent has brought on has no hot sweeps.
void Part::begin_cooling(BranchAndBound& searcher) {
    Cooling& cooling = cooling_;
    cooling.node = searcher.reduced(*root_, {{}, {}, incumbents.precision.whole});
    const Node& node = *cooling.node;
    // A poor incumbent must not make the messages so large that they round the costs away.
    const double gap = std::min(incumbents.cutoff() - node.dual.bound, 0.5 * std::abs(node.dual.bound));
    const std::lock_guard lock(mutex_);
    const bool is_due = total_work() >= cooling.due;
    const bool heats = is_due && gap > 0 && gap < FORBIDDEN;
    cooling.sweeps_left = heats ? std::min(FIRST_HOT_SWEEPS << std::min(cooling.rounds++, 10), MOST_HOT_SWEEPS) : 0;
    cooling.temperature = FIRST_TEMPERATURE * gap / std::max(1, node.network.count());
    cooling.factor = std::pow(COOLING, 1.0 / std::max(1, cooling.sweeps_left));
    if (is_due) cooling.due = 3 * (total_work() + cooling.sweeps_left * node.network.sweep_work());
}

// Each round cools the root's messages, rounds them to an assignment, and reduces the root.
void Part::improve_root(BranchAndBound& searcher) {
    Cooling& cooling = cooling_;
    if (!cooling.node) begin_cooling(searcher);
    Node& hot = *cooling.node;
    const double sweep_work = 1.5 * hot.network.sweep_work();
    for (double work = 0; cooling.sweeps_left > 0; --cooling.sweeps_left, work += sweep_work) {
        if (work > searcher.step_work) return;
        hot.dual.sweep(hot.network, incumbents.cutoff(), incumbents.quantum(), cooling.temperature *= cooling.factor);
        searcher.add_work(sweep_work);
    }
    sweep_cold(hot, incumbents.cutoff(), incumbents.quantum(), searcher);
    if (hot.dual.bound < FORBIDDEN)
        fuse(*base_, restored(hot.record.get(), hot.dual.rounded(hot.network)), incumbents, searcher);
    const std::shared_ptr<const Node> cooled = std::move(cooling.node);
    replace_root(cooled->dual.bound >= root_->dual.bound ? *cooled : *root_, searcher);
}

// The tree starts again if the root has shrunk much, or its bound has overtaken the tree's.
void Part::replace_root(const Node& better, BranchAndBound& searcher) {
    const double cutoff = cooling_.cutoff = incumbents.cutoff();
    double lost = FORBIDDEN;
    std::shared_ptr<const Node> root = searcher.expand(better, {}, incumbents, lost);
    const std::lock_guard lock(mutex_);
    if (!root || root->dual.bound < first_bound_ + 0.02 * (cutoff - first_bound_)) cooling_.due *= 3;
    if (!root) {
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
