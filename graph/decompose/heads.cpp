#include "graph/decompose/heads.h"

#include "core/error.h"
#include "graph/onnx/dimensions.h"

namespace temper::graph {

Symbol Heads::joined() const {
  return symbol.transposed({0, 2, 1, 3}).reshaped({batch(), length(), count() * size()});
}

Symbol Heads::as(DType dtype) const {
  return type.dtype == dtype ? symbol : symbol.builder->cast(symbol, dtype);
}

Heads split_heads(const Symbol& x, const TensorType& type, int64_t count) {
  const Shape& shape = type.shape;
  if (shape.size() != 3 || count < 1 || shape[2] % count != 0)
    reject("{} is not [batch, length, heads * size] for {} heads", type.text(), count);
  const int64_t size = shape[2] / count;
  return {x.reshaped({shape[0], shape[1], count, size}).transposed({0, 2, 1, 3}),
          {{shape[0], count, shape[1], size}, type.dtype}};
}

Heads split_columns(const Symbol& x, const TensorType& type, int64_t start, int64_t width, int64_t count) {
  TensorType part = type;
  part.shape.back() = width;
  return split_heads(x.sliced(2, start, start + width), part, count);
}

Heads heads_of_input(const NodeContext& node, size_t input, const GraphBuilder& b) {
  if (node.shape(input).size() != 4)
    reject("input {} is {}, but must be [batch, heads, length, size]", input + 1, node.type(input).text());
  return {b.input(input), node.type(input)};
}

void check_past(const Heads& past, const Heads& added) {
  if (past.batch() == added.batch() && past.count() == added.count() && past.size() == added.size() &&
      past.type.dtype == added.type.dtype)
    return;
  reject("the past is {} but the new heads are {}; only their lengths may differ", past.type.text(),
         added.type.text());
}

Heads after_past(const Heads& past, const Heads& added) {
  check_past(past, added);
  Heads present{added.symbol.builder->concat({past.symbol, added.symbol}, 2), added.type};
  present.type.shape[2] = size_sum(past.length(), added.length());
  return present;
}

RotaryAngles angles_at(const NodeContext& node, size_t cos, const Symbol& positions, const Shape& shape,
                       GraphBuilder& b) {
  if (node.shape(cos).size() != 2 || node.type(cos) != node.type(cos + 1)) {
    reject("cos_cache is {} and sin_cache is {}, but they must be matrices of one type",
           node.type(cos).text(), node.type(cos + 1).text());
  }
  return {b.add("Gather", {b.input(cos), positions}),
          b.add("Gather", {b.input(cos + 1), positions}),
          {shape[0], shape[1], node.shape(cos)[1]}};
}

Symbol rotated(const Symbol& x, const TensorType& type, size_t heads_axis, const RotaryAngles& angles,
               bool is_interleaved) {
  const int64_t turned = 2 * angles.shape[2];
  if (turned < 2 || turned > type.shape[3])
    reject("the cosines turn {} elements of a head, which has {}", turned, type.shape[3]);
  Shape shape = angles.shape;
  shape.insert(shape.begin() + static_cast<ptrdiff_t>(heads_axis), 1);
  return x.builder->add("temper.rotary_embedding",
                        {x, angles.cos.reshaped(shape), angles.sin.reshaped(shape)},
                        {{"interleaved", int64_t{is_interleaved}},
                         {"rotary_embedding_dim", turned == type.shape[3] ? 0 : turned}});
}

}  // namespace temper::graph
