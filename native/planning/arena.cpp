// Where each table lies in the arena.
#include <cmath>
#include <map>

#include "planning/program.hpp"

namespace bucketwise {
namespace {

constexpr std::size_t MOST_PACKED = 600;  // packing is quadratic in the number of tables
constexpr double LARGEST_OFFSET = 1e18;   // a program beyond this is only ever forecast

struct Life {
    int slot, birth, death;
    double room;
    double offset = -1;
};

// Tables large enough for the vector kernels take whole cache lines.
double room_for(double entries) { return entries < 64 ? entries : std::ceil(entries / 8) * 8; }

// Largest first, each at the lowest offset that is free throughout its life.
double pack(const std::vector<Life*>& lives) {
    std::vector<const Life*> placed;  // by offset
    double top = 0;
    for (Life* life : lives) {
        double offset = 0;
        for (const Life* other : placed) {
            if (other->death < life->birth || life->death < other->birth) continue;
            if (offset + life->room <= other->offset) break;
            offset = std::max(offset, other->offset + other->room);
        }
        life->offset = offset;
        placed.insert(std::ranges::upper_bound(placed, offset, {}, &Life::offset), life);
        top = std::max(top, offset + life->room);
    }
    return top;
}

// Hands out blocks in running order. A block that one task of a wave frees goes to that task alone until the wave ends.
class Recycler {
public:
    explicit Recycler(double start) : top(start) {}

    void enter(const Step& step) {
        if (step.wave != wave_ || step.task != task_) move(own_, held_);
        if (step.wave != wave_) move(held_, free_);
        wave_ = step.wave, task_ = step.task;
    }

    void take(Life& life) {
        for (Blocks* blocks : {&own_, &free_}) {
            const auto fit = blocks->lower_bound(life.room);
            if (fit == blocks->end() || fit->first > 2 * life.room) continue;
            life.room = fit->first, life.offset = fit->second.back();
            fit->second.pop_back();
            if (fit->second.empty()) blocks->erase(fit);
            return;
        }
        life.offset = life.room < 64 ? top : std::ceil(top / 8) * 8;
        top = life.offset + life.room;
    }

    // Another task may still be reading a table that was made outside this one.
    void give(const Life& life, const Step& maker) {
        const bool foreign = wave_ > 0 && (maker.wave != wave_ || maker.task != task_);
        (foreign ? held_ : wave_ > 0 ? own_ : free_)[life.room].push_back(life.offset);
    }

    double top;

private:
    using Blocks = std::map<double, std::vector<double>>;

    static void move(Blocks& from, Blocks& to) {
        for (auto& [room, offsets] : from) to[room].insert(to[room].end(), offsets.begin(), offsets.end());
        from.clear();
    }

    Blocks free_, own_, held_;
    int wave_ = 0, task_ = 0;
};

}  // namespace

double lay_out(Program& program, const std::vector<char>& pinned, Home home, double start) {
    const auto& steps = program.steps;
    const int count = int(steps.size());
    std::vector<Life> lives(count);
    std::vector<int> maker(program.slots.size());
    const auto is_here = [&](const Life& life) { return program.slots[life.slot].home == home; };
    double largest = 0;
    for (int at = 0; at < count; ++at) {
        const int out = steps[at].out;
        maker[out] = at;
        lives[at] = {out, at, pinned[out] ? count : at, room_for(program.slots[out].entries)};
        if (is_here(lives[at])) largest = std::max(largest, lives[at].room);
        each_operand(steps[at], [&](int slot) { lives[maker[slot]].death = std::max(lives[maker[slot]].death, at); });
    }

    // The steps of a wave run in any order, so a packed table that a wave touches lives through all of it.
    std::vector<int> wave_start(count), wave_end(count + 1, count);
    for (int at = 0; at < count; ++at)
        wave_start[at] = at > 0 && steps[at].wave > 0 && steps[at].wave == steps[at - 1].wave ? wave_start[at - 1] : at;
    for (int at = count - 1; at >= 0; --at)
        wave_end[at] = at + 1 < count && wave_start[at + 1] == wave_start[at] ? wave_end[at + 1] : at;

    std::vector<Life*> large;
    for (Life& life : lives)
        if (is_here(life) && life.room >= std::max(64.0, largest / 1024) &&
            (home == Home::Device || steps[life.birth].wave == 0))
            large.push_back(&life);
    std::ranges::stable_sort(large, std::greater{}, &Life::room);
    large.resize(std::min(large.size(), MOST_PACKED));
    std::vector<char> packed(count);
    for (Life* life : large)
        packed[life->birth] = true, life->birth = wave_start[life->birth], life->death = wave_end[life->death];

    Recycler recycler(pack(large));
    for (int at = 0; at < count; ++at) {
        recycler.enter(steps[at]);
        if (!packed[at] && is_here(lives[at])) recycler.take(lives[at]);
        each_operand(steps[at], [&](int slot) {
            Life& life = lives[maker[slot]];
            if (packed[maker[slot]] || !is_here(life) || life.death != at) return;
            recycler.give(life, steps[life.birth]);
            life.death = -1;  // a step may name one slot twice
        });
    }
    for (const Life& life : lives)
        if (is_here(life)) program.slots[life.slot].offset = Index(std::min(start + life.offset, LARGEST_OFFSET));
    return start + recycler.top;
}

}  // namespace bucketwise
