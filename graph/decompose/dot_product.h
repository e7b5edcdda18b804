// Scaled dot-product attention on heads, which is what each of the attention ops comes down to.
//
// It is temper's `attention` wherever that serves. A window that the op lacks becomes part of the mask. The
// scores are spelt out only for a node that gives them, or that has a softmax of another kind.
#pragma once

#include "graph/decompose/heads.h"

namespace temper::graph {

// In the order of ONNX's qk_matmul_output_mode.
enum class ScoreStep : uint8_t { scaled, capped, masked, normalized };

struct DotProductAttention {
  Heads q, k, v;
  std::optional<double> scale;
  double softcap = 0;

  Symbol mask;  // It broadcasts to the scores, and has a column for each key.
  DType mask_dtype = DType::f32;
  Symbol lengths;  // [batch]: how many keys are valid.

  // How many keys a query sees before and after its own position, or -1 for all. Causal is 0 after.
  int64_t keys_before = -1;
  int64_t keys_after = -1;
  // Of the first query. Without it, the last query is at the last valid key.
  std::optional<int64_t> first_position = 0;

  bool zeroes_masked_rows = false;  // A query that sees no key gives 0, and not NaN.
  DType softmax_dtype = DType::f32;
  Symbol sinks;  // f32, [heads, 1, 1] or a scalar: one more score in each softmax, which has no value.

  Shape scores_shape() const { return {q.batch(), q.count(), q.length(), k.length()}; }

  // Adds a tensor of floats to the mask, which must not be of booleans.
  void add_to_mask(const Symbol& bias, DType dtype);

  // Both have q's dtype, and reject heads that don't go together.
  Heads result() const;
  Symbol scores(ScoreStep step) const;
};

// The node's input as a mask for such scores. Keys past its last column are masked. Rejects one that does not
// broadcast to them.
Symbol padded_mask(const NodeContext& node, size_t input, const Shape& scores, GraphBuilder& b);

// The attribute `scale` of ONNX Runtime's ops, where 0 stands for the default.
std::optional<double> scale_unless_zero(const NodeContext& node);

}  // namespace temper::graph
