#include "kernels/cpu/rotary/microkernels.h"
#include "kernels/cpu/simd/loops.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

constexpr int lane_of_partner(int lane) { return lane ^ 1; }
constexpr int lane_of_pair(int lane) { return lane / 2; }

TEMPER_INLINE inline void rotate_halves(const Rotation& rotation, const float* x, const float* cos,
                                        const float* sin, float* y) {
  const int64_t pairs = rotation.rotated / 2;
  const int64_t later = rotation.angle_per_element ? pairs : 0;  // Where the second half's angles start.
  for_vectors<1>(pairs, [&](int64_t at, int /*way*/, auto piece) TEMPER_INLINE {
    const Vec a = piece.load(x + at);
    const Vec b = piece.load(x + pairs + at);
    const Vec first = fma(a, piece.load(cos + at), -b * piece.load(sin + at));
    const Vec second = fma(b, piece.load(cos + later + at), a * piece.load(sin + later + at));
    piece.store(y + at, first);
    piece.store(y + pairs + at, second);
  });
}

TEMPER_INLINE inline void rotate_neighbours(const Rotation& rotation, const float* x, const float* cos,
                                            const float* sin, float* y) {
  const Vec signs = (lane_numbers() & 1) != 0 ? splat(1) : splat(-1);
  for_vectors<1>(rotation.rotated, [&](int64_t at, int /*way*/, auto piece) TEMPER_INLINE {
    const auto angles = [&](const float* from) TEMPER_INLINE {
      if (rotation.angle_per_element) return piece.load(from + at);
      const Vec shared = load_first(from + at / 2, smaller(lanes, rotation.rotated - at) / 2);
      return shuffle<lane_of_pair>(shared, shared);
    };
    const Vec own = piece.load(x + at);
    piece.store(y + at, fma(own, angles(cos), shuffle<lane_of_partner>(own, own) * signs * angles(sin)));
  });
}

template <bool Interleaved>
TEMPER_INLINE inline void rotate_each_row(const RotaryBlock& block) {
  const Rotation& rotation = block.rotation;
  for (int64_t row = 0; row < block.rows; ++row) {
    const float* const x = block.x.data + row * block.x.stride;
    const float* const cos = block.cos.data + row * block.cos.stride;
    const float* const sin = block.sin.data + row * block.sin.stride;
    float* const y = block.y + row * rotation.size;
    Interleaved ? rotate_neighbours(rotation, x, cos, sin, y) : rotate_halves(rotation, x, cos, sin, y);
    for_vectors<1>(rotation.size - rotation.rotated, [&](int64_t at, int /*way*/, auto piece) TEMPER_INLINE {
      piece.store(y + rotation.rotated + at, piece.load(x + rotation.rotated + at));
    });
  }
}

void rotate_rows(const RotaryBlock& given) {
  const RotaryBlock block = given;
  block.rotation.interleaved ? rotate_each_row<true>(block) : rotate_each_row<false>(block);
}

}  // namespace

constexpr RotaryMicrokernels rotary_microkernels{rotate_rows};
extern constinit const FamilyTable rotary_table(rotary_microkernels);

}  // namespace temper::cpu::TEMPER_ISA
