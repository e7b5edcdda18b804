// Reads the inputs and writes the output, side by side, with no arithmetic. It measures what the memory
// system allows for tensors of these sizes, in whichever level holds them.
#pragma once

#include "kernels/cpu/ceilings/microkernels.h"
#include "kernels/cpu/tensors.h"

namespace temper::cpu {

struct SweepKnobs {
  int64_t threads;
  int64_t streams;  // Each thread reads its part of an input in this many places at once.
  int64_t prefetch_bytes;
  bool bypass_cache;
  // Equal pieces of the tensors advance together, a line at a time. That takes the fewest instructions, which
  // count in L1 and L2. Otherwise each stream in turn advances by several lines.
  bool is_lockstep;
};

class Sweep {
 public:
  // The tensors must start on cache lines.
  Sweep(const Shape& input_bytes, int64_t output_bytes, const SweepKnobs& knobs,
        const Microkernels& microkernels);

  static int64_t workspace_bytes() { return 0; }
  void operator()(const Tensors& tensors) const;

 private:
  // Lines of one tensor.
  struct Piece {
    size_t input;
    int64_t first;
    int64_t lines;
    int64_t lines_a_round = 1;
  };

  // One call of the microkernel.
  struct Pass {
    std::vector<Piece> inputs;
    Piece output{};
  };

  static Pass in_rounds(std::vector<Piece> inputs, const Piece& output, int64_t streams);
  static std::vector<Pass> in_lockstep(std::vector<Piece> inputs, const Piece& output, int64_t streams);

  std::vector<std::vector<Pass>> tasks_;
  SweepKnobs knobs_;
  const CeilingMicrokernels* microkernels_;
};

}  // namespace temper::cpu
