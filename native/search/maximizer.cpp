#include "search/maximizer.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <thread>
#include <utility>

#include "runtime/team.hpp"
#include "search/encoding.hpp"

namespace bucketwise::search {
namespace {

constexpr double IDLE_WORK = 100;   // of yielding to the thread that has the only task
constexpr double IMPORT_WORK = 10;  // for each entry
constexpr int LEAST_PART = 30;      // variables; smaller components are searched together

}  // namespace

Maximizer::Maximizer(Input input, std::size_t wanted, double to_beat, int threads, double memory, double seconds,
                     const Parameters& parameters)
    : input_(std::move(input)), parameters_(parameters), wanted_(wanted) {
    memory_.limit = memory;
    for (int worker = 0; worker < std::max(threads, 1); ++worker)
        searchers_.emplace_back(int(input_.sizes.size()), memory_, worker + 1, parameters_);
    const Turn setup{Budget({}, seconds)};
    searchers_[0].begin(setup, INFINITY);
    auto node = std::make_shared<Node>(imported(input_, shift_), nullptr);
    precision_ = precision_of(node->network, input_.scores);
    is_plain_ = wanted == 1 && to_beat == -FORBIDDEN && !node->network.has_sums && node->network.noisy.empty();
    import_work_ = IMPORT_WORK * double(node->network.values.size()) + 4 * node->network.sweep_work();
    clause_bytes_ = Encoding::bytes_for(node->network, false), priced_bytes_ = Encoding::bytes_for(node->network, true);
    searchers_[0].add_work(import_work_);
    node->count_in(memory_);
    node = without_zeros(std::move(node));
    is_impossible_ = !node || node->dual.bound == FORBIDDEN;
    if (is_impossible_) return;
    Network base = std::move(node->network);
    record_ = node->record, constant_ = base.constant, count_ = base.count();
    node.reset();
    // No assignment need have the value `to_beat` itself.
    double most = shift_ - to_beat;
    if (const double step = precision_.step; step > 0 && most < FORBIDDEN)
        most = std::ceil((most - precision_.rounding(most)) / step) * step;
    divide(std::move(base), precision_.cutoff(most) - constant_);
}

// Only zeros propagate here, and no cost moves, so the result values every assignment as exactly as the input does.
std::shared_ptr<Node> Maximizer::without_zeros(std::shared_ptr<Node> node) {
    BranchAndBound& searcher = searchers_[0];
    for (int round = 0; round < 3 && node->dual.bound < FORBIDDEN; ++round) {
        const Network& network = node->network;
        Dual zeros(network);
        const bool has_zeros =
            std::ranges::count(network.values, FORBIDDEN) || std::ranges::count(network.unary, FORBIDDEN);
        for (int sweep = 0, dead = -1;
             has_zeros && sweep < 6 && (sweep < 2 || zeros.dead > dead) && !searcher.is_late(); ++sweep)
            dead = zeros.dead, zeros.sweep(network, searcher.noisy_marginals, FORBIDDEN, precision_.quantum(FORBIDDEN));
        if (zeros.bound == FORBIDDEN) return nullptr;
        if (round > 0 && zeros.dead == 0) break;
        std::vector<char> allowed;
        for (double belief : zeros.beliefs) allowed.push_back(belief < FORBIDDEN);
        // The runners-up differ in the eliminated variables too, and only the tree lists those.
        node = searcher.reduced(
            *node, {allowed, std::span(input_.summed_first).first(round == 0 ? input_.summed_first.size() : 0),
                    precision_.whole, wanted_ > 1, round == 0});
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
        const Part& part = parts_.emplace_back(std::move(own), precision_, wanted_, cutoff, int(searchers_.size()),
                                               searchers_[0], memory_);
        if (part.is_impossible()) is_impossible_ = true;
    }
}

bool Maximizer::is_solved() const { return is_impossible_ || std::ranges::all_of(parts_, &Part::is_solved); }

double Maximizer::improve(double work, double seconds, Method method) {
    Turn turn{Budget({}, seconds)};
    std::vector<double> before;
    for (BranchAndBound& searcher : searchers_)
        before.push_back(searcher.work()), searcher.begin(turn, work / WORK_SECONDS);
    const int threads = int(searchers_.size());
    const double alone = parameters_.single_thread_steps * searchers_[0].step_work;
    const auto run = [&](int worker, double until_work) {
        if (worker == 0 && method != Method::BRANCH_AND_BOUND) accompany(method, turn);
        else serve(worker, turn, until_work);
    };
    if (threads == 1 || searchers_[0].work() < alone) run(0, threads > 1 ? alone : FORBIDDEN);
    if (threads > 1 && !is_solved() && !turn.is_over)
        Team(threads).share(threads, [&](std::int64_t worker, int) { run(int(worker), FORBIDDEN); });
    double most = 0;
    for (int worker = 0; worker < threads; ++worker) most = std::max(most, searchers_[worker].work() - before[worker]);
    return most * WORK_SECONDS;
}

void Maximizer::serve(int worker, Turn& turn, double until_work) {
    BranchAndBound& searcher = searchers_[worker];
    while (!is_solved() && searcher.work() < until_work) {
        bool has_worked = false;
        for (std::size_t tried = 0; tried < parts_.size() && !is_impossible_ && !(has_worked && searcher.is_late());
             ++tried) {
            Part& part = parts_[next_part_++ % parts_.size()];
            if (!part.is_solved()) has_worked |= part.step(worker, searcher);
            if (part.is_impossible()) is_impossible_ = true;
        }
        if (!has_worked) std::this_thread::yield(), searcher.add_work(IDLE_WORK);
        if (searcher.is_late()) return void(turn.is_over = true);
    }
}

void Maximizer::offer(const States& given, double seconds) {
    const Turn turn{Budget({}, seconds)};
    searchers_[0].begin(turn, INFINITY);
    if (is_impossible_) return;
    const States base = projected(record_.get(), given);
    for (std::size_t number = 0; number < parts_.size(); ++number)
        parts_[number].offer(within(base, number), searchers_[0], true);
}

States Maximizer::within(const States& base, std::size_t number) const {
    States states;
    for (int variable : components_[number]) states.push_back(base[variable]);
    return states;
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
    if (precision_.whole) cost = std::ceil(cost / precision_.step) * precision_.step;
    return shift_ - cost + 8 * precision_.rounding(std::abs(cost) + std::abs(shift_)) * double(parts_.size());
}

int Maximizer::pivot() const {
    for (auto part = parts_.rbegin(); part != parts_.rend(); ++part)
        if (const int variable = part->pivot(); variable >= 0 && variable < searchers_[0].names) return variable;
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
    return restored_domains(record_.get(), std::move(domains));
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
        states = restored(record_.get(), std::move(states));
        for (std::size_t variable = 0; variable < states.size(); ++variable)
            states[variable] += std::max(input_.assigned[variable], 0);
        value = has_sums ? shift_ - value : input_.value(states);
    }
    std::ranges::stable_sort(found, std::greater(), &Incumbents::Entry::first);
    return found;
}

}  // namespace bucketwise::search
