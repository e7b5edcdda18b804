// The decompositions, in a file for each kind of op. A new one is a function and a line of its file's table.
// The op also needs a shape function (shapes/) unless its output has the type of its first input.
#pragma once

#include "graph/decompose/graph_builder.h"

namespace temper::graph {

struct Decomposition {
  // Adds the nodes, and gives the outputs: none if the node is to be lowered as it is. Throws CannotInfer,
  // with the reason, for a form that it does not serve. The op's shape function has checked the node, and
  // gave the shape of its first output, which is not empty.
  Symbols (*build)(const NodeContext& node, const Shape& output, GraphBuilder& b);
  // It takes only floats. They are widened to f32 for it, and its results are rounded once, at the end.
  bool is_in_f32 = false;
};

constexpr bool in_f32 = true;

using Decompositions = std::map<std::string, Decomposition, std::less<>>;

Decompositions elementwise_decompositions();
Decompositions movement_decompositions();
Decompositions normalization_decompositions();
Decompositions image_decompositions();
Decompositions sampling_decompositions();
Decompositions product_decompositions();
Decompositions quantization_decompositions();
Decompositions quantized_product_decompositions();
Decompositions quantized_weight_decompositions();
Decompositions nibble_decompositions();
Decompositions recurrent_decompositions();
Decompositions loss_decompositions();
Decompositions attention_decompositions();
Decompositions multi_head_attention_decompositions();
Decompositions group_query_attention_decompositions();
Decompositions fused_layer_decompositions();

// Throws CannotInfer for a node with an input past the first few, or an attribute that is none of these
// words. Ops gain both from release to release, and neither may be passed over.
void check_form(const NodeContext& node, size_t inputs, std::string_view attributes);

bool names_output(const NodeContext& node, size_t output);

// An input of integers, as [batch]. Rejects one with another count of them.
Symbol one_for_each_entry(const NodeContext& node, size_t input, int64_t batch, const GraphBuilder& b);

}  // namespace temper::graph
