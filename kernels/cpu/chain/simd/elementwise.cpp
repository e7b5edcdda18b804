// One function over a block.
#include "kernels/cpu/chain/simd/evaluate.h"
#include "kernels/cpu/simd/loops.h"
#include "kernels/cpu/simd/quantize.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

// An approximation is a long chain of dependent steps. A core overlaps too few of them by itself, so those of
// several vectors are interleaved.
constexpr int interleaved_vectors = 4;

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

template <Function Kind>
void apply(const ElementwiseBlock& given) {
  const ElementwiseBlock block = given;
  const Vec alpha = splat(block.alpha);
  const Vec beta = splat(block.beta);
  float repeated[4][lanes];
  for (int64_t row = 0; row < block.rows; ++row) {
    Cursor x(block.inputs[0], row, repeated[0]);
    Cursor y(block.inputs[1], row, repeated[1]);
    Cursor z(block.inputs[2], row, repeated[2]);
    Cursor w(block.inputs[3], row, repeated[3]);
    const auto next = [&](auto piece) TEMPER_INLINE {
      return evaluate<Kind>(x.next(piece), y.next(piece), z.next(piece), w.next(piece), alpha, beta);
    };
    int64_t at = row * block.columns;
    const int64_t end = at + block.columns;
    for (; at + interleaved_vectors * lanes <= end; at += interleaved_vectors * lanes) {
      look_ahead<interleaved_vectors>(given.ahead, at);
      Vec values[interleaved_vectors];
      TEMPER_UNROLL for (Vec& value : values) value = next(Full{});
      TEMPER_UNROLL for (int way = 0; way < interleaved_vectors; ++way)
          store(block.y + at + way * lanes, values[way]);
    }
#pragma GCC unroll 1
    for (; at < end; at += lanes) {
      const Some piece{smaller(lanes, end - at)};
      piece.store(block.y + at, next(piece));
    }
  }
}

// A row that has one scale and one zero point needs no division.
void apply_quantize(const ElementwiseBlock& block) {
  const auto& [x, scale, zero_point, unused] = block.inputs;
  if (x.repeats || !scale.repeats || !zero_point.repeats) return apply<Function::quantize>(block);
  for (int64_t row = 0; row < block.rows; ++row) {
    const Quantizer quantizer(scale.data[row * scale.row_stride],
                              zero_point.data[row * zero_point.row_stride], block.alpha, block.beta);
    const float* const from = x.data + row * x.row_stride;
    float* const to = block.y + row * block.columns;
    for_vectors<1>(block.columns, [&](int64_t at, int /*way*/, auto piece) TEMPER_INLINE {
      piece.store(to + at, to_floats(quantizer(piece.load(from + at))));
    });
  }
}

#define TEMPER_MICROKERNEL(name, ...) apply<Function::name>,
constexpr ElementwiseMicrokernel function_microkernels[] = {TEMPER_FUNCTIONS(TEMPER_MICROKERNEL)};

}  // namespace

ElementwiseMicrokernel elementwise_microkernel(Function function) {
  if (function == Function::quantize) return apply_quantize;
  return function_microkernels[static_cast<int>(function)];
}

}  // namespace temper::cpu::TEMPER_ISA
