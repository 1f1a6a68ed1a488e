// How the maximizer lends its first thread to its companions. An attempt is one of them at work on one part.
#include <algorithm>

#include "search/cores.hpp"
#include "search/growing.hpp"
#include "search/maximizer.hpp"
#include "search/packing.hpp"
#include "search/quadratic.hpp"

namespace bucketwise::search {
namespace {

constexpr std::size_t MOST_ATTEMPTS = 4;  // of one method at a time
constexpr double MOST_CLAUSE_BYTES = 512 << 20, MOST_PRICED_BYTES = 64 << 20;
constexpr double CLAUSE_BYTE_WORK = 1;
constexpr double UNKNOWN_DOUBLINGS = 3;  // for an attempt that has only begun
constexpr double TREE_PESSIMISM = 5;     // the first branches are far larger than the rest, which are pruned sooner
constexpr double LEAST_LEAD = 0.3;       // a bound that lags behind the best scales a promise by no less than this

}  // namespace

double Maximizer::attempt_bytes() const { return memory_.limit / 2 / double(std::min(MOST_ATTEMPTS, parts_.size())); }

// Whether clause learning takes the costs too. Until there is an assignment it only looks for one.
bool Maximizer::is_priced() const {
    return is_plain_ && least_cost() < FORBIDDEN && priced_bytes_ < std::min(MOST_PRICED_BYTES, attempt_bytes() / 4);
}

double Maximizer::setup_work(Method method) const {
    double work = import_work_;
    if (method == Method::AND_OR && (wanted_ > 1 || !input_.noisy.empty())) work = FORBIDDEN;
    if ((method == Method::PACKING || method == Method::QUADRATIC) && !(is_plain_ && least_cost() < FORBIDDEN))
        work = FORBIDDEN;
    if (method == Method::CORES) {
        const bool has_room = clause_bytes_ < std::min(MOST_CLAUSE_BYTES, attempt_bytes() / 2);
        if (is_priced()) work += CLAUSE_BYTE_WORK * priced_bytes_;
        else
            work += least_cost() == FORBIDDEN && clause_bytes_ > 0 && has_room ? CLAUSE_BYTE_WORK * clause_bytes_
                                                                               : FORBIDDEN;
    }
    return work * WORK_SECONDS;
}

// Cores and packing need the tables as they were given, since eliminating a variable hides their form. So they get
// what is joined to the part once the other parts have their incumbents' states. That costs a constant more.
void Maximizer::begin(Attempt& attempt, Method method, std::size_t number) {
    BranchAndBound& searcher = searchers_[0];
    Part& part = parts_[number];
    if (setup_work(method) == FORBIDDEN) return;
    const auto is_wide = [&](int name) { return input_.sizes[name] > 2; };
    if (method == Method::QUADRATIC && std::ranges::any_of(part.names(), is_wide)) return;
    if (method == Method::PACKING && priced_bytes_ > MOST_CLAUSE_BYTES) return;
    if (method == Method::AND_OR) {
        attempt.companion = std::make_unique<GrowingAndOr>(part, searcher, attempt_bytes());
        return;
    }
    const bool priced = is_priced(), has_all = least_cost() < FORBIDDEN;
    searcher.add_work(setup_work(method) / WORK_SECONDS);
    const auto own = part.incumbents.best(1);
    States states(count_);
    for (std::size_t at = 0; has_all && at < parts_.size(); ++at)
        for (std::size_t place = 0; int state : States((at == number ? own : parts_[at].incumbents.best(1))[0].second))
            states[components_[at][place++]] = state;
    states = restored(record_.get(), std::move(states));

    Input input = input_;
    std::vector<char> is_own(states.size());
    for (std::size_t at = 0; at < parts_.size(); ++at)
        for (int name : parts_[at].names())
            if (!(is_own[name] = at == number) && has_all) input.assigned[name] = states[name];
    double shift;
    Network network = imported(input, shift);
    std::vector<int> joined;
    for (const std::vector<int>& component : network.components())
        if (std::ranges::any_of(component, [&](int name) { return is_own[name]; }))
            joined.insert(joined.end(), component.begin(), component.end());
    std::ranges::sort(joined);
    network = network.part(joined);
    if (has_all) {
        States best;
        for (int name : joined) best.push_back(network.size(int(best.size())) > 1 ? states[name] : 0);
        const double cost = network.cost(best);
        attempt.constant = cost - own[0].first, attempt.error = precision_.error(cost);
    }

    // Whole costs stay whole, since a fraction would round away beside a huge one.
    const auto cutoff = [&, is_whole = precision_.whole] {
        const double own = part.incumbents.cutoff();
        return (is_whole ? std::ceil(own) : own) + attempt.constant + attempt.error;
    };
    Goal goal{cutoff, [this, number, joined, states](const States& found) mutable {
                  for (std::size_t at = 0; at < joined.size(); ++at) states[joined[at]] = found[at];
                  parts_[number].offer(within(projected(record_.get(), states), number), searchers_[0]);
              }};
    attempt.is_first = !has_all;
    const double bytes = attempt_bytes() / 4;
    if (method == Method::CORES) attempt.companion = std::make_unique<CoreSearch>(network, goal, priced, bytes);
    if (method == Method::PACKING)
        attempt.companion = std::make_unique<PackingSearch>(network, goal, precision_, bytes);
    if (method == Method::QUADRATIC)
        attempt.companion = std::make_unique<QuadraticSearch>(network, goal, precision_.whole, bytes);
}

// An attempt deserves more of the work the nearer its bound is to the cutoff, or its search to the end of its tree.
double Maximizer::promise_of(const Attempt& attempt, const Part& part) const {
    const auto promise = [](double doublings) { return std::pow(1 + doublings, -2); };
    const double cutoff = part.incumbents.cutoff(), lead = (cutoff - part.bound()) / (cutoff - attempt.trend.bound());
    const double by_bound =
        promise(std::min(attempt.trend.doublings(cutoff, UNKNOWN_DOUBLINGS), parameters_.most_doublings));
    const double searched = attempt.companion ? attempt.companion->progress.searched : 0;
    return std::max(by_bound * (lead > 0 && lead < 1 ? std::max(lead, LEAST_LEAD) : 1),
                    promise(-std::log2(searched) / TREE_PESSIMISM));
}

// The parts that a method is at work on, or may begin on.
std::vector<std::size_t> Maximizer::open_parts(Method method) {
    std::vector<std::size_t> open;
    const bool lacks_first = method == Method::CORES && least_cost() == FORBIDDEN;
    for (std::size_t number = 0; number < parts_.size() && open.size() < MOST_ATTEMPTS; ++number) {
        Attempt& attempt = attempts_[{method, number}];
        const bool has_first = parts_[number].incumbents.least() < FORBIDDEN;
        if (attempt.is_first && has_first) attempt = {};
        if (attempt.is_done || parts_[number].is_solved()) attempt.companion.reset();
        else if (!(lacks_first && has_first)) open.push_back(number);
    }
    return open;
}

double Maximizer::promise(Method method) {
    double most = 0;
    for (std::size_t number : open_parts(method)) {
        Attempt& attempt = attempts_[{method, number}];
        if (method == Method::BRANCH_AND_BOUND) parts_[number].note(attempt.trend);
        most = std::max(most, promise_of(attempt, parts_[number]));
    }
    return most;
}

void Maximizer::accompany(Method method, Turn& turn) {
    BranchAndBound& searcher = searchers_[0];
    for (bool is_late = false; !is_late && !is_solved(); is_late = searcher.is_late()) {
        const std::vector<std::size_t> open = open_parts(method);
        if (open.empty()) break;
        const std::size_t number = std::ranges::min(open, {}, [&](std::size_t each) {
            const Attempt& attempt = attempts_[{method, each}];
            return attempt.work / promise_of(attempt, parts_[each]);
        });
        Attempt& attempt = attempts_[{method, number}];
        Part& part = parts_[number];
        const double before = searcher.work();
        if (attempt.companion) searcher.add_work(attempt.companion->advance(searcher.step_work));
        else begin(attempt, method, number);
        attempt.work += searcher.work() - before;
        attempt.is_done = !attempt.companion || attempt.companion->progress.is_done;
        if (attempt.companion) {
            const double bound = attempt.companion->progress.bound - attempt.constant - attempt.error;
            part.raise_bound(bound), attempt.trend.note(attempt.work, bound);
        }
        if (part.is_impossible()) is_impossible_ = true;
    }
    turn.is_over = true;
}

}  // namespace bucketwise::search
