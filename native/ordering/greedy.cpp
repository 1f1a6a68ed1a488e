#include "ordering/greedy.hpp"

#include <utility>

#include "ordering/edges.hpp"
#include "ordering/queue.hpp"
#include "ordering/random.hpp"

namespace bucketwise::ordering {

namespace {

// Eliminates vertices while it keeps every score up to date, edge by edge.
class Eliminator {
public:
    Eliminator(const Graph& graph, const Greedy& settings, Budget& budget)
        : graph_(graph),
          settings_(settings),
          budget_(budget),
          edges_(graph),
          queue_(graph.count()),
          vertices_(graph.count()) {
        budget.spend(START_WORK * double(1 + graph.count() + graph.adjacent.size()));
        Random random{settings.seed};
        const double noise = settings.seed ? random.uniform() : 0;
        for (int vertex = 0; vertex < graph.count(); ++vertex) {
            vertices_[vertex].weight = settings.weighted ? graph.sizes[vertex] : 1;
            vertices_[vertex].bias = settings.seed ? 1 + noise * random.uniform() : 1;
        }
        for (int vertex = 0; vertex < graph.count(); ++vertex) {
            for (int other : graph.neighbours(vertex)) {
                add_neighbour(vertex, other);
                if (vertex < other && counts_fill()) close_triangles(vertex, other);
            }
            touch(vertex);
        }
        for (int vertex : touched_)
            if (graph.levels[vertex] >= 0) queue_.set(entry(vertex));
        forget_touched();
    }

    std::optional<Order> run() {
        Order order;
        order.reserve(graph_.eliminated);
        double work = 0;
        while (!queue_.empty()) {
            const int vertex = queue_.pop();
            order.push_back(vertex);
            if (late_) continue;
            work += entries(vertices_[vertex].message + graph_.bits[vertex]);
            if (work > settings_.most_work) return std::nullopt;
            eliminate(vertex);
            for (int other : touched_)
                if (queue_.holds(other)) queue_.set(entry(other));
            watch_clock(1 + touched_.size());
            forget_touched();
        }
        return order;
    }

private:
    struct Vertex {
        double weight = 1;
        double bias = 1;
        double neighbour_weight = 0;
        double fill = 0;  // the products of weights, over pairs of neighbours that are not joined
        Bits message = 0;
        bool touched = false;
    };

    // Short lists are free: they take linear time in all, and a long, narrow graph deserves that.
    void spend(std::size_t walked) {
        steps_ += walked > SHORT_LIST ? walked : 0;
        watch_clock(walked);
    }

    void watch_clock(std::size_t steps) {
        if ((unwatched_steps_ += steps) < STEPS_PER_LOOK) return;
        budget_.spend(STEP_WORK * double(std::exchange(unwatched_steps_, 0)));
        late_ = late_ || budget_.left() <= 0;
    }

    bool exhausted() const { return late_ || steps_ > settings_.most_steps; }
    bool counts_fill() const { return settings_.score == Score::fill && !exhausted(); }

    Queue::Entry entry(int vertex) const {
        const Vertex& own = vertices_[vertex];
        const double bucket = (own.message + graph_.bits[vertex]) / ONE_BIT;
        const int level = graph_.levels[vertex];
        if (settings_.score == Score::fill) return {level, own.fill * own.bias, bucket * own.bias, vertex};
        return {level, (settings_.weighted ? bucket : edges_.degree(vertex)) * own.bias, 0, vertex};
    }

    void touch(int vertex) {
        if (!vertices_[vertex].touched) touched_.push_back(vertex);
        vertices_[vertex].touched = true;
    }

    void forget_touched() {
        for (int vertex : touched_) vertices_[vertex].touched = false;
        touched_.clear();
    }

    // Counts `other` as joined to none of the neighbours so far. Closing triangles corrects that.
    void add_neighbour(int vertex, int other) {
        Vertex& own = vertices_[vertex];
        own.fill += own.neighbour_weight * vertices_[other].weight;
        own.neighbour_weight += vertices_[other].weight;
        own.message += graph_.bits[other];
    }

    // Tells the common neighbours of a and b that the two are joined, and returns the sum of their weights.
    double close_triangles(int a, int b) {
        const double pair = vertices_[a].weight * vertices_[b].weight;
        double common = 0;
        edges_.for_common_neighbours(a, b, [&](int third) {
            vertices_[third].fill -= pair;
            common += vertices_[third].weight;
            touch(third);
        });
        spend(std::min(edges_.degree(a), edges_.degree(b)));
        return common;
    }

    void join(int a, int b) {
        if (counts_fill()) {
            const double common = close_triangles(a, b);
            vertices_[a].fill -= common * vertices_[b].weight;
            vertices_[b].fill -= common * vertices_[a].weight;
        }
        add_neighbour(a, b), add_neighbour(b, a);
        edges_.join(a, b);
    }

    void eliminate(int vertex) {
        const Vertex& own = vertices_[vertex];
        const auto& around = edges_.neighbours(vertex);
        if (settings_.score != Score::width && !(counts_fill() && own.fill == 0))
            for (std::size_t i = 1; i < around.size() && !exhausted(); ++i) {
                spend(i);
                for (std::size_t j = 0; j < i; ++j)
                    if (!edges_.joined(around[i], around[j])) join(around[i], around[j]);
            }
        for (int other : around) {
            Vertex& next = vertices_[other];
            next.neighbour_weight -= own.weight;
            next.fill -= own.weight * (next.neighbour_weight - (own.neighbour_weight - next.weight));
            next.message -= graph_.bits[vertex];
            touch(other);
        }
        edges_.remove(vertex);
    }

    // Counted seconds: for each step through a list, and for each vertex and each of its neighbours at the start.
    static constexpr double STEP_WORK = 8e-9, START_WORK = 120e-9;
    static constexpr std::size_t SHORT_LIST = 32;
    static constexpr std::size_t STEPS_PER_LOOK = 1 << 13;  // at the budget

    const Graph& graph_;
    const Greedy settings_;
    Budget& budget_;
    Edges edges_;
    Queue queue_;
    std::vector<Vertex> vertices_;
    std::vector<int> touched_;
    double steps_ = 0;
    std::size_t unwatched_steps_ = 0;
    bool late_ = false;
};

Order max_cardinality(const Graph& graph, std::uint64_t seed) {
    Random random{seed};
    Queue queue(graph.count());
    std::vector<Queue::Entry> keys(graph.count());
    for (int vertex = 0; vertex < graph.count(); ++vertex) {
        keys[vertex] = {-graph.levels[vertex], 0, seed ? random.uniform() : 0, vertex};
        if (graph.levels[vertex] >= 0) queue.set(keys[vertex]);
    }
    const auto place = [&](int vertex) {
        for (int other : graph.neighbours(vertex))
            if (queue.holds(other)) --keys[other].score, queue.set(keys[other]);
    };
    for (int vertex = 0; vertex < graph.count(); ++vertex)
        if (graph.levels[vertex] == KEPT) place(vertex);
    Order order(graph.eliminated);
    for (auto at = order.rbegin(); at != order.rend(); ++at) place(*at = queue.pop());
    return order;
}

// Breadth first from `start`, through the vertices whose mark is not yet `mark`.
Order breadth_first(const Graph& graph, int start, std::vector<int>& marks, int mark) {
    Order reached{start};
    marks[start] = mark;
    for (std::size_t at = 0; at < reached.size(); ++at)
        for (int other : graph.neighbours(reached[at]))
            if (graph.levels[other] >= 0 && std::exchange(marks[other], mark) != mark) reached.push_back(other);
    return reached;
}

// Cuthill and McKee's order, reversed. A component ends at a kept vertex, or else at the one farthest from some other.
Order reverse_cuthill_mckee(const Graph& graph, std::uint64_t seed) {
    Order order;
    std::vector<int> marks(graph.count());
    const auto sweep_towards = [&](int end) {
        const Order component = breadth_first(graph, end, marks, 2);
        std::copy_if(component.rbegin(), component.rend(), std::back_inserter(order),
                     [&](int vertex) { return graph.levels[vertex] >= 0; });
    };
    for (int vertex = 0; vertex < graph.count(); ++vertex)
        if (graph.levels[vertex] == KEPT) sweep_towards(vertex);
    const int first = Random{seed}.below(graph.count());
    for (int turn = 0; turn < graph.count(); ++turn) {
        const int vertex = (first + turn) % graph.count();
        if (graph.levels[vertex] >= 0 && !marks[vertex]) sweep_towards(breadth_first(graph, vertex, marks, 1).back());
    }
    std::ranges::stable_sort(order, {}, [&](int vertex) { return graph.levels[vertex]; });
    return order;
}

}  // namespace

std::optional<Order> greedy(const Graph& graph, const Greedy& settings, Budget& budget) {
    if (settings.score == Score::cardinality) return max_cardinality(graph, settings.seed);
    if (settings.score == Score::distance) return reverse_cuthill_mckee(graph, settings.seed);
    return Eliminator(graph, settings, budget).run();
}

std::optional<Order> cheapest_greedy(const Graph& graph, Greedy settings, double cheap_work, Budget& budget) {
    std::optional<Order> best;
    for (const Score score : {Score::fill, Score::induced_width, Score::distance}) {
        settings.score = score;
        std::optional<Order> rival = greedy(graph, settings, budget);
        if (const double work = rival ? measure(graph, *rival).work : INFINITY; work < settings.most_work)
            settings.most_work = work, best = std::move(rival);
        if (settings.most_work < cheap_work) break;
    }
    return best;
}

}  // namespace bucketwise::ordering
