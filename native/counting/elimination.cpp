#include "counting/elimination.hpp"

#include <set>

#include "ordering/anneal.hpp"
#include "ordering/greedy.hpp"
#include "planning/tree.hpp"
#include "runtime/derivatives.hpp"
#include "runtime/traceback.hpp"

namespace bucketwise::counting {

namespace {

constexpr double MOST_WORK = 1e14, CHEAP_WORK = 1e7, GREEDY_STEPS = 4e6;
constexpr double LEAST_ENTRY_SECONDS = 2e-10;  // of a bucket, however well its steps are fused
constexpr double ANNEALING_SHARE = 0.2, MOST_ANNEALING_GAIN = 300, ROTATION_SECONDS = 1e-7;
constexpr double FEWEST_SWEEPS = 20, MOST_SWEEPS = 1000, TEMPERATURE = 0.5;
constexpr double EXPANDING_GAIN = 8;  // inclusion-exclusion must save this much, since it needs modular runs
constexpr int FUSING_SWEEPS = 4;
constexpr int PRIME_BITS = 22;  // the most that the kernels take
constexpr std::size_t MOST_PRIMES = 10'000;

std::int64_t prime_below(std::int64_t number) {
    for (;;) {
        --number;
        std::int64_t divisor = 2;
        while (divisor * divisor <= number && number % divisor) ++divisor;
        if (divisor * divisor > number) return number;
    }
}

std::int64_t inverse(std::int64_t number, std::int64_t prime) {
    std::int64_t result = 1;
    for (std::int64_t power = prime - 2; power; power /= 2, number = number * number % prime)
        if (power % 2) result = result * number % prime;
    return result;
}

}  // namespace

Elimination::Elimination(const Formula& formula, double most_seconds, bool for_draws, TableMemory& memory, Pacer& pacer)
    : formula_(formula),
      most_seconds_(most_seconds),
      for_draws_(for_draws),
      memory_(memory),
      pacer_(pacer),
      tabulation_(formula) {
    if (!tabulation_.is_possible) return;
    const ordering::Graph graph = tabulation_.graph();
    Budget budget([&] { pacer.check(); });
    auto order = ordering::cheapest_greedy(graph, {{}, true, 0, MOST_WORK, GREEDY_STEPS}, CHEAP_WORK, budget);
    if (!order) return;
    needed = ordering::measure(graph, *order).work * LEAST_ENTRY_SECONDS;

    const double sweep_seconds = ROTATION_SECONDS * graph.count();
    const double sweeps = std::min(MOST_SWEEPS, ANNEALING_SHARE * std::min(needed, most_seconds) / sweep_seconds);
    if (sweeps >= FEWEST_SWEEPS && needed < MOST_ANNEALING_GAIN * most_seconds) {
        order = ordering::anneal(graph, *order, {false, TEMPERATURE, std::int64_t(sweeps), 0}, budget);
        needed = ordering::measure(graph, *order).work * LEAST_ENTRY_SECONDS;
        spent = sweeps * sweep_seconds;
    }
    order_ = std::move(*order);
}

// Negative terms would cancel, so they are for whole numbers only, which then need runs modulo primes.
bool Elimination::write_long_clauses(bool is_whole) {
    if (!is_affordable() || !tabulation_.has_long_clauses()) return is_affordable();
    Tabulation linked = tabulation_;
    ordering::Order order = linked.link_long_clauses(tabulation_.graph(), order_);
    const double seconds = ordering::measure(linked.graph(), order).work * LEAST_ENTRY_SECONDS;
    if (is_whole && seconds > EXPANDING_GAIN * needed) negative_ = tabulation_.expand_long_clauses();
    else tabulation_ = std::move(linked), order_ = std::move(order), needed = seconds;
    return is_affordable();
}

Elimination::~Elimination() {
    run_.reset();
    memory_.free += reserved_;
}

bool Elimination::evaluate(Real& value) {
    const std::vector<Index> sizes(tabulation_.sizes.begin(), tabulation_.sizes.end());
    std::vector<Layout> scopes;
    for (const Table& table : tabulation_.tables) scopes.push_back(table.scope);
    std::vector<Op> operators{Op::SumProduct};
    if (std::ranges::count(tabulation_.levels, 1)) operators.insert(operators.begin(), Op::MaxProduct);
    Tree tree(sizes, std::move(scopes), order_, tabulation_.levels, operators, {});
    tree.rotate(FUSING_SWEEPS, 0, 0, double(memory_.total) / 32, 0);

    std::set<int> asked;
    for (const Tabulation::Spot& spot : tabulation_.spots) asked.insert(int(spot.table));
    Wanted wanted;
    wanted.derivatives = differentiated_ = {asked.begin(), asked.end()};
    const std::vector<Op> traced(for_draws_, Op::SumProduct);
    Builder builder(sizes);
    const auto load = [&](int leaf, Layout layout) {
        return builder.load(leaf, tree.source_scope(leaf), std::move(layout));
    };
    Program program = builder.finish(tree.lower(builder, load, wanted, false), traced, {}, false);
    const Cost cost = cost_of(program, 0, int(program.steps.size()));
    needed = 8 * program.arena_entries > double(memory_.total) ? INFINITY : cost.serial_seconds + cost.parallel_seconds;
    if (!is_affordable()) return false;
    reserved_ = std::int64_t(8 * program.arena_entries);
    if (memory_.free.fetch_sub(reserved_) < reserved_) return false;
    spent += needed;

    run_ = std::make_unique<Run>(std::make_shared<Executable>(std::move(program)));
    if (!execute(Domain::Linear)) execute(Domain::Logarithmic);
    value = rounded();
    return true;
}

Real Elimination::rounded() const {
    const int slot = run_->program().outputs[0];
    const double stored = *run_->table(slot), shift = run_->scales[slot].shift;
    const double bits = in_logs(run_->domain) ? std::floor((stored + shift) / std::log(2.0)) : shift;
    Real value(in_logs(run_->domain) ? std::exp(stored + (shift - bits * std::log(2.0))) : stored);
    value.shift(std::int64_t(bits));
    return value;
}

bool Elimination::execute(Domain domain, double modulus) {
    for (std::size_t table : negative_) tabulation_.tables[table].entries.back() = modulus > 0 ? modulus - 1 : 0;
    std::vector<std::span<const double>> tables;
    for (const Table& table : tabulation_.tables) tables.emplace_back(table.entries);
    Inputs inputs;
    inputs.tables = tables, inputs.domain = domain, inputs.modulus = modulus;
    inputs.poll = [&](double) { pacer_.check(); };
    return run_->execute(inputs);
}

// An entry times the derivative by it is the weight of the assignments that have that entry.
std::vector<std::pair<int, Real>> Elimination::chances() const {
    std::vector<Differentiated> wanted;
    std::vector<std::size_t> starts(tabulation_.tables.size());
    std::size_t start = 0;
    for (int table : differentiated_) {
        const std::size_t entries = tabulation_.tables[table].entries.size();
        wanted.push_back({table, run_->program().outputs[1 + wanted.size()], Index(entries)});
        starts[table] = std::exchange(start, start + entries);
    }
    const Derivatives derivatives = read_derivatives(*run_, wanted);
    std::vector<std::pair<int, Real>> chances;
    for (const auto& [asked, table, entries] : tabulation_.spots) {
        Real total;
        for (std::size_t entry : entries) {
            Real derivative = derivatives.values[starts[table] + entry];
            derivative.shift(derivatives.exponents.empty() ? derivatives.exponent
                                                           : derivatives.exponents[starts[table] + entry]);
            total.add(derivative * tabulation_.tables[table].entries[entry]);
        }
        chances.emplace_back(asked, total / rounded());
    }
    return chances;
}

Draws Elimination::draw(std::int64_t count, std::uint64_t seed) const {
    const std::vector<int> states = draw_assignments(*run_, count, seed, [&] { pacer_.check(); });
    Draws draws(count, formula_.variables());
    for (int variable = 0; variable < formula_.variables(); ++variable) {
        const Tabulation::Place& place = tabulation_.places[variable];
        for (std::int64_t at = 0; at < count && formula_.counted[variable]; ++at)
            draws.set(at, place.literal ^ (states[place.variable * count + at] != place.state));
    }
    return draws;
}

bool Elimination::run(Real& value) {
    if (!write_long_clauses(formula_.soft.empty() && !for_draws_)) return false;
    Natural whole;
    if (!(negative_.empty() ? evaluate(value) : evaluate(whole))) return false;
    if (!negative_.empty()) value = whole.rounded();
    return true;
}

bool Elimination::run(Natural& value) { return write_long_clauses(true) && evaluate(value); }

// Whole numbers that are small enough come out of doubles exactly. Otherwise that run tells how many primes are needed,
// and the value is put together from a run modulo each, by Garner's algorithm.
bool Elimination::evaluate(Natural& value) {
    Real most;
    if (!evaluate(most)) return false;
    if (negative_.empty() && run_->domain == Domain::Linear && most.exponent() < 53) {
        value.set(std::ldexp(most.mantissa(), int(most.exponent())));
        return true;
    }
    const std::size_t count = std::size_t(most.exponent() + 1) / (PRIME_BITS - 1) + 1;
    needed = count > MOST_PRIMES ? INFINITY : needed * double(count);
    if (!is_affordable()) return false;
    spent += needed;

    std::vector<std::int64_t> primes, digits;
    Natural place, term;
    value.set(0), place.set(1);
    for (std::int64_t prime = 1 << PRIME_BITS; primes.size() < count; primes.push_back(prime)) {
        prime = prime_below(prime);
        execute(Domain::Modular, double(prime));
        std::int64_t known = 0, radix = 1;
        for (std::size_t at = 0; at < primes.size(); radix = radix * primes[at++] % prime)
            known = (known + digits[at] * radix) % prime;
        const auto residue = std::int64_t(*run_->table(run_->program().outputs[0]));
        digits.push_back(((residue - known) % prime + prime) * inverse(radix, prime) % prime);
        term.set(double(digits.back())), term.multiply(place), value.add(term);
        term.set(double(prime)), place.multiply(term);
    }
    return true;
}

}  // namespace bucketwise::counting
