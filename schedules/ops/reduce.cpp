// Reductions, and global pooling, which is a reduction over the spatial axes.
#include <algorithm>

#include "core/error.h"
#include "schedules/ops/builtin_ops.h"

namespace temper {
namespace {

std::vector<bool> reduced_axes(const Stage& stage) {
  const TensorType& x = stage.inputs[0];
  if (stage.attributes.has("layout")) {
    std::vector<bool> spatial(x.shape.size(), true);
    spatial[0] = spatial[stage.attributes.word("layout") == "NCHW" ? 1 : x.shape.size() - 1] = false;
    return spatial;
  }
  const Integers& axes = stage.attributes.integers("axes");
  std::vector<bool> reduced(x.shape.size(), axes.empty());
  for (const int64_t axis : axes) {
    const int64_t index = normalised_axis("axes", axis, x);
    if (reduced[index]) reject("axes is {}, which names axis {} twice", value_text(axes), index);
    reduced[index] = true;
  }
  return reduced;
}

Shape reduced_output(const Stage& stage, bool keep_dims) {
  const std::vector<bool> reduced = reduced_axes(stage);
  Shape output;
  for (size_t axis = 0; axis < reduced.size(); ++axis) {
    if (!reduced[axis] || keep_dims) output.push_back(reduced[axis] ? 1 : stage.inputs[0].shape[axis]);
  }
  return output;
}

Shape infer_reduce(Stage& stage) {
  const std::vector<bool> reduced = reduced_axes(stage);
  Integers axes;
  for (int64_t axis = 0; axis < std::ssize(reduced); ++axis) {
    if (reduced[axis]) axes.push_back(axis);
  }
  stage.attributes.set("axes", axes.size() == reduced.size() ? Integers{} : axes);
  return reduced_output(stage, stage.attributes.integer("keepdims") == 1);
}

Shape infer_global_pool(const Stage& stage) {
  check_image(stage);
  return reduced_output(stage, true);
}

OpSchema reduction(std::string name, std::string summary, double tolerance_on_integers) {
  return {.name = std::move(name),
          .family = "reduce",
          .summary = std::move(summary),
          .example = "4096x1024 axes=1 keepdims=0",
          .inputs = {{"x", "T"}},
          .outputs = {{"y", "T"}},
          .types = {{"T", floats()}},
          .attributes = {{.name = "axes",
                          .kind = Option::Kind::integers,
                          .fallback = Integers{},
                          .help = "all of them by default; a negative axis counts from the end"},
                         zero_or_one("keepdims", 1, "1 keeps each reduced axis, with size 1")},
          .infer = infer_reduce,
          .flops = [](const Stage& stage) { return static_cast<double>(stage.inputs[0].elements()); },
          .reference = [](const Stage& stage,
                          InputData x) { return reference::reduce(reduce_shape(stage), x[0]); },
          .tolerance = {.on_integers = tolerance_on_integers}};
}

OpSchema global_average_pool_schema() {
  OpSchema schema =
      reduction("global_average_pool", "The mean of each channel of each image", rounded_division);
  schema.family = "global_pool";
  schema.example = "1x2048x7x7";
  schema.attributes = {layout_attribute()};
  schema.infer = infer_global_pool;
  return schema;
}

}  // namespace

void add_reduce_ops(OpTable& ops) {
  ops.add(reduction("reduce_sum", "The sum over some axes", 0));
  ops.add(reduction("reduce_mean", "The mean over some axes", rounded_division));
  ops.add(global_average_pool_schema());
}

ReduceShape reduce_shape(const Stage& stage) {
  return {
      .input = stage.inputs[0].shape, .reduced = reduced_axes(stage), .mean = stage.op->name != "reduce_sum"};
}

}  // namespace temper
