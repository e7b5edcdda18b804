// Interprets a few light steps on eight vectors at a time. The branches repeat, so they are predicted, and
// reading, arithmetic and writing overlap as they would in a loop compiled for that very chain.
#include "kernels/cpu/chain/simd/evaluate.h"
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
TEMPER_INLINE inline void run_group(const LightBlock& block, const Ahead& ahead, bool bypass, int64_t row,
                                    int64_t at, Piece piece) {
  const int64_t element = row * block.columns + at;
  look_ahead<Vectors>(ahead, element);
  Vec values[Vectors];
  read<Vectors>(block.start, row, at, piece, [&](int v, Vec x) TEMPER_INLINE { values[v] = x; });
  for (const LightStep* step = block.steps; step != block.steps + block.step_count; ++step) {
#define TEMPER_CASE(name)                                                                              \
  case Function::name:                                                                                 \
    read<Vectors>(step->second, row, at, piece, [&](int v, Vec y) TEMPER_INLINE {                      \
      values[v] = evaluate<Function::name>(values[v], y, y, y, splat(step->alpha), splat(step->beta)); \
    });                                                                                                \
    break;
    switch (step->function) {
      TEMPER_LIGHT_FUNCTIONS(TEMPER_CASE)
      default:
        __builtin_unreachable();
    }
  }
  float* const to = opaque(block.y + element);
  if (bypass) {
    TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) store_past_cache(to + v * lanes, values[v]);
  } else {
    TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) piece.store(to + v * lanes, values[v]);
  }
}

// Columns [first, end) of rows [row, end_row).
void run_rectangle(const LightBlock& block, const Ahead& ahead, bool bypass, int64_t row, int64_t end_row,
                   int64_t first, int64_t end) {
  for (; row < end_row; ++row) {
    int64_t at = first;
    for (; at + 8 * lanes <= end; at += 8 * lanes) run_group<8>(block, ahead, bypass, row, at, Full{});
    for (; at + 3 * lanes <= end; at += 3 * lanes) run_group<3>(block, ahead, bypass, row, at, Full{});
    for (; at < end; at += lanes) run_group<1>(block, ahead, bypass, row, at, Some{smaller(lanes, end - at)});
  }
}

// The two halves take turns: of the rows, or of the only row.
void run_mixed(const LightBlock& block) {
  constexpr int64_t turn = 8 * line_floats;
  Ahead of_inputs = block.ahead;
  if (of_inputs.count > 0) --of_inputs.count;
  const bool by_rows = block.rows > 1;
  const int64_t rows = by_rows ? block.rows / 2 : 1;
  const int64_t columns = by_rows ? block.columns : block.columns / (2 * turn) * turn;
  const int64_t down = by_rows ? rows : 0;
  const int64_t across = by_rows ? 0 : columns;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t at = 0; at < columns; at += turn) {
      const int64_t end = smaller(at + turn, columns);
      run_rectangle(block, of_inputs, true, row, row + 1, at, end);
      run_rectangle(block, block.ahead, false, row + down, row + down + 1, at + across, end + across);
    }
  }
  run_rectangle(block, block.ahead, false, 2 * down, block.rows, 2 * across, block.columns);
}

}  // namespace

void light_steps(const LightBlock& block) {
  if (block.store == Store::mixed) return run_mixed(block);
  run_rectangle(block, block.ahead, block.store == Store::bypass, 0, block.rows, 0, block.columns);
}

}  // namespace temper::cpu::TEMPER_ISA
