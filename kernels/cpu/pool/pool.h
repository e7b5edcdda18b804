// Max and average pooling in one to three dimensions. Every window is clipped to the input when the kernel is
// made, so the microkernels never test a bound. Where indices are wanted, each block of maxima is then looked
// for in its windows, which are still in cache.
#pragma once

#include "kernels/cpu/pool/microkernels.h"
#include "kernels/cpu/tensors.h"
#include "kernels/shapes/pool.h"

namespace temper::cpu {

struct PoolKnobs {
  int64_t rows;    // With one channel: output rows that go through each pass together.
  int64_t unroll;  // With several: vectors of channels worked on together.
  Sharing sharing;
  int64_t prefetch;
};

class Pool {
 public:
  Pool(const PoolShape& shape, const Fusion& fusion, const PoolKnobs& knobs,
       const Microkernels& microkernels);

  int64_t workspace_bytes() const { return workspace_.bytes(); }
  void operator()(const Tensors& tensors) const;

 private:
  int64_t output_rows() const { return shape_.planes * shape_.axes[0].output * shape_.axes[1].output; }
  bool works_in_blocks() const {
    return !bytes_ && (!before_.is_plain() || !after_.is_plain() || shape_.indices != PoolIndices::none);
  }
  void find_indices(const float* x, int64_t x_origin, int64_t row, const float* maxima,
                    int64_t* indices) const;
  Patch input_under(int64_t first_row, int64_t end_row) const;
  PoolBlock block_of(int64_t first_row, int64_t end_row) const;
  void run_rows(const Tensors& tensors, int64_t first_row, int64_t end_row, int64_t slot) const;

  PoolShape shape_;
  PoolKnobs knobs_;
  const PoolMicrokernels* microkernels_;
  std::array<std::vector<PoolWindow>, 3> windows_;
  std::array<std::vector<float>, 3> divisors_;
  Chain before_;
  Chain after_;
  std::optional<DType> bytes_;  // Only if it is a maximum of 8-bit channels, with nothing fused.
  int64_t pitch_ = 0;
  int64_t block_rows_ = 1;  // Output rows that go through the chains at a time.
  Workspace workspace_;
  Workspace::Part padded_rows_;
  Workspace::Part staged_x_;
  Workspace::Part staged_y_;
};

}  // namespace temper::cpu
