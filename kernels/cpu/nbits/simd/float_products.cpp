// Packed weights as floats: streamed past a few rows, or unpacked into a panel for many.
#include "kernels/cpu/nbits/simd/packed_blocks.h"
#include "kernels/cpu/simd/quantize.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

template <int Width>
constexpr int position_in_word(int k) {
  return Width == 4 ? k % 4 * 2 + k / 4 : k;
}

// Gives integer - origin - zero point, rounded at most once, for the integers of one block.
//
// An integer in the low half of a word is left where it is, as part of the fraction of a float. With the
// right exponent, that float is a power of two plus the integer. So a mask and a subtraction do what would
// take a shift, a mask, a conversion and a subtraction.
template <int Width, bool FloatZeroPoints>
class CentredIntegers {
 public:
  static constexpr int in_word = 32 / Width;

  TEMPER_INLINE void start_block(const BlockLayout& layout, const std::byte* block) {
    Vec whole = splat(layout.origin);
    if constexpr (FloatZeroPoints) {
      zero_points_ = block_zero_points(layout, block);
    } else if (layout.has_zero_points) {
      whole += widened(reinterpret_cast<const int8_t*>(block + layout.zero_points_at));
    }
    TEMPER_UNROLL for (int field = 0; field < in_half; ++field) subtracted_[field] =
        whole + static_cast<float>(1 << (23 - field * Width));
  }

  // Element `k` of a word.
  TEMPER_INLINE Vec at(Bits word, int k) const {
    const int field = position_in_word<Width>(k) % in_half;
    Bits half = (position_in_word<Width>(k) < in_half ? word : word >> 16) | 0xffff0000U;
#if TEMPER_AVX512
    asm("" : "+v"(half));  // Or g++ merges the two masks into an instruction that needs a copy of one.
#endif
    const uint32_t exponent = (127U + 23 - field * Width) << 23;
    const Vec value =
        from_bits(half & (exponent | ((1U << Width) - 1) << field * Width)) - subtracted_[field];
    if constexpr (FloatZeroPoints) return value - zero_points_;
    return value;
  }

 private:
  static constexpr int in_half = in_word / 2;
  Vec subtracted_[in_half];
  Vec zero_points_;
};

// The same for 4-bit integers with no zero points, where a vector can hold all 16 values.
struct LookedUpIntegers {
  static constexpr int in_word = 8;

  TEMPER_INLINE static void start_block(const BlockLayout& /*layout*/, const std::byte* /*block*/) {}

  TEMPER_INLINE static Vec at(Bits word, int k) {
    const Bits index = word >> 4 * position_in_word<4>(k);
#if TEMPER_AVX512
    return _mm512_maskz_permutexvar_ps(first_lanes(lanes), __builtin_bit_cast(__m512i, index),
                                       to_floats(lane_numbers() - 8));
#else
    return to_floats(__builtin_bit_cast(Mask, index & 15U) - 8);
#endif
  }
};

// Calls body(Integers{}) with the class above that suits the layout.
template <class Body>
TEMPER_INLINE inline void with_weight_format(const BlockLayout& layout, const Body& body) {
  if constexpr (lanes == 16) {
    if (layout.bits == 4 && !layout.has_zero_points) return body(LookedUpIntegers{});
  }
  with_constant<4, 8>(layout.bits, [&]<int Width>(Constant<Width>) TEMPER_INLINE {
    layout.has_float_zero_points ? body(CentredIntegers<Width, true>{})
                                 : body(CentredIntegers<Width, false>{});
  });
}

template <int Rows, class Integers>
void stream_float_rows(BlockLayout layout, WeightPiece piece, const ProductRows& rows, StreamsAhead ahead) {
  constexpr int streams = registers >= 32 && Rows == 1 ? max_nbits_streams : 2;
  constexpr int ways = Rows * streams < 4 ? 2 : 1;  // Of adding, so that the FMAs need not wait.
  const auto add_block = [&](auto& sums, Cursors<Rows>& x, Cursors<streams>& w) TEMPER_INLINE {
    Integers integers[streams];
    TEMPER_UNROLL for (int v = 0; v < streams; ++v) integers[v].start_block(layout, w.at[v]);
    prefetch_streams(w, ahead);
    w.advance(layout.words_at);
    Vec unscaled[Rows][streams][ways] = {};
    for (int64_t left = layout.length; left > 0; left -= Integers::in_word) {
      prefetch_streams(w, ahead);
      TEMPER_UNROLL for (int v = 0; v < streams; ++v) {
        const Bits word = load<Bits>(w.at[v]);
        TEMPER_UNROLL for (int k = 0; k < Integers::in_word; ++k) {
          const Vec weights = integers[v].at(word, k);
          TEMPER_UNROLL for (int r = 0; r < Rows; ++r)
              add_product(unscaled[r][v][k % ways], splat(load<float>(x.at[r] + k * sizeof(float))), weights);
        }
      }
      x.advance(Integers::in_word * sizeof(float));
      w.advance(vector_bytes);
    }
    TEMPER_UNROLL for (int v = 0; v < streams; ++v) {
      const Vec scales = block_scales(layout, w.at[v] - layout.block_bytes);
      TEMPER_UNROLL for (int r = 0; r < Rows; ++r) {
        if constexpr (ways == 2) unscaled[r][v][0] += unscaled[r][v][1];
        sums[r][v] = fma(unscaled[r][v][0], scales, sums[r][v]);
      }
    }
  };
  stream_groups<Rows, streams>(layout, piece, rows, add_block);
}

template <class Integers>
void unpack_float_panel(BlockLayout layout, WeightPiece piece, const std::byte* next, float* panel) {
  const int64_t groups = groups_of(piece.columns);
  const int64_t width = groups * lanes;
  const uintptr_t ahead = address_of(next, 0) - address_of(piece.data, 0);
  for (int64_t block = 0; block < piece.blocks; ++block) {
    for (int64_t group = 0; group < groups; ++group) {
      const std::byte* const from = piece.data + group * layout.group_bytes + block * layout.block_bytes;
      Integers integers;
      integers.start_block(layout, from);
      const Vec scales = block_scales(layout, from);
      prefetch_for_later(address_of(from, 0) + ahead);
      float* to = panel + block * layout.length * width + group * lanes;
      for (int64_t at = layout.words_at; at < layout.block_bytes; at += vector_bytes) {
        prefetch_for_later(address_of(from, at) + ahead);
        const Bits word = load<Bits>(from + at);
        TEMPER_UNROLL for (int k = 0; k < Integers::in_word; ++k)
            store(to + k * width, integers.at(word, k) * scales);
        to += Integers::in_word * width;
      }
    }
  }
}

}  // namespace

void stream_block_floats(const BlockLayout& layout, WeightPiece piece, const ProductRows& rows,
                         StreamsAhead ahead) {
  with_weight_format(layout, [&]<class Integers>(const Integers&) {
    with_constant<1, 2, 3, max_nbits_streaming_rows>(rows.rows, [&]<int Rows>(Constant<Rows>) {
      stream_float_rows<Rows, Integers>(layout, piece, rows, ahead);
    });
  });
}

void unpack_block_floats(const BlockLayout& layout, WeightPiece piece, const std::byte* next, float* panel) {
  with_weight_format(layout, [&]<class Integers>(const Integers&) {
    unpack_float_panel<Integers>(layout, piece, next, panel);
  });
}

}  // namespace temper::cpu::TEMPER_ISA
