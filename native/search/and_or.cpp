#include "search/and_or.hpp"

#include <algorithm>
#include <utility>

#include "common/sets.hpp"

namespace bucketwise::search {
namespace {

constexpr double NODE_WORK = 25, READER_WORK = 6, CACHE_WORK = 40, SUM_WORK = 25;

}  // namespace

AndOrTree::AndOrTree(const Network& network, const minibuckets::MiniBuckets& heuristic, ContextCache& cache, Goal goal,
                     double tie, double bytes)
    : heuristic_(heuristic),
      cache_(cache),
      goal_(std::move(goal)),
      tie_(tie),
      constant_(network.constant),
      top_(network.count()),
      vertices_(top_ + 1),
      states_(top_ + 1),
      current_(top_) {
    const int tables = network.count() + int(network.tables.size());
    build_tree(network, tables);
    build_readers(tables, bytes);
    if (!progress.is_done) enter(top_, FORBIDDEN);
}

// A context is found as positions in the order, so that the nearest ancestor comes first.
void AndOrTree::build_tree(const Network& network, int tables) {
    const auto& buckets = heuristic_.buckets();
    std::vector<int> positions(top_), widths(top_ + 1, -1);
    for (int at = 0; at < top_; ++at) positions[buckets[at].variable] = at;
    std::vector<std::vector<int>> contexts(top_ + 1);
    for (const auto& function : std::span(heuristic_.functions()).first(tables))
        for (int other : std::span(function.scope).subspan(1)) contexts[function.scope[0]].push_back(positions[other]);
    for (const auto& bucket : buckets) {
        Vertex& vertex = vertices_[bucket.variable];
        std::vector<int> context = std::move(contexts[bucket.variable]);
        sort_unique(context);
        vertex.size = network.size(bucket.variable), vertex.summed = network.summed[bucket.variable];
        vertex.parent = context.empty() ? top_ : buckets[context[0]].variable;
        if (!context.empty())
            contexts[vertex.parent].insert(contexts[vertex.parent].end(), context.begin() + 1, context.end());
        widths[bucket.variable] = int(context.size()), work_ += 300 + 20.0 * double(context.size());
        for (int position : context) vertex.contexts *= network.size(buckets[position].variable);
        for (std::uint64_t stride = 1; int position : context) {
            const int other = buckets[position].variable;
            if (stride > UINT64_MAX / network.size(other)) {
                vertex.beyond_key = other;
                break;
            }
            vertex.key.push_back({other, stride}), stride *= network.size(other);
        }

        Vertex& parent = vertices_[vertex.parent];
        vertex.scale += vertex.own_scale;
        for (const auto& part : bucket.parts) vertex.scale -= part.scale;
        (bucket.exact ? parent.own_scale : parent.scale) += vertex.scale;
        if (!bucket.exact) parent.children.push_back(bucket.variable), parent.weight += vertex.weight;
    }
    for (int variable = 0; Vertex & vertex : vertices_) {
        // A context that is all of the parent's and the parent itself never comes back before the parent's does.
        vertex.is_cached = variable < top_ && widths[variable] <= widths[vertex.parent];
        std::ranges::stable_sort(vertex.children, {}, [&](int child) { return vertices_[child].weight; });
        vertex.parts.resize((1 + vertex.children.size()) * vertex.size), vertex.totals.resize(vertex.size);
        vertex.solved.resize(vertex.children.size()), ++variable;
    }
}

AndOrTree::Reader AndOrTree::reader_of(int number) const {
    const minibuckets::Function& function = heuristic_.functions()[number];
    Reader reader{function.logs.data(), {}, -1};
    std::uint64_t stride = vertices_[function.scope[0]].size;
    for (int other : std::span(function.scope).subspan(1))
        reader.terms.push_back({other, stride}), stride *= vertices_[other].size;
    return reader;
}

// A message counts toward the bound of every subtree that it leaves.
// The search gives up if the lists of those messages need more than `bytes`.
void AndOrTree::build_readers(int tables, double bytes) {
    const auto& functions = heuristic_.functions();
    for (const auto& bucket : heuristic_.buckets()) {
        std::size_t inputs = 0;
        for (const auto& part : bucket.parts) inputs += part.inputs.size();
        vertices_[bucket.variable].readers.reserve(inputs);  // so that none of them moves
    }
    for (int table = 0; table < tables; ++table)
        vertices_[functions[table].scope[0]].readers.push_back(reader_of(table));
    for (const auto& bucket : heuristic_.buckets())
        for (const auto& part : bucket.parts) {
            if (functions[part.message].scope.empty()) continue;
            const int target = functions[part.message].scope[0];
            Vertex& receiver = vertices_[target];
            Reader& reader = receiver.readers.emplace_back(reader_of(part.message));
            int below = bucket.variable;
            for (; vertices_[below].parent != target; below = vertices_[below].parent, work_ += 5)
                vertices_[below].passing.push_back(&reader.cost), bytes -= 2 * sizeof(double*);
            if (!bucket.exact)
                reader.child = int(std::ranges::find(receiver.children, below) - receiver.children.begin());
            if ((progress.is_done = bytes < 0)) return;
        }
    work_ += 100.0 * double(functions.size());
}

const double* AndOrTree::row_of(const Reader& reader) const {
    const double* row = reader.logs;
    for (const Term& term : reader.terms) row += states_[term.variable] * term.stride;
    return row;
}

// Where the context is too long for the key, an entry holds only until the rest of the context next changes.
ContextCache::Key AndOrTree::key_of(int variable) {
    const Vertex& vertex = vertices_[variable];
    ContextCache::Key key{variable, 0, vertex.beyond_key < 0 ? 0 : vertices_[vertex.beyond_key].stamp};
    for (const Term& term : vertex.key) key.states += states_[term.variable] * term.stride;
    work_ += CACHE_WORK;
    return key;
}

void AndOrTree::enter(int variable, double limit) {
    Vertex& vertex = vertices_[current_ = variable];
    const int size = vertex.size;
    double* parts = vertex.parts.data();
    std::fill_n(parts, size, vertex.own_scale);
    for (int child : vertex.children) {
        double fixed = vertices_[child].scale;
        for (const double* cost : vertices_[child].passing) fixed += *cost;
        std::fill_n(parts += size, size, fixed), work_ += double(vertices_[child].passing.size());
    }
    for (Reader& reader : vertex.readers) {
        const double* row = reader.row = row_of(reader);
        double* costs = &vertex.parts[(1 + reader.child) * size];
        for (int state = 0; state < size; ++state) costs[state] -= row[state];
        work_ += READER_WORK + 0.5 * double(reader.terms.size() + size);
    }
    for (int state = 0; state < size; ++state) vertex.add_up(state);
    vertex.limit = limit, vertex.best = FORBIDDEN, vertex.child = -1, vertex.is_tried.assign(size, false);
    work_ += NODE_WORK;
}

// What a state must cost less than. A term of a sum must be exact, unless the sum can fall short without it.
double AndOrTree::room(const Vertex& vertex, int state) const {
    if (!vertex.summed) return std::min(vertex.limit, vertex.best - tie_);
    if (std::isinf(vertex.limit)) return vertex.limit;
    double others = 0;
    for (int other = 0; other < vertex.size; ++other)
        if (other != state) others += std::exp(vertex.limit - vertex.totals[other]);
    return others < 0.99 ? vertex.limit - std::log1p(-others) : FORBIDDEN;
}

// The untried state with the least bound, if that is low enough.
bool AndOrTree::take_next_state(int variable) {
    Vertex& vertex = vertices_[variable];
    int next = -1;
    for (int state = 0; state < vertex.size; ++state)
        if (!vertex.is_tried[state] && (next < 0 || vertex.totals[state] < vertex.totals[next])) next = state;
    if (next < 0 || !(vertex.totals[next] < (vertex.room = room(vertex, next)))) return false;
    vertex.is_tried[next] = true, states_[variable] = next, vertex.child = 0, vertex.stamp = cache_.new_stamp();
    for (Reader& reader : vertex.readers) reader.cost = -reader.row[next];
    work_ += NODE_WORK + double(vertex.readers.size()) + vertex.summed * SUM_WORK;
    return true;
}

double AndOrTree::child_limit(int variable) const {
    const Vertex& vertex = vertices_[variable];
    double others = 0;
    for (int part = 0; part <= std::ssize(vertex.children); ++part)
        if (part != 1 + vertex.child) others += vertex.parts[part * vertex.size + states_[variable]];
    return vertex.room - others;
}

// Into the next child of the current vertex, unless the cache knows enough about it.
void AndOrTree::descend() {
    const int child = vertices_[current_].children[vertices_[current_].child];
    const double limit = child_limit(current_);
    const Result* known = vertices_[child].is_cached ? cache_.find(key_of(child)) : nullptr;
    if (known && (known->solution != NONE || known->cost >= limit)) receive(*known);
    else enter(child, limit);
}

void AndOrTree::receive(Result result) {
    Vertex& vertex = vertices_[current_];
    const int state = states_[current_];
    double& part = vertex.parts[(1 + vertex.child) * vertex.size + state];
    part = result.solution == NONE ? std::max(part, result.cost) : result.cost;
    vertex.add_up(state);
    vertex.solved[vertex.child++] = result.solution;
    if (result.solution != NONE && vertex.totals[state] < vertex.room) return;
    vertex.child = -1;
    // A sum with a term that is only bounded has fallen short, so its other terms are of no use.
    if (vertex.summed && vertex.totals[state] < FORBIDDEN) vertex.limit = -FORBIDDEN;
}

// A subproblem that was cut off leaves a bound, not a value.
AndOrTree::Result AndOrTree::leave(int variable) {
    Vertex& vertex = vertices_[variable];
    Result result{vertex.bound(), NONE};
    if (vertex.summed) {
        bool is_exact = result.cost < vertex.limit;
        for (int state = 0; state < vertex.size; ++state)
            is_exact &= vertex.is_tried[state] || vertex.totals[state] == FORBIDDEN;
        if (is_exact) result.solution = ContextCache::SUMMED;
    } else if (vertex.best < vertex.limit) {
        result = {vertex.best, cache_.joined(variable, vertex.best_state, vertex.best_solved)};
    }
    if (vertex.is_cached) cache_.store(key_of(variable), result), ++vertex.left;
    return result;
}

double AndOrTree::advance(double work) {
    if (has_news_) offer();
    // Other methods may have lowered the cutoff since the path was entered.
    double limit = goal_.cutoff() - constant_;
    for (int variable = top_;; variable = vertices_[variable].children[vertices_[variable].child]) {
        Vertex& vertex = vertices_[variable];
        vertex.limit = std::min(vertex.limit, limit), vertex.room = room(vertex, states_[variable]);
        if (variable == current_) break;
        limit = child_limit(variable), work_ += NODE_WORK;
    }
    for (const double end = std::max(work, 2 * work_); work_ < end;) {
        Vertex& vertex = vertices_[current_];
        if (vertex.child == std::ssize(vertex.children)) {
            vertex.child = -1;
            if (vertex.summed) continue;
            vertex.best = vertex.totals[vertex.best_state = states_[current_]], vertex.best_solved = vertex.solved,
            has_news_ = true;
        } else if (vertex.child >= 0) {
            descend();
        } else if (!take_next_state(current_)) {
            if (current_ == top_) return finish(), work_;
            const Result result = leave(current_);
            current_ = vertex.parent, receive(result);
        }
    }
    measure();
    if (cache_.is_full()) offer(), progress.is_done = true;
    return std::exchange(work_, 0);
}

// The best assignment is proved only if the incumbents have taken it. They may lack the room for its sum.
void AndOrTree::finish() {
    offer(), complete();
    if (const double best = constant_ + vertices_[top_].best; best < goal_.cutoff()) progress.bound = best;
}

// The path as far as its last solved subproblem, the solutions beside it, and elsewhere the states that look best.
void AndOrTree::offer() {
    has_news_ = false;
    const States path = states_;
    std::vector<char> is_set(top_ + 1);
    std::vector<Solution> solved;
    bool has_passed_best = false;
    for (int variable = current_; variable >= 0; variable = vertices_[variable].parent) {
        const Vertex& vertex = vertices_[variable];
        if (has_passed_best) solved.insert(solved.end(), vertex.solved.begin(), vertex.solved.begin() + vertex.child);
        else if ((has_passed_best = vertex.best < FORBIDDEN))
            states_[variable] = vertex.best_state, solved = vertex.best_solved;
        is_set[variable] = has_passed_best;
    }
    cache_.unfold(std::move(solved),
                  [&](int variable, int state) { states_[variable] = state, is_set[variable] = true; });
    std::vector<double> logs;
    for (auto bucket = heuristic_.buckets().rbegin(); bucket != heuristic_.buckets().rend(); ++bucket) {
        const Vertex& vertex = vertices_[bucket->variable];
        if (is_set[bucket->variable]) continue;
        logs.assign(vertex.size, 0);
        for (const Reader& reader : vertex.readers)
            std::transform(logs.begin(), logs.end(), row_of(reader), logs.begin(), std::plus());
        states_[bucket->variable] = int(std::ranges::max_element(logs) - logs.begin());
        work_ += NODE_WORK + READER_WORK * double(vertex.readers.size());
    }
    goal_.offer(States(states_.begin(), states_.end() - 1));
    states_ = path;
}

// From the end of the path up, each subproblem's bound takes the place of its heuristic. A subtree with few contexts
// is solved at most once for each, however many paths lead to it, which tells how far the search is too.
void AndOrTree::measure() {
    double bound = -FORBIDDEN, searched = 0, by_contexts = 0;
    for (int variable = current_; variable >= 0; variable = vertices_[variable].parent) {
        Vertex& vertex = vertices_[variable];
        if (variable != current_) {
            double& part = vertex.parts[(1 + vertex.child) * vertex.size + states_[variable]];
            part = std::max(part, bound), vertex.add_up(states_[variable]);
            searched /= double(vertex.children.size());
        }
        bound = vertex.bound();
        double tried = 0, open = 0;
        for (int state = 0; state < vertex.size; ++state) {
            tried += vertex.is_tried[state];
            open += !vertex.is_tried[state] && vertex.totals[state] < room(vertex, state);
        }
        searched = (std::max(tried - 1, 0.0) + searched) / std::max(tried + open, 1.0);
        if (vertex.is_cached && vertex.left < vertex.contexts)
            by_contexts = std::max(
                by_contexts, (vertex.left + searched) / vertex.contexts * vertex.weight / vertices_[top_].weight / 10);
    }
    progress.bound = constant_ + bound, progress.searched = std::max(searched, by_contexts);
}

}  // namespace bucketwise::search
