// A weighted model counter, from tables to their sum: the encoding, and then one of the methods that take a formula.
#pragma once

#include <cmath>
#include <optional>

#include "common/parameters.hpp"
#include "counting/encode.hpp"
#include "counting/solutions.hpp"

namespace bucketwise::counting {

struct Task {
    std::vector<int> sizes;
    std::vector<char> counted;  // a table over a variable that is not counted holds only 0 and 1
    std::vector<Table> tables;
    std::vector<Clause> clauses;  // each literal is twice a variable of two states, plus the state that satisfies it
    double memory;                // bytes
    int threads;
    Parameters parameters;
};

// What is wanted of a sum, beside the probabilities of the asked tables' entries.
struct Wish {
    bool is_whole;  // the tables hold whole numbers below 2^53, and their sum is to be exact
    std::int64_t draws;
    std::uint64_t seed;
};

struct Answer {
    Real weight;
    Natural integer;
    Chances chances;          // of the asked tables' entries, end to end
    std::vector<int> states;  // a row for each draw or solution
    std::int64_t rows = 0, eliminations = 0;
    bool is_exact = true;  // false for an estimate, and for a list that may go on
};

// One thread calls the methods, while another may use `pacer`. Each may throw `OutOfRoom`.
class Counter {
public:
    explicit Counter(Task task) : task_(std::move(task)) {}

    // Call one of these three, once. The last two give nothing where the formula does not suit them.
    Answer search(const Wish& wish);
    std::optional<Answer> compile(const Wish& wish);
    std::optional<Answer> enumerate(const Wish& wish);

    // The next solutions: at most so many, and no more once it has some and has spent so much work.
    Answer list(std::int64_t most, double work);

    // One run of `estimate`, along a decomposition or in a shuffled order. Call it as often as wanted.
    Answer sample(int population, bool is_shuffled, std::uint64_t seed);

    // Variables of the task on which the search branches first. Another thread may ask.
    std::vector<int> pivots() const;

    Pacer pacer{0};
    std::atomic<bool> is_fault_tree = false;  // whether `compile` has found the formula to resemble one
    std::atomic<double> progress = 0;  // how much of its tree `enumerate` has been through; 1 once a diagram is built
    std::atomic<double> log_lower_bound = -INFINITY, log_upper_bound = INFINITY;

private:
    // Gives the answer, or else returns a simpler formula to search instead.
    template <class Number>
    std::optional<Formula> search(const Formula& formula, const Wish& wish, Number& value, Answer& answer);
    Formula& encoded(bool is_tidied = true);
    bool preprocess_some(Formula& formula, double learned_bytes);
    int threads_for(const Formula& formula) const;
    void note_pivots(const Formula& formula, const std::vector<double>& priorities);
    template <class Holds>
    void add_row(Holds is_true, Answer& answer);
    void add_rows(const Draws& draws, Answer& answer);

    Task task_;
    std::optional<Encoding> encoding_;
    int rounds_ = 0;  // of preprocessing
    std::int64_t pass_steps_ = 0;
    double next_round_ = 0;  // of preprocessing: the work at which it is due
    std::optional<Listing> listing_;
    std::optional<Sat> sampler_;
    std::vector<int> sampled_;  // the counted variables, in the order in which `sample` takes them
    mutable std::mutex mutex_;
    std::vector<int> pivots_;
};

}  // namespace bucketwise::counting
