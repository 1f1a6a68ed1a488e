#include "planning/tree.hpp"

#include <cmath>
#include <limits>
#include <queue>
#include <random>

#include "planning/cutset.hpp"

namespace bucketwise {
namespace {

constexpr std::size_t PARTNERS = 12;  // how many of a bucket's next smallest tables the smallest is tried with
constexpr std::size_t VISITS_PER_ROTATION = 16;  // what trying one costs, beside the variables of its scopes
constexpr double OVERSIZE_SECONDS = 4e-9;

}  // namespace

Tree::Tree(std::vector<Index> sizes, std::vector<Layout> scopes, const Scope& order, const std::vector<int>& levels,
           std::vector<Op> operators, Scope keep)
    : sizes_(std::move(sizes)),
      sources_(std::move(scopes)),
      operators_(std::move(operators)),
      keep_(std::move(keep)),
      marks_(sizes_.size()) {
    const int last = int(order.size());
    std::vector<int> position(sizes_.size(), -1), uses(sizes_.size());
    for (int at = 0; at < last; ++at) position.at(order[at]) = at;
    for (int variable : keep_) position.at(variable) = last;

    // Each bucket is a list through `earlier`, since a vector for each would cost more than most buckets' work.
    std::vector<int> latest(last + 1, -1), earlier, bucket;
    const auto place = [&](int node) {
        int first = last;
        for (int variable : nodes_[node].scope) first = std::min(first, position[variable]);
        earlier.resize(nodes_.size());
        earlier[node] = std::exchange(latest[first], node);
    };
    const auto gather = [&](int at) {
        bucket.clear();
        for (int node = latest[at]; node >= 0; node = earlier[node]) bucket.push_back(node);
        std::ranges::reverse(bucket);
        return !bucket.empty();
    };
    nodes_.reserve(2 * sources_.size() + 2);
    for (const Layout& source : sources_) {
        Node leaf;
        leaf.source = int(nodes_.size());
        for (int variable : source)
            if (position.at(variable) >= 0) leaf.scope.push_back(variable), ++uses[variable];
        place(add(std::move(leaf)));
    }
    for (int at = 0; at < last; ++at)
        if (gather(at)) place(multiply(bucket, levels.at(order[at]), levels, uses));
    if (!gather(last)) bucket.push_back(add({}));
    const int outermost = int(operators_.size()) - 1;
    root_ = bucket.size() == 1 ? bucket[0] : multiply(bucket, outermost, levels, uses);
    renumber();
}

// Depth first, so that every later walk over a tree too large for the cache reads memory in order.
void Tree::renumber() {
    std::vector<Node> walked;
    walked.reserve(nodes_.size());
    leaves_.resize(sources_.size());
    for (std::vector<int*> links{&root_}; !links.empty();) {
        int& link = *links.back();
        links.pop_back();
        Node& node = walked.emplace_back(std::move(nodes_[link]));
        link = int(walked.size()) - 1;
        if (node.source >= 0) leaves_[node.source] = link;
        if (node.left >= 0) links.insert(links.end(), {&node.left, &node.right});
    }
    nodes_ = std::move(walked);
}

int Tree::add(Node node) {
    measure(node);
    nodes_.push_back(std::move(node));
    return int(nodes_.size()) - 1;
}

void Tree::measure(Node& node) const {
    node.entries = 1;
    for (int variable : node.scope) node.entries *= sizes_[variable];
    if (node.left < 0) return;
    node.terms = nodes_[node.left].entries;
    for (int variable : nodes_[node.right].scope)
        if (!holds(nodes_[node.left].scope, variable)) node.terms *= sizes_[variable];
}

// A variable of the current block goes as soon as no other table holds it.
int Tree::join(int left, int right, int level, const std::vector<int>& levels, std::vector<int>& uses) {
    Node node{nodes_[left].scope, left, right, level};
    for (int variable : nodes_[right].scope) {
        if (holds(nodes_[left].scope, variable)) --uses[variable];
        else node.scope.push_back(variable);
    }
    node.scope.erase_if([&](int variable) { return uses[variable] == 1 && levels[variable] == level; });
    return add(std::move(node));
}

int Tree::multiply(const std::vector<int>& bucket, int level, const std::vector<int>& levels, std::vector<int>& uses) {
    if (bucket.size() == 1) return join(bucket[0], add({}), level, levels, uses);
    if (bucket.size() == 2) return join(bucket[0], bucket[1], level, levels, uses);
    using Entry = std::pair<double, int>;
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> waiting;
    for (int node : bucket) waiting.emplace(nodes_[node].entries, node);
    std::vector<Entry> partners;
    while (waiting.size() > 1) {
        const int smallest = waiting.top().second;
        waiting.pop();
        partners.clear();
        std::size_t best = 0;
        double least = std::numeric_limits<double>::infinity();
        while (!waiting.empty() && partners.size() < PARTNERS && waiting.top().first < least) {
            double product = waiting.top().first;
            for (int variable : nodes_[smallest].scope)
                if (!holds(nodes_[waiting.top().second].scope, variable)) product *= sizes_[variable];
            if (product < least) least = product, best = partners.size();
            partners.push_back(waiting.top());
            waiting.pop();
        }
        if (partners.empty()) partners.push_back(waiting.top()), waiting.pop();  // every size is infinite
        for (std::size_t at = 0; at < partners.size(); ++at)
            if (at != best) waiting.push(partners[at]);
        const int joined = join(partners[best].second, smallest, level, levels, uses);
        waiting.emplace(nodes_[joined].entries, joined);
    }
    return waiting.top().second;
}

double Tree::seconds_of(const Node& node) const {
    if (node.left < 0) return 0;
    return step_seconds(nodes_[node.left].entries, nodes_[node.right].entries, node.entries, node.terms);
}

double Tree::seconds() const {
    double total = 0;
    for (const Node& node : nodes_) total += seconds_of(node);
    return total;
}

double Tree::largest() const { return std::ranges::max(nodes_, {}, &Node::entries).entries; }

// Turns ((a, b), c) into ((a, c), b) where that costs less than `tolerance` times as much.
bool Tree::try_rotation(int parent, bool left_child, bool left_stays, double tolerance, double most_entries) {
    Node& top = nodes_[parent];
    Node& inner = nodes_[left_child ? top.left : top.right];
    if (inner.level != top.level) return false;  // a leaf, or a step whose operator does not commute with this one
    int& c_link = left_child ? top.right : top.left;
    int& b_link = left_stays ? inner.right : inner.left;
    const Node &a = nodes_[left_stays ? inner.left : inner.right], &b = nodes_[b_link], &c = nodes_[c_link];

    visits_ += top.scope.size() + a.scope.size() + b.scope.size() + c.scope.size();
    const std::uint64_t seen = ++stamp_, in_top = ++stamp_, in_b = ++stamp_;
    for (int variable : top.scope) marks_[variable] = in_top;
    for (int variable : b.scope) marks_[variable] = in_b;
    double inner_terms = 1, inner_entries = 1, top_terms = b.entries;
    // The marks are as good as random, so this loop looks its factors up and has no branch to mispredict.
    trial_.resize(std::max(trial_.size(), a.scope.size() + c.scope.size()));
    int *const trial = trial_.data(), kept = 0;
    for (const Node* part : {&a, &c})
        for (int variable : part->scope) {
            const std::uint64_t mark = std::exchange(marks_[variable], seen);
            const double factors[] = {1, double(sizes_[variable])};
            inner_terms *= factors[mark != seen], inner_entries *= factors[mark > seen];
            top_terms *= factors[mark == in_top];
            trial[kept] = variable, kept += mark > seen;
        }

    const auto excess = [most_entries](double entries) {
        return entries > most_entries ? entries * OVERSIZE_SECONDS : 0;
    };
    const double before = seconds_of(inner) + seconds_of(top) + excess(inner.entries);
    const double after = step_seconds(a.entries, c.entries, inner_entries, inner_terms) +
                         step_seconds(inner_entries, b.entries, top.entries, top_terms) + excess(inner_entries);
    if (!(after < before * tolerance)) return false;
    inner.scope.clear();
    for (int variable : std::span(trial, kept)) inner.scope.push_back(variable);
    inner.entries = inner_entries, inner.terms = inner_terms, top.terms = top_terms;
    std::swap(b_link, c_link);
    return true;
}

double Tree::rotate(int sweeps, double heat, double focus, double most_entries, std::uint64_t seed) {
    std::minstd_rand random(std::uint32_t(seed) * 2654435761u + 1);
    std::vector<int> active;
    visits_ = 0;
    for (int sweep = 0; sweep < sweeps; ++sweep) {
        if (sweep % 8 == 0) {
            const double least = seconds() * focus;
            active.clear();
            for (int node = size() - 1; node >= 0; --node)
                if (nodes_[node].left >= 0 && seconds_of(nodes_[node]) >= least) active.push_back(node);
        }
        const float temperature = float(heat * (1 - (sweep + 1) / (0.97 * sweeps)));
        bool changed = false;
        visits_ += VISITS_PER_ROTATION * active.size() * (temperature > 0 ? 1 : 4) + nodes_.size() / 4;
        for (int node : active) {
            if (temperature <= 0) {
                for (int move = 0; move < 4; ++move)
                    changed |= try_rotation(node, move & 1, move & 2, 0.999, most_entries);
                continue;
            }
            const auto draw = std::uint32_t(random());
            const bool left_is_leaf = nodes_[nodes_[node].left].left < 0;
            const bool right_is_leaf = nodes_[nodes_[node].right].left < 0;
            if (left_is_leaf && right_is_leaf) continue;
            const float uniform = float((draw >> 2) + 1) / float(1u << 29);
            const bool left_child = right_is_leaf || (!left_is_leaf && (draw & 1));
            try_rotation(node, left_child, draw & 2, std::pow(uniform, -temperature), most_entries);
        }
        if (temperature <= 0 && !changed) break;
    }
    return double(visits_);
}

void Tree::assign(int variable) {
    std::erase(keep_, variable);
    for (Node& node : nodes_) {
        if (!node.scope.erase_if([&](int other) { return other == variable; })) continue;
        node.entries = 1;
        for (int other : node.scope) node.entries *= sizes_[other];
    }
    for (Node& node : nodes_) measure(node);
}

std::vector<double> Tree::time_shares() const {
    std::vector<double> time(sizes_.size());
    const double all_time = seconds();
    for (const Node& node : nodes_) {
        if (node.left < 0) continue;
        const double share = seconds_of(node) / all_time;
        for (int variable : nodes_[node.left].scope) time[variable] += share;
        for (int variable : nodes_[node.right].scope)
            if (!holds(nodes_[node.left].scope, variable)) time[variable] += share;
    }
    return time;
}

Scope Tree::cutset(double most_entries, const std::vector<double>& favour, std::size_t count) const {
    std::vector<Layout> scopes;
    for (const Node& node : nodes_) scopes.push_back(node.scope);
    return choose_cutset(sizes_, scopes, most_entries, favour, count);
}

}  // namespace bucketwise
