#include "import/onednn/primitive.h"

#include <algorithm>

#include "core/value.h"
#include "import/common/call_counter.h"
#include "import/onednn/quantized.h"

namespace temper::importer {
namespace {

// The workload for a primitive, before its post-ops, and how its result is stored.
struct PartialWorkload {
  WorkloadBuilder builder;
  AxisOrder order;

  size_t stored_axis(int64_t axis) const {
    const auto found = std::ranges::find(order, axis);
    if (found == order.end()) malformed("axis {} is not among a problem's {}", axis, order.size());
    return found - order.begin();
  }
};

PartialWorkload input_in(const Primitive& primitive, const Shape& shape, const AxisOrder& order) {
  return {WorkloadBuilder(TensorType{in_order(shape, order), dtype_named(primitive.sources.front().dtype)}),
          order};
}

PartialWorkload input_as_stored(const Primitive& primitive, const Shape& shape) {
  const size_t rank = shape.size();
  return input_in(primitive, shape, primitive.sources.front().order(rank).value_or(plain_order(rank)));
}

[[noreturn]] void reject_algorithm(const Primitive& primitive) {
  reject("temper has no op for the algorithm {}", quote(primitive.setting("alg")));
}

void reject_zero_points(const Primitive& primitive) {
  if (!primitive.setting("zero-points").empty()) reject("temper has no such op with zero points");
}

// The mask of each argument that has scales.
std::map<std::string, std::string> scales_of(const Primitive& primitive) {
  std::map<std::string, std::string> masks;
  for (const std::string& scale : split(primitive.setting("scales"), "+")) {
    const Names parts = split(scale, ":");
    if (parts.size() > 1) masks[parts[0].substr(0, 3)] = parts[1];
  }
  return masks;
}

// Its dtype is settled later.
TensorType matrix_in(const Memory& memory, const Shape& shape, const AxisOrder& fallback) {
  return {shape, DType::f32,
          memory.strides.empty() ? strides_for(shape, memory.order(shape.size()).value_or(fallback))
                                 : read_sizes(memory.strides)};
}

// The result is (product * scales + bias) * oscale. `column_mask` is how the weights' scales say "by column".
PartialWorkload translate_product(const Primitive& primitive, MatrixProduct product, int64_t column_mask) {
  if (const std::optional<WorkloadBuilder> quantized = quantized_product(primitive, product, column_mask))
    return {*quantized, plain_order(quantized->shape.size())};
  reject_zero_points(primitive);
  product.a.dtype = dtype_named(primitive.sources.front().dtype);
  product.b.dtype = dtype_named(primitive.weights.dtype);
  auto scales = scales_of(primitive);
  const auto is_single = [&](const char* name) {
    return !scales.contains(name) || read_mask(scales[name]) == 0;
  };
  if (!is_single("src") ||
      (!is_single("wei") && scales["wei"] != "per_oc" && read_mask(scales["wei"]) != column_mask))
    reject("its scales are by group or by row");
  const Shape output = WorkloadBuilder(product).shape;
  const AxisOrder order = plain_order(output.size());
  const Shape columns{output.back()};
  const Shape bias = primitive.bias_mask ? masked_shape(output, *primitive.bias_mask, order) : columns;

  const DType result = dtype_named(primitive.destination.value_or(primitive.sources.front()).dtype);
  const bool is_integer_product = product.a.dtype == DType::i8;
  if (!is_integer_product && product.b.dtype == DType::i8) {
    product.others.push_back({columns});
    scales.erase("wei");
  }
  if (!is_integer_product && is_float(result)) product.output = result;
  const bool is_scaled = scales.contains("src") || scales.contains("wei");
  const DType bias_dtype = primitive.bias ? dtype_named(primitive.bias->dtype) : DType::i32;
  const bool takes_bias = primitive.bias && !is_scaled && is_integer_product == (bias_dtype == DType::i32);
  if (takes_bias) product.others.push_back({bias, bias_dtype});

  WorkloadBuilder builder(product);
  const std::string oscale = split(primitive.setting("oscale"), ":;").front();
  const bool has_more = !scales.empty() || !oscale.empty() || !primitive.setting("post-ops").empty();
  if (is_integer_product && (has_more || takes_bias != primitive.bias.has_value())) builder.cast(DType::f32);
  if (is_scaled) builder.combine("mul", is_single("wei") ? Shape{} : columns);
  if (primitive.bias && !takes_bias) builder.combine("add", bias);
  if (!oscale.empty()) builder.combine("mul", read_mask(oscale) == 0 ? Shape{} : columns);
  return {builder, order};
}

PartialWorkload translate_matmul(const Primitive& primitive) {
  const std::vector<Shape> shapes = problem_shapes(primitive.problem, 2);
  const size_t rank = shapes[1].size();
  // Weights that oneDNN has packed had no layout to speak of, so they get temper's default.
  AxisOrder packed = plain_order(rank);
  if (rank > 1) std::swap(packed[rank - 1], packed[rank - 2]);
  return translate_product(
      primitive,
      {.a = matrix_in(primitive.sources.front(), shapes[0], plain_order(shapes[0].size())),
       .b = matrix_in(primitive.weights, shapes[1], packed)},
      int64_t{1} << (rank - 1));
}

PartialWorkload translate_inner_product(const Primitive& primitive) {
  const ProblemSizes sizes(primitive.problem);
  const Shape x = sizes.image();
  const int64_t depth = product(std::span(x).subspan(1));
  const int64_t columns = sizes.size("oc");
  const std::optional<AxisOrder> order = primitive.weights.order(x.size());
  const bool columns_last = order && order->back() == 0;
  return translate_product(
      primitive,
      {.a = {{x[0], depth}},
       .b = {{depth, columns}, DType::f32, columns_last ? Shape{columns, 1} : Shape{1, depth}}},
      1);
}

PartialWorkload translate_softmax(const Primitive& primitive) {
  PartialWorkload partial = input_as_stored(primitive, problem_shapes(primitive.problem, 1).front());
  const bool is_log = (primitive.kind + primitive.setting("alg")).find("log") != std::string::npos;
  partial.builder.then(
      is_log ? "log_softmax" : "softmax",
      fmt::format("axis={}", partial.stored_axis(read_size(primitive.setting("axis", "1")))));
  return partial;
}

PartialWorkload translate_eltwise(const Primitive& primitive) {
  PartialWorkload partial = input_as_stored(primitive, problem_shapes(primitive.problem, 1).front());
  if (!add_eltwise(partial.builder, primitive.setting("alg", "relu"),
                   read_real(primitive.setting("alpha", "0")), read_real(primitive.setting("beta", "0"))))
    reject_algorithm(primitive);
  return partial;
}

PartialWorkload translate_binary(const Primitive& primitive) {
  std::vector<Shape> shapes = problem_shapes(primitive.problem, 2);
  PartialWorkload partial = input_as_stored(primitive, shapes[0]);
  shapes[1].resize(shapes[0].size(), 1);  // In benchdnn, it may leave out its last axes.
  const Shape other = in_order(shapes[1], partial.order);
  if (primitive.kind == "prelu") {
    partial.builder.combine("prelu", other);
  } else if (!add_binary(partial.builder, primitive.setting("alg", "add"), other)) {
    reject_algorithm(primitive);
  }
  return partial;
}

PartialWorkload translate_sum(const Primitive& primitive) {
  PartialWorkload partial = input_as_stored(primitive, problem_shapes(primitive.problem, 1).front());
  const TensorType input{partial.builder.shape, partial.builder.dtype};
  partial.builder.then("sum", join(Names(primitive.sources.size() - 1, input.text()), " "));
  return partial;
}

PartialWorkload translate_concat(const Primitive& primitive) {
  const std::vector<Shape> shapes = problem_shapes(primitive.problem, 1);
  PartialWorkload partial = input_as_stored(primitive, shapes[0]);
  Names rest;
  for (const Shape& shape : std::span(shapes).subspan(1))
    rest.push_back(TensorType{in_order(shape, partial.order), partial.builder.dtype}.text());
  rest.push_back(fmt::format("axis={}", partial.stored_axis(read_size(primitive.setting("axis", "1")))));
  partial.builder.then("concat", join(rest, " "));
  return partial;
}

PartialWorkload translate_reduction(const Primitive& primitive) {
  static const std::map<std::string, std::string> ops{{"sum", "sum"},
                                                      {"mean", "mean"},
                                                      {"max", "max"},
                                                      {"min", "min"},
                                                      {"mul", "prod"},
                                                      {"norm_lp_sum1", "l1"},
                                                      {"norm_lp_sum2", "l2"},
                                                      {"norm_lp_power_p_sum1", "l1"},
                                                      {"norm_lp_power_p_sum2", "sum_square"}};
  std::string name = replace_all(primitive.setting("alg", "sum"), "reduction_", "");
  if (name.starts_with("norm")) name = replace_all(name, "_max", "_sum") + primitive.setting("p", "1");
  if (!ops.contains(name)) reject_algorithm(primitive);

  const std::vector<Shape> shapes = problem_shapes(primitive.problem, 2);
  if (shapes[0].size() != shapes[1].size())
    malformed("the shapes in {} differ in rank", quote(primitive.problem));
  PartialWorkload partial = input_as_stored(primitive, shapes[0]);
  const Shape kept = in_order(shapes[1], partial.order);
  Integers axes;
  for (int64_t axis = 0; axis < std::ssize(kept); ++axis) {
    if (kept[axis] != partial.builder.shape[axis]) axes.push_back(axis);
  }
  if (axes.empty()) reject("it reduces no axis");
  partial.builder.then("reduce_" + ops.at(name), "axes=" + value_text(axes)).shape = kept;
  return partial;
}

PartialWorkload translate_layer_normalization(const Primitive& primitive) {
  const std::string flags = primitive.setting("flags");
  const auto has = [&](const char* letters) { return flags.find_first_of(letters) != std::string::npos; };
  if (has("G")) reject("it is given its mean and variance");
  const Shape shape = problem_shapes(primitive.problem, 1).front();
  PartialWorkload partial = input_in(primitive, shape, plain_order(shape.size()));
  const std::string line = TensorType{{shape.back()}, dtype_named(primitive.weights.dtype)}.text();
  const bool takes_bias = has("SH") && has("SC") && !has("M");
  partial.builder.then(has("M") ? "rms_normalization" : "layer_normalization",
                       join(Names((has("SC") ? 1 : 0) + (takes_bias ? 1 : 0), line), " "));
  if (has("SH") && !takes_bias) partial.builder.combine("add", {shape.back()});
  return partial;
}

PartialWorkload translate_lrn(const Primitive& primitive) {
  if (primitive.setting("alg").find("within") != std::string::npos) reject_algorithm(primitive);
  const ProblemSizes sizes(primitive.problem);
  const Shape shape = sizes.image();
  PartialWorkload partial = input_in(primitive, shape, plain_order(shape.size()));
  std::string attributes = fmt::format("size={} beta={} bias={}", sizes.size("ls", 5),
                                       sizes.real("beta", 0.75), sizes.real("k", 1));
  if (sizes.has("alpha")) attributes += fmt::format(" alpha={}", sizes.real("alpha", 0));
  partial.builder.then("lrn", attributes);
  return partial;
}

PartialWorkload translate_resampling(const Primitive& primitive) {
  const ProblemSizes sizes(primitive.problem);
  const std::string axes = sizes.spatial_axes();
  if (axes.size() != 2) reject("temper resizes only 2-D images");
  PartialWorkload partial = input_in(primitive, sizes.image(), plain_order(4));
  Shape& shape = partial.builder.shape;
  for (const size_t i : {0, 1}) shape[2 + i] = sizes.size({'o', axes[i]});
  const bool is_linear = primitive.setting("alg").ends_with("linear");
  partial.builder.then("resize", fmt::format("sizes={},{} {}", shape[2], shape[3],
                                             is_linear ? "mode=linear" : "nearest_mode=round_prefer_ceil"));
  return partial;
}

// A transpose's negative trailing pad is its output_padding.
std::string window_settings(std::span<const PoolAxis> windows) {
  std::map<std::string, Integers> lists;
  for (const PoolAxis& window : windows) {
    lists["kernel_shape"].push_back(window.kernel);
    lists["strides"].push_back(window.stride);
    lists["dilations"].push_back(window.dilation);
    lists["pads"].push_back(window.pad_before);
  }
  const bool extends = std::ranges::any_of(windows, [](const PoolAxis& axis) { return axis.pad_after < 0; });
  for (const PoolAxis& window : windows) {
    lists["pads"].push_back(std::max<int64_t>(window.pad_after, 0));
    if (extends) lists["output_padding"].push_back(std::max<int64_t>(-window.pad_after, 0));
  }
  std::string text;
  for (const auto& [name, values] : lists) text += fmt::format(" {}={}", name, value_text(values));
  return text;
}

AxisOrder image_order(size_t rank, bool is_nhwc) {
  return is_nhwc ? channels_last_order(rank) : plain_order(rank);
}

PartialWorkload translate_pooling(const Primitive& primitive) {
  const ProblemSizes sizes(primitive.problem);
  Shape shape = sizes.image();
  const bool is_nhwc = primitive.sources.front().order(shape.size()) == channels_last_order(shape.size());
  PartialWorkload partial = input_in(primitive, shape, image_order(shape.size(), is_nhwc));
  const std::vector<PoolAxis> windows = sizes.windows(false);
  for (size_t i = 0; i < windows.size(); ++i) shape[2 + i] = windows[i].output;

  const std::string algorithm = primitive.setting("alg", "max");
  std::string attributes = (is_nhwc ? "layout=NHWC" : "") + window_settings(windows);
  if (algorithm == "avg_p" || algorithm.ends_with("include_padding")) attributes += " count_include_pad=1";
  partial.builder.then(algorithm.ends_with("max") ? "max_pool" : "average_pool", attributes);
  partial.builder.shape = in_order(shape, partial.order);
  return partial;
}

// Of a convolution or a deconvolution, in ONNX's order. How oneDNN stores them is its own affair.
TensorType convolution_weights(const Primitive& primitive, const ProblemSizes& sizes, bool transposed) {
  const int64_t groups = sizes.size("g", 1);
  const int64_t first = sizes.size(transposed ? "ic" : "oc");
  const int64_t second = sizes.size(transposed ? "oc" : "ic");
  if (groups == 0 || first % groups != 0 || second % groups != 0)
    reject("its groups don't divide its channels");
  TensorType weights{{first, second / groups}, dtype_named(primitive.weights.dtype)};
  for (const char axis : sizes.spatial_axes()) weights.shape.push_back(sizes.size({'k', axis}));
  return weights;
}

PartialWorkload translate_convolution(const Primitive& primitive) {
  const bool transposed = primitive.kind == "deconvolution";
  const ProblemSizes sizes(primitive.problem);
  Shape shape = sizes.image();
  const size_t rank = shape.size();
  const std::vector<PoolAxis> windows = sizes.windows(transposed);
  const TensorType weights = convolution_weights(primitive, sizes, transposed);

  // An image in a layout of oneDNN's own gets the other image's.
  const Memory result = primitive.destination.value_or(primitive.sources.front());
  const std::optional<AxisOrder> from = primitive.sources.front().order(rank);
  const std::optional<AxisOrder> to = result.order(rank);
  const bool reads_nhwc = (from ? from : to) == channels_last_order(rank);
  const bool writes_nhwc = (to ? to : from) == channels_last_order(rank);
  WorkloadBuilder builder = input_in(primitive, shape, image_order(rank, reads_nhwc)).builder;

  shape[1] = sizes.size("oc");
  for (size_t i = 0; i < windows.size(); ++i) shape[2 + i] = windows[i].output;
  const int64_t groups = sizes.size("g", 1);
  const std::string attributes =
      fmt::format("group={} layout={} out_layout={}{}", groups, reads_nhwc ? "NHWC" : "NCHW",
                  writes_nhwc ? "NHWC" : "NCHW", window_settings(windows));
  const AxisOrder order = image_order(rank, writes_nhwc);
  builder.shape = in_order(shape, order);
  if (has_quantized_data(primitive)) {
    constexpr int64_t groups_and_channels = 3;
    add_quantized_op(builder, primitive, "conv", weights, shape[1], groups_and_channels, attributes);
    return {builder, order};
  }
  if (!is_float(builder.dtype) || !is_float(weights.dtype)) reject("{}", no_quantised_convolutions);
  const std::string bias =
      primitive.bias ? TensorType{{shape[1]}, dtype_named(primitive.bias->dtype)}.text() : "";
  builder.then(transposed ? "conv_transpose" : "conv", join({weights.text(), bias, attributes}, " "));
  if (result.dtype == "f32") builder.cast(DType::f32);  // Before a sum, which reads the destination.
  if (const std::string oscale = split(primitive.setting("oscale"), ":;").front(); !oscale.empty())
    builder.combine("mul", masked_shape(builder.shape, read_mask(oscale), order));
  return {builder, order};
}

}  // namespace

std::string primitive_workload(const Primitive& primitive) {
  static const std::map<std::string, PartialWorkload (*)(const Primitive&)> translations{
      {"binary", translate_binary},
      {"concat", translate_concat},
      {"convolution", translate_convolution},
      {"deconvolution", translate_convolution},
      {"eltwise", translate_eltwise},
      {"gemm_api", translate_matmul},
      {"inner_product", translate_inner_product},
      {"layer_normalization", translate_layer_normalization},
      {"logsoftmax", translate_softmax},
      {"lrn", translate_lrn},
      {"matmul", translate_matmul},
      {"pooling", translate_pooling},
      {"prelu", translate_binary},
      {"reduction", translate_reduction},
      {"resampling", translate_resampling},
      {"softmax", translate_softmax},
      {"sum", translate_sum}};
  if (primitive.kind == "reorder") reject("it changes a layout for oneDNN's own use");
  if (!translations.contains(primitive.kind)) reject("{}", no_such_op);
  if (primitive.is_backward) reject("it is a backward pass");
  if (primitive.sources.empty()) malformed("a primitive has no source");
  if (primitive.settings.contains("dropout")) reject("temper has no dropout");
  if (primitive.settings.contains("encoding")) reject("temper has no sparse or grouped tensors");

  const auto translate = translations.at(primitive.kind);
  auto [builder, order] = translate(primitive);
  if (has_quantized_data(primitive)) {
    finish_quantized(builder, primitive, order);
    return builder.text();
  }
  const auto scales = scales_of(primitive);
  if (translate != translate_matmul && translate != translate_inner_product) {
    reject_zero_points(primitive);
    if (scales.size() > scales.count("dst")) reject("its inputs have scales");
  }
  add_post_ops(builder, primitive.setting("post-ops"), order);
  if (scales.contains("dst"))
    builder.combine("div", masked_shape(builder.shape, read_mask(scales.at("dst")), order));
  return builder.cast(dtype_named(primitive.destination.value_or(primitive.sources.front()).dtype)).text();
}

}  // namespace temper::importer
