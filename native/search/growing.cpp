#include "search/growing.hpp"

#include <algorithm>
#include <utility>

#include "ordering/anneal.hpp"
#include "ordering/greedy.hpp"
#include "ordering/search.hpp"
#include "search/separators.hpp"

namespace bucketwise::search {
namespace {

// The bytes for each entry of a message and of its cavity, for each entry of a mini-bucket, and for each function.
constexpr double MESSAGE_BYTES = 12, SHIFT_BYTES = 4, FUNCTION_BYTES = 500;
constexpr double ENTRY_WORK = 6, SUM_ENTRY_WORK = 20;  // of a mini-bucket, in a first pass
constexpr double LAYOUT_WORK = 400;                    // for each function
constexpr double MOST_WIDTH = 1000;
constexpr double ORDER_SHARE = 0.3, ORDERING_STEPS = 4e6, PASSES_FOR_SWEEP = 0.15, LEAST_SWEEPS = 10;
constexpr double GROWTH = 4;             // of the work, from one round to the next
constexpr double WHOLE_MARGIN = 0x1p-6;  // above a cutoff, whose own fraction would round away beside a large shift
// A search goes on if the rest of it should take at most this many times the work of its mini-buckets.
constexpr double IN_SIGHT = 10;
constexpr double MOST_SHIFT = 16;  // the most cost that matching may move, as a multiple of the bound
constexpr double PASS_GAIN = 0.12, MOST_PASSES = 12;

}  // namespace

double GrowingAndOr::advance(double work) { return tree_ ? search(work) : heuristic_ ? tighten(work) : begin_round(); }

// Anneals the order so far, or a greedy one if the network is new. Returns the work.
double GrowingAndOr::find_order(const ordering::Graph& graph, bool is_new) {
    using namespace ordering;
    const double effort = std::min(ORDER_SHARE * round_work_ * WORK_SECONDS, searcher_.parameters.longest_turn);
    Budget budget = searcher_.budget(effort), unhurried = searcher_.budget(INFINITY);
    if (is_new)
        cache_.reset(),
            order_ = *cheapest_greedy(graph, {Score::fill, true, 0, INFINITY, ORDERING_STEPS}, 0, unhurried);
    if (const double sweeps = effort / (PASSES_FOR_SWEEP * pass_seconds(graph)); sweeps > LEAST_SWEEPS) {
        // The search's time varies widely among orders of about the same work, so a small gain is not worth the risk.
        Order annealed = anneal(graph, order_, {false, 0.5, std::int64_t(sweeps), searcher_.random.next()}, budget);
        if (is_new || 2 * measure(graph, annealed).work < measure(graph, order_).work)
            cache_.reset(), order_ = std::move(annealed);
    }
    return (budget.spent() + unhurried.spent()) / WORK_SECONDS;
}

// The largest mini-buckets that fit the round's work and the memory, if any do.
std::optional<minibuckets::Layout> GrowingAndOr::lay_out(const std::vector<int>& sizes,
                                                         const minibuckets::Scopes& scopes) {
    const Network& network = node_->network;
    const auto fits = [&](const minibuckets::Layout& layout) {
        const double functions = double(layout.scopes.size());
        searcher_.add_work(LAYOUT_WORK * functions);
        return 3.0 * double(network.bytes()) + MESSAGE_BYTES * layout.entries + SHIFT_BYTES * layout.work +
                   FUNCTION_BYTES * functions <
               bytes_ / 2;
    };
    const double entry_work = network.has_sums ? SUM_ENTRY_WORK : ENTRY_WORK;
    minibuckets::Layout layout(sizes, scopes, order_, most_entries_);
    if (!fits(layout)) return {};
    while (layout.is_split && 1.5 * entry_work * layout.work < round_work_ && !is_last_round_) {
        const double growth = std::clamp(round_work_ / (entry_work * layout.work), 2.0, 16.0);
        minibuckets::Layout larger(sizes, scopes, order_, growth * most_entries_);
        is_last_round_ = !fits(larger) || larger.most_entries > searcher_.parameters.and_or_entries;
        if (!is_last_round_) layout = std::move(larger), most_entries_ = layout.most_entries;
    }
    round_work_ = std::max(round_work_, LAYOUT_WORK * double(layout.scopes.size()));
    return layout;
}

double GrowingAndOr::begin_round() {
    const Incumbents& incumbents = part_.incumbents;
    const std::shared_ptr<const Node> root = part_.root();
    const bool is_new = !root_ || root->network.sweep_work() < 0.9 * root_->network.sweep_work();
    if (is_new) root_ = root, node_ = searcher_.reduced(*root, {{}, {}, incumbents.precision.whole});
    if (!(node_->dual.bound < incumbents.cutoff())) return complete(), 0;
    round_work_ = std::max({GROWTH * round_work_, searcher_.step_work, 1.0});

    const Network& network = node_->network;
    std::vector<int> sizes, levels;
    minibuckets::Scopes scopes;
    minibuckets::Maxima maxima{
        {}, incumbents.movable(node_->dual.bound, network.count(), MOST_SHIFT), incumbents.quantum()};
    for (int variable = 0; variable < network.count(); ++variable) {
        sizes.push_back(network.size(variable)), scopes.push_back({variable});
        levels.push_back(maxima.maximised.emplace_back(!network.summed[variable]) && network.has_sums);
    }
    for (const Table& table : network.tables)
        scopes.emplace_back(network.scope(table).begin(), network.scope(table).end());
    const ordering::Graph graph(sizes, scopes, levels);
    const double work = find_order(graph, is_new);
    if ((progress.is_done = ordering::measure(graph, order_).induced_width > MOST_WIDTH)) return work;
    if (!cache_) order_ = with_separators_on_top(minibuckets::Layout(sizes, scopes, order_, INFINITY), sizes, levels);
    const auto layout = lay_out(sizes, scopes);
    if ((progress.is_done = !layout)) return work;

    std::vector<minibuckets::Function> functions;
    for (int number = 0; number < std::ssize(scopes); ++number) {
        const int table = number - network.count();
        const std::span costs = table < 0 ? network.costs(number) : network.costs(network.tables[table]);
        functions.push_back(minibuckets::transposed(sizes, scopes[number], costs, layout->scopes[number]));
        for (double& entry : functions.back().logs) entry = -entry;
    }
    heuristic_.emplace(std::move(sizes), std::move(functions), *layout, std::move(maxima));
    search_work_ = 0;
    return work + 3.0 * double(network.values.size());
}

// Passes go on while they close much of the gap. Where the second did not, the next round makes only one.
bool GrowingAndOr::is_worth_another_pass(double bound, double cutoff) {
    const double gain = bound - std::exchange(last_bound_, bound);
    if (heuristic_->passes() == 1) return first_bound_ = bound, std::exchange(passes_pay_, true);
    const double gap = cutoff < FORBIDDEN ? std::min(cutoff - bound, std::abs(bound)) : bound - first_bound_;
    const bool pays = gain > PASS_GAIN * gap && heuristic_->passes() < MOST_PASSES;
    passes_pay_ = pays || heuristic_->passes() > 2;
    return pays;
}

double GrowingAndOr::tighten(double work) {
    const double before = heuristic_->work();
    const int passes = heuristic_->passes();
    do progress.is_done = !heuristic_->step([&] { return !searcher_.has_passed_deadline(); });
    while (!progress.is_done && heuristic_->passes() == passes && heuristic_->work() < before + work);
    if (progress.is_done || heuristic_->passes() == passes) return heuristic_->work() - before;

    const Network& network = node_->network;
    const double bound = network.constant - heuristic_->bound(), cutoff = part_.incumbents.cutoff();
    progress.bound = std::max(progress.bound, bound);
    if (!(bound < cutoff)) complete();
    else if (!is_worth_another_pass(bound, cutoff)) {
        heuristic_->release_cavities();
        Goal goal{[this] { return part_.incumbents.cutoff() + (part_.incumbents.precision.whole ? WHOLE_MARGIN : 0); },
                  [this](const States& states) {
                      part_.offer(restored(node_->record.get(), states), searcher_, search_work_ == 0);
                  }};
        const double tie = part_.incumbents.precision.rounding(bound) / 16;
        if (!cache_ || cache_->is_full()) cache_.emplace(bytes_ * 3 / 8);
        tree_.emplace(network, *heuristic_, *cache_, std::move(goal), tie, bytes_ / 8);
        progress.is_done = tree_->progress.is_done;
    }
    return heuristic_->work() - before;
}

double GrowingAndOr::search(double work) {
    search_work_ += work = tree_->advance(work);
    const Progress& own = tree_->progress;
    progress = {std::max(progress.bound, own.bound), own.searched,
                own.searched == 1 || (own.is_done && is_last_round_)};
    const double made = std::max(round_work_, heuristic_->work());
    const bool is_in_sight = own.searched * IN_SIGHT * made > (1 - own.searched) * search_work_;
    if (own.is_done || (search_work_ > made / 2 && !is_in_sight && !is_last_round_)) tree_.reset(), heuristic_.reset();
    return work;
}

}  // namespace bucketwise::search
