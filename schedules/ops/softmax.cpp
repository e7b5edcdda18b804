#include "schedules/ops/builtin_ops.h"

namespace temper {
namespace {

int64_t axis_of(const Stage& stage) {
  return normalised_axis("axis", stage.attributes.integer("axis"), stage.inputs[0]);
}

Shape infer_softmax(Stage& stage) {
  const Shape& shape = stage.inputs[0].shape;
  const int64_t axis = axis_of(stage);
  stage.attributes.set("axis", axis + 1 == std::ssize(shape) ? -1 : axis);
  return shape;
}

}  // namespace

void add_softmax_ops(OpTable& ops) {
  ops.add({.name = "softmax",
           .since_version = 13,
           .family = "softmax",
           .summary = "exp(x) / sum(exp(x)) along one axis",
           .example = "1536x128",
           .inputs = {{"x", "T"}},
           .outputs = {{"y", "T"}},
           .types = {{"T", floats()}},
           .attributes = {{.name = "axis", .fallback = -1, .help = "a negative axis counts from the end"}},
           .infer = infer_softmax,
           // A maximum, a subtraction, an exponential, a sum and a division.
           .flops = [](const Stage& stage) { return 5 * static_cast<double>(stage.output.elements()); },
           .reference = [](const Stage& stage,
                           InputData x) { return reference::softmax(softmax_shape(stage), x[0]); },
           // The integers are large enough that a kernel which doesn't subtract the maximum overflows.
           .test_inputs = {.range = 8, .max_integer = 120},
           .tolerance = {.of_scale = 0x1p-18}});
}

AxisShape softmax_shape(const Stage& stage) {
  const std::span shape(stage.inputs[0].shape);
  const int64_t axis = axis_of(stage);
  return {
      .outer = product(shape.first(axis)), .length = shape[axis], .inner = product(shape.subspan(axis + 1))};
}

}  // namespace temper
