// Loops that do nothing useful, as fast as the core can.
#include "kernels/cpu/ceilings/microkernels.h"
#include "kernels/cpu/simd/dot_products.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

// A whole line comes with any part of it, but a kernel has to load all its vectors.
TEMPER_INLINE inline void read_line(const float* line) {
  TEMPER_UNROLL for (int v = 0; v < line_floats / lanes; ++v)(void) *
      reinterpret_cast<const volatile Vec*>(line + v * lanes);
}

template <int Inputs, bool Writes, bool Prefetches>
void sweep_lines(const SweepBlock& block) {
  const float* from[Inputs + 1];
  TEMPER_UNROLL for (int i = 0; i < Inputs; ++i) from[i] = block.inputs[i].at;
  float* const to = const_cast<float*>(block.output.at);
  const int64_t end = (Writes ? block.output : block.inputs[0]).lines * line_floats;
  const int64_t ahead = block.prefetch;
#pragma GCC unroll 4
  for (int64_t at = 0; at < end; at += line_floats) {
    TEMPER_UNROLL for (int i = 0; i < Inputs; ++i) {
      if constexpr (Prefetches) prefetch(from[i] + at, ahead);
      read_line(from[i] + at);
    }
    if constexpr (Writes) {
      if constexpr (Prefetches) prefetch(to + at, ahead);
      TEMPER_UNROLL for (int v = 0; v < line_floats / lanes; ++v) store(to + at + v * lanes, splat(1));
    }
  }
}

template <int Inputs = 0>
void sweep_in_lockstep(const SweepBlock& block) {
  if constexpr (Inputs < max_lockstep_inputs) {
    if (block.input_count > Inputs) return sweep_in_lockstep<Inputs + 1>(block);
  }
  if (block.output.lines > 0)
    return block.prefetch != 0 ? sweep_lines<Inputs, true, true>(block)
                               : sweep_lines<Inputs, true, false>(block);
  block.prefetch != 0 ? sweep_lines<Inputs, false, true>(block) : sweep_lines<Inputs, false, false>(block);
}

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

double byte_peak(int64_t steps) {
  constexpr int chains = 12;
  volatile uint32_t unknown = 0x01020304;
  const Bits factor = Bits{} + unknown;
  Bits sums[chains];
  TEMPER_UNROLL for (Bits& sum : sums) sum = Bits{} + unknown;
  for (int64_t step = 0; step < steps; ++step) {
    TEMPER_UNROLL for (Bits& sum : sums) add_byte_products(sum, factor, factor);
  }
  TEMPER_UNROLL for (const Bits& sum : sums) unknown = sum[0];
  return 2.0 * sizeof(Bits) * chains * static_cast<double>(steps);
}

void sweep(SweepBlock& block) {
  if (block.is_lockstep) return sweep_in_lockstep(block);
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
  const auto read = [](const float* line) TEMPER_INLINE { read_line(line); };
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

}  // namespace

constexpr CeilingMicrokernels ceilings_microkernels{peak, byte_peak, sweep};
extern constinit const FamilyTable ceilings_table(ceilings_microkernels);

}  // namespace temper::cpu::TEMPER_ISA
