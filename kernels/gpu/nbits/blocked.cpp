#include "kernels/gpu/nbits/blocked.h"

#include <algorithm>
#include <numeric>

#include "core/arithmetic.h"

namespace temper::gpu::inline codegen {
namespace {

constexpr int64_t longest_scale_run = 128;  // No step along K is longer.

// A block may be longer than a line, and even than an Index can count.
int64_t used_block_size(const BlockedMatrix& matrix) {
  return std::min(matrix.block_size, std::max<int64_t>(matrix.depth, 1));
}

int64_t line_blocks(const BlockedMatrix& matrix) { return ceil_div(matrix.depth, used_block_size(matrix)); }

void write_blocked_matrix(SourceWriter& writer, const BlockedMatrix& matrix, int input) {
  writer.number("integers_input", input);
  writer.number("integer_bits", bits_of(matrix.dtype));
  writer.flag("integers_are_signed", matrix.dtype == DType::i4 || matrix.dtype == DType::i8);
  writer.index("line_length", matrix.depth);
  writer.index("line_blocks", line_blocks(matrix));
  writer.index("block_size", used_block_size(matrix));
  writer.type("Scale", device_type(matrix.scale_dtype));
  writer.type("ZeroPoint", device_type(matrix.zero_point_dtype));
  writer.flag("has_zero_points", matrix.has_zero_points);
  writer.flag("zero_points_are_whole", !is_float(matrix.zero_point_dtype));
  for (const char* file : {"device/nibbles", "nbits/blocked"}) writer.include(file);
}

}  // namespace

std::vector<Rearrangement> depth_last_inputs(const BlockedMatrix& weights) {
  if (weights.depth_last) return {};
  const auto transposed = [&](size_t input, DType dtype, int64_t length) {
    return Rearrangement{input, dtype, {.output = {weights.lines, length}, .strides = {1, weights.lines}}};
  };
  std::vector inputs{transposed(1, weights.dtype, weights.depth),
                     transposed(2, weights.scale_dtype, line_blocks(weights))};
  if (weights.has_zero_points)
    inputs.push_back(transposed(3, weights.zero_point_dtype, line_blocks(weights)));
  return inputs;
}

int64_t scale_run(const BlockedMatrix& matrix) {
  return width_dividing(line_blocks(matrix) > 1 ? matrix.block_size : 0, longest_scale_run);
}

int64_t pieces_aligned(const BlockedMatrix& matrix, int64_t depth) {
  return width_dividing(std::gcd(std::gcd(depth, matrix.depth), scale_run(matrix)),
                        8 * tensor_alignment / bits_of(matrix.dtype));
}

void write_blocked_operand(SourceWriter& writer, const BlockedMatrix& weights, int64_t depth) {
  writer.number("pieces_aligned", pieces_aligned(weights, depth));
  write_blocked_matrix(writer, weights, 1);
  writer.include("nbits/loader");
}

Source gather_quantized(const Platform& platform, const GatherQuantizedShape& shape,
                        const Varying<Program>& after, MapKnobs knobs) {
  SourceWriter writer(platform, after);
  writer.index("lines", shape.table.lines);
  writer.type("Position", device_type(shape.index_dtype));
  write_blocked_matrix(writer, shape.table, 0);
  writer.include("nbits/gather");
  return finish_map(std::move(writer), after, knobs, pieces_aligned(shape.table, shape.table.depth));
}

}  // namespace temper::gpu::inline codegen
