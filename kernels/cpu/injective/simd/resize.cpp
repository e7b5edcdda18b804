#include "kernels/cpu/injective/microkernels.h"
#include "kernels/cpu/injective/simd/byte_table.h"
#include "kernels/cpu/simd/copies.h"
#include "kernels/cpu/simd/loops.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

// Sums start from -0, which changes no term. They are of products, and not a + w (b - a), so that equal
// infinities stay infinite.
void blend_resized_rows(const BlendBlock& block) {
  with_constant<1, 2, 3, 4>(block.count, [&]<int Count>(Constant<Count>) TEMPER_INLINE {
    const float* rows[Count];
    Vec weights[Count];
    TEMPER_UNROLL for (int i = 0; i < Count; ++i) {
      rows[i] = block.rows[i];
      weights[i] = splat(block.weights[i]);
    }
    float* const y = block.y;
    const bool accumulates = block.accumulates;
    for_vectors<1>(block.width, [&](int64_t at, int /*way*/, auto piece) TEMPER_INLINE {
      Vec sum = accumulates ? piece.load(y + at) : splat(-0.0F);
      TEMPER_UNROLL for (int i = 0; i < Count; ++i) sum = fma(piece.load(rows[i] + at), weights[i], sum);
      piece.store(y + at, sum);
    });
  });
}

TEMPER_INLINE inline Vec picked_lanes(const float* from, const int32_t* offsets) {
  Vec picked{};
  TEMPER_UNROLL for (int lane = 0; lane < lanes; ++lane) picked[lane] = from[offsets[lane]];
  return picked;
}

template <bool Copies>
TEMPER_INLINE inline void sample_resized_row(const SampleBlock& block, const float* row, float* y) {
  for_vectors<1>(block.width, [&](int64_t at, int /*way*/, auto piece) TEMPER_INLINE {
    const auto weighted_sum = [&](const auto& pick) TEMPER_INLINE {
      if constexpr (Copies) return pick(block.offsets + at);
      Vec sum = splat(-0.0F);
      for (int64_t i = at * block.taps; i < (at + lanes) * block.taps; i += lanes) {
        const Vec weight = load(block.weights + i);
        sum = weight != 0 ? fma(pick(block.offsets + i), weight, sum) : sum;
      }
      return sum;
    };
    const SampledSpan span = block.spans[static_cast<uint64_t>(at) / lanes];
    const float* const x = row + span.first;
#ifndef __clang__  // It has no shuffle by indices that come at run time.
    // Unless the row shrinks to under half, a span fits in one register or two.
    if (span.count <= lanes) {
      const Vec only = load_first(x, span.count);
      return piece.store(y + at, weighted_sum([&](const int32_t* offsets) TEMPER_INLINE {
                           return __builtin_shuffle(only, load<Mask>(offsets));
                         }));
    }
    if (span.count <= 2 * lanes) {
      const Vec low = load(x);
      const Vec high = load_first(x + lanes, span.count - lanes);
      return piece.store(y + at, weighted_sum([&](const int32_t* offsets) TEMPER_INLINE {
                           return __builtin_shuffle(low, high, load<Mask>(offsets));
                         }));
    }
#endif
    piece.store(y + at,
                weighted_sum([&](const int32_t* offsets) TEMPER_INLINE { return picked_lanes(x, offsets); }));
  });
}

void sample_resized_rows(const SampleBlock& given) {
  const SampleBlock block = given;
  for (int64_t row = 0; row < block.rows; ++row) {
    const float* const x = block.x + block.starts[row];
    float* const y = block.y + row * block.width;
    block.weights == nullptr ? sample_resized_row<true>(block, x, y) : sample_resized_row<false>(block, x, y);
  }
}

}  // namespace

constexpr InjectiveMicrokernels injective_microkernels{blend_resized_rows, sample_resized_rows, copy_floats,
                                                       transpose_floats, look_up_bytes};
extern constinit const FamilyTable injective_table(injective_microkernels);

}  // namespace temper::cpu::TEMPER_ISA
