// From a tree to steps: the layouts, the running order, the waves and the second pass.
#include <ranges>
#include <stdexcept>

#include "planning/tree.hpp"

namespace bucketwise {
namespace {

constexpr double LEAST_WAVE_SECONDS = 500e-6;
constexpr int WAVE_TASKS = 16;

}  // namespace

class Tree::Lowering {
public:
    Lowering(const Tree& tree, Builder& builder, const Leaf& leaf, const Scope& labels)
        : tree_(tree), nodes_(tree.nodes_), builder_(builder), leaf_(leaf), labels_(labels), places_(nodes_.size()) {
        choose_layouts();
        choose_running_order();
    }

    // Subtrees whose steps are all too small to share become the tasks of one wave.
    void form_tasks() {
        std::vector<double> seconds(nodes_.size());
        std::vector<char> light(nodes_.size(), true);
        double total = 0;
        for (int node : upward_) {
            const Node& at = nodes_[node];
            if (at.left < 0) continue;
            const double own = tree_.seconds_of(at);
            seconds[node] = own + seconds[at.left] + seconds[at.right];
            light[node] = own <= SHARED_STEP_SECONDS && light[at.left] && light[at.right];
            if (light[node]) total += own;
        }
        if (total < LEAST_WAVE_SECONDS) return;
        int task = 1;
        double filled = 0;
        for (int node : upward_ | std::views::reverse) {
            const int parent = places_[node].parent;
            if (parent >= 0 && places_[parent].task > 0) {
                places_[node].task = places_[parent].task;
            } else if (light[node] && seconds[node] > 0 && seconds[node] <= total / 4) {
                if (filled > total / WAVE_TASKS) ++task, filled = 0;
                places_[node].task = task;
                filled += seconds[node];
            }
        }
    }

    int first_pass() {
        for (bool in_wave : {true, false})
            for (int node : upward_)
                if (enter(node, in_wave, 1) && nodes_[node].left >= 0) compute(node);
        builder_.wave = builder_.task = 0;
        const int value = slot(tree_.root_);
        if (places_[tree_.root_].layout == Layout(tree_.keep_) && builder_.scope(value) == named(tree_.keep_))
            return value;
        return builder_.step(Op::SumProduct, value, Builder::ONE, named(tree_.keep_));
    }

    // The derivative of the value by a table is the product of all else. Times the table, it is a marginal.
    std::vector<int> second_pass(const Wanted& wanted) {
        std::vector<int> results(wanted.marginals.size());
        std::vector<int> earlier(results.size());  // the marginals that one node gives are a list through this
        for (const auto& [at, node] : homes(wanted.marginals))
            earlier[at] = std::exchange(places_[node].marginal, at), require(node);
        for (int leaf : wanted.derivatives) require(tree_.leaves_.at(leaf));
        for (int node : upward_)
            if (wanted.choices && chooses(node)) require(node);

        builder_.reverse = true;
        places_[tree_.root_].derivative = Builder::ONE;
        const auto read_marginals = [&](int node) {
            for (int at = places_[node].marginal; at >= 0; at = earlier[at]) {
                Layout scope;
                scope.push_back(wanted.marginals[at]);
                for (int variable : tree_.keep_) scope.push_back(variable);
                results[at] = builder_.step(Op::SumProduct, slot(node), places_[node].derivative, scope);
            }
        };
        const auto descend = [&](int node) {
            const Node& at = nodes_[node];
            if (!places_[node].required || at.left < 0) return;
            if (wanted.choices) {
                builder_.wave = builder_.task = 0;
                if (chooses(node)) builder_.choose(slot(at.left), slot(at.right), at.scope);
                return;
            }
            for (auto [child, sibling] : {std::pair{at.left, at.right}, std::pair{at.right, at.left}})
                if (places_[child].required) differentiate(child, sibling, node), read_marginals(child);
        };
        read_marginals(tree_.root_);
        if (wanted.checkpointing > 0) {
            for (const std::vector<int>& segment : segments(wanted.checkpointing)) {
                for (int node : segment | std::views::drop(1)) places_[node].slot = -1;
                for (int node : segment | std::views::drop(1) | std::views::reverse)
                    if (nodes_[node].left >= 0) compute(node);
                std::ranges::for_each(segment, descend);
            }
        } else {
            for (bool in_wave : {false, true})
                for (int node : upward_ | std::views::reverse)
                    if (enter(node, in_wave, 2)) descend(node);
        }
        builder_.wave = builder_.task = 0;
        for (int leaf : wanted.derivatives) results.push_back(places_[tree_.leaves_[leaf]].derivative);
        return results;
    }

private:
    struct Place {
        Layout layout;
        int parent = -1, task = 0;
        int slot = -1, derivative = -1;
        int marginal = -1;
        bool required = false;
    };

    // A table's slowest axes are those that its consumer eliminates. The rest follow the consumer's own layout.
    void choose_layouts() {
        const int root = tree_.root_;
        for (int variable : tree_.keep_)
            if (holds(nodes_[root].scope, variable)) places_[root].layout.push_back(variable);
        for (std::vector<int> stack{root}; !stack.empty();) {
            const int node = downward_.emplace_back(stack.back());
            stack.pop_back();
            const Node& at = nodes_[node];
            if (at.left < 0) continue;
            for (int child : {at.left, at.right}) {
                Layout& layout = places_[child].layout;
                layout.reserve(nodes_[child].scope.size());
                for (int variable : nodes_[child].scope)
                    if (!holds(at.scope, variable)) layout.push_back(variable);
                std::ranges::sort(layout);
                for (int variable : places_[node].layout)
                    if (holds(nodes_[child].scope, variable)) layout.push_back(variable);
                places_[child].parent = node;
                stack.push_back(child);
            }
        }
    }

    // Of two subtrees, the one that gives back more memory when it ends runs first.
    void choose_running_order() {
        std::vector<double> peak(nodes_.size());
        const auto in_turn = [&](const Node& at) {
            const bool left_first =
                peak[at.left] - nodes_[at.left].entries >= peak[at.right] - nodes_[at.right].entries;
            return left_first ? std::pair{at.left, at.right} : std::pair{at.right, at.left};
        };
        for (int node : downward_ | std::views::reverse) {
            const Node& at = nodes_[node];
            peak[node] = at.entries;
            if (at.left < 0) continue;
            const auto [first, second] = in_turn(at);
            const double held = nodes_[first].entries;
            peak[node] = std::max({peak[first], held + peak[second], held + nodes_[second].entries + at.entries});
        }
        for (std::vector<int> stack{tree_.root_}; !stack.empty();) {
            const int node = stack.back();
            stack.pop_back();
            upward_.push_back(node);
            if (nodes_[node].left < 0) continue;
            const auto [first, second] = in_turn(nodes_[node]);
            stack.insert(stack.end(), {first, second});
        }
        std::ranges::reverse(upward_);
    }

    bool enter(int node, bool in_wave, int wave) {
        builder_.task = places_[node].task;
        builder_.wave = in_wave ? wave : 0;
        return in_wave == (builder_.task > 0);
    }

    Layout named(Layout scope) const {
        if (!labels_.empty())
            for (int& variable : scope) variable = labels_[variable];
        return scope;
    }

    // A leaf is loaded only when it is first used.
    int slot(int node) {
        Place& place = places_[node];
        if (place.slot < 0)
            place.slot = tree_.is_one(node) ? Builder::ONE : leaf_(nodes_[node].source, named(place.layout));
        return place.slot;
    }

    void compute(int node) {
        const Node& at = nodes_[node];
        const int a = slot(at.left), b = slot(at.right);
        const bool copies = (a == Builder::ONE || b == Builder::ONE) && at.terms == at.entries;
        const Op op = tree_.operators_.at(at.level);
        places_[node].slot = copies ? std::max(a, b) : builder_.step(op, a, b, named(places_[node].layout));
    }

    // Each marginal is read from the smallest table that holds its variable.
    std::vector<std::pair<int, int>> homes(const Scope& variables) const {
        std::vector<int> home(tree_.sizes_.size(), -1);
        for (int node : downward_)
            for (int variable : nodes_[node].scope)
                if (home[variable] < 0 || nodes_[node].entries < nodes_[home[variable]].entries) home[variable] = node;
        std::vector<std::pair<int, int>> found;
        for (int variable : variables) {
            if (home.at(variable) < 0)
                throw std::invalid_argument("no table holds a variable whose marginal is wanted");
            found.emplace_back(int(found.size()), home[variable]);
        }
        return found;
    }

    bool chooses(int node) const {
        const Node& at = nodes_[node];
        return at.left >= 0 && at.terms > at.entries && tree_.operators_[at.level] == Op::MaxProduct;
    }

    // Connected parts of the tree, parents first. Each begins with its top node, whose table is kept.
    std::vector<std::vector<int>> segments(double checkpointing) const {
        std::vector<double> below(nodes_.size());
        std::vector<char> kept(nodes_.size());
        for (int node : upward_) {
            const Node& at = nodes_[node];
            if (at.left >= 0)
                for (int child : {at.left, at.right})
                    below[node] += kept[child] ? 0 : below[child] + nodes_[child].entries;
            kept[node] = node == tree_.root_ || below[node] > checkpointing * at.entries;
        }
        std::vector<std::vector<int>> found;
        std::vector<std::size_t> segment_of(nodes_.size());
        for (int node : upward_ | std::views::reverse) {
            segment_of[node] = kept[node] ? found.size() : segment_of[places_[node].parent];
            (kept[node] ? found.emplace_back() : found[segment_of[node]]).push_back(node);
        }
        return found;
    }

    void require(int node) {
        for (; node >= 0 && !places_.at(node).required; node = places_[node].parent) places_[node].required = true;
    }

    void differentiate(int child, int sibling, int parent) {
        const int above = places_[parent].derivative, beside = slot(sibling);
        if (beside == Builder::ONE) {
            places_[child].derivative = above;
            return;
        }
        const auto matters = [&](int v) { return holds(builder_.scope(above), v) || holds(builder_.scope(beside), v); };
        Layout scope;
        for (int variable : places_[child].layout)
            if (matters(variable) && !holds(tree_.keep_, variable)) scope.push_back(variable);
        for (int variable : tree_.keep_)
            if (matters(variable)) scope.push_back(variable);
        places_[child].derivative = builder_.step(Op::SumProduct, above, beside, std::move(scope));
    }

    const Tree& tree_;
    const std::vector<Node>& nodes_;
    Builder& builder_;
    const Leaf& leaf_;
    const Scope& labels_;
    std::vector<Place> places_;
    std::vector<int> downward_;  // parents before children
    std::vector<int> upward_;    // the running order of the first pass
};

std::vector<int> Tree::lower(Builder& builder, const Leaf& leaf, const Wanted& wanted, bool waves,
                             const Scope& labels) const {
    const bool second_pass = !wanted.marginals.empty() || !wanted.derivatives.empty() || wanted.choices;
    if (labels.empty())
        builder.reserve(sources_.size(), (1 + second_pass) * nodes_.size() + wanted.marginals.size() + 2);
    Lowering lowering(*this, builder, leaf, labels);
    if (waves && wanted.checkpointing == 0) lowering.form_tasks();
    std::vector<int> slots{lowering.first_pass()};
    if (second_pass)
        for (int slot : lowering.second_pass(wanted)) slots.push_back(slot);
    return slots;
}

int contract(Builder& builder, Op op, const std::vector<int>& slots, const Scope& scope, const Scope& first) {
    // The tree numbers only these tables' variables, so that a call costs nothing for the rest of the model.
    Scope labels = scope;
    labels.insert(labels.end(), first.begin(), first.end());
    std::vector<Layout> scopes;
    for (int slot : slots) {
        Layout& local = scopes.emplace_back();
        for (int variable : builder.scope(slot)) {
            local.push_back(int(std::ranges::find(labels, variable) - labels.begin()));
            if (local.back() == int(labels.size())) labels.push_back(variable);
        }
    }
    std::vector<Index> sizes;
    std::vector<int> levels;
    Scope keep, order;
    for (int local = 0; local < int(labels.size()); ++local) {
        const bool kept = local < int(scope.size());
        sizes.push_back(builder.sizes().at(labels[local]));
        levels.push_back(kept ? -1 : 0);
        (kept ? keep : order).push_back(local);
    }
    Tree tree(std::move(sizes), std::move(scopes), order, levels, {op}, std::move(keep));
    tree.rotate(8, 0, 0, 1e300, 0);
    return tree.lower(
        builder, [&](int leaf, const Layout&) { return slots[leaf]; }, {}, false, labels)[0];
}

}  // namespace bucketwise
