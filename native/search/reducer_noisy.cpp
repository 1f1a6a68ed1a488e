// What the reducer does with a noisy-OR: it drops the settled causes, and gives the rule up where tables serve as well.
#include <algorithm>
#include <cmath>
#include <utility>

#include "search/reducer.hpp"

namespace bucketwise::search {

void Reducer::load_noisy(const Table& table, const Dual& dual) {
    const Network& network = *network_;
    const NoisyOr& old = network.noisy[table.noisy];
    Noisy noisy{{}, {old.start, old.finish, -1, {}}};
    NoisyOr& rule = noisy.rule;
    rule.states.reserve(old.states.size());
    double entries = 1, settled = 0;
    for (int position = 0; position < table.arity; ++position) {
        const int axis = table.first_axis + position, variable = network.axes[axis],
                  first = network.first_message[axis];
        for (int state : std::span(&record_->live[record_->first_live[variable]], sizes_[variable])) {
            rule.states.push_back(old.states[first - network.first_message[table.first_axis] + state]);
            rule.states.back().cost += dual.messages[first + state];
        }
        if (sizes_[variable] > 1) {
            if (position == old.output) rule.output = int(noisy.scope.size());
            noisy.scope.push_back(variable), entries *= sizes_[variable];
            continue;
        }
        if (position == old.output) rule.finish = rule.ends(rule.states.back());
        rule.start += rule.states.back().term, settled += rule.states.back().cost;
        rule.states.pop_back();
    }
    for (double& cost : rule.finish) cost += settled;
    work += 30.0 * table.arity;

    // The function is a sum over its causes if the effect is absent, or certain, or makes no difference.
    const bool is_absent = rule.finish[1] == FORBIDDEN, is_certain = rule.start == FORBIDDEN;
    if (rule.output < 0 && (is_absent || is_certain || rule.finish[0] == rule.finish[1])) {
        constant_ += is_absent ? rule.finish[0] + rule.start : rule.finish[1];
        const NoisyOr::State* cause = rule.states.data();
        for (int variable : noisy.scope)
            for (int place = 0; place < sizes_[variable]; ++place, ++cause)
                unary(variable)[place] += cause->cost + (is_absent ? cause->term : 0);
    } else if (entries <= most_tabulated || noisy.scope.size() <= 1) {
        tabulate(noisy);
    } else {
        for (int variable : noisy.scope) ++in_noisy_[variable];
        noisy_.push_back(std::move(noisy));
    }
}

void Reducer::tabulate(const Noisy& noisy) {
    Entry entry{{int(axes_.size()), int(noisy.scope.size()), used_, 1}, true, true};
    for (int variable : noisy.scope) axes_.push_back(variable), entry.size *= sizes_[variable];
    double* out = allocate(entry.size);
    for (std::size_t at = 0; at < entry.size; ++at) {
        double sum = 0, own = 0;
        NoisyOr::Ends ends = noisy.rule.finish;
        std::size_t rest = at, first = noisy.rule.states.size();
        for (int position = entry.arity - 1; position >= 0; --position) {
            const int size = sizes_[noisy.scope[position]];
            const NoisyOr::State& state = noisy.rule.states[(first -= size) + rest % size];
            sum += state.term, own += state.cost, rest /= size;
            if (position == noisy.rule.output) ends = noisy.rule.ends(state);
        }
        out[at] = own + noisy.rule.cost(sum, ends);
    }
    work += (40.0 + 5 * entry.arity) * double(entry.size);
    keep(entry);
}

// A summed output that is in no other function leaves the scope, and its costs weigh the two ends.
void Reducer::sum_output(Noisy& noisy) {
    NoisyOr& rule = noisy.rule;
    const int variable = rule.output < 0 ? -1 : noisy.scope[rule.output];
    if (variable < 0 || !network_->summed[variable] || in_noisy_[variable] > 1 || !holders_[variable].empty()) return;
    // The function stays above zero if the constant takes as much as the sum can gain on its best term.
    const std::span costs(unary(variable), sizes_[variable]);
    const double least = std::ranges::min(costs) - std::log(double(costs.size()));
    if ((constant_ += least) == FORBIDDEN) return;
    auto states = rule.states.begin();
    for (int earlier : std::span(noisy.scope).first(rule.output)) states += sizes_[earlier];
    NoisyOr::Ends total{FORBIDDEN, FORBIDDEN};
    for (std::size_t place = 0; place < costs.size(); ++place)
        for (int end : {0, 1})
            total[end] =
                cost_of_sum(total[end], rule.ends(states[place])[end] + states[place].cost + costs[place] - least);
    rule.finish = total;
    rule.states.erase(states, states + sizes_[variable]);
    noisy.scope.erase(noisy.scope.begin() + std::exchange(rule.output, -1));
    sizes_[variable] = 1;
}

}  // namespace bucketwise::search
