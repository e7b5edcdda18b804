#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "kernels/reference/injective.h"
#include "schedules/injective/injective.h"
#include "schedules/ops/schema_parts.h"

namespace temper::inline schedules {
namespace {

// The output's size along a spatial axis. With scales, ONNX places the samples before it rounds that down.
double unrounded_size(const Stage& stage, size_t axis) {
  const Integers& sizes = stage.attributes.integers("sizes");
  if (!sizes.empty()) return static_cast<double>(sizes[axis]);
  return static_cast<double>(stage.inputs[0].shape[axis]) *
         round_to(DType::f32, stage.attributes.reals("scales")[axis]);
}

template <class Number>
void check_amounts(const char* name, const std::vector<Number>& given, const std::vector<Number>& unchanged) {
  if (given.empty()) return;
  if (given.size() != 4 || !std::equal(unchanged.begin(), unchanged.end(), given.begin()) || given[2] <= 0 ||
      given[3] <= 0) {
    reject(
        "{} is {}, but must be two positive numbers, for the height and width, with or without {} before "
        "them",
        name, value_text(given), value_text(unchanged));
  }
}

// The kernels change only the height and width of an image, where ONNX resizes any axis of any tensor.
void check_resizes_image(const Stage& stage) {
  const TensorType& x = stage.inputs[0];
  if (x.shape.size() != 4 || x.shape[2] == 0 || x.shape[3] == 0)
    reject("x is {}, but must be NCHW, with a height and a width", x.text());
  check_amounts("sizes", stage.attributes.integers("sizes"), {x.shape[0], x.shape[1]});
  check_amounts("scales", stage.attributes.reals("scales"), {1.0, 1.0});
}

Shape infer_resize(Stage& stage) {
  Shape output = stage.inputs[0].shape;
  Integers sizes = stage.attributes.integers("sizes");
  Reals scales = stage.attributes.reals("scales");
  if (sizes.empty() == scales.empty()) reject("give either sizes or scales");
  // For an image, two values are those of the height and width.
  if (output.size() == 4 && sizes.size() == 2) sizes.insert(sizes.begin(), {output[0], output[1]});
  if (output.size() == 4 && scales.size() == 2) scales.insert(scales.begin(), {1.0, 1.0});
  stage.attributes.set_all({{"sizes", sizes}, {"scales", scales}});
  if (sizes.size() + scales.size() != output.size() || (sizes.empty() && std::ranges::min(scales) <= 0))
    check_resizes_image(stage);
  // In f32, as runtimes do: 10 times 0.7 is then 7.
  for (size_t axis = 0; axis < scales.size(); ++axis) {
    if (scales[axis] != 1)
      output[axis] =
          static_cast<int64_t>(round_to(DType::i64, round_to(DType::f32, unrounded_size(stage, axis))));
  }
  return sizes.empty() ? output : sizes;
}

// `whole` is the output's size, and `exact` is that before it was rounded down.
double source_position(const std::string& mode, double index, double input, double whole, double exact) {
  if (mode == "align_corners") return whole <= 1 ? 0 : index * (input - 1) / (whole - 1);
  if (mode == "asymmetric") return index * input / exact;
  if (mode == "tf_half_pixel_for_nn") return (index + 0.5) * input / exact;
  if (mode == "pytorch_half_pixel" && whole <= 1) return 0;
  const double centring = mode == "half_pixel_symmetric" ? input / 2 * (1 - whole / exact) : 0;
  return centring + (index + 0.5) * input / exact - 0.5;
}

double nearest_position(const std::string& mode, double position, bool shrinks) {
  if (mode == "round_prefer_floor") return std::ceil(position - 0.5);
  if (mode == "round_prefer_ceil") return std::floor(position + 0.5);
  return mode == "ceil" || (mode == "ceil_if_shrinking" && shrinks) ? std::ceil(position)
                                                                    : std::floor(position);
}

std::vector<ResizeTap> resize_taps(const Stage& stage, size_t axis) {
  const int64_t size = stage.inputs[0].shape[axis];
  const auto last = static_cast<double>(size - 1);
  const double exact = unrounded_size(stage, axis);
  std::vector<ResizeTap> taps;
  for (int64_t i = 0; i < stage.output().shape[axis] && stage.output().elements() > 0; ++i) {
    double position =
        source_position(stage.attributes.word("coordinate_transformation_mode"), static_cast<double>(i),
                        last + 1, static_cast<double>(stage.output().shape[axis]), exact);
    // In f32, like the scale: 1 / 0.2F must be 5, and not just below it.
    if (stage.attributes.word("mode") == "nearest")
      position = nearest_position(stage.attributes.word("nearest_mode"), round_to(DType::f32, position),
                                  exact < last + 1);
    position = std::clamp(position, 0.0, last);
    const auto first = static_cast<int64_t>(position);
    taps.push_back({first, std::min(first + 1, size - 1), position - std::floor(position)});
  }
  return taps;
}

}  // namespace

void add_resize_op(OpTable& ops) {
  OpSchema schema = float_op("resize", "injective", "An NCHW image at another height and width",
                             "1x64x56x56 mode=linear scales=2,2", 0);
  schema.since_version = 11;
  schema.attributes = {
      integer_list("sizes", Integers{}, "the output's height and width, or all four sizes", 0),
      {.name = "scales", .kind = Option::Kind::reals, .fallback = Reals{}, .help = "in place of sizes"},
      choice("mode", {"nearest", "linear"}, "linear is bilinear"),
      choice("coordinate_transformation_mode",
             {"half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "half_pixel_symmetric",
              "tf_half_pixel_for_nn"},
             ""),
      choice("nearest_mode",
             {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "ceil_if_shrinking"},
             "the last is floor along an axis that does not shrink, as before opset 11")};
  schema.infer = infer_resize;
  schema.check_supported = check_resizes_image;
  schema.flops = [](const Stage& stage) { return 8 * static_cast<double>(stage.output().elements()); };
  schema.elements_read = [](const Stage& stage, size_t /*input*/) {
    const Shape& x = stage.inputs[0].shape;
    const Shape& y = stage.output().shape;
    const int64_t taps = stage.attributes.word("mode") == "linear" ? 2 : 1;
    return x[0] * x[1] * std::min(x[2], taps * y[2]) * std::min(x[3], taps * y[3]);
  };
  schema.reference = [](const Stage& stage, InputData x) {
    return reference::resize(resize_shape(stage), x[0]);
  };
  // Ways to interpolate differ in whether a neighbour with no weight can spoil a result.
  schema.hard_inputs = [](const Stage& stage) {
    const bool copies = stage.attributes.word("mode") == "nearest";
    return HardInputs{.takes_nan = copies, .takes_infinities = copies};
  };
  ops.add(std::move(schema));
}

ResizeShape resize_shape(const Stage& stage) {
  const Shape& x = stage.inputs[0].shape;
  return {.planes = x[0] * x[1],
          .height = x[2],
          .width = x[3],
          .rows = resize_taps(stage, 2),
          .columns = resize_taps(stage, 3)};
}

}  // namespace temper::inline schedules
