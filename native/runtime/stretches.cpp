// The host's part in a stretch of steps on the device: preparing what is sent, and taking in what comes back.
#include <cfenv>
#include <cstring>

#include "device/launch.hpp"
#include "runtime/run.hpp"

namespace bucketwise {
namespace {

using device::Range;

// Scales a linear table so that its largest entry is just below the device's ceiling, and notes its smallest.
void scale_for_device(std::span<double> table, int up, Range& range) {
    const double factor = power_of_two(up);
    std::uint32_t least = -1;  // of the upper halves, less 1, so that zero wraps around
    for (double& entry : table) {
        const auto bits = std::bit_cast<std::uint64_t>(entry *= factor);
        least = std::min(least, (std::uint32_t(bits << 1 >> 33) | (std::uint32_t(bits) != 0)) - 1);
    }
    range.least = int((least + 1) >> 20) - 1023;
    if (range.least < -1022) std::feraiseexcept(FE_UNDERFLOW);
}

}  // namespace

void Run::send(int slot) {
    Scale& scale = scales[slot];
    Range range;
    if (domain == Domain::Logarithmic && scale.top > -INFINITY) {
        range.top = int(std::floor(std::clamp(scale.top, -1e8, 1e8)));
    } else if (domain == Domain::Linear && scale.top > 0) {
        const int up = slot == Builder::ONE ? 0 : std::min(device::HALF_CEILING - 1 - exponent_of(scale.top), 1023);
        scale_for_device({table(slot), std::size_t(program().slots[slot].entries)}, up, range);
        scale = {scale.shift - up, scale.top * power_of_two(up)};
        range.top = exponent_of(scale.top);
    }
    range.shift = scale.shift;
    std::memcpy(arena_ + program().slots[slot].range, &range, sizeof range);
}

void Run::start_stretch(int number) {
    const Stretch& stretch = program().stretches[number];
    for (int slot : stretch.sent) send(slot);
    const Range blank;
    for (int at = stretch.first; at < stretch.last; ++at)
        std::memcpy(arena_ + program().slots[program().steps[at].out].range, &blank, sizeof blank);
    if (stretch.chooses())
        begin_choosing(), std::memcpy(arena_ + stretch.states, chosen.data(), chosen.size() * sizeof(int));
    if (note_range(); stopped_) return;
    running_ = {running_.first < running_.second ? running_.first : number, number + 1};
    call_out([&] { inputs_->launch(number); });
    if (stretch.awaited) await_device();
}

void Run::await_device() {
    const auto [first, last] = std::exchange(running_, {});
    if (first == last) return;
    note_range();
    call_out([this] { inputs_->wait(); });
    for (int number = first; number < last && !stopped_; ++number) {
        const Stretch& stretch = program().stretches[number];
        // A NaN passes from shift to shift, so it also comes back from a stretch of which nothing is copied.
        for (int at = stretch.first; at < stretch.last; ++at)
            if (std::isnan(arena_[program().slots[program().steps[at].out].range])) out_of_range_ = stopped_ = true;
        if (stopped_) return;
        if (stretch.chooses()) std::memcpy(chosen.data(), arena_ + stretch.states, chosen.size() * sizeof(int));
        for (int slot : stretch.fetched) scales[slot] = {arena_[program().slots[slot].range], settled_top(slot)};
    }
}

}  // namespace bucketwise
