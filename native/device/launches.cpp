#include "device/launches.hpp"

#include <bit>
#include <cstring>
#include <map>
#include <optional>
#include <ranges>
#include <stdexcept>

#include "planning/placement.hpp"

namespace bucketwise::device {
namespace {

constexpr Index MOST_MERGED = 1 << 24;                 // the size of a digit, so that its inverse is exact enough
constexpr Index SECTOR = 4;                            // entries that the device reads or writes together
constexpr Index LARGEST_PRIME = 61, LEAST_PIECES = 6;  // a larger one goes in pieces, of which the last overlaps
constexpr int BANKS = 16;                              // entries that shared memory serves at once
constexpr int TICKETS_FOR_BLOCK = 2;                   // in a large step, so that the blocks end at about the same time

using Digits = std::vector<Digit>;

Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }

Digit digit_of(Index size, const Offsets& stride, int variable = -1) {
    return {{stride[A], stride[B], stride[C]}, 0, unsigned(size), 1, unsigned(size - 1), {}, variable};
}

// Takes the first `count` states off a digit. What is left of it moves in such pieces, of which the last overlaps.
Digit take_piece(Digits& digits, Digits::iterator from, unsigned count) {
    Digit piece = *from;
    if (from->size <= count) return digits.erase(from), piece;
    piece.size = count, piece.last = count - 1;
    from->last = from->size - count, from->step = count, from->size = unsigned(ceil_div(from->size, count));
    return piece;
}

// Appends a digit for each prime factor of an axis, so that each can be placed on its own. A long axis of the results
// first gives up a piece that has such factors.
void factorise(Axis axis, Digits& digits) {
    for (Index factor = 2; axis.size > 1;) {
        if (factor * factor > axis.size) factor = axis.size;
        if (axis.size % factor != 0) {
            ++factor;
            continue;
        }
        digits.push_back(digit_of(factor, axis.stride));
        if (factor > LARGEST_PRIME && axis.stride[C]) {
            const Digit piece = take_piece(digits, digits.end() - 1, std::bit_floor(unsigned(factor / LEAST_PIECES)));
            factorise({piece.size, axis.stride}, digits);
        }
        axis.size /= factor;
        for (Index& stride : axis.stride) stride *= factor;
    }
}

// One side of a thread's tile: digits that only one operand has.
struct Side {
    Digits digits;
    int size = 1;

    // Adds a digit or a piece of one, as far as `most`. Larger sides save reads, and pieces that overlap waste work.
    bool grow(Digits& from, Operand operand, int most) {
        auto best = from.end();
        std::tuple<double, Index, int> least;  // the work for each result, the stride in c negated, and the piece
        for (auto digit = from.begin(); digit != from.end(); ++digit) {
            if (!digit->stride[operand] || digit->stride[1 - operand] || digit->stride[C] < SECTOR || digit->step > 1)
                continue;
            for (int piece = 2; piece * size <= most && unsigned(piece) <= digit->size; ++piece) {
                const double waste = double(ceil_div(digit->size, piece) * piece) / digit->size;
                const int reached = digit->size == 2 ? most : piece * size;  // another digit of 2 is likely to follow
                const std::tuple own(waste * (1 + 2.0 / reached), -digit->stride[C], piece);
                if (best == from.end() || own < least) best = digit, least = own;
            }
        }
        if (best == from.end()) return false;
        digits.push_back(take_piece(from, best, std::get<2>(least)));
        size *= std::get<2>(least);
        return true;
    }

    void write(std::span<const Digit> placed, Operand operand, int* staged, long long* in_result) const {
        for (int at = 0; at < size; ++at)
            for (unsigned rest = at; const Digit& digit : placed) {
                const unsigned value = std::exchange(rest, rest / digit.size) % digit.size;
                staged[at] += value * digit.staged[operand], in_result[at] += value * digit.stride[C];
            }
    }
};

// How many times as much of a table's memory some threads touch, once they also differ in this digit.
double spread(const Digit& digit, Operand operand) {
    const double reach = double(digit.stride[operand]) * digit.step * digit.size;
    const auto pieces = [&](double entries) { return std::clamp(reach / entries, 1.0, double(digit.size)); };
    // By sector, by cache line and, with less weight, by page of the device's memory.
    return std::pow(pieces(SECTOR) * pieces(16), 0.45) * std::pow(pieces(512), 0.1);
}

// Neighbouring threads should touch little memory between them. So each next digit is the one that adds the least.
// `touched` is what one thread reads of a and b, and writes of c.
void order_for_locality(Digits& digits, std::array<double, 3> touched) {
    struct Spreading {
        Digit digit;
        std::array<double, 3> by;
        double bits;
    };
    std::vector<Spreading> left;
    for (const Digit& digit : digits)
        left.push_back({digit, {spread(digit, A), spread(digit, B), spread(digit, C)}, std::log(digit.size)});
    for (Digit& next : digits) {
        const auto growth = [&](const Spreading& each) {
            const double after = touched[A] * each.by[A] + touched[B] * each.by[B] + touched[C] * each.by[C];
            const double times = after / (touched[A] + touched[B] + touched[C]);
            return std::pair(std::round(1e3 * std::log(times) / each.bits), each.digit.stride[C]);
        };
        auto best = left.begin();
        auto least = growth(*best);
        for (auto each = best + 1; each != left.end(); ++each)
            if (const auto own = growth(*each); own < least) best = each, least = own;
        for (Operand operand : {A, B, C}) touched[operand] *= best->by[operand];
        next = best->digit, left.erase(best);
    }
}

// The first digits may fill a block badly, as 3 * 5 * 3 * 3 does 256. So those after the first few threads change
// places, if others fill it much better.
void fill_block(Digits& digits, Index block) {
    constexpr int CANDIDATES = 6, KEPT_THREADS = 12;
    auto first = digits.begin();
    Index kept = 1;
    while (first != digits.end() && kept < KEPT_THREADS) kept *= first++->size;
    const int count = int(std::min<Index>(CANDIDATES, digits.end() - first));
    unsigned best = 0;
    double most = 0;
    for (unsigned chosen = 0; chosen < 1u << count; ++chosen) {
        double threads = double(kept);
        for (int at = 0; at < count; ++at) threads *= chosen >> at & 1 ? first[at].size : 1;
        if (threads <= double(block) && threads > 1.2 * most) best = chosen, most = threads;
    }
    if (4 * most < 3 * double(block)) return;
    for (auto to = first; best != 0; best &= best - 1, ++to)
        std::rotate(to, first + std::countr_zero(best), first + std::countr_zero(best) + 1);
}

// The first digits whose sizes multiply to at most `most`. With `may_overlap`, a piece of another fills what is left.
Digits take_leading(Digits& digits, Index most, bool may_overlap) {
    Digits taken;
    for (std::size_t at = 0; at < digits.size() && most > 1; ++at) {
        const Digit& digit = digits[at];
        if (digit.size <= most) {
            taken.push_back(take_piece(digits, digits.begin() + at--, digit.size));
        } else if (may_overlap && digit.step == 1 && most > SECTOR) {
            taken.push_back(
                take_piece(digits, digits.begin() + at, unsigned(ceil_div(digit.size, ceil_div(digit.size, most)))));
        } else {
            continue;
        }
        most /= taken.back().size;
    }
    return taken;
}

// The digits of an operand's part of a stage, as its threads copy them.
struct Staging {
    Digits lanes, rounds;
    int entries = 1;

    // It keeps the order of the operand's own memory, and gives the digits their strides.
    Staging(Digits& digits, Operand operand, Index block) {
        std::vector<Digit*> own;
        for (Digit& digit : digits)
            if (digit.stride[operand]) own.push_back(&digit);
        std::ranges::stable_sort(own, {}, [&](const Digit* digit) { return digit->stride[operand] * digit->step; });
        bool is_padded = false;
        for (Digit* digit : own) {
            // Threads that differ in a slower digit would otherwise all read from one bank.
            if (entries % BANKS == 0 && !std::exchange(is_padded, true)) ++entries;
            digit->staged[operand] = std::exchange(entries, entries * digit->size);
            rounds.push_back(*digit);
            rounds.back().stride[1 - operand] = rounds.back().stride[C] = rounds.back().staged[1 - operand] = 0;
        }
        lanes = take_leading(rounds, block, false);
    }
};

Index count_of(std::span<const Digit> digits) {
    Index count = 1;
    for (const Digit& digit : digits) count *= digit.size;
    return count;
}

bool continues(const Digit& low, const Digit& high) {
    const auto follows = [&](Operand operand) {
        return high.stride[operand] == low.stride[operand] * low.size &&
               (operand == C || high.staged[operand] == Index(low.staged[operand]) * low.size);
    };
    return low.variable < 0 && low.step == 1 && high.step == 1 && Index(low.size) * high.size <= MOST_MERGED &&
           follows(A) && follows(B) && follows(C);
}

int digits_in(const Launch& launch) { return std::ranges::max(launch.numbers, {}, &Number::last).last; }

// Gives one of a step's numbers its digits. Those that continue one another become one.
void spell(Launch& launch, int which, std::span<const Digit> digits) {
    const int first = digits_in(launch);
    int last = first;
    for (const Digit& digit : digits) {
        if (last > first && continues(launch.digits[last - 1], digit)) {
            Digit& merged = launch.digits[last - 1];
            merged.size *= digit.size, merged.last = merged.size - 1;
        } else {
            if (last == MOST_DIGITS) throw std::length_error("a step has too many axes for the device");
            launch.digits[last++] = digit;
        }
        launch.digits[last - 1].inverse = ~0ull / launch.digits[last - 1].size + 1;
    }
    launch.numbers[which] = {count_of(digits), first, last};
}

// Large tiles save reads, but a step with few results needs all the threads that it can get.
std::array<Side, 2> take_tile(Digits& results, int most_side, double least_threads) {
    for (int side = most_side; side > 1; side /= 2) {
        Digits rest = results;
        std::array<Side, 2> tile;
        for (Operand operand : {A, B})
            while (tile[operand].grow(rest, operand, side)) continue;
        if (double(count_of(rest)) >= least_threads) return results = std::move(rest), tile;
    }
    return {};
}

void plan_contraction(const Program& program, const Step& step, int most_side, Index block, Launch& launch) {
    Digits results, terms;
    for (const Axis& axis : axes_of(program, step)) factorise(axis, axis.stride[C] ? results : terms);
    std::array<Side, 2> sides = take_tile(results, most_side, program.wanted_results / (MOST_SIDE * MOST_SIDE));
    if (sides[A].size < sides[B].size) {
        std::swap(sides[A], sides[B]), std::swap(launch.table[A], launch.table[B]);
        for (Digits* digits : {&results, &terms, &sides[A].digits, &sides[B].digits})
            for (Digit& digit : *digits) std::swap(digit.stride[A], digit.stride[B]);
    }
    launch.rows = sides[A].size, launch.columns = sides[B].size;
    const double depth = double(count_of(terms));
    order_for_locality(results, {launch.rows * depth, launch.columns * depth, 2.0 * launch.rows * launch.columns});
    fill_block(results, block);

    // A stage has the tile, the threads, and then as many of the terms as fit, those first that are close in memory.
    Digits staged = sides[A].digits, chunks;
    for (const Digits& more : {sides[B].digits, take_leading(results, block, true)})
        staged.insert(staged.end(), more.begin(), more.end());
    const std::size_t rows = sides[A].digits.size(), tile = rows + sides[B].digits.size(), outer = staged.size();
    std::ranges::stable_sort(terms, {}, [](const Digit& digit) {
        return std::min(std::uint64_t(digit.stride[A] - 1), std::uint64_t(digit.stride[B] - 1));  // 0 comes last
    });
    for (const Digit& digit : terms) {
        staged.push_back(digit);
        if (count_of(std::span(staged).subspan(outer)) <= LISTED) {
            const Staging a(staged, A, block), b(staged, B, block);
            if (a.entries + b.entries <= STAGED && std::max(count_of(a.rounds), count_of(b.rounds)) <= LISTED) continue;
        }
        staged.pop_back(), chunks.push_back(digit);
    }

    const Staging a(staged, A, block), b(staged, B, block);
    const std::span placed(staged);
    launch.b_staged = a.entries, launch.stage_entries = a.entries + b.entries,
    launch.stages_at_once = STAGED / launch.stage_entries;
    sides[A].write(placed.first(rows), A, launch.m_staged, launch.m_in_c);
    sides[B].write(placed.subspan(rows, tile - rows), B, launch.n_staged, launch.n_in_c);
    launch.items = count_of(results), launch.chunks = count_of(chunks);
    chunks.insert(chunks.end(), results.begin(), results.end());
    spell(launch, THREADS, placed.subspan(tile, outer - tile)), spell(launch, TERMS, placed.subspan(outer));
    spell(launch, STAGES, chunks);
    spell(launch, LANES, a.lanes), spell(launch, ROUNDS, a.rounds);
    spell(launch, LANES + 1, b.lanes), spell(launch, ROUNDS + 1, b.rounds);
}

void plan_choice(const Program& program, const Step& step, Index states, Launch& launch) {
    Digits given, open;
    for (Operand operand : {A, B}) {
        Index stride = 1;
        for (int variable : program.slots[operand == A ? step.a : step.b].scope | std::views::reverse) {
            const Index size = program.sizes[variable];
            if (size == 1) continue;
            Digits& digits = holds(program.slots[step.out].scope, variable) ? given : open;
            auto digit = std::ranges::find(digits, variable, &Digit::variable);
            if (digit == digits.end()) digit = digits.insert(digit, digit_of(size, {}, variable));
            digit->stride[operand] = std::exchange(stride, stride * size);
        }
    }
    spell(launch, THREADS, given), spell(launch, STAGES, open);
    launch.table[C] = states, launch.items = program.rows;
}

MatrixProduct matrix_product(const Program& program, const Step& step) {
    const auto [batch, m, n, k] = matrix_axes(program, step);
    const auto size = [&](const Scope& scope) { return Index(entries_of(program, scope)); };
    const auto offset = [&](int slot) { return program.slots[slot].offset; };
    return {{offset(step.a), offset(step.b), offset(step.out)}, size(batch), size(m), size(n), size(k)};
}

// Writes the calls of one stretch after another.
class Caller {
public:
    Caller(const Program& program, Domain domain, int blocks, int threads)
        : program_(program), domain_(domain), blocks_(blocks), threads_(threads) {
        for (const Stretch& stretch : program.stretches) {
            calls.stretches.emplace_back();
            copy(Job::Send, stretch.start, stretch.results);
            for (int first = stretch.first, last = first; first < stretch.last; first = last) {
                while (last < stretch.last && program.steps[last].wave == program.steps[first].wave) ++last;
                wave({program.steps.begin() + first, program.steps.begin() + last}, stretch);
            }
            copy(Job::Fetch, stretch.states, stretch.end);
            end_call();
        }
    }

    Calls calls;

private:
    void copy(Job job, Index start, Index end) {
        if (start == end) return;
        Launch launch{};
        launch.job = job, launch.table[0] = start, launch.items = end - start;
        launch.tickets = unsigned(ceil_div(launch.items, COPIED_ENTRIES * threads_));
        add(launch, tickets());
    }

    // The longest steps go first, and matrix products last, since each of those ends a call of the kernel.
    void wave(std::vector<Step> steps, const Stretch& stretch) {
        const auto is_matrices = [&](const Step& step) { return step.on_matrices && domain_ == Domain::Linear; };
        std::ranges::stable_sort(
            steps, {}, [&](const Step& step) { return std::pair(is_matrices(step), -terms_of(program_, step)); });
        // Decoding steps wait for each other's states by themselves.
        const bool decodes = std::ranges::count(steps, Op::Choose, &Step::op) == std::ssize(steps);
        const unsigned after = decodes ? decoding_after_.value_or(tickets()) : tickets();
        decoding_after_ = decodes ? std::optional(after) : std::nullopt;
        for (const Step& step : steps) {
            if (!is_matrices(step)) {
                add(launch_of(step, stretch), after);
                continue;
            }
            end_call();
            calls.stretches.back().push_back(matrix_product(program_, step));
            unscaled_[step.out] = step;
        }
    }

    Launch launch_of(const Step& step, const Stretch& stretch) const {
        Launch launch{};
        launch.job = step.op == Op::SumProduct ? Job::Sum : step.op == Op::MaxProduct ? Job::Max : Job::Choose;
        launch.rescales = domain_ == Domain::Linear || domain_ == Domain::Logarithmic;
        // The step that copies a matrix product into place scales it as the product's own step would have.
        const Step& scaled = unscaled_.contains(step.a) ? unscaled_.at(step.a) : step;
        launch.term_bits = int(std::ceil(std::log2(terms_of(program_, scaled) / program_.slots[scaled.out].entries)));
        for (int at = 0; int slot : {step.a, step.b, step.out}) launch.table[at++] = program_.slots[slot].offset;
        for (int at = 0; int slot : {scaled.a, scaled.b, step.out}) launch.range[at++] = program_.slots[slot].range;
        const int most_side = launch.job == Job::Sum && in_logs(domain_) ? MOST_SIDE / 2 : MOST_SIDE;
        if (launch.job == Job::Choose) plan_choice(program_, step, stretch.states, launch);
        else plan_contraction(program_, step, most_side, threads_, launch);
        launch.tickets = unsigned(
            launch.job == Job::Choose ? launch.items : std::min<Index>(launch.items, TICKETS_FOR_BLOCK * blocks_));
        return launch;
    }

    void add(Launch launch, unsigned after) {
        launch.first = tickets(), launch.after = after;
        const Index word = store(&launch, offsetof(Launch, digits) + digits_in(launch) * sizeof(Digit));
        listed_.push_back({launch.first + launch.tickets, unsigned(word), unsigned(calls.words.size() - word)});
    }

    void end_call() {
        if (listed_.empty()) return;
        const Index word = store(listed_.data(), listed_.size() * sizeof(Listed));
        calls.stretches.back().push_back(KernelCall{word * Index(sizeof(Word)), int(listed_.size()), tickets()});
        listed_.clear(), decoding_after_.reset();
    }

    Index store(const void* from, std::size_t bytes) {
        const Index word = Index(calls.words.size());
        calls.words.resize(word + ceil_div(bytes, sizeof(Word)));
        std::memcpy(&calls.words[word], from, bytes);
        return word;
    }

    unsigned tickets() const { return listed_.empty() ? 0 : listed_.back().end; }

    const Program& program_;
    const Domain domain_;
    const int blocks_, threads_;
    std::vector<Listed> listed_;              // of the call in hand
    std::optional<unsigned> decoding_after_;  // what the last waves wait for, if they only decode
    std::map<int, Step> unscaled_;            // the matrix products, by their results
};

}  // namespace

Calls plan_calls(const Program& program, Domain domain, int blocks, int threads) {
    return std::move(Caller(program, domain, blocks, threads).calls);
}

}  // namespace bucketwise::device
