#include "counting/encode.hpp"

#include <algorithm>
#include <cstdint>
#include <numeric>

namespace bucketwise::counting {

namespace {

constexpr std::int64_t CLAUSE_STEPS = 15;      // of work, for each literal that a clause may get
constexpr std::size_t MOST_PAIRWISE = 16;      // literals that exclude each other by a clause for each pair
constexpr std::int64_t READS_PER_ENTRY = 200;  // spent on shortening a table's clauses

Literal fresh(Formula& formula, bool counted) {
    formula.origins.push_back(formula.variables()), formula.counted.push_back(counted);
    return positive(formula.variables() - 1);
}

// At most one of `parts` holds, and one does exactly if `whole` does.
void partition(Formula& formula, Literal whole, Clause parts) {
    for (std::size_t at = 0; at < parts.size(); ++at) {
        for (std::size_t other = 0; other < at; ++other)
            formula.clauses.push_back({negation(parts[other]), negation(parts[at])});
        if (whole != ALWAYS) formula.clauses.push_back({negation(parts[at]), whole});
    }
    if (whole != ALWAYS) parts.push_back(negation(whole));
    formula.clauses.push_back(std::move(parts));
}

// A large domain is a tree of ranges of states, so that its clauses grow only as its size does.
std::vector<Literal> encode_variable(Formula& formula, int size, bool counted) {
    if (size == 1) return {ALWAYS};
    if (size == 2) {
        const Literal literal = fresh(formula, counted);
        return {negation(literal), literal};
    }
    std::vector<Literal> states(size);
    for (Literal& state : states) state = fresh(formula, counted);
    std::vector<Literal> layer = states;
    while (layer.size() > MOST_PAIRWISE) {
        std::vector<Literal> ranges((layer.size() + MOST_PAIRWISE - 1) / MOST_PAIRWISE);
        for (std::size_t at = 0; at < ranges.size(); ++at) {
            const auto edge = [&](std::size_t range) { return layer.begin() + range * layer.size() / ranges.size(); };
            ranges[at] = fresh(formula, counted);
            partition(formula, ranges[at], {edge(at), edge(at + 1)});
        }
        layer = std::move(ranges);
    }
    partition(formula, ALWAYS, layer);
    return states;
}

class TableEncoder {
public:
    TableEncoder(const Table& table, Encoding& encoding, Pacer& pacer)
        : table_(table), encoding_(encoding), pacer_(pacer), strides_(table.scope.size()) {
        std::size_t stride = 1;
        for (int axis = axes(); axis-- > 0; stride *= size(axis)) strides_[axis] = stride;
    }

    // Each zero that no clause forbids yet grows into a block of zeros, which one clause forbids.
    void add_clauses() {
        std::vector<char> covered(table_.entries.size());
        reads_left_ = READS_PER_ENTRY * std::int64_t(covered.size());
        for (std::size_t entry = 0; entry < covered.size(); ++entry) {
            if (table_.entries[entry] != 0 || covered[entry]) continue;
            pacer_.spend(CLAUSE_STEPS * axes());
            block_.assign(1, entry);
            Clause clause;
            std::vector<int> needed;
            for (int axis = 0; axis < axes(); ++axis) {
                const std::vector<int> states = zero_states(entry, axis, 0);
                if (int(states.size()) == size(axis)) widen(entry, axis, states);
                else needed.push_back(axis);
            }
            // Where most states of an axis are forbidden, the clause lists the others, which propagates more.
            for (auto axis = needed.rbegin(); axis != needed.rend(); ++axis) {
                const std::vector<int> states = zero_states(entry, *axis, (size(*axis) - 1) / 2);
                if (states.empty()) {
                    clause.push_back(negation(literal(*axis, state_at(entry, *axis))));
                    continue;
                }
                widen(entry, *axis, states);
                for (int state = 0; state < size(*axis); ++state)
                    if (!std::ranges::binary_search(states, state)) clause.push_back(literal(*axis, state));
            }
            for (std::size_t zero : block_) covered[zero] = true;
            encoding_.formula.clauses.push_back(std::move(clause));
        }
    }

    // A decision tree over the axes from `axis` on, with a soft clause at each leaf. The clauses forbid the zeros
    // already, so a zero may take any weight that lets the tree skip an axis.
    void add_soft_clauses(int axis, const double* entries, Clause& path) {
        pacer_.spend(CLAUSE_STEPS);
        const std::size_t count = axis == 0 ? table_.entries.size() : strides_[axis - 1];
        if (std::all_of(entries, entries + count, [](double entry) { return entry == 0 || entry == 1; })) return;
        if (axis == axes()) return encoding_.formula.soft.push_back({path, *entries});

        std::vector<double> merged(strides_[axis]);
        bool matters = false;
        for (std::size_t at = 0; at < count && !matters; ++at) {
            double& common = merged[at % merged.size()];
            if (common == 0) common = entries[at];
            matters = entries[at] != 0 && entries[at] != common;
        }
        if (!matters) return add_soft_clauses(axis + 1, merged.data(), path);
        for (int state = 0; state < size(axis); ++state) {
            path.push_back(negation(literal(axis, state)));
            add_soft_clauses(axis + 1, entries + state * strides_[axis], path);
            path.pop_back();
        }
    }

    // A soft clause for each entry that is not zero, even where it is 1.
    void add_asked_clauses(int first) {
        for (std::size_t entry = 0; entry < table_.entries.size(); ++entry) {
            if (table_.entries[entry] == 0) continue;
            pacer_.spend(CLAUSE_STEPS * axes());
            Clause clause;
            for (int axis = 0; axis < axes(); ++axis) clause.push_back(negation(literal(axis, state_at(entry, axis))));
            encoding_.formula.soft.push_back({std::move(clause), table_.entries[entry], first + int(entry)});
        }
    }

private:
    int axes() const { return int(table_.scope.size()); }
    int size(int axis) const { return int(encoding_.states[table_.scope[axis]].size()); }
    Literal literal(int axis, int state) const { return encoding_.states[table_.scope[axis]][state]; }
    int state_at(std::size_t entry, int axis) const { return int(entry / strides_[axis] % size(axis)); }

    // The states of `axis` to which the block can move and stay zero, or none if more than `most_others` are not such.
    std::vector<int> zero_states(std::size_t entry, int axis, int most_others) {
        if (reads_left_ <= 0 && size(axis) > 1) return {};
        std::vector<int> states;
        const int own = state_at(entry, axis);
        for (int state = 0; state < size(axis); ++state) {
            const std::size_t shift = (state - own) * strides_[axis];
            const auto is_zero = [&](std::size_t at) { return --reads_left_ > 0 && table_.entries[at + shift] == 0; };
            if (state == own || std::ranges::all_of(block_, is_zero)) states.push_back(state);
            else if (--most_others < 0) return {};
        }
        return states;
    }

    void widen(std::size_t entry, int axis, const std::vector<int>& states) {
        const std::size_t count = block_.size();
        const int own = state_at(entry, axis);
        for (int state : states)
            for (std::size_t at = 0; at < count && state != own; ++at)
                block_.push_back(block_[at] + (state - own) * strides_[axis]);
    }

    const Table& table_;
    Encoding& encoding_;
    Pacer& pacer_;
    std::vector<std::size_t> strides_;
    std::vector<std::size_t> block_;  // the entries that the clause in hand forbids
    std::int64_t reads_left_ = 0;
};

}  // namespace

Encoding encode(const std::vector<int>& sizes, const std::vector<char>& counted, const std::vector<Table>& tables,
                std::vector<Clause> clauses, Pacer& pacer) {
    Encoding encoding;
    for (std::size_t variable = 0; variable < sizes.size(); ++variable)
        encoding.states.push_back(encode_variable(encoding.formula, sizes[variable], counted[variable]));
    for (Clause& clause : clauses) {
        pacer.spend(std::int64_t(clause.size()));
        for (Literal& literal : clause) literal = encoding.states[literal / 2][literal % 2];
        encoding.formula.clauses.push_back(std::move(clause));
    }
    for (const Table& table : tables) {
        TableEncoder encoder(table, encoding, pacer);
        encoder.add_clauses();
        Clause path;
        if (table.is_asked) encoder.add_asked_clauses(encoding.asked), encoding.asked += int(table.entries.size());
        else encoder.add_soft_clauses(0, table.entries.data(), path);
    }
    return encoding;
}

}  // namespace bucketwise::counting
