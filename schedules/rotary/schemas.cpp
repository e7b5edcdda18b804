#include <algorithm>

#include "core/error.h"
#include "kernels/reference/rotary.h"
#include "schedules/matmul/matmul.h"
#include "schedules/ops/schema_parts.h"
#include "schedules/rotary/rotary.h"

namespace temper::inline schedules {
namespace {

int64_t rotated_size(const Stage& stage) {
  const int64_t given = stage.attributes.integer("rotary_embedding_dim");
  return given == 0 ? stage.inputs[0].shape[3] : given;
}

Shape infer_rotary(Stage& stage) {
  for (size_t i = 0; i < stage.inputs.size(); ++i) {
    if (stage.inputs[i].shape.size() != 4)
      reject("{} is {}, but must have 4 axes", stage.operand(i).name, stage.inputs[i].text());
  }
  const TensorType& x = stage.inputs[0];
  const int64_t rotated = rotated_size(stage);
  if (rotated > x.shape[3]) reject("rotary_embedding_dim is {}, but x is only {}", rotated, x.text());
  if (rotated % 2 != 0)
    reject("it would rotate {} elements of each row of x, but they must be pairs", rotated);
  const int64_t angles = stage.inputs[1].shape[3];
  if ((angles != rotated && angles != rotated / 2) || stage.inputs[2].shape[3] != angles) {
    reject("cos is {} and sin is {}, but {} elements are rotated, so their last sizes must both be {} or {}",
           stage.inputs[1].text(), stage.inputs[2].text(), rotated, rotated / 2, rotated);
  }
  for (const size_t input : {1, 2})
    check_broadcasts(stage, input, {x.shape[0], x.shape[1], x.shape[2], angles});
  if (rotated == x.shape[3]) stage.attributes.set("rotary_embedding_dim", int64_t{0});
  settle_strides(stage, 0);
  return stage.inputs[0].shape;
}

// The strides of an input from row to row: 0 along the axes where it has only one.
RowAxes row_strides(const TensorType& type) {
  const Shape all = type.element_strides();
  RowAxes strides{};
  for (size_t axis = 0; axis < strides.size(); ++axis) strides[axis] = type.shape[axis] == 1 ? 0 : all[axis];
  return strides;
}

}  // namespace

void add_rotary_ops(OpTable& ops) {
  ops.add(
      {.name = "rotary_embedding",
       .family = "rotary_embedding",
       .summary =
           "Turns each pair (a, b) in x's rows into (a cos - b sin, b cos + a sin). cos and sin have an "
           "angle for each pair, or for each element",
       .example = "1x9x128x64 1x1x128x32 1x1x128x32",
       .inputs = {{"x", "T"}, {"cos", "A"}, {"sin", "A"}},
       .outputs = {{"y", "T"}},
       .types = {{"T", floats()}, {"A", floats()}},
       .attributes = {zero_or_one("interleaved", 0, "1 pairs neighbours, and 0 an element from each half"),
                      {.name = "rotary_embedding_dim",
                       .fallback = 0,
                       .help = "how many of a row's first elements are rotated; 0 for all",
                       .least = 0},
                      integer_list("x_strides", Integers{}, "in elements, if x is a view", 1)},
       .infer = infer_rotary,
       .flops = [](const Stage& stage) { return 3 * static_cast<double>(stage.output().elements()); },
       .reference = [](const Stage& stage,
                       InputData inputs) { return reference::rotary_embedding(rotary_shape(stage), inputs); },
       .hard_inputs = [](const Stage&) { return HardInputs{.largest = largest_factor}; },
       .tolerance = {.on_integers = 0}});
}

RotaryShape rotary_shape(const Stage& stage) {
  const Shape& sizes = stage.inputs[0].shape;
  const int64_t rotated = rotated_size(stage);
  RotaryShape shape{.rows = {1, 1, 1},
                    .strides = std::vector<RowAxes>(stage.inputs.size()),
                    .rotation = {.size = sizes[3],
                                 .rotated = rotated,
                                 .interleaved = stage.attributes.integer("interleaved") == 1,
                                 .angle_per_element = stage.inputs[1].shape[3] == rotated}};
  const std::array given{row_strides(stage.inputs[0]), row_strides(stage.inputs[1]),
                         row_strides(stage.inputs[2])};
  size_t merged = shape.rows.size();  // The outermost axis so far.
  for (size_t axis = shape.rows.size(); axis-- > 0;) {
    if (sizes[axis] == 1) continue;
    bool continues = merged < shape.rows.size();
    for (size_t i = 0; continues && i < given.size(); ++i)
      continues = given[i][axis] == shape.strides[i][merged] * shape.rows[merged];
    if (!continues) {
      --merged;
      for (size_t i = 0; i < given.size(); ++i) shape.strides[i][merged] = given[i][axis];
    }
    shape.rows[merged] *= sizes[axis];
  }
  return shape;
}

}  // namespace temper::inline schedules
