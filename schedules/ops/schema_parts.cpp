#include "schedules/ops/schema_parts.h"

#include <algorithm>

#include "core/error.h"
#include "core/tensor/layout.h"

namespace temper::inline schedules {

std::vector<DType> numbers() {
  return {DType::f32, DType::f16, DType::bf16, DType::i8, DType::u8, DType::i32, DType::i64};
}

std::vector<DType> all_dtypes() {
  std::vector<DType> dtypes = numbers();
  dtypes.insert(dtypes.end(), {DType::u32, DType::boolean});
  return dtypes;
}

OpSchema float_op(std::string name, std::string family, std::string summary, std::string example,
                  double flops) {
  return {.name = std::move(name),
          .family = std::move(family),
          .summary = std::move(summary),
          .example = std::move(example),
          .inputs = {{"x", "T"}},
          .outputs = {{"y", "T"}},
          .types = {{"T", floats()}},
          .flops =
              [flops](const Stage& stage) { return flops * static_cast<double>(stage.inputs[0].elements()); },
          .fuses_input = true};
}

Option dtype_attribute(std::string name, const std::vector<DType>& allowed, std::optional<Value> fallback,
                       std::string help) {
  Option option{.name = std::move(name),
                .kind = Option::Kind::dtype,
                .fallback = std::move(fallback),
                .help = std::move(help)};
  for (const DType dtype : allowed) option.choices.emplace_back(name_of(dtype));
  return option;
}

Option axis_attribute(std::optional<Value> fallback) {
  return {.name = "axis", .fallback = std::move(fallback), .help = "a negative axis counts from the end"};
}

Option layout_attribute() { return choice("layout", layout_names(), "the order of x's axes"); }

int64_t axis_of(const Stage& stage) {
  return normalised_axis("axis", stage.attributes.integer("axis"), stage.inputs[0]);
}

int64_t settle_axis(Stage& stage) {
  const int64_t axis = axis_of(stage);
  const int64_t from_end = axis - std::ssize(stage.inputs[0].shape);
  stage.attributes.set(
      "axis", std::ranges::find(stage.op->attributes, "axis", &Option::name)->fallback == Value(from_end)
                  ? from_end
                  : axis);
  return axis;
}

AxisShape split_at(const Shape& shape, int64_t axis) {
  const std::span sizes(shape);
  return {
      .outer = product(sizes.first(axis)), .length = shape[axis], .inner = product(sizes.subspan(axis + 1))};
}

std::optional<size_t> input_named(const Stage& stage, std::string_view name) {
  for (size_t i = 0; i < stage.inputs.size(); ++i) {
    if (stage.operand(i).name == name) return i;
  }
  return std::nullopt;
}

Option weights_attribute() {
  return choice("weights", {"const", "dynamic"}, "const weights are packed once, before any call");
}

bool has_constant_weights(const Stage& stage) {
  return stage.attributes.has("weights") && stage.attributes.word("weights") == "const" &&
         (!stage.previous || stage.operand(*stage.previous).packing != Packing::weights);
}

void check_broadcasts(const Stage& stage, size_t input, const Shape& shape) {
  if (broadcast(stage.inputs[input].shape, shape) == shape) return;
  reject("{} is {}, but must broadcast to {}: counting from the end, its sizes must match or be 1",
         stage.operand(input).name, stage.inputs[input].text(), shape_text(shape));
}

reference::Reference followed_by(reference::Reference start, std::vector<Step> steps, const Stage& stage,
                                 InputData inputs) {
  if (steps.empty()) return start;
  std::map<int, Shape> strides;
  for (const Step& step : steps) {
    for (const int input : step.arguments) {
      if (input != running_value)
        strides[input] = broadcast_strides(stage.inputs[input].shape, stage.output().shape);
    }
  }
  return [start = std::move(start), steps = std::move(steps), strides, shape = stage.output().shape,
          held = std::vector(inputs.begin(), inputs.end())](int64_t index) {
    std::array<double, max_inputs> values;
    for (const auto& [input, walk] : strides) values.at(input) = held[input][offset_of(index, shape, walk)];
    return reference::apply_steps(steps, start(index), values, false);
  };
}

}  // namespace temper::inline schedules
