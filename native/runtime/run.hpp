// The program loop: one arena, and the steps run in it.
#pragma once

#include <chrono>
#include <exception>
#include <memory>
#include <span>

#include "runtime/executable.hpp"
#include "runtime/memory.hpp"
#include "runtime/scaling.hpp"
#include "runtime/team.hpp"

namespace bucketwise {

class Run;
struct Inputs;

// Has one call run its program again and again: for each block of rows in a table of cases, or for each time step.
class Feed {
public:
    explicit Feed(int row_variable) : row_variable(row_variable) {}
    virtual ~Feed() = default;

    virtual void start(Run& run, const Inputs& inputs) = 0;  // from the first rows, whatever an earlier call did
    virtual bool load(Run& run, const Step& step) = 0;       // false for a table that is the same in every row
    virtual bool next(Run& run) = 0;                         // reads the outputs; false after the last rows

    const int row_variable;  // the fastest axis wherever it occurs; its states are scaled separately
};

struct Inputs {
    std::span<const std::span<const double>> tables, more_tables;  // numbered as one list
    Domain domain = Domain::Linear;
    double modulus = 0;
    int threads = 1;
    Feed* feed = nullptr;
    bool again = false;                     // the shared steps of an earlier slice still stand
    std::function<void(double done)> poll;  // called a few times a second on the caller's thread; it may throw
    // These may throw too. The first starts a stretch on the device, with its copies, and the second waits for all.
    std::function<void(int stretch)> launch{};
    std::function<void()> wait{};
    // For a plan that assigns no variable: the tables are loaded with zeros wherever they differ from `Run::states`.
    bool masks = false;
    int wanted = -1;  // if this is an output, only the steps that lead to it or to the first one are run

    std::span<const double> source(std::size_t number) const;
};

class Run {
public:
    // A program that uses the device needs an `arena` that the device can copy from and to.
    explicit Run(std::shared_ptr<Executable> executable, double* arena = nullptr);

    // False if a number left the range of the linear domain, which makes the results void.
    bool execute(const Inputs& inputs);

    const Program& program() const { return executable_->program; }
    double* table(int slot) const { return arena_ + program().slots[slot].offset; }
    void begin_choosing();

    std::vector<int> states;  // of the assigned variables, by variable
    std::vector<int> chosen;  // by the program's own decoding steps, if it has any: by variable, and then by row
    std::vector<Scale> scales;
    std::vector<double> row_shifts;  // of the value, in addition to its scale
    Domain domain = Domain::Linear;
    std::vector<std::pair<int, double>> timings;  // of the last call's large steps: their numbers and seconds

private:
    void run_from(int first);
    void run_towards(int output);
    void mask(int slot);
    void run_step(int at, int member, bool shared);
    void run_wave(int first, int last);
    void start_stretch(int number);
    void await_device();
    void send(int slot);
    void load(const Step& step, const Code& code);
    double settled_top(int slot);
    void raise(const Step& step);
    double run_tiles(const Kernel& kernel, const Code& code, Operands operands, Index entries, int member, bool shared);
    void scale_rows(const Step& step);
    void note_range();
    void poll();
    void call_out(const std::function<void()>& call);

    std::shared_ptr<Executable> executable_;
    Memory memory_;
    double* arena_;
    std::vector<Memory> scratch_;            // for each member of the team
    std::vector<std::vector<int>> towards_;  // the steps for each output, once it has been wanted
    std::vector<double> row_factors_;        // in `scale_rows`

    // These live for one call of execute().
    const Inputs* inputs_ = nullptr;
    Team* team_ = nullptr;
    std::atomic<bool> stopped_{false}, out_of_range_{false};
    std::exception_ptr failure_;
    std::chrono::steady_clock::time_point next_poll_;
    std::pair<int, int> running_;  // the stretches that have been started and not waited for
    double done_ = 0, next_check_ = 0;
};

}  // namespace bucketwise
