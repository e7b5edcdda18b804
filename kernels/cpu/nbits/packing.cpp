#include "kernels/cpu/nbits/packing.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/cpu/nbits/stored_integers.h"

namespace temper::cpu {
namespace {

constexpr int64_t most_group_lines = 16;

template <class Element>
void copy_strided_parameters(const void* from, int64_t at, int64_t stride, int64_t count, std::byte* to) {
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(to + i * sizeof(Element), static_cast<const Element*>(from) + at + i * stride,
                sizeof(Element));
}

}  // namespace

BlockPacking::BlockPacking(const NbitsShape& shape, const Microkernels& microkernels)
    : w_(shape.w),
      k_(shape.k),
      lanes_(microkernels.lanes),
      table_(&microkernels.of<NbitsMicrokernels>()),
      stored_length_(std::clamp<int64_t>(k_, 1, w_.block_size)),
      stored_blocks_(ceil_div(w_.depth, w_.block_size)),
      parts_(ceil_div(stored_length_, longest_block)) {
  const StoredIntegers integers(nullptr, w_.dtype);
  const bool float_zero_points = w_.has_zero_points && is_float(w_.zero_point_dtype);
  const int64_t length = round_up(ceil_div(stored_length_, parts_), block_round);
  layout_ = {.length = length,
             .blocks = k_ / stored_length_ * parts_ + ceil_div(k_ % stored_length_, length),
             .zero_points_at = lanes_ * size_of(w_.scale_dtype),
             .bits = static_cast<int>(bits_of(w_.dtype)),
             .origin = static_cast<float>(float_zero_points ? integers.added() : integers.middle()),
             .scale_dtype = w_.scale_dtype,
             .zero_point_dtype = float_zero_points ? w_.zero_point_dtype : DType::i8,
             .has_zero_points = w_.has_zero_points,
             .has_float_zero_points = float_zero_points};
  layout_.words_at =
      layout_.zero_points_at + (w_.has_zero_points ? lanes_ * size_of(layout_.zero_point_dtype) : 0);
  layout_.block_bytes = layout_.words_at + lanes_ * length * layout_.bits / 8;
  layout_.group_bytes = layout_.blocks * layout_.block_bytes;
}

BlockPacking::Span BlockPacking::span_of(int64_t block) const {
  const auto [stored_block, part] = divide(block, parts_);
  const int64_t first = stored_block * stored_length_ + part * layout_.length;
  const int64_t end = std::min(k_, (stored_block + 1) * stored_length_);
  return {first, std::min(layout_.length, end - first), stored_block};
}

// Where K comes first, neighbouring groups share cache lines, so several take each block in turn.
void BlockPacking::pack(Inputs inputs, int64_t first, int64_t columns, std::byte* to) const {
  const int64_t together = w_.depth_last ? lanes_ : 4 * cache_line_bytes;
  for (int64_t start = 0; start < columns; start += together) {
    std::byte* const groups = to + bytes(start);
    const int64_t end = std::min(columns, start + together);
    for (int64_t block = 0; block < layout_.blocks; ++block) {
      const Span span = span_of(block);
      std::byte* packed = groups + block * layout_.block_bytes;
      for (int64_t column = start; column < end; column += lanes_, packed += layout_.group_bytes) {
        const Lines lines{first + column, std::min(lanes_, end - column)};
        pack_parameters(inputs, lines, span.stored_block, packed);
        pack_integers(inputs[1], lines, span, packed + layout_.words_at);
      }
    }
  }
}

void BlockPacking::pack_parameters(Inputs inputs, Lines lines, int64_t stored_block, std::byte* block) const {
  if (lines.count < lanes_) std::memset(block, 0, layout_.words_at);
  const int64_t stride = w_.depth_last ? stored_blocks_ : 1;
  const int64_t at = lines.first * stride + stored_block * (w_.depth_last ? 1 : w_.lines);
  const auto copy = [&](const void* from, DType dtype, std::byte* to) {
    dtype == DType::f32 ? copy_strided_parameters<uint32_t>(from, at, stride, lines.count, to)
                        : copy_strided_parameters<uint16_t>(from, at, stride, lines.count, to);
  };
  copy(inputs[2], w_.scale_dtype, block);
  std::byte* const zero_points = block + layout_.zero_points_at;
  if (layout_.has_float_zero_points) {
    copy(inputs[3], w_.zero_point_dtype, zero_points);
  } else if (layout_.has_zero_points) {
    const StoredIntegers stored(inputs[3], w_.dtype);
    for (int64_t line = 0; line < lines.count; ++line)
      zero_points[line] = static_cast<std::byte>(stored[at + line * stride] - stored.middle());
  }
}

// Unless the microkernel can read the block where it lies, it gets a copy that it can.
void BlockPacking::pack_integers(const void* integers, Lines lines, Span span, std::byte* words) const {
  const StoredIntegers stored(integers, w_.dtype);
  const bool is_signed = stored.added() != 0;
  const int bits = layout_.bits;
  const auto* const bytes = static_cast<const std::byte*>(integers);
  const int64_t line_bits = w_.depth * bits;
  if (w_.depth_last && lines.count == lanes_ && (line_bits | span.first * bits) % 32 == 0 &&
      span.first * bits + round_up(layout_.length * bits, 128) <= line_bits) {
    const std::byte* const group = bytes + lines.first * line_bits / 8;
    const bool has_next = lines.first + 2 * lanes_ <= w_.lines;
    return table_->pack_words(layout_,
                              {group + span.first * bits / 8, line_bits / 32, is_signed,
                               group + ((has_next ? line_bits : 0) + span.first * bits) * lanes_ / 8},
                              words);
  }
  const int64_t pitch = round_up(layout_.length * bits / 8, 16);
  alignas(cache_line_bytes) std::array<uint8_t, most_group_lines * longest_block> copy;
  std::fill_n(copy.begin(), lanes_ * pitch, 0);
  const int64_t line_stride = w_.depth_last ? w_.depth : 1;
  const int64_t stride = w_.depth_last ? 1 : w_.lines;
  const int64_t in_byte = 8 / bits;
  for (int64_t k = 0, byte = 0; k < span.count; k += in_byte, ++byte) {
    const bool has_second = in_byte == 2 && k + 1 < span.count;
    int64_t at = lines.first * line_stride + (span.first + k) * stride;
    for (int64_t line = 0; line < lines.count; ++line, at += line_stride)
      copy[line * pitch + byte] = stored.raw(at) | (has_second ? stored.raw(at + stride) << 4 : 0);
  }
  table_->pack_words(layout_, {copy.data(), pitch / 4, is_signed, copy.data()}, words);
}

}  // namespace temper::cpu
