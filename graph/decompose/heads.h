// The queries, keys or values of an attention op, as the decompositions of those ops hand them around.
//
// Heads are split and joined by plain Reshape, Slice and Transpose nodes, which fusion turns into strides.
#pragma once

#include "graph/decompose/graph_builder.h"

namespace temper::graph {

struct Heads {
  Symbol symbol;
  TensorType type;  // [batch, count, length, size]

  int64_t batch() const { return type.shape[0]; }
  int64_t count() const { return type.shape[1]; }
  int64_t length() const { return type.shape[2]; }
  int64_t size() const { return type.shape[3]; }

  // As [batch, length, count * size].
  Symbol joined() const;

  Symbol as(DType dtype) const;
};

// Of a tensor of [batch, length, count * size]. Rejects any other.
Heads split_heads(const Symbol& x, const TensorType& type, int64_t count);

// The same for a tensor that has several projections side by side, of which this one has `width` columns.
Heads split_columns(const Symbol& x, const TensorType& type, int64_t start, int64_t width, int64_t count);

// An input that is [batch, count, length, size] already. Rejects any other.
Heads heads_of_input(const NodeContext& node, size_t input, const GraphBuilder& b);

// Rejects a past that differs from the new heads in more than its length.
void check_past(const Heads& past, const Heads& added);

// A growing cache, in the form in which an executor appends to it in place.
Heads after_past(const Heads& past, const Heads& added);

// The cosines and sines of a rotary embedding.
struct RotaryAngles {
  Symbol cos, sin;
  Shape shape;  // [batch or 1, length, half of the rotated size]
};

// Looks them up in the node's input `cos` and the one after it. `positions` is [batch or 1, length].
RotaryAngles angles_at(const NodeContext& node, size_t cos, const Symbol& positions, const Shape& shape,
                       GraphBuilder& b);

// `x` has 4 axes, and `heads_axis` is the one of its middle two that is not the length.
Symbol rotated(const Symbol& x, const TensorType& type, size_t heads_axis, const RotaryAngles& angles,
               bool is_interleaved);

}  // namespace temper::graph
