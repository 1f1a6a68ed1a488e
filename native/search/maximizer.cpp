#include "search/maximizer.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <thread>
#include <utility>

#include "runtime/team.hpp"

namespace bucketwise::search {
namespace {

constexpr double ALONE_STEPS = 10;   // one thread takes these first, so that easy problems always get the same answer
constexpr double LEARNING_FROM = 3;  // steps without an assignment
constexpr double MOST_CLAUSE_BYTES = 512 << 20;
constexpr int LEAST_PART = 30;  // variables; smaller components are searched together

Clock::time_point after(double seconds) {
    return Clock::now() +
           std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(std::clamp(seconds, 0.0, 1e6)));
}

}  // namespace

Maximizer::Maximizer(Input input, std::size_t wanted, double floor, int threads, double memory, double seconds,
                     bool bare)
    : input_(std::move(input)), wanted_(wanted) {
    memory_.limit = memory;
    for (int worker = 0; worker < std::max(threads, 1); ++worker)
        explorers_.emplace_back(int(input_.sizes.size()), memory_, worker + 1, bare);
    explorers_[0].deadline = after(seconds);
    auto node = std::make_shared<Node>(imported(input_, shift_), nullptr);
    precision_ = precision_of(node->network, input_.scores);
    const double clause_bytes = Feasibility::bytes_for(node->network);
    if (clause_bytes > 0 && clause_bytes < std::min(MOST_CLAUSE_BYTES, memory / 4) && floor == -FORBIDDEN)
        given_ = node;
    node->lease.take(memory_, node->network.bytes() + node->dual.bytes());
    node = without_zeros(std::move(node));
    is_impossible_ = !node || node->dual.bound == FORBIDDEN;
    if (is_impossible_) return;
    Network base = std::move(node->network);
    trace_ = node->trace, constant_ = base.constant, count_ = base.count();
    node.reset();
    // The floor need not be a value that some assignment has.
    double most = shift_ - floor;
    if (const double step = precision_.step; step > 0 && most < FORBIDDEN)
        most = std::ceil((most - precision_.rounding(most)) / step) * step;
    divide(std::move(base), precision_.cutoff(most) - constant_);
}

// Only zeros propagate here, and no cost moves, so the result values every assignment as exactly as the input does.
std::shared_ptr<Node> Maximizer::without_zeros(std::shared_ptr<Node> node) {
    Explorer& explorer = explorers_[0];
    for (int round = 0; round < 3 && node->dual.bound < FORBIDDEN; ++round) {
        const Network& network = node->network;
        Dual zeros(network);
        const bool has_zeros =
            std::ranges::count(network.values, FORBIDDEN) || std::ranges::count(network.unary, FORBIDDEN);
        for (int sweep = 0, dead = -1;
             has_zeros && sweep < 6 && (sweep < 2 || zeros.dead > dead) && !explorer.is_late(); ++sweep)
            dead = zeros.dead, zeros.sweep(network, FORBIDDEN, precision_.quantum(FORBIDDEN));
        if (zeros.bound == FORBIDDEN) return nullptr;
        if (round > 0 && zeros.dead == 0) break;
        std::vector<char> allowed;
        for (double belief : zeros.beliefs) allowed.push_back(belief < FORBIDDEN);
        // The runners-up differ in the eliminated variables too, and only the tree lists those.
        node = explorer.reduced(*node, {allowed, {}, precision_.whole, wanted_ > 1, round == 0});
    }
    return node;
}

// Independent components are searched apart, unless a cutoff or a ranking ties them together.
void Maximizer::divide(Network base, double cutoff) {
    const bool apart = wanted_ == 1 && cutoff == FORBIDDEN;
    std::vector<int> together;
    for (std::vector<int>& component : base.components()) {
        if (apart && component.size() >= LEAST_PART) components_.push_back(std::move(component));
        else together.insert(together.end(), component.begin(), component.end());
        if (apart && together.size() >= LEAST_PART) components_.push_back(std::exchange(together, {}));
    }
    if (!together.empty() || components_.empty()) components_.push_back(together);
    base.constant = 0;
    for (std::vector<int>& component : components_) {
        std::ranges::sort(component);
        Network own = components_.size() == 1 ? std::move(base) : base.part(component);
        const Part& part = parts_.emplace_back(std::move(own), precision_, wanted_, cutoff, int(explorers_.size()),
                                               explorers_[0], memory_);
        if (part.is_solved() && part.incumbents.least() == FORBIDDEN) is_impossible_ = true;
    }
}

bool Maximizer::is_solved() const { return is_impossible_ || std::ranges::all_of(parts_, &Part::is_solved); }

double Maximizer::work() const {
    return std::accumulate(explorers_.begin(), explorers_.end(), 0.0,
                           [](double sum, const Explorer& each) { return sum + each.work(); });
}

std::int64_t Maximizer::nodes() const {
    return std::accumulate(explorers_.begin(), explorers_.end(), std::int64_t(0),
                           [](auto sum, const Explorer& each) { return sum + each.nodes; });
}

void Maximizer::improve(double seconds) {
    const auto deadline = after(seconds);
    const int threads = int(explorers_.size());
    const double alone = ALONE_STEPS * explorers_[0].step_work;
    serve(0, deadline, threads > 1 ? alone : FORBIDDEN);
    if (threads == 1 || is_solved() || (Clock::now() > deadline && explorers_[0].work() < alone)) return;
    Team(threads).share(threads, [&](std::int64_t worker, int) { serve(int(worker), deadline, FORBIDDEN); });
}

void Maximizer::serve(int worker, Clock::time_point deadline, double until_work) {
    Explorer& explorer = explorers_[worker];
    explorer.deadline = deadline;
    while (!is_solved() && explorer.work() < until_work) {
        if (worker == 0 && given_) learn_clauses(explorer);
        bool has_worked = false;
        for (std::size_t turn = 0; turn < parts_.size() && !is_impossible_ && !(has_worked && explorer.is_late());
             ++turn) {
            Part& part = parts_[next_part_++ % parts_.size()];
            if (!part.is_solved()) has_worked |= part.step(worker, explorer);
            if (part.is_solved() && part.incumbents.least() == FORBIDDEN) is_impossible_ = true;
        }
        if (explorer.is_late()) return;
        if (!has_worked) std::this_thread::yield();
    }
}

// Until there is an assignment, two thirds of the first thread's work go to clause learning.
void Maximizer::learn_clauses(Explorer& explorer) {
    if (least_cost() == FORBIDDEN) {
        const double before = learner_ ? learner_->work() : 0;
        if (explorer.work() < LEARNING_FROM * explorer.step_work + 1.5 * before) return;
        if (!learner_) learner_.emplace(given_->network, memory_.limit / 8);
        const auto result = learner_->advance(
            std::clamp(2 * explorer.work() - 3 * before, explorer.step_work, 10 * explorer.step_work));
        explorer.add_work(learner_->work() - before);
        if (result == Verdict::unknown) return;
        if (result == Verdict::unsatisfiable) is_impossible_ = true;
        const States found = is_impossible_ ? States() : projected(trace_.get(), learner_->states());
        for (std::size_t at = 0; at < parts_.size() && !is_impossible_; ++at) {
            States states;
            for (int variable : components_[at]) states.push_back(found[variable]);
            parts_[at].offer(states, explorer);
        }
    }
    learner_.reset(), given_.reset();
}

double Maximizer::least_cost() const {
    double cost = is_impossible_ ? FORBIDDEN : constant_;
    for (const Part& part : parts_) cost += part.incumbents.least();
    return cost;
}

double Maximizer::rounding() const {
    const double cost = least_cost();
    return cost < FORBIDDEN ? precision_.rounding(cost) : 0;
}

double Maximizer::upper() const {
    if (is_impossible_) return -FORBIDDEN;
    double cost = constant_;
    for (const Part& part : parts_) cost += std::min(part.bound(), part.incumbents.least());
    return shift_ - cost + 8 * precision_.rounding(std::abs(cost) + std::abs(shift_)) * double(parts_.size());
}

int Maximizer::pivot() const {
    for (auto part = parts_.rbegin(); part != parts_.rend(); ++part)
        if (const int variable = part->pivot(); variable >= 0) return variable;
    return -1;
}

Domains Maximizer::domains() const {
    Domains domains(count_);
    if (is_impossible_) return {};
    for (std::size_t at = 0; at < parts_.size(); ++at) {
        Domains own = parts_[at].domains();
        for (const auto& [_, states] : parts_[at].incumbents.best(wanted_))
            for (std::size_t variable = 0; variable < own.size(); ++variable)
                if (const auto place = std::ranges::lower_bound(own[variable], states[variable]);
                    place == own[variable].end() || *place != states[variable])
                    own[variable].insert(place, states[variable]);
        for (std::size_t variable = 0; variable < own.size(); ++variable)
            domains[components_[at][variable]] = std::move(own[variable]);
    }
    return restored_domains(trace_.get(), std::move(domains));
}

std::vector<Incumbents::Entry> Maximizer::best() const {
    std::vector<Incumbents::Entry> found;
    if (least_cost() == FORBIDDEN) return found;
    for (std::size_t at = 0; at < parts_.size(); ++at) {
        const auto entries = parts_[at].incumbents.best(wanted_);
        found.resize(entries.size(), {constant_, States(count_)});
        for (std::size_t rank = 0; rank < entries.size(); ++rank) {
            found[rank].first += entries[rank].first;
            for (std::size_t place = 0; place < components_[at].size(); ++place)
                found[rank].second[components_[at][place]] = entries[rank].second[place];
        }
    }
    const bool has_sums = std::ranges::count(input_.summed, true);
    for (auto& [value, states] : found) {
        states = restored(trace_.get(), std::move(states));
        for (std::size_t variable = 0; variable < states.size(); ++variable)
            states[variable] += std::max(input_.assigned[variable], 0);
        value = has_sums ? shift_ - value : input_.value(states);
    }
    std::ranges::stable_sort(found, std::greater(), &Incumbents::Entry::first);
    return found;
}

}  // namespace bucketwise::search
