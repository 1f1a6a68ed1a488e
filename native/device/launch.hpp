// What the host tells the kernel on the GPU about its steps. Both compilers read this file, so it includes nothing.
#pragma once

namespace bucketwise::device {

constexpr int BLOCK = 256;          // the most threads in a block
constexpr int RESIDENT_BLOCKS = 2;  // on each multiprocessor
constexpr int STAGED = 4224;        // entries of a and b that a block holds in its shared memory
constexpr int LISTED = 128;         // places in each of its lists. A sum of this many products of residues is exact.
constexpr int MOST_DIGITS = 80;
constexpr int MOST_SIDE = 4;       // of the tile of results that one thread keeps in registers
constexpr int COPIED_ENTRIES = 4;  // by one thread for one ticket

// A linear table on the device stays below 2^HALF_CEILING, so that any two can be multiplied as they are.
constexpr int HALF_CEILING = 480;
constexpr int NO_ENTRY = 1 << 29;

// A GPU has no flag for an underflow. So the extremes of each table are kept, and they bound every product.
struct Range {
    double shift = 0;  // as in Scale; NaN if a product of the step may have underflowed
    // The binary exponents of the largest and the smallest entry that is not zero. Of logarithms, the largest's floor.
    int top = -NO_ENTRY, least = NO_ENTRY;
};

// The arena begins with these, each in a cache line of its own. A kernel leaves them at 0.
struct Counters {
    alignas(128) unsigned taken;  // tickets
    alignas(128) unsigned done;
};

// One place of a number in a mixed radix. Its value d stands for the state min(d * step, last) of an axis.
struct Digit {
    long long stride[3];         // in a, b and c; 0 where a table lacks the axis
    unsigned long long inverse;  // 2^64 / size, rounded up, which turns a division into a product
    unsigned size, step, last;
    int staged[2];  // the strides of its value in the staged copies of a and b
    int variable;   // in a decoding step
};

struct Number {
    long long count;
    int first, last;  // of its digits
};

// A block copies a part of a and a part of b into its shared memory, and merges their terms there. That is a stage.
enum Numbers {
    THREADS,             // of a block, each with a tile of results. In a decoding step, the given variables.
    TERMS,               // of a stage
    STAGES,              // those of the same results come one after another. In a decoding step, the options.
    LANES,               // for a, and then for b: the entries that neighbouring threads copy,
    ROUNDS = LANES + 2,  // and those that each thread copies in turn
    NUMBERS = ROUNDS + 2,
};

enum class Job : int {
    Send,    // copies `items` entries at table[0] from the host's arena
    Fetch,   // and back
    Sum,     // c[m, n] = sum over k of a[m, k] * b[n, k]
    Max,     // likewise
    Choose,  // each ticket decodes a row of cases, and c holds their states as integers, by variable and then by row
};

// One step. All places are in entries, from the start of the arena.
struct alignas(16) Launch {
    Job job;
    unsigned first, tickets, after;  // its tickets follow `first`, and may begin when `after` tickets are done
    int rows, columns;               // of a tile
    int term_bits;                   // a sum is at most 2 to this power times its largest term
    int rescales;                    // 0 for scores and residues, which must stay as they are
    int stage_entries, stages_at_once;
    long long items;               // what the tickets share out: entries, rows of cases, or a tile for each thread
    long long chunks;              // the stages of one tile
    long long table[3], range[3];  // of a, b and c
    long long m_in_c[MOST_SIDE], n_in_c[MOST_SIDE];  // where a tile's rows and columns are in c,
    int m_staged[MOST_SIDE], n_staged[MOST_SIDE];    // and in a stage
    int b_staged;                                    // where b begins there
    Number numbers[NUMBERS];
    Digit digits[MOST_DIGITS];  // only those in use are stored
};

struct alignas(16) Word {
    long long halves[2];
};

// A call's steps are listed in the order of their tickets.
struct Listed {
    unsigned end;          // of its tickets
    unsigned word, words;  // where its Launch is
};

}  // namespace bucketwise::device
