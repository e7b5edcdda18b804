// Reads the inputs and writes the output, side by side, with no arithmetic. It measures what the memory
// system allows for tensors of these sizes, in whichever level holds them.
#pragma once

#include "kernels/cpu/tensors.h"

namespace temper::cpu {

struct SweepKnobs {
  int64_t threads;
  int64_t streams;  // Each thread reads its part of an input in this many places at once.
  int64_t prefetch_bytes;
  bool bypass_cache;
};

class Sweep {
 public:
  // The tensors must start on cache lines. Of more inputs than a leaf takes, it reads the largest.
  Sweep(const Shape& input_bytes, int64_t output_bytes, const SweepKnobs& knobs, const Leaves& leaves);

  static int64_t workspace_bytes() { return 0; }
  void operator()(const Tensors& tensors) const;

 private:
  struct Input {
    size_t number;
    int64_t lines;
  };

  std::vector<Input> inputs_;
  int64_t output_lines_;
  int64_t rounds_;
  SweepKnobs knobs_;
  const Leaves* leaves_;
};

}  // namespace temper::cpu
