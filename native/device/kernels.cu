// The kernel for the GPU. CuPy compiles launch.hpp and then this file, with LOGS defined as true or false.
//
// Most steps take less time than a launch, so one launch runs many. Their work is cut into numbered tickets, which the
// blocks of threads take in order. A block prepares its ticket, and then waits until the earlier waves of steps are
// done. It waits only for tickets that running blocks hold, so it cannot wait for ever.
//
// A block may have any power of two of threads up to BLOCK. Without a GPU, the tests run this on the CPU in small
// blocks.

namespace bucketwise::device {

__device__ inline double minus_infinity() { return __longlong_as_double(0xfff0000000000000ull); }
__device__ inline double not_a_number() { return __longlong_as_double(0x7ff8000000000000ull); }
__device__ inline double power_of_two(int exponent) { return __longlong_as_double((exponent + 1023ll) << 52); }
__device__ inline int exponent_of(double value) { return int(__double_as_longlong(value) >> 52 & 0x7ff) - 1023; }
__device__ inline double product(double a, double b) { return LOGS ? a + b : a * b; }

// The running totals of one result.
struct SumTimes {
    double total = 0;
    __device__ void add(double a, double b) { total = fma(a, b, total); }
    __device__ double result() const { return total; }
};

struct Maximum {
    double total = minus_infinity();
    __device__ void add(double a, double b) { total = product(a, b) > total ? product(a, b) : total; }
    __device__ double result() const { return total; }
};

struct LogSumPlus {
    double top = minus_infinity(), total = 0;  // the sum is exp(top) * total
    __device__ void add(double a, double b) {
        const double term = a + b;
        if (term == minus_infinity()) return;
        const double ratio = exp(-fabs(term - top));
        total = term > top ? fma(total, ratio, 1.0) : total + ratio;
        top = term > top ? term : top;
    }
    __device__ double result() const { return top + log(total); }
};

struct Place {
    long long a, b, c;
};

struct alignas(8) Staged {
    int a, b;
};

// Where something is in the arena, and in a stage.
struct Places {
    Place place;
    Staged staged;
};

// Takes the lowest digit off a number.
__device__ inline unsigned take_value(unsigned long long& number, const Digit& digit) {
    const unsigned long long rest = __umul64hi(number, digit.inverse);
    const unsigned value = unsigned(number) - unsigned(rest) * digit.size;
    number = rest;
    return value;
}

__device__ inline Places places_of(const Launch& step, int which, unsigned long long number) {
    Places sum{};
#pragma unroll 1
    for (int at = step.numbers[which].first; at < step.numbers[which].last; ++at) {
        const Digit& digit = step.digits[at];
        const unsigned value = take_value(number, digit), state = min(value * digit.step, digit.last);
        sum.place.a += state * digit.stride[0], sum.place.b += state * digit.stride[1],
            sum.place.c += state * digit.stride[2];
        sum.staged.a += value * digit.staged[0], sum.staged.b += value * digit.staged[1];
    }
    return sum;
}

// An entry of one operand.
struct alignas(16) Entry {
    long long place;
    int staged;
};

__device__ inline Entry entry_of(const Launch& step, int which, int operand, int number) {
    const Places found = places_of(step, which + operand, number);
    return operand == 0 ? Entry{found.place.a, found.staged.a} : Entry{found.place.b, found.staged.b};
}

// What the threads of a block share.
struct Block {
    double staged[STAGED];
    Launch step;
    Place stages[LISTED];
    Staged terms[LISTED + 1];
    Entry rounds[2][LISTED];
    double by;  // as in Scaling
    unsigned ticket;
    int top, least;  // as in Range, of what it has written for this ticket
};

// What one thread does in every stage of a step.
struct Own {
    long long c;
    Staged staged;
    Entry lanes[2];
};

struct Arenas {
    double *device, *host;
    __device__ Counters& counters() const { return *reinterpret_cast<Counters*>(device); }
    __device__ Range& range(const Launch& step, int operand) const {
        return *reinterpret_cast<Range*>(device + step.range[operand]);
    }
};

// What a step multiplies its results by, or adds to them, and the shift that makes up for it.
struct Scaling {
    double by, shift;
};

__device__ inline Scaling scaling_of(const Launch& step, const Range a, const Range b) {
    const double shift = a.shift + b.shift;
    if (!step.rescales || a.top == -NO_ENTRY || b.top == -NO_ENTRY) return {LOGS ? 0.0 : 1.0, shift};
    if (LOGS) return {-double(a.top + b.top), shift + (a.top + b.top)};
    const int up = min(HALF_CEILING - (a.top + 1) - (b.top + 1) - step.term_bits, 1023);
    return {power_of_two(up), a.least + b.least + min(up, 0) < -1022 ? not_a_number() : shift - up};
}

// The extremes of the results that one thread has written. Linear ones are compared by the upper halves of their bits.
struct Extremes {
    double largest = minus_infinity();
    unsigned top = 0, least = ~0u;  // the second less 1, so that zero wraps around

    __device__ void add(double value) {
        const unsigned bits = unsigned(__double_as_longlong(value) >> 32) & 0x7fffffff;
        if (LOGS) largest = value > largest ? value : largest;
        else top = max(top, bits), least = min(least, bits - 1);
    }

    __device__ void merge_into(Block& block) const {
        const bool any = LOGS ? largest > minus_infinity() : top > 0;
        const int whole = LOGS ? int(floor(fmin(fmax(largest, -1e8), 1e8))) : int(top >> 20) - 1023;
        atomicMax(&block.top, any ? whole : -NO_ENTRY);
        if (!LOGS) atomicMin(&block.least, any ? int((least + 1) >> 20) - 1023 : NO_ENTRY);
    }
};

__device__ inline Own prepare_step(Block& block) {
    const Launch& step = block.step;
    for (int at = threadIdx.x; at < step.numbers[TERMS].count; at += blockDim.x)
        block.terms[at] = places_of(step, TERMS, at).staged;
    const Places tile = places_of(step, THREADS, threadIdx.x);
    Own own{step.table[2] + tile.place.c, {tile.staged.a, step.b_staged + tile.staged.b}};
    for (int operand = 0; operand < 2; ++operand) {
        for (int at = blockDim.x - 1 - threadIdx.x; at < step.numbers[ROUNDS + operand].count; at += blockDim.x)
            block.rounds[operand][at] = entry_of(step, ROUNDS, operand, at);
        const Entry lane = entry_of(step, LANES, operand, threadIdx.x);
        own.lanes[operand] = {step.table[operand] + lane.place, operand * step.b_staged + lane.staged};
    }
    return own;
}

// Lists the stages from `first` on, and returns how many. No thread may still be reading the list.
__device__ inline int list_stages(Block& block, long long first, long long end) {
    const int count = int(min(end - first, (long long)LISTED));
    for (int at = threadIdx.x; at < count; at += blockDim.x)
        block.stages[at] = places_of(block.step, STAGES, first + at).place;
    __syncthreads();
    return count;
}

__device__ inline void start_copy(double* to, const double* from) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.ca.shared.global [%0], [%1], 8;" ::"r"(unsigned(__cvta_generic_to_shared(to))), "l"(from));
#else
    *to = *from;
#endif
}

// All reads of these stages are under way at once, since a wait for memory takes as long as a thousand products.
// It is not inlined into each shape of tile, which keeps the kernel short.
__device__ __noinline__ void stage(Block& block, Arenas arenas, const Own& own, int first, int count, bool is_first) {
    const Launch& step = block.step;
    for (int operand = 0; operand < 2; ++operand) {
        const int rounds =
            threadIdx.x < step.numbers[LANES + operand].count ? int(step.numbers[ROUNDS + operand].count) : 0;
        for (int at = 0; at < count; ++at) {
            const Place& start = block.stages[first + at];
            const double* const from = arenas.device + own.lanes[operand].place + (operand == 0 ? start.a : start.b);
            double* const to = block.staged + own.lanes[operand].staged + at * step.stage_entries;
            int round = 0;
#pragma unroll 1
            for (; round + 4 <= rounds; round += 4) {  // so that the waits for the list overlap
                Entry entries[4];
                for (int n = 0; n < 4; ++n) entries[n] = block.rounds[operand][round + n];
                for (const Entry& entry : entries) start_copy(to + entry.staged, from + entry.place);
            }
#pragma unroll 1
            for (; round < rounds; ++round)
                start_copy(to + block.rounds[operand][round].staged, from + block.rounds[operand][round].place);
        }
    }
    if (threadIdx.x == 0 && is_first) block.by = scaling_of(step, arenas.range(step, 0), arenas.range(step, 1)).by;
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
    __syncthreads();
}

// The stages of one ticket. The first `count` are listed already.
struct Stages {
    long long first, end;
    int count;
};

// Tiles may overlap, and then write the same numbers twice.
template <class Total, int M, int N>
__device__ inline void contract(Block& block, Arenas arenas, const Own& own, Stages stages, double modulus) {
    const Launch& step = block.step;
    const int terms = int(step.numbers[TERMS].count);
    Extremes extremes;
    Total totals[M][N];
    long long chunk = 0;
    bool is_first = true;
    for (int listed = 0;; is_first = false) {
        const int count = min(step.stages_at_once, stages.count - listed);
        stage(block, arenas, own, listed, count, is_first);
        for (int at = 0; at < count && threadIdx.x < step.numbers[THREADS].count; ++at) {
            const double *a[M], *b[N], *const staged = block.staged + at * step.stage_entries;
            for (int m = 0; m < M; ++m) a[m] = staged + own.staged.a + step.m_staged[m];
            for (int n = 0; n < N; ++n) b[n] = staged + own.staged.b + step.n_staged[n];
            Staged next = block.terms[0];
#pragma unroll(M* N > 4 ? 1 : 4)
            for (int k = 0; k < terms; ++k) {
                const Staged term = next;
                next = block.terms[k + 1];  // read ahead, since each of the reads below waits for it
                for (int m = 0; m < M; ++m)
                    for (int n = 0; n < N; ++n) totals[m][n].add(a[m][term.a], b[n][term.b]);
            }
            if (!LOGS && modulus > 0)
                for (auto& row : totals)
                    for (Total& each : row) each.total = fma(-rint(each.total * (1 / modulus)), modulus, each.total);
            if (++chunk < step.chunks) continue;

            double* const c = arenas.device + own.c + block.stages[listed + at].c;
            for (int m = 0; m < M; ++m)
                for (int n = 0; n < N; ++n) {
                    const double stored = product(totals[m][n].result(), block.by);
                    c[step.m_in_c[m] + step.n_in_c[n]] = stored;
                    extremes.add(stored), totals[m][n] = {};
                }
            chunk = 0;
        }
        if (listed += count; stages.first + listed == stages.end) break;
        __syncthreads();
        if (listed == stages.count)
            stages.first += listed, stages.count = list_stages(block, stages.first, stages.end), listed = 0;
    }
    extremes.merge_into(block);
}

// A tile has at most SIDE rows, and no more columns than rows.
template <class Total, int SIDE, int M = SIDE, int N = SIDE>
__device__ inline void contract_any(Block& block, Arenas arenas, const Own& own, Stages stages, double modulus) {
    if (block.step.rows == M && block.step.columns == N) contract<Total, M, N>(block, arenas, own, stages, modulus);
    else if constexpr (N > 1) contract_any<Total, SIDE, M, N - 1>(block, arenas, own, stages, modulus);
    else if constexpr (M > 1) contract_any<Total, SIDE, M - 1, M - 1>(block, arenas, own, stages, modulus);
}

// Decodes one row. It need not wait for a whole wave, since a given variable's state is -1 until it is chosen.
__device__ inline void choose(Block& block, Arenas arenas, unsigned row) {
    struct Option {
        double weight;
        long long number;
        __device__ bool beats(const Option& other) const {  // ties go to the first
            return weight > other.weight || (weight == other.weight && number < other.number);
        }
    };
    const Launch& step = block.step;
    volatile int* const states = reinterpret_cast<int*>(arenas.device + step.table[2]) + row;
    const int given = step.numbers[THREADS].last;
    const long long options = step.numbers[STAGES].count;
    Place place = places_of(step, STAGES, threadIdx.x).place;
    for (int at = threadIdx.x; at < given; at += blockDim.x) {
        int state;
        while ((state = states[step.digits[at].variable * step.items]) < 0) continue;
        block.stages[at] = {state * step.digits[at].stride[0], state * step.digits[at].stride[1]};
    }
    __syncthreads();
    const double *a = arenas.device + step.table[0], *b = arenas.device + step.table[1];
    for (int at = 0; at < given; ++at) a += block.stages[at].a, b += block.stages[at].b;

    Option own{minus_infinity(), 0}, *const best = reinterpret_cast<Option*>(block.staged);
    for (long long number = threadIdx.x; number < options; number += blockDim.x) {
        if (number >= blockDim.x) place = places_of(step, STAGES, number).place;
        if (const Option option{product(a[place.a], b[place.b]), number}; option.beats(own)) own = option;
    }
    best[threadIdx.x] = own;
    for (unsigned apart = 1; apart < blockDim.x && apart < options; apart *= 2) {
        __syncthreads();
        if ((threadIdx.x & (2 * apart - 1)) == 0 && best[threadIdx.x + apart].beats(own))
            best[threadIdx.x] = own = best[threadIdx.x + apart];
    }
    unsigned long long number = own.number;
    for (int at = given; threadIdx.x == 0 && at < step.numbers[STAGES].last; ++at)
        states[step.digits[at].variable * step.items] = take_value(number, step.digits[at]);
}

// The GPU reads and writes the host's arena itself, which is sooner done than a copy by the driver.
__device__ inline void copy(const Launch& step, Arenas arenas, long long part) {
    const double* from = (step.job == Job::Send ? arenas.host : arenas.device) + step.table[0];
    double* to = (step.job == Job::Send ? arenas.device : arenas.host) + step.table[0];
    const auto place = [&](int at) { return (part * COPIED_ENTRIES + at) * blockDim.x + threadIdx.x; };
    double held[COPIED_ENTRIES];
    for (int at = 0; at < COPIED_ENTRIES; ++at) held[at] = place(at) < step.items ? from[place(at)] : 0;
    for (int at = 0; at < COPIED_ENTRIES; ++at)
        if (place(at) < step.items) to[place(at)] = held[at];
}

// All threads look for the step, and then read it, at once: a small step is little more than a few waits for memory.
__device__ inline int load_step(Block& block, const Word* words, const Listed* listed, int steps, int at) {
    for (int passed = blockDim.x; passed == int(blockDim.x); at += passed) {
        const int own = at + threadIdx.x;
        passed = __syncthreads_count(own < steps && listed[own].end <= block.ticket);
    }
    const Listed own = listed[at];
    for (unsigned word = threadIdx.x; word < own.words; word += blockDim.x)
        reinterpret_cast<Word*>(&block.step)[word] = words[own.word + word];
    __syncthreads();
    return at;
}

extern "C" __global__ void __launch_bounds__(BLOCK, RESIDENT_BLOCKS)
    run_steps(const Word* words, const Listed* listed, int steps, double* arena, double* host, double modulus) {
    __shared__ Block block;
    const Launch& step = block.step;
    const Arenas arenas{arena, host};
    const unsigned tickets = listed[steps - 1].end;
    const bool leads = threadIdx.x == 0;
    unsigned end = 0, awaited = 0;
    Own own{};
    for (int at = 0;;) {
        // Each block takes one ticket too many, and the last of those turns the counter back to 0.
        if (leads) block.ticket = atomicInc(&arenas.counters().taken, tickets + gridDim.x - 1);
        if (leads) block.top = -NO_ENTRY, block.least = NO_ENTRY;
        __syncthreads();
        if (block.ticket >= tickets) return;
        if (block.ticket >= end) {
            at = load_step(block, words, listed, steps, at);
            end = step.first + step.tickets, own = prepare_step(block);
        }
        const unsigned part = block.ticket - step.first;
        Stages stages{step.items * part / step.tickets * step.chunks,
                      step.items * (part + 1) / step.tickets * step.chunks};
        stages.count = list_stages(block, stages.first, stages.end);

        if (leads && awaited < step.after) {
            while (*static_cast<volatile unsigned*>(&arenas.counters().done) < step.after) continue;
            __threadfence();
        }
        awaited = step.after;
        __syncthreads();

        if (step.job < Job::Sum) copy(step, arenas, part);
        else if (step.job == Job::Choose) choose(block, arenas, part);
        else if (step.job == Job::Max) contract_any<Maximum, MOST_SIDE>(block, arenas, own, stages, modulus);
        else if constexpr (LOGS) contract_any<LogSumPlus, MOST_SIDE / 2>(block, arenas, own, stages, modulus);
        else contract_any<SumTimes, MOST_SIDE>(block, arenas, own, stages, modulus);

        __syncthreads();
        if (leads && step.job >= Job::Sum) {
            Range& range = arenas.range(step, 2);
            if (part == 0) range.shift = scaling_of(step, arenas.range(step, 0), arenas.range(step, 1)).shift;
            atomicMax(&range.top, block.top), atomicMin(&range.least, block.least);
        }
        if (leads) __threadfence(), atomicInc(&arenas.counters().done, tickets - 1);
    }
}

}  // namespace bucketwise::device
