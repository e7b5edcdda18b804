#include "kernels/cpu/nbits/packing.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/cpu/nbits/stored_integers.h"

namespace temper::cpu {
namespace {

constexpr int64_t most_group_lines = 16;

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
  return {first, std::min(layout_.length, end - first)};
}

// Where K comes first, neighbouring groups share cache lines, so several take each block in turn.
void BlockPacking::pack(Inputs inputs, int64_t first, int64_t columns, std::byte* to) const {
  const int64_t together = w_.depth_last ? lanes_ : 4 * cache_line_bytes;
  for (int64_t start = 0; start < columns; start += together) {
    const auto for_each_group = [&, end = std::min(columns, start + together)](const auto& body) {
      std::byte* group = to + bytes(start);
      for (int64_t column = start; column < end; column += lanes_, group += layout_.group_bytes)
        body(Lines{first + column, std::min(lanes_, end - column)}, group);
    };
    int64_t block = 0;
    for_each_group([&](Lines lines, std::byte* group) {
      block = pack_in_place(inputs[1], lines, group);
      pack_parameters(inputs, lines, group);
    });
    for (; block < layout_.blocks; ++block)
      for_each_group([&](Lines lines, std::byte* group) { pack_from_copy(inputs[1], lines, block, group); });
  }
}

void BlockPacking::pack_parameters(Inputs inputs, Lines lines, std::byte* group) const {
  for (int64_t block = 0; lines.count < lanes_ && block < layout_.blocks; ++block)
    std::memset(group + block * layout_.block_bytes, 0, layout_.words_at);
  const int64_t line_stride = w_.depth_last ? stored_blocks_ : 1;
  const int64_t block_stride = w_.depth_last ? 1 : w_.lines;
  // `read` gives the parameter with that index, as it is packed.
  const auto copy = [=, parts = parts_, layout = layout_](int64_t offset, auto read) {
    std::byte* to = group + offset;
    for (int64_t block = 0; block < layout.blocks; ++block, to += layout.block_bytes) {
      const int64_t at = lines.first * line_stride + divide(block, parts).quotient * block_stride;
#pragma GCC unroll 4
      for (int64_t line = 0; line < lines.count; ++line) {
        const auto value = read(at + line * line_stride);
        std::memcpy(to + line * sizeof value, &value, sizeof value);
      }
    }
  };
  const auto copy_floats = [&](int64_t offset, const void* from, DType dtype) {
    dtype == DType::f32 ? copy(offset, [from](int64_t at) { return static_cast<const uint32_t*>(from)[at]; })
                        : copy(offset, [from](int64_t at) { return static_cast<const uint16_t*>(from)[at]; });
  };
  copy_floats(0, inputs[2], w_.scale_dtype);
  if (layout_.has_float_zero_points) {
    copy_floats(layout_.zero_points_at, inputs[3], w_.zero_point_dtype);
  } else if (layout_.has_zero_points) {
    copy(layout_.zero_points_at, [stored = StoredIntegers(inputs[3], w_.dtype)](int64_t at) {
      return static_cast<int8_t>(stored[at] - stored.middle());
    });
  }
}

// Packs the first blocks, as many as the microkernel can read where they lie, and gives their count.
int64_t BlockPacking::pack_in_place(const void* integers, Lines lines, std::byte* group) const {
  const int64_t line_bits = w_.depth * layout_.bits;
  const int64_t block_bits = layout_.length * layout_.bits;
  const int64_t read_bits = round_up(block_bits, 128);
  const bool has_gaps = stored_blocks_ > 1 && stored_length_ != parts_ * layout_.length;
  if (!w_.depth_last || lines.count < lanes_ || line_bits % 32 != 0 || line_bits < read_bits || has_gaps)
    return 0;
  const int64_t count = std::min(layout_.blocks, (line_bits - read_bits) / block_bits + 1);
  const std::byte* const from = static_cast<const std::byte*>(integers) + lines.first * line_bits / 8;
  const std::byte* const next = from + lanes_ * line_bits / 8;
  const bool is_signed = StoredIntegers(integers, w_.dtype).added() != 0;
  table_->pack_words(layout_, {from, line_bits / 32, count, is_signed, next}, group);
  return count;
}

void BlockPacking::pack_from_copy(const void* integers, Lines lines, int64_t block, std::byte* group) const {
  const StoredIntegers stored(integers, w_.dtype);
  const Span span = span_of(block);
  const int64_t pitch = round_up(layout_.length * layout_.bits / 8, 16);
  alignas(cache_line_bytes) std::array<uint8_t, most_group_lines * longest_block> copy;
  std::fill_n(copy.begin(), lanes_ * pitch, 0);
  const int64_t line_stride = w_.depth_last ? w_.depth : 1;
  const int64_t stride = w_.depth_last ? 1 : w_.lines;
  const int64_t in_byte = 8 / layout_.bits;
  for (int64_t k = 0, byte = 0; k < span.count; k += in_byte, ++byte) {
    const bool has_second = in_byte == 2 && k + 1 < span.count;
    int64_t at = lines.first * line_stride + (span.first + k) * stride;
    int64_t line = 0;
    // Where K comes first, a byte of each of two steps has two lines.
    for (; has_second && line_stride == 1 && (at | stride) % 2 == 0 && line + 1 < lines.count;
         line += 2, at += 2) {
      const uint8_t low = static_cast<const uint8_t*>(integers)[at >> 1];
      const uint8_t high = static_cast<const uint8_t*>(integers)[(at + stride) >> 1];
      copy[line * pitch + byte] = (low & 0x0f) | high << 4;
      copy[(line + 1) * pitch + byte] = low >> 4 | (high & 0xf0);
    }
    for (; line < lines.count; ++line, at += line_stride)
      copy[line * pitch + byte] = stored.raw(at) | (has_second ? stored.raw(at + stride) << 4 : 0);
  }
  table_->pack_words(layout_, {copy.data(), pitch / 4, 1, stored.added() != 0, copy.data()},
                     group + block * layout_.block_bytes);
}

}  // namespace temper::cpu
