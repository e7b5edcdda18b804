// What the kernels that walk a line one element at a time serve: cum_sum, and the reductions of integers.
#include <cmath>

#include "kernels/reference/reduce.h"
#include "schedules/ops/schema_parts.h"
#include "schedules/reduce/reduce.h"
#include "schedules/rowwise/rowwise.h"

namespace temper::inline schedules {
namespace {

// A reference adds in doubles, where a kernel wraps. Past 2^53 the doubles are not exact, and promise
// nothing.
reference::Expected as_integer(reference::Expected expected, DType dtype) {
  if (std::isnan(expected.value)) return expected;
  // An infinity is the extreme of no elements, which stands for the end of the dtype's range.
  double value =
      std::isinf(expected.value) ? round_to(dtype, expected.value) : wrap_to(dtype, expected.value);
  if (dtype == DType::boolean) value = expected.value > 0 ? 1 : 0;
  return {value, std::max(std::abs(value), expected.scale) < 0x1p53 ? 0 : HUGE_VAL};
}

}  // namespace

void take_integers(OpSchema& schema, const std::vector<DType>& dtypes) {
  std::vector<DType>& allowed = schema.types.front().allowed;
  allowed.insert(allowed.end(), dtypes.begin(), dtypes.end());
  schema.fuses_nothing = [](const Stage& stage) { return !is_float(stage.inputs[0].dtype); };
  if (schema.outputs.front().type != schema.types.front().name) return;
  schema.reference = [of_reals = schema.reference](const Stage& stage,
                                                   InputData inputs) -> reference::Reference {
    reference::Reference plain = of_reals(stage, inputs);
    if (is_float(stage.output().dtype)) return plain;
    return [plain = std::move(plain), dtype = stage.output().dtype](int64_t index) {
      return as_integer(plain(index), dtype);
    };
  };
}

void add_scan_ops(OpTable& ops) {
  OpSchema schema = float_op("cum_sum", "scan", "The running sum along one axis", "128x512 axis=1", 1);
  schema.attributes = {axis_attribute(std::nullopt),
                       zero_or_one("exclusive", 0, "1 leaves each element out of its own sum"),
                       zero_or_one("reverse", 0, "1 starts from the end")};
  schema.infer = [](Stage& stage) {
    settle_axis(stage);
    return stage.inputs[0].shape;
  };
  schema.reference = [](const Stage& stage, InputData x) { return reference::scan(scan_shape(stage), x[0]); };
  schema.fuses_input = false;
  schema.hard_inputs = [](const Stage& stage) {
    std::vector<bool> joined(stage.inputs[0].shape.size());
    joined[axis_of(stage)] = true;
    return HardInputs{.joined_axes = joined};
  };
  schema.tolerance.on_integers = 0;
  take_integers(schema, {DType::i32, DType::i64});
  schema.fuses_nothing = [](const Stage&) { return true; };
  ops.add(std::move(schema));
}

ScanShape scan_shape(const Stage& stage) {
  return {split_at(stage.inputs[0].shape, axis_of(stage)), stage.attributes.integer("exclusive") == 1,
          stage.attributes.integer("reverse") == 1};
}

bool is_serial(const Stage& stage) { return stage.op->fuses_nothing(stage); }

ReduceShape serial_reduce_shape(const Stage& stage) {
  if (!is_arg_reduction(stage)) return reduce_shape(stage);
  const LineShape line = line_shape(stage);
  return {.input = {line.axis.outer, line.axis.length, line.axis.inner},
          .reduced = {false, true, false},
          .combine = line.op == LineOp::arg_max ? Combine::max : Combine::min,
          .yield = line.last_of_equals ? Yield::last_position : Yield::first_position};
}

}  // namespace temper::inline schedules
