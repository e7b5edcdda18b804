// Line ops that give integers: arg_max, arg_min and binarize.
#include "kernels/cpu/rowwise/microkernels.h"
#include "kernels/cpu/simd/loops.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

// Positions are 32 bits in a vector, so a line is taken in stretches.
constexpr int64_t max_stretch = int64_t{1} << 30;

// A key that orders as the floats do for arg_max: -0 equals 0, and a NaN beats any number.
template <bool Least>
TEMPER_INLINE inline Mask key_of(Vec x) {
  const Mask bits = __builtin_bit_cast(Mask, Least ? -x : x);
  const Mask size = bits & INT32_MAX;
  return size > 0x7f800000 ? Mask{} + INT32_MAX : (bits < 0 ? -size : size);
}

// The best so far in each lane.
struct Leaders {
  Mask keys = Mask{} + INT32_MIN;
  Mask positions{};

  TEMPER_INLINE void meet(Mask key, Mask position, bool last_of_equals) {
    const Mask wins = last_of_equals ? key >= keys : key > keys;
    keys = wins ? key : keys;
    positions = wins ? position : positions;
  }
};

struct Leader {
  int32_t key = INT32_MIN;
  int64_t position = 0;

  void meet(int32_t other_key, int64_t other_position, bool last_of_equals) {
    if (other_key > key || (other_key == key && (other_position > position) == last_of_equals))
      *this = {other_key, other_position};
  }
};

template <bool Least>
void arg_rows(const LineBlock& block) {
  const bool last = block.last_of_equals;
  for (int64_t row = 0; row < block.lines; ++row) {
    Leader best;
    for (int64_t start = 0; start < block.length; start += max_stretch) {
      const float* const x = block.x + row * block.stride + start;
      const int64_t length = smaller(max_stretch, block.length - start);
      Leaders leaders;
      for_vectors<1>(length, [&](int64_t at, int /*way*/, auto piece) TEMPER_INLINE {
        const Mask positions = lane_numbers() + static_cast<int32_t>(at);
        const Mask keys = key_of<Least>(piece.load(x + at));
        leaders.meet(positions < static_cast<int32_t>(length) ? keys : Mask{} + INT32_MIN, positions, last);
      });
      for (int lane = 0; lane < lanes; ++lane)
        best.meet(leaders.keys[lane], start + leaders.positions[lane], last);
    }
    static_cast<int64_t*>(block.integers)[row] = best.position;
  }
}

template <bool Least>
void arg_columns(const LineBlock& block) {
  const bool last = block.last_of_equals;
  for_vectors<1>(block.lines, [&](int64_t column, int /*way*/, auto piece) TEMPER_INLINE {
    Leader best[lanes];
    for (int64_t start = 0; start < block.length; start += max_stretch) {
      Leaders leaders;
      for (int32_t row = 0; row < smaller(max_stretch, block.length - start); ++row) {
        leaders.meet(key_of<Least>(piece.load(block.x + (start + row) * block.stride + column)), Mask{} + row,
                     last);
      }
      for (int lane = 0; lane < lanes; ++lane)
        best[lane].meet(leaders.keys[lane], start + leaders.positions[lane], last);
    }
    for (int64_t lane = 0; lane < smaller(lanes, block.lines - column); ++lane) {
      static_cast<int64_t*>(block.integers)[column + lane] = best[lane].position;
    }
  });
}

// The first element is the top bit.
void binarize_rows(const LineBlock& block) {
  const Bits first_bits = (Bits{} + 0x80000000U) >> __builtin_bit_cast(Bits, lane_numbers());
  for (int64_t row = 0; row < block.lines; ++row) {
    for (int64_t word = 0; word < block.length / 32; ++word) {
      const float* const x = block.x + row * block.stride + 32 * word;
      Bits bits{};
      TEMPER_UNROLL for (int at = 0; at < 32; at += lanes) bits |=
          load(x + at) >= 0 ? first_bits >> at : Bits{};
      uint32_t all = 0;
      for (int lane = 0; lane < lanes; ++lane) all |= bits[lane];
      static_cast<uint32_t*>(block.integers)[row * block.y_stride + word] = all;
    }
  }
}

void binarize_columns(const LineBlock& block) {
  for (int64_t word = 0; word < block.length / 32; ++word) {
    for_vectors<1>(block.lines, [&](int64_t column, int /*way*/, auto piece) TEMPER_INLINE {
      Bits bits{};
      for (int64_t row = 32 * word; row < 32 * (word + 1); ++row) {
        bits = bits << 1 | (piece.load(block.x + row * block.stride + column) >= 0 ? Bits{} + 1 : Bits{});
      }
      __builtin_memcpy(static_cast<uint32_t*>(block.integers) + word * block.y_stride + column, &bits,
                       smaller(lanes, block.lines - column) * sizeof(uint32_t));
    });
  }
}

}  // namespace

LineMicrokernels index_microkernels(LineOp op) {
  if (op == LineOp::binarize) return {binarize_rows, binarize_columns};
  return op == LineOp::arg_min ? LineMicrokernels{arg_rows<true>, arg_columns<true>}
                               : LineMicrokernels{arg_rows<false>, arg_columns<false>};
}

}  // namespace temper::cpu::TEMPER_ISA
