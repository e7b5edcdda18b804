// What the elementwise microkernels share.
#pragma once

#include "kernels/cpu/chain/microkernels.h"
#include "kernels/cpu/simd/functions.h"

namespace temper::cpu::TEMPER_ISA {

template <Function>
Vec evaluate(Vec x, Vec y, Vec z, Vec w, Vec alpha, Vec beta);

#define TEMPER_EVALUATE(name, ...)                                                                         \
  template <>                                                                                              \
  TEMPER_INLINE inline Vec evaluate<Function::name>(Vec x, [[maybe_unused]] Vec y, [[maybe_unused]] Vec z, \
                                                    [[maybe_unused]] Vec w, [[maybe_unused]] Vec alpha,    \
                                                    [[maybe_unused]] Vec beta) {                           \
    return __VA_ARGS__;                                                                                    \
  }
TEMPER_FUNCTIONS(TEMPER_EVALUATE)  // NOLINT(misc-redundant-expression)
#undef TEMPER_EVALUATE

// For that many vectors from element `at` of the block.
template <int Vectors>
TEMPER_INLINE inline void look_ahead(const Ahead& ahead, int64_t at) {
  TEMPER_UNROLL for (int i = 0; i < max_ahead_streams; ++i) {
    if (i >= ahead.count) return;
    prefetch_vectors<Vectors>(ahead.streams[i], at + ahead.distance);
  }
}

}  // namespace temper::cpu::TEMPER_ISA
