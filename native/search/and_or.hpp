// Depth-first AND/OR branch and bound with caching, guided by mini-buckets (Marinescu and Dechter 2009), and for
// marginal MAP by weighted ones (Marinescu, Dechter and Ihler 2014).
//
// The pseudo-tree is the elimination tree of the mini-buckets' order. Once a variable and its ancestors have states,
// its children's subtrees are independent, and each depends only on its context: the ancestors that share a table
// with it. So each is solved apart, and remembered under the states of its context. A node reads only its own bucket.
#pragma once

#include <cstdint>
#include <numeric>

#include "minibuckets/messages.hpp"
#include "search/companion.hpp"
#include "search/context_cache.hpp"

namespace bucketwise::search {

class AndOrTree : public Companion {
public:
    // The mini-buckets begin with the network's negated costs: those of its variables, and then its tables.
    AndOrTree(const Network& network, const minibuckets::MiniBuckets& heuristic, ContextCache& cache, Goal goal,
              double tie, double bytes);

    double advance(double work) override;

private:
    using Solution = ContextCache::Solution;
    using Result = ContextCache::Result;
    static constexpr Solution NONE = ContextCache::NONE;

    struct Term {
        int variable;
        std::uint64_t stride;
    };

    // A function in a variable's bucket. Its entries for the variable's states lie side by side.
    struct Reader {
        const double* logs;
        std::vector<Term> terms;
        int child;  // whose subtree it is a heuristic for, or -1 if it is exact
        const double* row = nullptr;
        double cost = 0;  // in the variable's present state
    };

    // An OR node. Each variable is on the path at most once, so the path needs no stack.
    struct Vertex {
        void add_up(int state) {
            totals[state] = 0;
            for (std::size_t at = state; at < parts.size(); at += size) totals[state] += parts[at];
        }
        double bound() const {
            return summed ? std::accumulate(totals.begin(), totals.end(), FORBIDDEN, cost_of_sum)
                          : std::ranges::min(totals);
        }

        int parent = -1, size = 1, weight = 1;  // the last counts the searched variables of its subtree
        bool summed = false, is_cached = false;
        std::vector<int> children;  // but for those whose mini-buckets are exact. The largest comes last
        std::vector<Reader> readers;
        std::vector<const double*> passing;  // the costs of the messages from its subtree to beyond its parent
        double own_scale = 0, scale = 0;     // taken out of the messages of its exact children, and of its subtree
        std::vector<Term> key;               // as much of its context as fits in 64 bits, from the nearest
        int beyond_key = -1;                 // the nearest of the rest

        double limit = 0, best = FORBIDDEN;  // only what costs less than both is of use
        double room = 0;                     // what the present state must cost less than
        std::vector<double> parts;  // [the variable's own cost, and each child's][state]: bounds, until they are solved
        std::vector<double> totals;  // for each state
        std::vector<char> is_tried;
        std::vector<Solution> solved, best_solved;  // for each child: in the present state, and in the best
        int best_state = 0;
        double contexts = 1, left = 0;  // how many there are, and how often it has been left
        int child = -1;                 // the one being solved, or -1 between two states
        std::uint64_t stamp = 0;        // new each time that it takes a state
    };

    void build_tree(const Network& network, int tables);
    void build_readers(int tables, double bytes);
    Reader reader_of(int function) const;
    const double* row_of(const Reader& reader) const;
    ContextCache::Key key_of(int variable);
    void enter(int variable, double limit);
    bool take_next_state(int variable);
    double room(const Vertex& vertex, int state) const;
    double child_limit(int variable) const;
    void descend();
    void receive(Result result);
    Result leave(int variable);
    void finish();
    void offer();
    void measure();

    const minibuckets::MiniBuckets& heuristic_;
    ContextCache& cache_;
    Goal goal_;
    const double tie_, constant_;
    const int top_;  // one more vertex, of one state, above all others
    std::vector<Vertex> vertices_;
    States states_;
    int current_;
    bool has_news_ = true;  // whether a subproblem has been solved since the last offer
    double work_ = 0;
};

}  // namespace bucketwise::search
