// Transpose, slice, expand, the gathers, concat and pad. Each says where a run of its output comes from, and
// one loop copies runs.
#pragma once

#include "kernels/cpu/injective/microkernels.h"
#include "kernels/cpu/tensors.h"
#include "kernels/shapes/injective.h"

namespace temper::cpu {

// The number of the first index that is out of range, if any is.
std::optional<int64_t> first_bad_index(const GatherShape& gather, const void* indices);

// Where in the input the output elements from number `at` on lie. They must be in one row of the last axis.
void gathered_offsets(const GatherShape& gather, const void* indices, int64_t at, std::span<int64_t> offsets);

class Movement {
 public:
  // The op's inputs are the first of `after`'s.
  Movement(MovementShape shape, const Program& after, Sharing sharing, const Microkernels& microkernels);

  static int64_t workspace_bytes() { return 0; }
  void operator()(const Tensors& tensors) const;

  // Only elements [begin, end) of the output, on this thread.
  void write_elements(const Tensors& tensors, int64_t begin, int64_t end) const;

  // For a gather: whether they are all in range.
  bool accepts_indices(const void* indices) const;

 private:
  void write_runs(const Tensors& tensors, int64_t begin, int64_t end) const;
  void write_blocks(const Tensors& tensors, int64_t begin, int64_t end) const;

  MovementShape shape_;
  Program program_;
  Chain after_;
  Sharing sharing_;
  const Microkernels* microkernels_;
  // Null unless it is a view or a concat whose elements go to the output as they are, 4 bytes each.
  const InjectiveMicrokernels* block_copies_ = nullptr;
  // Null unless it is a gather of bytes by bytes from a list of 256, which go to the output as they are.
  const InjectiveMicrokernels* byte_table_ = nullptr;
};

}  // namespace temper::cpu
