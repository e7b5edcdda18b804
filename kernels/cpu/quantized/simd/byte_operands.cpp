// What brings the operands of an 8-bit product into the form that its tiles read.
#include "kernels/cpu/quantized/simd/byte_vectors.h"
#include "kernels/cpu/simd/transpose.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

// Where the columns lie side by side, four rows make a row of words.
void fill_panel_from_rows(const PanelSource& source, int64_t width, uint32_t* words) {
  for (int64_t term = 0; term < source.depth; term += terms_in_word, words += width) {
    Bits rows[terms_in_word] = {};
    TEMPER_UNROLL for (int i = 0; i < terms_in_word; ++i) {
      if (term + i >= source.depth) break;
      rows[i] = load_leading_bytes(source.data + (term + i) * source.depth_stride, source.columns) ^
                in_every_byte(source.flip);
    }
    interleave_bytes(rows);
    TEMPER_UNROLL for (int v = 0; v < max_panel_vectors; ++v) {
      if (v * lanes < width) store(words + v * lanes, rows[v]);
    }
  }
}

// Where the terms do, it is a transposition of words.
void fill_panel_from_columns(const PanelSource& source, int64_t width, uint32_t* words) {
  for (int64_t column = 0; column < width; column += lanes) {
    for (int64_t term = 0; term < source.depth; term += byte_lanes) {
      const int64_t terms = smaller(byte_lanes, source.depth - term);
      uint8_t flips[byte_lanes];
      store(flips, in_every_byte(source.flip));
      const Bits flip = load_leading_bytes(flips, terms);
      float square[lanes * lanes];
      for (int64_t i = 0; i < lanes; ++i) {
        store(square + i * lanes,
              column + i < source.columns
                  ? load_leading_bytes(source.data + (column + i) * source.column_stride + term, terms) ^ flip
                  : Bits{});
      }
      float transposed[lanes * lanes];
      for (int64_t i = 0; i < lanes; i += 4)
        transpose_block<lanes>(square + i, lanes, transposed + i * lanes, lanes);
      for (int64_t i = 0; i * terms_in_word < terms; ++i)
        store(words + (term / terms_in_word + i) * width + column, load(transposed + i * lanes));
    }
  }
}

}  // namespace

void fill_byte_panel(const PanelSource& given, int64_t width, uint32_t* words) {
  const PanelSource source = given;
  source.depth_stride == 1 ? fill_panel_from_columns(source, width, words)
                           : fill_panel_from_rows(source, width, words);
}

void copy_flipped_bytes(const uint8_t* from, int64_t count, uint8_t flip, int64_t x_bytes, void* to) {
  auto* const bytes = static_cast<uint8_t*>(to);
  int64_t at = 0;
  if (x_bytes == 1) {
    for (; at + byte_lanes <= count; at += byte_lanes)
      store(bytes + at, load<Bits>(from + at) ^ in_every_byte(flip));
    if (at < count)
      store_leading_bytes(bytes + at, count - at,
                          load_leading_bytes(from + at, count - at) ^ in_every_byte(flip));
    return;
  }
  using HalfOfBytes = uint8_t __attribute__((vector_size(byte_lanes / 2)));
  for (; at + byte_lanes / 2 <= count; at += byte_lanes / 2)
    store(bytes + 2 * at, __builtin_convertvector(load<HalfOfBytes>(from + at) ^ flip, PairLanes));
  for (; at < count; ++at) store(bytes + 2 * at, static_cast<uint16_t>(from[at] ^ flip));
}

ValueRange range_of_floats(const float* from, int64_t count) {
  constexpr int ways = 4;
  Vec least[ways] = {};
  Vec most[ways] = {};
  for_vectors<ways>(count, [&](int64_t at, int way, auto piece) TEMPER_INLINE {
    const Vec values = piece.load(from + at);
    least[way] = min(values, least[way]);
    most[way] = max(values, most[way]);
  });
  return {-max_lanes(-min(min(least[0], least[1]), min(least[2], least[3]))),
          max_lanes(max(max(most[0], most[1]), max(most[2], most[3])))};
}

void quantize_floats(const float* from, int64_t count, DynamicScale found, uint8_t* to) {
  const Quantizer quantizer(found.scale, found.zero_point, 0, UINT8_MAX);
  int64_t at = 0;
  for (; at + byte_lanes <= count; at += byte_lanes) {
    Mask integers[4];
    TEMPER_UNROLL for (int v = 0; v < 4; ++v) integers[v] = quantizer(load(from + at + v * lanes));
    store(to + at, saturate_to_bytes(integers, Bits{}));
  }
  for (; at < count; at += lanes) {
    const int64_t left = smaller(lanes, count - at);
    const Mask integers = quantizer(load_first(from + at, left));
    store_leading_bytes(to + at, left, saturate_to_bytes({integers, integers, integers, integers}, Bits{}));
  }
}

}  // namespace temper::cpu::TEMPER_ISA
