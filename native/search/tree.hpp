// Branch and bound. Each node is a network of its own: reduced, bounded, and rid of its easy components.
#pragma once

#include <cstdint>

#include "common/budget.hpp"
#include "common/parameters.hpp"
#include "ordering/random.hpp"
#include "search/incumbents.hpp"
#include "search/narrow.hpp"
#include "search/reducer.hpp"

namespace bucketwise::search {

// The search counts its work in nanoseconds. This is one of them, in counted seconds (common/budget.hpp).
constexpr double WORK_SECONDS = 1e-9;

// What the threads share during one turn of the search.
struct Turn {
    const Budget deadline;
    std::atomic<bool> is_over = false;  // once any thread has done its work
};

// What all nodes and reduction records of a search hold together.
struct Memory {
    double share() const { return double(used.load(std::memory_order_relaxed)) / limit; }

    double limit = 0;
    std::atomic<std::int64_t> used = 0;
};

// Bytes that count as used while this lives.
class Lease {
public:
    Lease() = default;
    Lease(const Lease&) = delete;
    ~Lease() {
        if (memory_) memory_->used -= bytes_;
    }
    void take(Memory& memory, std::size_t bytes) { (memory_ = &memory)->used += bytes_ = std::int64_t(bytes); }

private:
    Memory* memory_ = nullptr;
    std::int64_t bytes_ = 0;
};

struct Node {
    Node(Network network, std::shared_ptr<const ReductionRecord> record)
        : network(std::move(network)), dual(this->network), record(std::move(record)) {}
    void count_in(Memory& memory) { lease.take(memory, network.bytes() + dual.bytes()); }

    Network network;
    Dual dual;
    std::shared_ptr<const ReductionRecord> record;  // back to the network that the incumbents assign

    int variable = -1;        // to branch on
    std::vector<char> first;  // for each of its states, whether that is in the first branch
    // Attempts that failed above are not repeated until there are fewer variables than these.
    int narrow_below = 1 << 30, apart_below = 1 << 30;
    Lease lease;
};

// A part of the search space that is still open.
struct Branch {
    enum Side { FIRST, SECOND };

    double bound;
    std::shared_ptr<const Node> parent;
    Side side;
};

// One thread's means of searching, and what it has learned about the variables.
class BranchAndBound {
public:
    BranchAndBound(int names, Memory& memory, std::uint64_t seed, const Parameters& table)
        : names(names),
          parameters(table),
          step_work(table.search_step / WORK_SECONDS),
          random{seed},
          memory_(memory),
          gains_(names) {
        reducer_.is_sparing = !table.nodes_eliminate, reducer_.most_tabulated = table.tabulated_noisy_or;
    }

    // Depth first, until the stack is empty or `work` has been done. Returns the least bound of what it had to give up
    // for want of memory, or FORBIDDEN.
    double descend(std::vector<Branch>& stack, Incumbents& incumbents, double work);

    // Searches the allowed states of a node. True if that is complete within `work`.
    bool solve(const Node& node, std::span<const char> allowed, Incumbents& incumbents, double work);

    // The node for the allowed states of another. There is none if that is solved or pruned, or if it is given up,
    // in which case `lost` falls to its bound.
    std::shared_ptr<Node> expand(const Node& parent, std::span<const char> allowed, Incumbents& incumbents,
                                 double& lost);

    static void push(std::shared_ptr<const Node> node, double bound, std::vector<Branch>& stack);  // its two branches

    std::shared_ptr<Node> reduced(const Node& parent, Reduction how);

    // Offers an assignment of the incumbents' own network, which `base` holds, at its exact cost.
    void offer(const Node& base, const States& states, Incumbents& incumbents);

    double work() const { return work_ + reducer_.work + orders_.work; }
    void add_work(double work) { work_ += work; }
    void begin(const Turn& turn, double more_work) { turn_ = &turn, turn_end_ = work() + more_work; }
    bool is_late() const { return work() >= turn_end_ || turn_->is_over || turn_->deadline.has_passed(); }

    bool has_passed_deadline() const { return turn_->deadline.has_passed(); }
    // For the ordering library: this much counted work, within the turn's deadline.
    Budget budget(double work) const {
        return turn_->deadline.part([] {}, work);
    }

    const int names;  // of the variables that were given. Those that the search adds come after
    const Parameters& parameters;
    const double step_work;
    ordering::Random random;
    NoisyMarginals noisy_marginals;
    double patience = 1;  // how much may go into one node, relative to the start of a search

private:
    bool tighten(Node& node, Incumbents& incumbents);
    bool settle_components(Node& node, Incumbents& incumbents, std::vector<int>& order, double& lost);
    bool solve_apart(Node& node, const std::vector<int>& component, Incumbents& incumbents);
    void choose(Node& node, double gap);
    double merit(const Node& node, int variable, double gap);
    void learn(const Branch& branch, const Node* child, double cutoff);

    Memory& memory_;
    Reducer reducer_;
    NarrowOrders orders_;
    const Turn* turn_ = nullptr;
    double work_ = 0, turn_end_ = 0;
    int last_failure_ = -1;  // this variable is branched on until a first branch survives (Lecoutre's last conflict)

    // The mean share of the gap that a branch has closed: a pseudo-cost. It starts at one half.
    struct Gain {
        double sum = 0.5, count = 1;
    };
    std::array<Gain, 2>& gains_of(int name) {
        return gains_.resize(std::max<std::size_t>(gains_.size(), name + 1)), gains_[name];
    }
    std::vector<std::array<Gain, 2>> gains_;  // for each variable's first and second branch
};

}  // namespace bucketwise::search
