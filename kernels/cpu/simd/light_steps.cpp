// Interprets a few light steps on eight vectors at a time. The branches repeat, so they are predicted, and
// reading, arithmetic and writing overlap as they would in a loop compiled for that very chain.
#include "kernels/cpu/simd/declarations.h"
#include "kernels/cpu/simd/evaluate.h"
#include "kernels/cpu/simd/loops.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

// Calls use(v, the input's vector v).
template <int Vectors, class Piece, class Use>
TEMPER_INLINE inline void read(const ElementwiseInput& input, int64_t row, int64_t at, Piece piece,
                               const Use& use) {
  const float* const line = input.data + row * input.row_stride;
  if (input.repeats) {
    const Vec value = splat(*line);
    TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) use(v, value);
  } else {
    const float* const from = opaque(line + at);
    TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) use(v, piece.load(from + v * lanes));
  }
}

template <int Vectors, class Piece>
TEMPER_INLINE inline void run_group(const LightBlock& block, int64_t row, int64_t at, Piece piece) {
  const int64_t element = row * block.columns + at;
  look_ahead<Vectors>(block.ahead, element);
  Vec values[Vectors];
  read<Vectors>(block.start, row, at, piece, [&](int v, Vec x) TEMPER_INLINE { values[v] = x; });
  for (const LightStep* step = block.steps; step != block.steps + block.step_count; ++step) {
#define TEMPER_CASE(name)                                                                           \
  case Function::name:                                                                              \
    read<Vectors>(step->second, row, at, piece, [&](int v, Vec y) TEMPER_INLINE {                   \
      values[v] = evaluate<Function::name>(values[v], y, y, splat(step->alpha), splat(step->beta)); \
    });                                                                                             \
    break;
    switch (step->function) {
      TEMPER_LIGHT_FUNCTIONS(TEMPER_CASE)
      default:
        __builtin_unreachable();
    }
  }
  float* const to = opaque(block.y + element);
  if (block.bypass_cache) {
    TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) store_past_cache(to + v * lanes, values[v]);
  } else {
    TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) piece.store(to + v * lanes, values[v]);
  }
}

}  // namespace

void light_steps(const LightBlock& block) {
  const int64_t columns = block.columns;
  for (int64_t row = 0; row < block.rows; ++row) {
    int64_t at = 0;
    for (; at + 8 * lanes <= columns; at += 8 * lanes) run_group<8>(block, row, at, Full{});
    for (; at + 3 * lanes <= columns; at += 3 * lanes) run_group<3>(block, row, at, Full{});
    for (; at < columns; at += lanes) run_group<1>(block, row, at, Some{smaller(lanes, columns - at)});
  }
}

}  // namespace temper::cpu::TEMPER_ISA
