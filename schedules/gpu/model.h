// Rough times of GPU kernels, in cycles of a multiprocessor. They only have to put a space's points in order.
// The constants are estimates for an H100, from its published sizes and rates. They have not been fitted.
#pragma once

#include "device/gpu/traits.h"

namespace temper::inline schedules::gpu_model {

// What one more kernel adds to a call.
constexpr double launch_cycles = 1500;

struct Blocks {
  int64_t count;
  int64_t threads;
  int64_t registers;  // A guess, for each thread.
  int64_t shared_bytes = 0;
};

// A kernel whose pace memory should set.
struct Streaming {
  Blocks blocks;
  double bytes;
  double bytes_in_flight;  // What a thread asks for before it has to wait.
  double waits = 1;        // How often it does so.
  double instructions;     // Of a thread.
  double run_bytes = 128;  // What neighbouring threads read in one piece.
};

double cycles(const gpu::Traits& traits, const Streaming& kernel);

// A matrix product in tiles. These are for one block.
struct Tiled {
  Blocks blocks;
  double arithmetic_cycles;  // With a multiprocessor to itself, and enough warps.
  double warps_needed;       // For half of that speed.
  double bytes;
  double waiting_cycles;  // The least that its loads can take, one after another.
  double ending_cycles;
};

double cycles(const gpu::Traits& traits, const Tiled& kernel);

// Of leaving that many bytes of partial results in memory for a second kernel.
double second_pass_cycles(const gpu::Traits& traits, double bytes);

}  // namespace temper::inline schedules::gpu_model
