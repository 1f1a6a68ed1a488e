#include "search/packing.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace bucketwise::search {
namespace {

constexpr std::size_t MOST_CHOICES = 1 << 12;  // preparing is quadratic, and so is a node at worst
constexpr double PENALTY_BYTES = 100;

}  // namespace

PackingSearch::PackingSearch(const Network& network, Goal goal, const Precision& precision, double bytes)
    : goal_(std::move(goal)) {
    const auto costly = std::ranges::count_if(network.values, [](double cost) { return cost > 0; });
    progress.is_done = !find_free_states(network) || choices_.size() > MOST_CHOICES ||
                       PENALTY_BYTES * double(costly) + std::pow(choices_.size(), 2) / 4 > bytes;
    if (progress.is_done) return;
    words_ = choices_.size() / 64 + 1;
    find_clashes(network);
    std::vector<Choice> ordered;
    for (int choice : smallest_last()) ordered.push_back(choices_[choice]);
    choices_ = std::move(ordered);
    find_clashes(network);

    levels_.resize(choices_.size() + 2), unsplit_.resize(choices_.size());
    Level& root = levels_[0];
    root.cost = network.cost(states_ = free_), root.open.resize(words_);
    for (int choice = 0; choice < std::ssize(choices_); ++choice) put(root.open.data(), choice);
    goal_.offer(states_);
    error_ = precision.error(root.cost);
    cover(root, root.cost - cutoff());
}

bool PackingSearch::find_free_states(const Network& network) {
    std::vector<double> unless_tied = network.unary;
    for (const Table& table : network.tables)
        network.for_each_entry(table, [&](const int* states, double cost) {
            if (cost == 0) return;
            for (int variable : network.scope(table))
                unless_tied[network.first_state[variable] + *states++] = FORBIDDEN;
        });
    for (int variable = 0; variable < network.count(); ++variable) {
        const double* first = &unless_tied[network.first_state[variable]];
        const double* best = std::min_element(first, first + network.size(variable));
        if (*best == FORBIDDEN) return false;
        free_.push_back(int(best - first));
        for (int state = 0; double cost : network.costs(variable)) {
            if (cost < *best) choices_.push_back({variable, state, *best - cost});
            ++state;
        }
    }
    return true;
}

// Two choices exclude each other if they cost at least as much together as one of them saves.
void PackingSearch::find_clashes(const Network& network) {
    rivals_ = BitMatrix(choices_.size()), penalties_.clear(), penalties_of_.assign(choices_.size(), {});
    std::vector<int> numbers(network.unary.size(), -1), members;
    for (int choice = 0; const Choice& each : choices_) {
        const std::span own(&numbers[network.first_state[each.variable]], network.size(each.variable));
        for (int other : own)
            if (other >= 0) rivals_.join(choice, other);
        own[each.state] = choice++;
    }
    for (const Table& table : network.tables)
        network.for_each_entry(table, [&](const int* states, double cost) {
            if (cost == 0) return;
            members.clear();
            for (int variable : network.scope(table))
                members.push_back(numbers[network.first_state[variable] + *states++]);
            if (std::ranges::count(members, -1)) return;
            if (table.arity == 2 && cost >= std::min(choices_[members[0]].saving, choices_[members[1]].saving))
                return rivals_.join(members[0], members[1]);
            for (int member : members) penalties_of_[member].push_back(int(penalties_.size()));
            penalties_.push_back({members, cost});
        });
    work_ += 10.0 * double(network.values.size());
}

// The choice that goes with the least saving comes last, and so is branched on first. Then the same among the rest.
std::vector<int> PackingSearch::smallest_last() const {
    const int count = int(choices_.size());
    std::vector<int> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::vector<double> compatible(count);
    const auto add = [&](int choice, double saving) {
        for (int other = 0; other < count; ++other) compatible[other] += has(rivals_[choice], other) ? 0 : saving;
    };
    for (int choice : order) add(choice, choices_[choice].saving);
    for (auto end = order.end(); end != order.begin(); add(*end, -choices_[*end].saving)) {
        const auto least = std::ranges::min_element(order.begin(), end, {}, [&](int each) { return compatible[each]; });
        std::iter_swap(least, --end);
    }
    return order;
}

// The choices that the first groups cover cannot save what is `needed` by themselves. The others are the branches.
void PackingSearch::cover(Level& level, double needed) {
    level.branches.clear(), uncovered_ = level.open, candidates_.resize(words_);
    for_each_member(uncovered_, [&](int choice) { unsplit_[choice] = choices_[choice].saving; });
    double most = 0;
    for (std::size_t first = 0; first < words_;) {
        if (!uncovered_[first]) {
            ++first;
            continue;
        }
        std::copy(uncovered_.begin() + first, uncovered_.end(), candidates_.begin() + first);
        group_.clear();
        double least = FORBIDDEN;
        for (std::size_t word = first; word < words_; ++word)
            while (candidates_[word]) {
                const int choice = group_.emplace_back(int(64 * word) + std::countr_zero(candidates_[word]));
                least = std::min(least, unsplit_[choice]);
                const Word* own = rivals_[choice];
                for (std::size_t later = word; later < words_; ++later) candidates_[later] &= own[later];
            }
        most += least, work_ += double(group_.size()) * (6 + double(words_ - first) / 2);
        for (int choice : group_) {
            if ((unsplit_[choice] -= least) > 0) continue;
            drop(uncovered_.data(), choice);
            if (most > needed) level.branches.emplace_back(choice, most);
        }
    }
    level.all_branches = level.branches.size(), work_ += 50;
}

// A penalty that lacks only one more choice comes off that choice's saving.
void PackingSearch::take(Level& parent, Level& child) {
    const int choice = parent.taken = parent.branches.back().first;
    drop(parent.open.data(), choice), parent.trail = trail_.size();
    states_[choices_[choice].variable] = choices_[choice].state;
    child.cost = parent.cost - choices_[choice].saving, child.open = parent.open;
    for (std::size_t word = 0; word < words_; ++word) child.open[word] &= ~rivals_[choice][word];
    for (int number : penalties_of_[choice]) {
        int lacking = 0, last = 0;
        for (int member : penalties_[number].choices)
            if (states_[choices_[member].variable] != choices_[member].state) ++lacking, last = member;
        if (lacking != 1 || !has(child.open.data(), last)) continue;
        trail_.emplace_back(last, choices_[last].saving);
        if ((choices_[last].saving -= penalties_[number].cost) <= 0) drop(child.open.data(), last);
    }
    work_ += 5.0 * double(penalties_of_[choice].size());
}

void PackingSearch::release(Level& level) {
    const int variable = choices_[std::exchange(level.taken, -1)].variable;
    states_[variable] = free_[variable], level.branches.pop_back();
    for (; trail_.size() > level.trail; trail_.pop_back()) choices_[trail_.back().first].saving = trail_.back().second;
}

double PackingSearch::advance(double work) {
    double cutoff = this->cutoff();
    do {
        Level& level = levels_[depth_];
        if (level.taken >= 0) release(level);
        if (level.branches.empty() || !(level.cost - level.branches.back().second < cutoff)) {
            if (--depth_ < 0) return complete(), work_;
            continue;
        }
        Level& child = levels_[++depth_];
        take(level, child);
        cover(child, std::max(child.cost - cutoff, 0.0));
        if (child.cost < cutoff && child.branches.empty()) goal_.offer(states_), cutoff = this->cutoff();
    } while (work_ < work);
    measure();
    return std::exchange(work_, 0);
}

// No branch has a lower bound than the one that the root is in.
void PackingSearch::measure() {
    const Level& root = levels_[0];
    progress.bound = root.cost - error_ - (root.branches.empty() ? 0 : root.branches.back().second),
    progress.searched = 0;
    double weight = 1;
    for (const Level& level : std::span(levels_).first(depth_)) {
        weight /= double(level.all_branches);
        progress.searched += weight * double(level.all_branches - level.branches.size());
    }
}

}  // namespace bucketwise::search
