// Sharing a program's steps between the CPU, here called the host, and a GPU, called the device.
//
// Large steps run on the device, in stretches. Each side has an arena, and both begin with the same mirrored part. It
// holds the tables that cross, grouped by stretch, so that a stretch needs one copy to the device and one copy back.
#pragma once

#include "planning/program.hpp"

namespace bucketwise {

// engine/devices.py has the values, and says what each one means.
struct Placement {
    Index rows;  // of cases, that the decoding steps serve at once
    double least_step_seconds, least_near_seconds, least_total_seconds;
    int longest_bridge;
    double overlap_seconds;
    double wanted_results, most_terms, most_early_results, matrix_gain;
    double wave_seconds, matrix_call_seconds, round_trip_seconds, copied_entry_seconds;
    double entry_seconds, term_seconds, matrix_term_seconds, serial_term_seconds;
};

// Marks the large steps, and rewrites those that the device would be slow at. False if too little is large.
bool choose_device_steps(Program& program, const Placement& placement);

// Adds the small steps that lie close between large ones, orders all steps into stretches, and lays out both arenas.
void place(Program& program, const Placement& placement, const std::vector<char>& pinned);

// The variables of a binary step, by where they occur, as in c[batch, m, n] = sum over k of a[batch, m, k] * b[batch,
// k, n].
struct MatrixAxes {
    Scope batch, m, n, k;
};
MatrixAxes matrix_axes(const Program& program, const Step& step);

}  // namespace bucketwise
