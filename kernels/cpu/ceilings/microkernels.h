// Loops that compute nothing, and so show the most that a core or its memory can do.
#pragma once

#include "kernels/cpu/microkernels.h"

namespace temper::cpu {

// Cache lines to read or write.
struct SweepStream {
  const float* at;
  int64_t lines;
  int64_t lines_a_round;
};

constexpr int max_sweep_streams = 16;
constexpr int max_lockstep_inputs = 4;

struct SweepBlock {
  SweepStream inputs[max_sweep_streams];
  int64_t input_count;
  SweepStream output;
  int64_t prefetch;
  bool bypass_cache;
  bool is_lockstep;  // All the streams are as long, but for an output with no lines. It can't bypass the
                     // cache.
};

struct CeilingMicrokernels {
  // Runs nothing but multiply-adds, as fast as the core can, and gives the number of FLOPs done.
  double (*peak)(int64_t steps);
  double (*byte_peak)(int64_t steps);  // The same with Extension::vnni.
  void (*sweep)(SweepBlock&);          // Uses the block up.
};

}  // namespace temper::cpu
