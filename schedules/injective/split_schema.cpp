#include <algorithm>

#include "core/arithmetic.h"
#include "core/error.h"
#include "kernels/reference/injective.h"
#include "schedules/injective/injective.h"
#include "schedules/ops/schema_parts.h"

namespace temper::inline schedules {
namespace {

// A model may have more parts than a workload may have outputs, and then runs them as slices.
constexpr int64_t most_split_parts = 1 << 20;

// All as long as the first, but for those at the end, which get what is left.
Integers even_lengths(int64_t size, int64_t parts) {
  Integers lengths(parts);
  int64_t rest = size;
  for (int64_t& length : lengths) rest -= length = std::min(rest, ceil_div(size, parts));
  return lengths;
}

// The attributes are rewritten to num_outputs wherever that gives the same lengths.
Shape infer_split(Stage& stage) {
  const int64_t axis = settle_axis(stage);
  const TensorType& x = stage.inputs[0];
  const int64_t size = x.shape[axis];
  const int64_t parts = stage.attributes.integer("num_outputs");
  Integers lengths = stage.attributes.integers("split");
  if (lengths.empty() == (parts == 0)) reject("it needs either split or num_outputs, and not both");
  if (lengths.empty()) lengths = even_lengths(size, parts);

  int64_t rest = size;
  stage.outputs.assign(lengths.size(), {x.shape, x.dtype});
  for (size_t i = 0; i < lengths.size() && rest >= 0; ++i) rest -= stage.outputs[i].shape[axis] = lengths[i];
  if (rest != 0) {
    reject("split is {}, but x is {}, so the lengths must add up to {}, the size of axis {}",
           value_text(lengths), x.text(), size, axis);
  }
  const bool is_even = lengths == even_lengths(size, std::ssize(lengths));
  stage.attributes.set("num_outputs", is_even ? int64_t{std::ssize(lengths)} : 0);
  stage.attributes.set("split", is_even ? Integers{} : lengths);
  return stage.output().shape;
}

}  // namespace

void add_split_op(OpTable& ops) {
  Option lengths = integer_list("split", Integers{}, "the length of each part", 0);
  lengths.most = std::numeric_limits<int64_t>::max();
  OpSchema schema =
      movement_schema("split", "x, cut into parts along one axis", "128x2304 axis=1 num_outputs=3",
                      {axis_attribute(0),
                       lengths,
                       {.name = "num_outputs",
                        .fallback = int64_t{0},
                        .help = "in place of split: that many equal parts, or a shorter last one",
                        .least = 0,
                        .most = most_split_parts}},
                      infer_split);
  schema.family = "split";
  schema.outputs.front().arity = Arity::variadic;
  schema.flops = [](const Stage& stage) { return static_cast<double>(stage.inputs[0].elements()); };
  schema.further_reference = [](const Stage& stage, InputData x, size_t output) {
    return reference::movement(split_shape(stage).part(output), x);
  };
  schema.reference = [part = schema.further_reference](const Stage& stage, InputData x) {
    return part(stage, x, 0);
  };
  ops.add(std::move(schema));
}

SplitShape split_shape(const Stage& stage) {
  const int64_t axis = axis_of(stage);
  const AxisShape whole = split_at(stage.inputs[0].shape, axis);
  SplitShape shape{.rows = whole.outer, .widths = Shape(stage.outputs.size())};
  for (size_t i = 0; i < stage.outputs.size(); ++i)
    shape.widths[i] = stage.outputs[i].shape[axis] * whole.inner;
  return shape;
}

}  // namespace temper::inline schedules
