#include "kernels/gpu/quantized/products.h"

#include "core/arithmetic.h"

namespace temper::gpu::inline codegen {
namespace {

constexpr int64_t word_bytes = 4;

// Of a contiguous operand, once each of its lines is that many words.
MatmulOperand in_words(const MatmulOperand& bytes, int64_t depth, int64_t words) {
  MatmulOperand operand{words, 1, bytes.batch_strides, DType::u32};
  for (int64_t& stride : operand.batch_strides) stride = depth == 0 ? 0 : stride / depth * words;
  return operand;
}

}  // namespace

// K is filled up to whole accesses, and not only words, since the kernels for few rows need those.
Matmul quantized_matmul(const MatmulShape& shape, const QuantizedProduct& product, const Fusion& fusion,
                        bool constant_weights, bool k_varies) {
  const auto all_but_last = [](const Shape& sizes, size_t count) {
    return temper::product(Shape(sizes.begin(), sizes.end() - static_cast<ptrdiff_t>(count)));
  };
  const int64_t depth = round_up(shape.k, tensor_alignment);
  Quantized quantized{product, fusion.before, {all_but_last(fusion.after.shape, 1), 1, {shape.n, shape.n}}};
  if (depth != shape.k || k_varies)
    quantized.reordered = {{all_but_last(fusion.before.shape, 1), 1, {shape.k, shape.k}}, 1, depth};
  const auto w = static_cast<size_t>(product.inputs.w);
  const Rearrangement weights{w,
                              product.w,
                              {.output = {all_but_last(fusion.after.inputs[w].shape, 2), shape.n, shape.k},
                               .strides = {shape.n * shape.k, shape.b.line_stride, shape.b.depth_stride}},
                              depth - shape.k};
  Matmul matmul{.shape = shape,
                .after = fusion.after,
                .constant_weights = constant_weights,
                .rearranged = {weights},
                .quantized = std::move(quantized)};
  matmul.shape.k = depth / word_bytes;
  matmul.shape.a = in_words(shape.a, shape.k, matmul.shape.k);
  matmul.shape.b = in_words(shape.b, shape.k, matmul.shape.k);
  return matmul;
}

Conv quantized_conv(const ConvShape& shape, const QuantizedProduct& product, const Fusion& fusion) {
  return {shape, fusion.after, product.x, product.w,
          Quantized{product, fusion.before, {shape.batch, shape.output_pixels(), shape.y}}};
}

Matmul quantized_implicit_gemm(Conv conv) {
  const ConvShape& shape = conv.shape;
  const int64_t padded = round_up(shape.group_inputs(), word_bytes);
  Quantized quantized = conv.quantized.value();
  if (padded != shape.group_inputs() || !shape.x.are_last())
    quantized.reordered = {{shape.batch, shape.input_pixels(), shape.x}, shape.groups, padded};
  quantized.x_is_b = !has_pixels_as_rows(shape);
  Rearrangement filters = filters_of(conv);
  filters.zeros = padded - shape.group_inputs();

  conv.shape.x.block = conv.shape.x.count = shape.groups * padded / word_bytes;
  conv.x_dtype = conv.w_dtype = DType::u32;
  Matmul matmul = implicit_gemm(conv);
  matmul.shape.product = Product::integers;
  matmul.rearranged = {filters};
  matmul.quantized = std::move(quantized);
  return matmul;
}

}  // namespace temper::gpu::inline codegen
