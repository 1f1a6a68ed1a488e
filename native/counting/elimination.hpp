// Counting a narrow formula by bucket elimination, in the kernels.
#pragma once

#include <memory>

#include "common/numbers.hpp"
#include "counting/tabulate.hpp"
#include "runtime/run.hpp"

namespace bucketwise::counting {

// The bytes that all eliminations at one time may take.
struct TableMemory {
    explicit TableMemory(double bytes) : total(std::int64_t(std::min(bytes, 1e18))), free(total) {}

    const std::int64_t total;
    std::atomic<std::int64_t> free;
};

class Elimination {
public:
    // The formula has a model. With `for_draws`, the run keeps the tables that `draw` needs.
    Elimination(const Formula& formula, double most_seconds, bool for_draws, TableMemory& memory, Pacer& pacer);
    ~Elimination();

    // False if that is over the limits.
    bool run(Real& value);
    bool run(Natural& value);

    // After a run: the probability that each asked soft clause is falsified, or draws of the counted variables.
    std::vector<std::pair<int, Real>> chances() const;
    Draws draw(std::int64_t count, std::uint64_t seed) const;

    // In seconds, by the cost model and not by the clock.
    double needed = INFINITY;  // for the whole run; infinite where the memory is lacking
    double spent = 0;          // on annealing and in the kernels

private:
    bool is_affordable() const { return needed <= most_seconds_; }
    bool write_long_clauses(bool is_whole);
    bool evaluate(Real& value);
    bool evaluate(Natural& value);
    Real rounded() const;
    bool execute(Domain domain, double modulus = 0);

    const Formula& formula_;
    double most_seconds_;
    bool for_draws_;
    TableMemory& memory_;
    std::int64_t reserved_ = 0;
    Pacer& pacer_;
    Tabulation tabulation_;
    std::vector<int> order_;
    std::vector<std::size_t> negative_;  // the tables whose last entry stands for -1
    std::vector<int> differentiated_;    // the tables that hold asked clauses, in order
    std::unique_ptr<Run> run_;
};

}  // namespace bucketwise::counting
