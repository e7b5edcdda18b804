// Max and average pooling in one to three dimensions. Every window is clipped to the input when the kernel is
// made, so the leaves never test a bound.
#pragma once

#include "kernels/cpu/leaves.h"
#include "kernels/cpu/parallel.h"
#include "kernels/shapes.h"

namespace temper::cpu {

struct PoolKnobs {
  int64_t rows;    // With one channel: output rows that go through each pass together.
  int64_t unroll;  // With several: vectors of channels worked on together.
  Sharing sharing;
};

class Pool {
 public:
  Pool(const PoolShape& shape, const PoolKnobs& knobs, const Leaves& leaves);

  int64_t workspace_bytes() const;
  void operator()(const float* x, float* y, void* workspace) const;

 private:
  PoolShape shape_;
  PoolKnobs knobs_;
  const Leaves* leaves_;
  std::array<std::vector<PoolWindow>, 3> windows_;
  std::array<std::vector<float>, 3> divisors_;
  int64_t pitch_ = 0;
};

}  // namespace temper::cpu
