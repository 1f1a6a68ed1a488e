#include "counting/forward_checking.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <deque>
#include <utility>

#include "common/popcount.hpp"
#include "ordering/random.hpp"
#include "runtime/team.hpp"

namespace bucketwise::counting {

namespace {

using Values = BinaryNetwork::Values;

constexpr double TASKS = 4000;  // about so many subtrees are shared out, in a random order
constexpr std::int64_t PACED_NODES = 1 << 10, STEPS_PER_NODE = 10;
// A variable that still tells counted assignments apart is chosen as if it had this part of its values. The tree is
// smallest at 1, but then meets many a solution again. At 0, such variables are split first and none is met twice.
constexpr std::array BIASES{0.6f, 0.2f, 0.0f};
// The search begins again with the next bias where this part of its nodes are repeats, judged after so many nodes.
constexpr double MOST_REPEATS = 0.15, JUDGED_NODES = 2e5;

// A set that only grows, for any number of threads.
class KeySet {
public:
    explicit KeySet(double bytes) : shard_bytes_(bytes / SHARDS) {}

    bool contains(const Key& key) {
        Shard& shard = shards_[key.high % SHARDS];
        const std::lock_guard lock(shard.mutex);
        return slot(shard.keys, key) == key;
    }

    // Whether it is new.
    bool insert(const Key& key) {
        Shard& shard = shards_[key.high % SHARDS];
        const std::lock_guard lock(shard.mutex);
        if (std::exchange(slot(shard.keys, key), key) == key) return false;
        if (4 * ++shard.count < 3 * shard.keys.size()) return true;
        if (double(2 * sizeof(Key) * shard.keys.size()) > shard_bytes_) throw OutOfRoom{};
        for (const Key& each : std::exchange(shard.keys, std::vector<Key>(2 * shard.keys.size())))
            if (each != Key{}) slot(shard.keys, each) = each;
        return true;
    }

private:
    static constexpr std::size_t SHARDS = 64;

    struct alignas(64) Shard {
        std::mutex mutex;
        std::vector<Key> keys = std::vector<Key>(8);
        std::size_t count = 0;
    };

    static Key& slot(std::vector<Key>& keys, const Key& key) {
        std::size_t at = key.low;
        while (keys[at &= keys.size() - 1] != key && keys[at] != Key{}) ++at;
        return keys[at];
    }

    std::vector<Shard> shards_ = std::vector<Shard>(SHARDS);
    double shard_bytes_;
};

struct Open {
    Values live;
    int variable;
};

// Of the values assigned so far.
struct Prefix {
    Key key;
    Real weight;

    Prefix with(const BinaryNetwork::Value& value) const { return {key ^ value.key, weight * value.weight}; }
};

struct Subtree {
    std::vector<Open> open;
    Prefix prefix;
    std::vector<int> values;  // by variable, of those that are not open
};

struct TooManyRepeats {};

// What the threads have in common.
struct Job {
    const BinaryNetwork& network;
    const Visitor& visit;
    Pacer& pacer;
    KeySet seen;
    bool is_projected = false;
    float bias = 1;
    std::atomic<std::int64_t> nodes = 0, repeats = 0;
    std::vector<Subtree> subtrees = {};
};

class Walker {
public:
    Walker(Job& job, int thread) : job_(job), thread_(thread), variables_(job.network.variables) {
        for (const auto& variable : variables_) ease_.push_back(float(1 / (variable.conflicts + 1e-3)));
        stack_.resize((variables_.size() + 1) * (variables_.size() + 2) / 2);
    }

    // With a `share` of the whole tree, it only goes down to the job's subtrees.
    void count(const Subtree& subtree, double share) {
        std::ranges::copy(subtree.open, stack_.begin());
        values_ = subtree.values;
        count({stack_.data(), subtree.open.size()}, subtree.prefix, share);
    }

    Tally tally;

private:
    const BinaryNetwork::Value& first(int variable, Values live) const {
        return variables_[variable].values[std::countr_zero(live)];
    }
    bool is_telling(const Open& open) const { return open.live & ~first(open.variable, open.live).alike; }

    // The other open variables after a value, which are put behind these. False if one has no value left.
    bool assign(std::span<Open> open, const Open& chosen, const BinaryNetwork::Value& value) {
        Open* next = open.data() + open.size();
        for (const Open& other : open) {
            if (&other == &chosen) continue;
            *next = {other.live & value.allowed[other.variable], other.variable};
            if (!next++->live) return false;
        }
        return true;
    }

    static std::span<Open> behind(std::span<Open> open) { return {open.data() + open.size(), open.size() - 1}; }

    // The variable with the fewest values for its conflicts. One with a single value goes first.
    WITH_POPCOUNT Open& choose(std::span<Open> open, float bias) const {
        Open* best = open.data();
        float least = INFINITY;
        for (Open& each : open) {
            if (!(each.live & (each.live - 1))) return each;
            float score = float(std::popcount(each.live)) * ease_[each.variable];
            if (bias < 1 && is_telling(each)) score = bias > 0 ? score * bias : -1 / score;
            if (score < least) least = score, best = &each;
        }
        return *best;
    }

    void note_node() {
        if (++nodes_ % PACED_NODES) return;
        job_.pacer.spend(PACED_NODES * STEPS_PER_NODE);
        const double nodes = double(job_.nodes += PACED_NODES),
                     repeats = double(job_.repeats += std::exchange(repeats_, 0));
        if (job_.bias > 0 && nodes > JUDGED_NODES && repeats > MOST_REPEATS * nodes) throw TooManyRepeats{};
    }

    bool has_solution(std::span<Open> open) {
        if (open.size() < 2) return true;
        note_node();
        const Open& chosen = choose(open, 1);
        for (Values left = chosen.live; left; left &= left - 1)
            if (assign(open, chosen, first(chosen.variable, left)) && has_solution(behind(open))) return true;
        return false;
    }

    // Once the counted variables are settled, one solution is enough.
    void settle(std::span<Open> open, Prefix prefix) {
        for (const Open& each : open) prefix = prefix.with(first(each.variable, each.live));
        if (job_.is_projected && job_.seen.contains(prefix.key)) return void(++repeats_);
        if (!has_solution(open) || (job_.is_projected && !job_.seen.insert(prefix.key))) return;
        ++tally.count, tally.weight.add(prefix.weight);
        if (!job_.visit) return;
        for (const Open& each : open) values_[each.variable] = std::countr_zero(each.live);
        job_.visit(thread_, values_, prefix.weight);
    }

    void count(std::span<Open> open, const Prefix& prefix, double share) {
        if (std::ranges::none_of(open, [&](const Open& each) { return is_telling(each); })) return settle(open, prefix);
        if (share > 0 && share < 1 / TASKS)
            return job_.subtrees.push_back({{open.begin(), open.end()}, prefix, values_});
        note_node();
        Open& chosen = choose(open, job_.is_projected ? job_.bias : 1);
        const Values live = chosen.live;
        if (share > 0) share /= std::popcount(live);
        if (job_.bias == 0 && is_telling(chosen)) {
            for (Values left = live; left; left &= ~chosen.live) {
                chosen.live = left & first(chosen.variable, left).alike;
                count(open, prefix, share * std::popcount(chosen.live));
            }
            chosen.live = live;
            return;
        }
        for (Values left = live; left; left &= left - 1) {
            const auto& value = first(chosen.variable, left);
            values_[chosen.variable] = std::countr_zero(left);
            if (assign(open, chosen, value)) count(behind(open), prefix.with(value), share);
        }
    }

    Job& job_;
    int thread_;
    std::vector<int> values_;  // by variable
    const std::vector<BinaryNetwork::Variable>& variables_;
    std::vector<float> ease_;  // by variable
    std::vector<Open> stack_;  // the open variables of each node on the path
    std::int64_t nodes_ = 0, repeats_ = 0;
};

}  // namespace

Tally forward_check(const BinaryNetwork& network, double bytes, int threads, Pacer& pacer,
                    std::atomic<double>& progress, const Visitor& visit) {
    Job job{network, visit, pacer, KeySet(bytes)};
    Subtree whole{{}, {{}, 1}, std::vector<int>(network.variables.size())};
    for (int number = 0; const BinaryNetwork::Variable& variable : network.variables) {
        if (!variable.live) return {};
        whole.open.push_back({variable.live, number++});
        for (const BinaryNetwork::Value& value : variable.values) job.is_projected |= !std::has_single_bit(value.alike);
    }
    std::deque<Walker> walkers;
    while (std::ssize(walkers) < threads) walkers.emplace_back(job, int(walkers.size()));
    for (float bias : BIASES) {
        job.bias = bias, job.nodes = job.repeats = 0, job.subtrees.clear();
        std::atomic<int> done = 0;
        Team team(threads);
        try {
            pacer.threads = 1, progress = 0;
            walkers[0].count(whole, 1);
            ordering::Random{1}.shuffle(job.subtrees);
            pacer.threads = threads;
            const auto count = [&](std::int64_t task, int member) {
                walkers[member].count(job.subtrees[task], 0);
                progress = ++done / double(job.subtrees.size());
            };
            team.share(std::ssize(job.subtrees), count, [&] { pacer.check(); });
            break;
        } catch (const TooManyRepeats&) {
        }
    }
    pacer.threads = 1;
    Tally total;
    for (const Walker& walker : walkers) total.count += walker.tally.count, total.weight.add(walker.tally.weight);
    return total;
}

}  // namespace bucketwise::counting
