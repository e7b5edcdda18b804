#include "kernels/cpu/simd/declarations.h"

namespace temper::cpu::TEMPER_ISA {

double peak(int64_t steps) {
  // More independent chains than any core needs: two FMA units times five cycles of latency.
  constexpr int chains = 12;
  volatile float opaque = 0.5F;
  const Vec factor = splat(opaque);
  Vec sums[chains];
  TEMPER_UNROLL for (Vec& sum : sums) sum = splat(opaque);
  for (int64_t step = 0; step < steps; ++step) {
    TEMPER_UNROLL for (Vec& sum : sums) sum = fma(sum, factor, factor);
  }
  TEMPER_UNROLL for (const Vec& sum : sums) opaque = sum_lanes(sum);
  return 2.0 * lanes * chains * static_cast<double>(steps);
}

}  // namespace temper::cpu::TEMPER_ISA
