// Loops that do nothing useful, as fast as the core can.
#include "kernels/cpu/simd/declarations.h"

namespace temper::cpu::TEMPER_ISA {

double peak(int64_t steps) {
  // More independent chains than any core needs: two FMA units times five cycles of latency.
  constexpr int chains = 12;
  volatile float unknown = 0.5F;
  const Vec factor = splat(unknown);
  Vec sums[chains];
  TEMPER_UNROLL for (Vec& sum : sums) sum = splat(unknown);
  for (int64_t step = 0; step < steps; ++step) {
    TEMPER_UNROLL for (Vec& sum : sums) sum = fma(sum, factor, factor);
  }
  TEMPER_UNROLL for (const Vec& sum : sums) unknown = sum_lanes(sum);
  return 2.0 * lanes * chains * static_cast<double>(steps);
}

void sweep(SweepBlock& block) {
  constexpr int vectors = line_floats / lanes;
  const int64_t ahead = block.prefetch;
  bool is_left = true;
  const auto advance = [&](SweepStream& stream, const auto& on_line) TEMPER_INLINE {
    const int64_t lines = smaller(stream.lines, stream.lines_a_round);
    const float* const end = stream.at + lines * line_floats;
#pragma GCC unroll 4
    for (const float* at = stream.at; at != end; at += line_floats) on_line(at);
    stream = {end, stream.lines - lines, stream.lines_a_round};
    is_left = is_left || stream.lines > 0;
  };
  // A whole line comes with any part of it, but a kernel has to load all its vectors.
  const auto read = [](const float* line) TEMPER_INLINE {
    TEMPER_UNROLL for (int v = 0; v < vectors; ++v)(void) *
        reinterpret_cast<const volatile Vec*>(line + v * lanes);
  };
  const auto write_with = [](auto put) {
    return [put](const float* line) TEMPER_INLINE {
      TEMPER_UNROLL for (int v = 0; v < vectors; ++v) put(const_cast<float*>(line) + v * lanes, splat(1));
    };
  };
  while (is_left) {
    is_left = false;
    for (int64_t i = 0; i < block.input_count; ++i) {
      ahead == 0 ? advance(block.inputs[i], read)
                 : advance(block.inputs[i], [&](const float* line) TEMPER_INLINE {
                     prefetch(line, ahead);
                     read(line);
                   });
    }
    block.bypass_cache
        ? advance(block.output, write_with([](float* to, Vec value) { store_past_cache(to, value); }))
        : advance(block.output, write_with([ahead](float* to, Vec value) {
                    if (ahead != 0) prefetch(to, ahead);
                    store(to, value);
                  }));
  }
  if (block.bypass_cache) finish_stores_past_cache();
}

}  // namespace temper::cpu::TEMPER_ISA
