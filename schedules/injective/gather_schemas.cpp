// The ops that take the elements which indices name: gather, gather_elements and gather_nd.
#include <algorithm>
#include <limits>

#include "core/error.h"
#include "core/tensor/element.h"
#include "kernels/cpu/injective/movement.h"
#include "schedules/injective/injective.h"
#include "schedules/ops/schema_parts.h"

namespace temper::inline schedules {
namespace {

// The axes of x from `first` on, `count` of them, get their positions from the indices.
struct IndexedAxes {
  int64_t first;
  int64_t count;
};

// scatter_nd has none.
int64_t batch_dims_of(const Stage& stage) {
  return stage.attributes.has("batch_dims") ? stage.attributes.integer("batch_dims") : 0;
}

IndexedAxes indexed_axes(const Stage& stage) {
  if (stage.attributes.has("axis")) return {axis_of(stage), 1};
  return {batch_dims_of(stage), stage.inputs[1].shape.back()};
}

void check_has_elements_to_take(const Stage& stage) {
  const auto [first, count] = indexed_axes(stage);
  for (int64_t axis = first; axis < first + count; ++axis) {
    if (stage.inputs[0].shape[axis] == 0 && stage.inputs[1].elements() > 0)
      reject("x is {}, so axis {} has no element to take", stage.inputs[0].text(), axis);
  }
}

Shape infer_gather(Stage& stage) {
  const int64_t axis = settle_axis(stage);
  check_has_elements_to_take(stage);
  const Shape& indices = stage.inputs[1].shape;
  Shape output = stage.inputs[0].shape;
  output.insert(output.erase(output.begin() + axis), indices.begin(), indices.end());
  return output;
}

Shape infer_gather_elements(Stage& stage) {
  const int64_t axis = settle_axis(stage);
  const Shape& indices = stage.inputs[1].shape;
  Shape most = stage.inputs[0].shape;
  most[axis] = std::numeric_limits<int64_t>::max();
  if (!std::ranges::equal(indices, most, std::less_equal<>())) {
    reject("x is {} but indices is {}; it must have as many axes, and be no larger except along axis {}",
           stage.inputs[0].text(), stage.inputs[1].text(), axis);
  }
  check_has_elements_to_take(stage);
  return indices;
}

Shape infer_gather_nd(Stage& stage) {
  const Shape& x = stage.inputs[0].shape;
  Shape output = stage.inputs[1].shape;
  const int64_t batch = batch_dims_of(stage);
  if (batch >= std::ssize(output) || output.back() < 1 || output.back() > std::ssize(x) - batch ||
      !std::equal(x.begin(), x.begin() + batch, output.begin())) {
    reject(
        "x is {} but indices is {}; they must share their first {} sizes, and then the last size of indices "
        "must be from 1 to the number of x's other axes",
        stage.inputs[0].text(), stage.inputs[1].text(), batch);
  }
  check_has_elements_to_take(stage);
  const int64_t whole = batch + output.back();
  output.pop_back();
  output.insert(output.end(), x.begin() + whole, x.end());
  return output;
}

void check_indices(const Stage& stage, InputData inputs) {
  if (stage.previous == 1) return;
  const GatherShape gather = gather_shape(stage);
  if (const std::optional<int64_t> bad = cpu::first_bad_index(gather, inputs[1].data)) {
    const int64_t length = gather.indexed[*bad % std::ssize(gather.indexed)].length;
    reject("index number {} is {}, but must be from {} to {}", *bad, inputs[1][*bad], -length, length - 1);
  }
}

// Every index is in range for the shortest of the indexed axes.
TestInputs gather_test_inputs(const Stage& stage, size_t input) {
  if (input != 1) return {};
  int64_t size = std::numeric_limits<int32_t>::max();
  for (const IndexedAxis& axis : gather_shape(stage).indexed) size = std::min(size, axis.length);
  const auto held = [&](int64_t index) {
    return static_cast<int64_t>(round_to(stage.inputs[1].dtype, static_cast<double>(index)));
  };
  return {.least = held(-size), .most = held(size - 1), .with_zero = true, .are_indices = true};
}

OpSchema gather_schema(std::string name, std::string summary, std::string example, Option attribute,
                       Shape (*infer)(Stage&)) {
  OpSchema schema =
      movement_schema(std::move(name), std::move(summary), std::move(example), {std::move(attribute)}, infer);
  schema.inputs.push_back({"indices", "I"});
  schema.types.push_back({"I", {DType::i64, DType::i32}});
  schema.check_values = check_indices;
  schema.test_inputs = gather_test_inputs;
  schema.elements_read = [](const Stage& stage, size_t input) {
    return input == 0 ? stage.output().elements() : stage.inputs[1].elements();
  };
  return schema;
}

}  // namespace

void add_gather_ops(OpTable& ops) {
  OpSchema gather = gather_schema("gather", "The slices of x along one axis that the indices name",
                                  "30522x768 1x128:i64", axis_attribute(0), infer_gather);
  // With indices of 8 bits, 256 elements stand for any function of a quantised number.
  gather.types.back().allowed = {DType::i64, DType::i32, DType::u8, DType::i8};
  ops.add(std::move(gather));
  ops.add(
      gather_schema("gather_elements",
                    "For each index, the element of x at its own position, but at that index along one axis",
                    "12x128x512 12x128x128:i64 axis=2", axis_attribute(0), infer_gather_elements));
  ops.add(gather_schema(
      "gather_nd", "The slices of x that tuples of indices name, which lie along the last axis of indices",
      "8x128x768 8x2:i64",
      {.name = "batch_dims", .fallback = 0, .help = "leading axes that x and indices share", .least = 0},
      infer_gather_nd));
}

GatherShape gather_shape(const Stage& stage) {
  const TensorType& x = stage.inputs[0];
  const TensorType& indices = stage.inputs[1];
  const auto [first, count] = indexed_axes(stage);
  const Shape strides = x.element_strides();
  GatherShape gather{.tuples = indices.elements() / count, .index_dtype = indices.dtype};
  for (int64_t axis = first; axis < first + count; ++axis)
    gather.indexed.push_back({x.shape[axis], strides[axis]});
  const auto add_axis = [&](int64_t size, int64_t stride, int64_t tuple_stride) {
    if (size == 1) return;
    gather.output.push_back(size);
    gather.strides.push_back(stride);
    gather.tuple_strides.push_back(tuple_stride);
  };
  if (stage.op->name.ends_with("_elements")) {
    const Shape tuple_strides = indices.element_strides();
    for (int64_t axis = 0; axis < std::ssize(strides); ++axis)
      add_axis(indices.shape[axis], axis == first ? 0 : strides[axis], tuple_strides[axis]);
  } else {
    // Each of gather_nd's batches has tuples of its own. gather uses them all for each of its leading
    // positions.
    const std::span sizes(x.shape);
    const bool has_batches = stage.attributes.has("batch_dims");
    const int64_t outer = product(sizes.first(first));
    const int64_t tuples = has_batches && outer > 0 ? gather.tuples / outer : gather.tuples;
    add_axis(outer, product(sizes.subspan(first)), has_batches ? tuples * count : 0);
    add_axis(tuples, 0, count);
    add_axis(product(sizes.subspan(first + count)), 1, 0);
  }
  if (gather.output.empty()) gather = {{1}, {1}, {0}, gather.indexed, gather.tuples, gather.index_dtype};
  return gather;
}

}  // namespace temper::inline schedules
