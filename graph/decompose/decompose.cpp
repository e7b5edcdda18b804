#include "graph/decompose/decompose.h"

#include <algorithm>

#include "core/error.h"
#include "graph/decompose/decompositions.h"
#include "graph/shapes/shape_functions.h"

namespace temper::graph {
namespace {

const Decompositions& all_decompositions() {
  static const Decompositions all = [] {
    Decompositions merged;
    for (const auto some :
         {elementwise_decompositions, movement_decompositions, normalization_decompositions,
          image_decompositions, sampling_decompositions, product_decompositions, recurrent_decompositions,
          loss_decompositions, quantization_decompositions, quantized_product_decompositions,
          quantized_weight_decompositions, nibble_decompositions, attention_decompositions,
          multi_head_attention_decompositions, group_query_attention_decompositions,
          fused_layer_decompositions})
      merged.merge(some());
    return merged;
  }();
  return all;
}

std::optional<Graph> parts_of(const NodeContext& node, const Decomposition& decomposition,
                              int64_t most_nodes) {
  const ShapeFunction function = find_shape_function(node.onnx->op);
  const TensorType output = (function != nullptr ? function(node) : same_type(node)).outputs.front();
  // For a Pad that is the input's type, and the border of an empty input is not empty.
  const int64_t least_size = node.onnx->op == "Pad" ? 0 : 1;
  if (output.shape.size() > max_rank ||
      std::ranges::any_of(output.shape, [&](int64_t size) { return size < least_size; }))
    return std::nullopt;
  check_size(output);
  if (decomposition.is_in_f32 && !is_float(node.dtype(0))) throw CannotInfer("temper runs it only on floats");
  GraphBuilder builder(node, most_nodes);
  if (decomposition.is_in_f32) builder.widen_inputs();
  Symbols results = decomposition.build(node, output.shape, builder);
  if (results.empty()) return std::nullopt;
  for (Symbol& result : results) {
    if (decomposition.is_in_f32 && node.dtype(0) != DType::f32) result = builder.cast(result, node.dtype(0));
  }
  return std::move(builder).finish(results);
}

}  // namespace

bool has_decomposition(std::string_view op) { return all_decompositions().contains(op); }

Decomposed decompose(const NodeContext& node, int64_t most_nodes) {
  const auto found = all_decompositions().find(node.onnx->op);
  if (found == all_decompositions().end() || node.onnx->outputs.empty()) return {};
  for (const TensorInfo* input : node.inputs) {
    if (input != nullptr && !input->type) return {};
  }
  try {
    for (const TensorInfo* input : node.inputs) {
      if (input != nullptr && input->type->dtype == unsupported_dtype)
        throw CannotInfer("it works on a dtype that temper lacks");
    }
    return {parts_of(node, found->second, most_nodes)};
  } catch (const CannotInfer& error) {
    return {.reason = error.what()};
  }
}

}  // namespace temper::graph
