// Reductions, and global pooling, which is a reduction over the spatial axes.
#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/tensor/layout.h"
#include "kernels/reference/reduce.h"
#include "schedules/ops/schema_parts.h"
#include "schedules/reduce/reduce.h"

namespace temper::inline schedules {
namespace {

// A function of each term, a way to join the terms, and a function of the result.
struct Reduction {
  const char* name;
  const char* summary;
  Combine combine;
  Function each_term = Function::identity;
  Function last = Function::identity;
  bool mean = false;
};

constexpr std::array<Reduction, 12> reductions{
    {{"reduce_sum", "The sum", Combine::sum},
     {.name = "reduce_mean", .summary = "The mean", .combine = Combine::sum, .mean = true},
     {"reduce_max", "The maximum", Combine::max},
     {"reduce_min", "The minimum", Combine::min},
     {"reduce_prod", "The product", Combine::prod},
     {"reduce_sum_square", "The sum of squares", Combine::sum, Function::square},
     {"reduce_l1", "The sum of magnitudes", Combine::sum, Function::abs},
     {"reduce_l2", "The root of the sum of squares", Combine::sum, Function::square, Function::sqrt},
     {"reduce_log_sum", "The logarithm of the sum", Combine::sum, Function::identity, Function::log},
     {"reduce_log_sum_exp", "The logarithm of the sum of exponentials", Combine::log_sum_exp},
     {.name = "global_average_pool", .summary = "The mean", .combine = Combine::sum, .mean = true},
     {"global_max_pool", "The maximum", Combine::max}}};

std::vector<bool> reduced_axes(const Stage& stage) {
  const TensorType& x = stage.inputs[0];
  if (stage.attributes.has("layout")) return spatial_axes_of(x);
  const Integers& axes = stage.attributes.integers("axes");
  std::vector<bool> reduced(x.shape.size(),
                            axes.empty() && stage.attributes.integer("noop_with_empty_axes") == 0);
  for (const int64_t axis : normalised_axes(axes, x)) reduced[axis] = true;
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
  if (!axes.empty()) stage.attributes.set("noop_with_empty_axes", 0);
  stage.attributes.set("axes", axes.size() == reduced.size() ? Integers{} : axes);
  return reduced_output(stage, stage.attributes.integer("keepdims") == 1);
}

std::vector<Step> step_unless_identity(Function function, int argument) {
  return function == Function::identity ? std::vector<Step>() : std::vector<Step>{{function, {argument}}};
}

// A product's terms lie so near 1 that no order of multiplying them can overflow.
TestInputs reduction_inputs(const Reduction& reduction, const Stage& stage) {
  if (reduction.last == Function::log) return {0.001, 1, 1, 3};
  if (reduction.combine == Combine::log_sum_exp) return {-8, 8, -120, 120};
  if (reduction.combine != Combine::prod) return {};
  const double terms = static_cast<double>(stage.inputs[0].elements() + 1) /
                       static_cast<double>(stage.output().elements() + 1);
  const double spread = std::min(0.5, 50 / terms);
  return {1 - spread, 1 + spread, -1, 1};
}

OpSchema reduction_schema(const Reduction& reduction) {
  OpSchema schema =
      float_op(reduction.name, "reduce", reduction.summary + std::string(" over some axes"),
               "4096x1024 axes=1 keepdims=0", reduction.combine == Combine::log_sum_exp ? 5 : 1);
  schema.attributes = {
      integer_list("axes", Integers{}, "all of them by default; a negative axis counts from the end"),
      zero_or_one("keepdims", 1, "1 keeps each reduced axis, with size 1"),
      zero_or_one("noop_with_empty_axes", 0, "1 makes the default no axes")};
  schema.infer = infer_reduce;
  if (schema.name.starts_with("global")) {
    schema.family = "global_pool";
    schema.summary = reduction.summary + std::string(" of each channel of each image");
    schema.example = "1x2048x7x7";
    schema.attributes = {layout_attribute()};
    schema.infer = [](const Stage& stage) { return reduced_output(stage, true); };
    schema.check_supported = [](const Stage& stage) { check_image(stage.inputs[0]); };
  }
  schema.steps_before = [reduction](const Stage&) { return step_unless_identity(reduction.each_term, 0); };
  schema.steps_after = [reduction](const Stage&) {
    return step_unless_identity(reduction.last, running_value);
  };
  schema.reference = [reduction](const Stage& stage, InputData x) {
    return followed_by(reference::reduce(reduce_shape(stage), reduction.each_term, x[0]),
                       stage.op->steps_after(stage), stage, x);
  };
  schema.test_inputs = [reduction](const Stage& stage, size_t) { return reduction_inputs(reduction, stage); };
  schema.hard_inputs = [reduction](const Stage& stage) {
    HardInputs hard{.joined_axes = reduced_axes(stage), .least_decides = reduction.combine == Combine::min};
    if (reduction.each_term == Function::square) hard.largest = largest_factor;
    return hard;
  };
  if (reduction.last == Function::identity && reduction.combine != Combine::log_sum_exp) {
    schema.tolerance.on_integers = reduction.mean ? rounded_division : 0;
  }
  return schema;
}

}  // namespace

void add_reduce_ops(OpTable& ops) {
  for (const Reduction& reduction : reductions) {
    OpSchema schema = reduction_schema(reduction);
    if (schema.name == "reduce_sum") take_integers(schema, {DType::i32, DType::i64});
    if (schema.name == "reduce_max" || schema.name == "reduce_min")
      take_integers(schema, {DType::i8, DType::u8, DType::i32, DType::i64, DType::boolean});
    ops.add(std::move(schema));
  }
  add_scan_ops(ops);
}

ReduceShape reduce_shape(const Stage& stage) {
  const Reduction& reduction = *std::ranges::find(reductions, stage.op->name, &Reduction::name);
  return {stage.inputs[0].shape, reduced_axes(stage), reduction.combine, reduction.mean};
}

}  // namespace temper::inline schedules
