// The normalisations that are temper's layer_normalization on another shape, or a few elementwise ops.
#include <cmath>

#include "core/error.h"
#include "graph/decompose/decompositions.h"
#include "graph/shapes/shape_functions.h"

namespace temper::graph {
namespace {

// An input that has a value for each channel, in the shape in which it broadcasts to x.
Symbol by_channel(const NodeContext& node, size_t input, GraphBuilder& b) {
  const Shape& x = node.shape(0, 1);
  Shape shape(x.size() - 1, 1);
  if (!shape.empty()) shape.front() = x[1];
  if (node.type(input).elements() != product(shape)) {
    reject("input {} is {}, but must have a value for each channel of {}", input + 1, node.type(input).text(),
           node.type(0).text());
  }
  return b.input(input).reshaped(shape);
}

// A factor and a shift for each channel, which are worked out as the model loads.
Symbols decompose_batch_normalization(const NodeContext& node, const Shape& /*output*/, GraphBuilder& b) {
  if (node.get<int64_t>("training_mode", 0) != 0) throw CannotInfer("it is in training mode");
  if (node.get<int64_t>("spatial", 1) == 0) throw CannotInfer("it has statistics for each pixel");
  const Symbol deviation = (by_channel(node, 4, b) + b.real(node.get<double>("epsilon", 1e-5))).then("Sqrt");
  const Symbol factor = by_channel(node, 1, b) / deviation;
  const Symbol moved_mean = by_channel(node, 3, b) * factor;
  const Symbol shift = by_channel(node, 2, b) - moved_mean;
  return {b.input(0) * factor + shift};
}

// A group is a line. An instance is a group of one channel. In opset 18, the scale is for each group.
Symbols decompose_group_normalization(const NodeContext& node, const Shape& output, GraphBuilder& b) {
  const int64_t channels = node.shape(0, 2)[1];
  const int64_t groups = node.onnx->op == "GroupNormalization" ? node.get<int64_t>("num_groups") : channels;
  if (groups < 1 || channels % groups != 0)
    reject("{} channels can't be cut into {} groups", channels, groups);
  const auto in_groups = [&](size_t input) {
    const bool is_for_groups = node.opset < 21 && node.type(input).elements() == groups;
    return (is_for_groups ? b.input(input) : by_channel(node, input, b))
        .reshaped({groups, is_for_groups ? 1 : channels / groups, 1});
  };
  const Symbol lines =
      b.input(0).reshaped({output[0], groups, channels / groups, product(std::span(output).subspan(2))});
  return {b.add("LayerNormalization", {lines, in_groups(1), in_groups(2)},
                {{"axis", int64_t{2}}, {"epsilon", node.get<double>("epsilon", 1e-5)}})
              .reshaped(output)};
}

// A line is divided by its largest magnitude first, so that its norm can't overflow. One of zeros stays so.
Symbols decompose_lp_normalization(const NodeContext& node, const Shape& /*output*/, GraphBuilder& b) {
  const auto p = node.get<int64_t>("p", 2);
  if (p != 1 && p != 2) reject("p is {}, but must be 1 or 2", p);
  const Integers axes{node.axis(-1)};
  const auto or_one = [&](const Symbol& divisor) {
    return b.where(b.add("Equal", {divisor, b.real(0)}), b.real(1), divisor);
  };
  const Symbol largest = b.input(0).then("Abs").reduced("ReduceMax", axes);
  const Symbol scaled = b.input(0) / or_one(b.where(largest.then("IsInf"), b.real(1), largest));
  return {scaled / or_one(scaled.reduced(p == 1 ? "ReduceL1" : "ReduceL2", axes))};
}

Symbols decompose_mean_variance_normalization(const NodeContext& node, const Shape& /*output*/,
                                              GraphBuilder& b) {
  const Integers axes = axes_or_all(node.get<Integers>("axes", Integers{0, 2, 3}), node.type(0));
  const Symbol centred = b.input(0) - b.input(0).reduced("ReduceMean", axes);
  const Symbol deviation = (centred * centred).reduced("ReduceMean", axes).then("Sqrt");
  return {centred / (deviation + b.real(node.get<double>("epsilon", 1e-9)))};
}

// Its output has the scale's dtype, where temper's has x's.
Symbols decompose_mixed_rms_normalization(const NodeContext& node, const Shape& /*output*/, GraphBuilder& b) {
  if (!node.has(1) || node.dtype(0) == node.dtype(1) || node.onnx->outputs.size() > 1 ||
      !is_float(node.dtype(0)) || !is_float(node.dtype(1)))
    return {};
  b.widen_inputs();
  return {
      b.cast(b.add_with("RMSNormalization", {b.input(0), b.input(1)}, node.onnx->attributes), node.dtype(1))};
}

}  // namespace

Decompositions normalization_decompositions() {
  return {{"BatchNormalization", {decompose_batch_normalization, in_f32}},
          {"GroupNormalization", {decompose_group_normalization}},
          {"InstanceNormalization", {decompose_group_normalization}},
          {"LpNormalization", {decompose_lp_normalization, in_f32}},
          {"MeanVarianceNormalization", {decompose_mean_variance_normalization, in_f32}},
          {"RMSNormalization", {decompose_mixed_rms_normalization}},
          {"SimplifiedLayerNormalization", {decompose_mixed_rms_normalization}}};
}

}  // namespace temper::graph
