#include "search/network.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>

#include "common/sets.hpp"

namespace bucketwise::search {
namespace {

constexpr double RELATIVE_TIE = 0x1p-43, LOGARITHMS_TIE = 1e-11;
constexpr double FINE_QUANTUM = 0x1p-12, FINE_BELOW = 0x1p38, EXACT_BELOW = 0x1p53;

constexpr double NOISY_AXIS_WORK = 250;  // of a sweep, for the hulls of one input of a noisy-OR

// Neumaier's compensated sum.
struct Total {
    double sum = 0, lost = 0;

    void add(double term) {
        const double next = sum + term;
        if (std::isfinite(next)) lost += std::abs(sum) >= std::abs(term) ? (sum - next) + term : (term - next) + sum;
        sum = next;
    }
    double value() const { return sum + lost; }
};

NoisyOr::State output_state(int sign) { return NoisyOr::State::of_output(sign <= 0, sign >= 0); }

void import_noisy(const Input& input, const Input::Noisy& given, Network& network) {
    NoisyOr rule{given.start, {}, -1, {}};
    std::vector<std::pair<int, const double*>> terms;  // of each free variable
    const double* first = given.terms.data();
    for (int variable : given.inputs) {
        if (network.size(variable) > 1) terms.emplace_back(variable, first);
        else rule.start += first[std::max(input.assigned[variable], 0)];
        first += input.sizes[variable];
    }
    if (const int state = input.assigned[given.output]; state >= 0)
        rule.finish = rule.ends(output_state(given.signs[state]));
    else terms.emplace_back(given.output, nullptr);
    std::ranges::sort(terms);
    std::vector<int> scope;
    for (const auto& [variable, own] : terms) {
        if (!own) rule.output = int(scope.size());
        scope.push_back(variable);
        for (int state = 0; state < network.size(variable); ++state)
            rule.states.push_back(own ? NoisyOr::State::of_cause(own[state]) : output_state(given.signs[state]));
    }
    if (scope.empty()) network.constant += rule.cost(0, rule.finish);
    else network.add_noisy(scope, std::move(rule));
}

}  // namespace

void Network::add_variable(int name, bool is_summed, std::span<const double> costs) {
    names.push_back(name);
    summed.push_back(is_summed);
    has_sums |= is_summed;
    unary.insert(unary.end(), costs.begin(), costs.end());
    first_state.push_back(int(unary.size()));
}

void Network::add_table(std::span<const int> scope, std::span<const double> costs) {
    tables.push_back({int(axes.size()), int(scope.size()), values.size(), costs.size()});
    axes.insert(axes.end(), scope.begin(), scope.end());
    values.insert(values.end(), costs.begin(), costs.end());
}

void Network::add_noisy(std::span<const int> scope, NoisyOr rule) {
    tables.push_back({int(axes.size()), int(scope.size()), 0, 0, int(noisy.size())});
    axes.insert(axes.end(), scope.begin(), scope.end());
    noisy.push_back(std::move(rule));
}

void Network::index() {
    first_holder.assign(count() + 2, 0);
    first_message.assign(axes.size() + 1, 0);
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
        ++first_holder[axes[axis] + 2];
        first_message[axis + 1] = first_message[axis] + size(axes[axis]);
    }
    std::partial_sum(first_holder.begin(), first_holder.end(), first_holder.begin());
    holders.resize(axes.size());
    for (int number = 0; number < int(tables.size()); ++number) {
        const Table& table = tables[number];
        int before = 1, after = int(table.size);
        for (int position = 0; position < table.arity; ++position) {
            const int axis = table.first_axis + position, variable = axes[axis];
            after /= size(variable);
            if (table.noisy >= 0) before = position > 0 ? 2 : 1, after = position + 1 < table.arity ? 2 : 1;
            holders[first_holder[variable + 1]++] = {number, position, first_message[axis], before, after};
            before *= size(variable);
        }
    }
    first_holder.pop_back();
}

std::size_t Network::offset(const Table& table, const States& states) const {
    std::size_t at = 0;
    for (int variable : scope(table)) at = at * size(variable) + states[variable];
    return table.first_value + at;
}

double Network::cost(const Table& table, const States& states) const {
    if (table.noisy < 0) return values[offset(table, states)];
    const NoisyOr& rule = noisy[table.noisy];
    double sum = 0, own = 0;
    NoisyOr::Ends ends = rule.finish;
    for (int axis = table.first_axis; axis < table.first_axis + table.arity; ++axis) {
        const auto& state = rule.states[first_message[axis] - first_message[table.first_axis] + states[axes[axis]]];
        sum += state.term, own += state.cost;
        if (axis - table.first_axis == rule.output) ends = rule.ends(state);
    }
    return own + rule.cost(sum, ends);
}

bool Network::is_in_noisy(int variable) const {
    return !noisy.empty() && std::ranges::any_of(holding(variable),
                                                 [&](const Holder& holder) { return tables[holder.table].noisy >= 0; });
}

double Network::cost(const States& states) const {
    Total total{constant};
    for (int variable = 0; variable < count(); ++variable) total.add(unary[first_state[variable] + states[variable]]);
    for (const Table& table : tables) total.add(cost(table, states));
    return total.value();
}

std::vector<char> Network::only(const States& states) const {
    std::vector<char> allowed(unary.size());
    for (int variable = 0; variable < count(); ++variable) {
        if (summed[variable]) std::fill_n(&allowed[first_state[variable]], size(variable), true);
        else allowed[first_state[variable] + states[variable]] = true;
    }
    return allowed;
}

double Network::sweep_work() const {
    double work = 50 + 10.0 * count() + 8.0 * axes.size() + first_message.back();
    for (const Table& table : tables)
        work += 0.4 * (table.arity - 1) * table.size + (table.noisy >= 0) * NOISY_AXIS_WORK * table.arity;
    return work;
}

std::size_t Network::bytes() const {
    std::size_t rules = 0;
    for (const NoisyOr& rule : noisy) rules += sizeof(NoisyOr) + sizeof(NoisyOr::State) * rule.states.size();
    return rules + sizeof(Network) + 8 * (values.size() + unary.size()) + 13 * names.size() +
           sizeof(Table) * tables.size() + (sizeof(Holder) + 8) * axes.size();
}

std::vector<std::vector<int>> Network::components() const {
    DisjointSets sets(count());
    for (const Table& table : tables) {
        const int first = sets.root(axes[table.first_axis]);
        for (int variable : scope(table).subspan(1)) sets.attach(sets.root(variable), first);
    }
    std::vector<std::vector<int>> found;
    std::vector<int> place(count(), -1);
    for (int variable = 0; variable < count(); ++variable) {
        int& at = place[sets.root(variable)];
        if (at < 0) at = int(found.size()), found.emplace_back();
        found[at].push_back(variable);
    }
    std::ranges::stable_sort(found, {}, [](const auto& component) { return component.size(); });
    return found;
}

Network Network::part(const std::vector<int>& component) const {
    return around(component, [](int) { return true; });
}

Network Network::around(const std::vector<int>& component, const std::function<bool(int)>& is_inner) const {
    Network result;
    for (int variable : component) result.add_variable(names[variable], summed[variable], costs(variable));
    std::vector<int> renamed;
    for (int variable : component)
        for (const Holder& holder : holding(variable)) {
            const Table& table = tables[holder.table];
            if (!is_inner(variable) || std::ranges::any_of(scope(table).first(holder.position), is_inner)) continue;
            renamed.clear();
            for (int other : scope(table))
                renamed.push_back(int(std::ranges::lower_bound(component, other) - component.begin()));
            if (table.noisy >= 0) result.add_noisy(renamed, noisy[table.noisy]);
            else result.add_table(renamed, costs(table));
        }
    result.index();
    return result;
}

double Precision::rounding(double cost) const {
    return whole && cost < EXACT_BELOW / 8 ? 0 : absolute + RELATIVE_TIE * std::abs(cost);
}

double Precision::cutoff(double cost) const {
    if (cost == FORBIDDEN) return FORBIDDEN;
    const double error = rounding(cost);
    if (error == 0 && whole) return cost - step + quantum(cost) / 2;
    return cost - std::max(error, step * (1 - 1e-6) - 100 * error);
}

double Precision::quantum(double cutoff) const {
    return !whole ? 0 : std::max(least_quantum, std::min(cutoff, most) < FINE_BELOW ? FINE_QUANTUM : 1);
}

double Input::value(const States& states) const {
    Total total;
    for (std::size_t table = 0; table < tables.size(); ++table) {
        std::size_t at = 0;
        for (int variable : scopes[table]) at = at * sizes[variable] + states[variable];
        total.add(scores ? tables[table][at] : std::log(tables[table][at]));
    }
    for (const Noisy& rule : noisy) {
        double sum = 0;
        for (std::size_t first = 0; int input : rule.inputs)
            sum += rule.terms[first + states[input]], first += sizes[input];
        const NoisyOr plain{rule.start, {}, -1, {}};
        total.add(-plain.cost(sum, plain.ends(output_state(rule.signs[states[rule.output]]))));
    }
    return total.value();
}

Network imported(const Input& input, double& shift) {
    Network network;
    std::vector<double> costs;
    for (int variable = 0; variable < int(input.sizes.size()); ++variable) {
        costs.assign(input.assigned[variable] < 0 ? input.sizes[variable] : 1, 0);
        network.add_variable(variable, input.summed[variable] && costs.size() > 1, costs);
    }
    Total shifts;
    std::vector<std::pair<int, std::size_t>> strides;
    std::vector<std::size_t> offsets, longer;
    std::vector<int> scope;
    for (std::size_t table = 0; table < input.tables.size(); ++table) {
        std::size_t stride = input.tables[table].size(), start = 0;
        strides.clear();
        for (int variable : input.scopes[table]) {
            stride /= input.sizes[variable];
            if (network.size(variable) > 1) strides.emplace_back(variable, stride);
            else start += stride * std::max(input.assigned[variable], 0);
        }
        std::ranges::sort(strides);
        offsets.assign(1, start);
        scope.clear();
        for (const auto& [variable, step] : strides) {
            const std::size_t size = network.size(variable);
            longer.resize(offsets.size() * size);
            for (std::size_t at = 0; at < offsets.size(); ++at)
                for (std::size_t state = 0; state < size; ++state)
                    longer[at * size + state] = offsets[at] + state * step;
            offsets.swap(longer);
            scope.push_back(variable);
        }
        costs.resize(offsets.size());
        double top = -FORBIDDEN;
        for (std::size_t at = 0; at < costs.size(); ++at) {
            const double entry = input.tables[table][offsets[at]];
            top = std::max(top, costs[at] = input.scores ? entry : entry > 0 ? std::log(entry) : -FORBIDDEN);
        }
        if (top == -FORBIDDEN) {
            network.constant = FORBIDDEN;
            continue;
        }
        shifts.add(top);
        for (double& cost : costs) cost = top - cost;
        if (scope.size() > 1) network.add_table(scope, costs);
        if (scope.size() == 1)
            for (std::size_t state = 0; state < costs.size(); ++state)
                network.unary[network.first_state[scope[0]] + state] += costs[state];
    }
    for (const Input::Noisy& rule : input.noisy) import_noisy(input, rule, network);
    network.index();
    shift = shifts.value();
    return network;
}

Precision precision_of(const Network& network, bool scores) {
    const bool is_tabular = !network.has_sums && network.noisy.empty();
    Precision precision{0, is_tabular, scores ? 0 : LOGARITHMS_TIE, 0};
    std::uint64_t divisor = 0;
    double least = FORBIDDEN;
    const auto scan = [&](const double* costs, std::size_t count) {
        double largest = 0;
        for (double cost : std::span(costs, count)) {
            if (cost == 0 || cost == FORBIDDEN) continue;
            least = std::min(least, cost), largest = std::max(largest, cost);
            if (!precision.whole) continue;
            if (cost >= EXACT_BELOW) divisor = 1;
            else if (double(std::uint64_t(cost)) != cost) precision.whole = false;
            else if (divisor != 1) divisor = std::gcd(divisor, std::uint64_t(cost));
        }
        precision.most += largest;
    };
    for (int variable = 0; variable < network.count(); ++variable)
        scan(&network.unary[network.first_state[variable]], network.size(variable));
    for (const Table& table : network.tables) scan(network.values.data() + table.first_value, table.size);

    precision.least = least < FORBIDDEN ? least : 0;
    const auto is_multiple = [&](double cost) {
        return cost == FORBIDDEN || std::abs(std::remainder(cost, least)) <= cost * RELATIVE_TIE;
    };
    if (precision.whole) precision.step = double(std::max<std::uint64_t>(divisor, 1));
    else if (is_tabular && std::ranges::all_of(network.unary, is_multiple) &&
             std::ranges::all_of(network.values, is_multiple))
        precision.step = least;
    return precision;
}

}  // namespace bucketwise::search
