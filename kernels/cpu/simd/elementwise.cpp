#include "kernels/cpu/simd/declarations.h"
#include "kernels/cpu/simd/functions.h"
#include "kernels/cpu/simd/loops.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

// One input along one row. One that repeats is read from a vector of its value, with a step of 0, so that a
// single loop serves every way of broadcasting.
struct Cursor {
  const float* at;
  int64_t step;

  Cursor(const ElementwiseInput& input, int64_t row, float (&repeated)[lanes])
      : at(input.data + row * input.row_stride), step(input.repeats ? 0 : lanes) {
    if (!input.repeats) return;
    store(repeated, splat(*at));
    at = repeated;
  }

  template <class Piece>
  TEMPER_INLINE Vec next(Piece piece) {
    const Vec value = piece.load(at);
    at += step;
    return value;
  }
};

template <class Apply>
TEMPER_INLINE inline void apply_to_rows(const ElementwiseBlock block, const Apply& apply) {
  const Vec alpha = splat(block.alpha);
  const Vec beta = splat(block.beta);
  float repeated[3][lanes];
  for (int64_t row = 0; row < block.rows; ++row) {
    Cursor x(block.inputs[0], row, repeated[0]);
    Cursor y(block.inputs[1], row, repeated[1]);
    Cursor z(block.inputs[2], row, repeated[2]);
    float* const to = block.y + row * block.columns;
    for_vectors<1>(block.columns, [&](int64_t at, int /*way*/, auto piece) TEMPER_INLINE {
      piece.store(to + at, apply(x.next(piece), y.next(piece), z.next(piece), alpha, beta));
    });
  }
}

#define TEMPER_LEAF(name, ...)                                                                          \
  void apply_##name(const ElementwiseBlock& block) {                                                    \
    apply_to_rows(block,                                                                                \
                  [](Vec x, [[maybe_unused]] Vec y, [[maybe_unused]] Vec z, [[maybe_unused]] Vec alpha, \
                     [[maybe_unused]] Vec beta) TEMPER_INLINE { return Vec{__VA_ARGS__}; });            \
  }
TEMPER_FUNCTIONS(TEMPER_LEAF)  // NOLINT(misc-redundant-expression)

#define TEMPER_LEAF_NAME(name, ...) apply_##name,
constexpr ElementwiseLeaf function_leaves[] = {TEMPER_FUNCTIONS(TEMPER_LEAF_NAME)};

}  // namespace

ElementwiseLeaf elementwise_leaf(Function function) { return function_leaves[static_cast<int>(function)]; }

}  // namespace temper::cpu::TEMPER_ISA
