// ONNX's ops on 4-bit elements, which kernels only cast. Reshape and the like need nothing, being views.
#include <cmath>

#include "core/tensor/element.h"
#include "graph/decompose/decompositions.h"

namespace temper::graph {
namespace {

Symbols decompose_nibble_transpose(const NodeContext& node, const Shape& /*output*/, GraphBuilder& b) {
  const DType dtype = node.dtype(0);
  if (bits_of(dtype) != 4) return {};
  return {b.cast(b.add_with("Transpose", {b.cast(b.input(0), DType::i8)}, node.onnx->attributes), dtype)};
}

// ONNX leaves open what a float that is out of range becomes. Its reference gives 0.
Symbols decompose_cast_to_nibbles(const NodeContext& node, const Shape& /*output*/, GraphBuilder& b) {
  const DType to =
      node.has(1) ? node.dtype(1) : dtype_of_code(node.get<int64_t>("to")).value_or(unsupported_dtype);
  if (bits_of(to) != 4 || !is_float(node.dtype(0))) return {};
  const Symbol whole = b.cast(b.input(0), DType::i8);
  const auto bound = [&](double side) { return b.number(round_to(to, side), DType::i8); };
  const Symbol is_in_range =
      b.add("Equal", {whole, b.add("Clip", {whole, bound(-HUGE_VAL), bound(HUGE_VAL)})});
  return {b.cast(b.where(is_in_range, whole, b.number(0, DType::i8)), to)};
}

}  // namespace

Decompositions nibble_decompositions() {
  return {{"Cast", {decompose_cast_to_nibbles}},
          {"CastLike", {decompose_cast_to_nibbles}},
          {"Transpose", {decompose_nibble_transpose}}};
}

}  // namespace temper::graph
