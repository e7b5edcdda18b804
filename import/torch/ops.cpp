#include "import/torch/ops.h"

#include <algorithm>
#include <set>

#include "core/value.h"
#include "import/common/call_counter.h"
#include "import/common/workload_builder.h"
#include "import/torch/arguments.h"
#include "import/torch/attention.h"
#include "import/torch/convolutions.h"
#include "import/torch/dtypes.h"
#include "import/torch/quantized.h"

namespace temper::importer {
namespace {

// `op` is temper's.
using Translation = WorkloadBuilder (*)(const std::string& op, const TorchArguments&);

// The result of `aten::add_` is where its input was, but the work is that of `aten::add`. An op of another
// namespace keeps its whole name.
std::string aten_name(std::string_view op) {
  constexpr std::string_view prefix = "aten::";
  if (!op.starts_with(prefix)) return op.find("::") == std::string_view::npos ? "" : std::string(op);
  if (op.ends_with('_')) op.remove_suffix(1);
  return std::string(op.substr(prefix.size()));
}

// A product with a matrix on the right treats all the axes before the last as rows.
MatrixProduct rows_by_matrix(TensorType x, TensorType w) {
  if (x.shape.empty()) reject("it multiplies a scalar");
  if (x.shape.size() != 2)
    x = {{product(std::span(x.shape).first(x.shape.size() - 1)), x.shape.back()}, x.dtype};
  if (w.shape.size() == 1) w = {{w.shape[0], 1}, w.dtype};
  return {.a = std::move(x), .b = std::move(w)};
}

WorkloadBuilder aten_linear(const std::string&, const TorchArguments& args) {
  TensorType w = args.view(1);
  w.strides = w.element_strides();
  std::ranges::reverse(w.shape);
  std::ranges::reverse(w.strides);
  MatrixProduct product = rows_by_matrix(args.view(0), w);
  if (args.is_tensor(2)) product.others = {args.tensor(2)};
  return WorkloadBuilder(product);
}

WorkloadBuilder aten_matmul(const std::string&, const TorchArguments& args) {
  MatrixProduct product = args.shape(1).size() <= 2 ? rows_by_matrix(args.view(0), args.view(1))
                                                    : MatrixProduct{.a = args.view(0), .b = args.view(1)};
  product.output = dtype_argument(args, 2);
  return WorkloadBuilder(product);
}

WorkloadBuilder aten_addmm(const std::string& op, const TorchArguments& args) {
  // One overload has an out_dtype before beta and alpha.
  const bool has_dtype = op != "_addmm_activation" && args.type(5) == "Scalar";
  MatrixProduct product{.a = args.view(1),
                        .b = args.view(2),
                        .output = has_dtype ? dtype_argument(args, 3) : std::nullopt,
                        .alpha = args.number(has_dtype ? 5 : 4, 1)};
  if (const double beta = args.number(has_dtype ? 4 : 3, 1); beta != 0) {
    product.others = {args.tensor(0)};
    product.beta = beta;
  }
  return WorkloadBuilder(product);
}

WorkloadBuilder aten_addmm_activation(const std::string& op, const TorchArguments& args) {
  return aten_addmm(op, args).then(args.number(5, 0) == 0 ? "relu" : "gelu");
}

// `op` is ops with their attributes, joined by semicolons. An attribute of {N} is argument N, unless that is
// None.
WorkloadBuilder unary_in(DType dtype, const std::string& op, const TorchArguments& args) {
  WorkloadBuilder builder(TensorType{args.shape(0), dtype});
  for (const std::string& stage : split(op, ";")) {
    Names parts = words(stage);
    for (std::string& part : parts) {
      if (!part.ends_with('}')) continue;
      const std::vector<double> value = args.numbers(part.end()[-2] - '0');
      part = value.empty() ? "" : part.substr(0, part.find('{')) + value_text(value.front());
    }
    builder.then(parts.front(), join({parts.begin() + 1, parts.end()}, " "));
  }
  return builder;
}

WorkloadBuilder aten_unary(const std::string& op, const TorchArguments& args) {
  return unary_in(args.dtype(0), op, args);
}

WorkloadBuilder aten_float_unary(const std::string& op, const TorchArguments& args) {
  return unary_in(floating(args.dtype(0)), op, args);
}

WorkloadBuilder aten_clamp(const std::string& op, const TorchArguments& args) {
  return unary_in(promoted_dtype(args, {0, 1, 2}), op, args);
}

// It is a true division, unless it has a rounding mode.
WorkloadBuilder aten_div(const std::string& op, const TorchArguments& args) {
  const DType dtype = promoted_dtype(args, {0, 1});
  const bool rounds = args.size() > 2 && !args.is_tensor(2);
  return WorkloadBuilder(TensorType{args.shape(0), rounds ? dtype : floating(dtype)})
      .combine(op, args.shape(1));
}

WorkloadBuilder aten_binary(const std::string& op, const TorchArguments& args) {
  return WorkloadBuilder(TensorType{args.shape(0), promoted_dtype(args, {0, 1})}).combine(op, args.shape(1));
}

WorkloadBuilder aten_rsub(const std::string& op, const TorchArguments& args) {
  return WorkloadBuilder(TensorType{args.shape(1), promoted_dtype(args, {0, 1})}).combine(op, args.shape(0));
}

WorkloadBuilder aten_where(const std::string& op, const TorchArguments& args) {
  const DType dtype = promoted_dtype(args, {1, 2});
  return WorkloadBuilder(args.tensor(0))
      .then(op, TensorType{args.shape(1), dtype}.text() + " " + TensorType{args.shape(2), dtype}.text());
}

WorkloadBuilder aten_masked_fill(const std::string& op, const TorchArguments& args) {
  return WorkloadBuilder(args.tensor(1))
      .then(op, TensorType{{}, args.dtype(0)}.text() + " " + args.tensor(0).text());
}

// After the axis comes a dtype, or for _softmax whether to compute halves in floats.
WorkloadBuilder aten_softmax(const std::string& op, const TorchArguments& args) {
  const std::optional<DType> asked = args.value(2) == "True" ? DType::f32 : dtype_argument(args, 2);
  return WorkloadBuilder(TensorType{args.shape(0), asked ? *asked : args.dtype(0)})
      .then(op, fmt::format("axis={}", args.number(1, -1)));
}

// The normalised shape, and then the scale, for layer_norm the bias, and epsilon.
WorkloadBuilder aten_normalization(const std::string& op, const TorchArguments& args) {
  const size_t epsilon = op == "layer_normalization" ? 4 : 3;
  const size_t axes = args.is_tensor(2) ? args.shape(2).size() : args.numbers(1).size();
  std::string rest = fmt::format("axis=-{} epsilon={}", axes, args.number(epsilon, 1e-5));
  for (size_t i = 2; i < epsilon && args.is_tensor(i); ++i) rest += " " + args.tensor(i).text();
  WorkloadBuilder builder(args.tensor(0));
  builder.then(op, rest);
  return epsilon == 4 && !args.is_tensor(2) && args.is_tensor(3) ? builder.combine("add", args.shape(3))
                                                                 : builder;
}

WorkloadBuilder aten_reduce(const std::string& op, const TorchArguments& args) {
  // The overload for all the axes has at most a dtype after the input.
  const Shape axes = args.size() > 2 ? args.integers(1) : Shape{};
  std::string rest = fmt::format("keepdims={}", args.size() > 2 ? args.number(2, 0) : 0);
  if (!axes.empty()) rest += " axes=" + value_text(axes);
  const std::optional<DType> asked = dtype_argument(args, args.size() > 2 ? 3 : 1);
  DType dtype = asked ? *asked : args.dtype(0);
  if (op == "reduce_log_sum_exp") dtype = floating(dtype);
  if (!asked && !is_float(dtype) && (op == "reduce_sum" || op == "reduce_prod")) dtype = DType::i64;
  return WorkloadBuilder(TensorType{args.shape(0), dtype}).then(op, rest);
}

WorkloadBuilder aten_cumsum(const std::string& op, const TorchArguments& args) {
  const std::optional<DType> asked = dtype_argument(args, 2);
  const DType dtype = asked ? *asked : (is_float(args.dtype(0)) ? args.dtype(0) : DType::i64);
  return WorkloadBuilder(TensorType{args.shape(0), dtype}).then(op, "axis=" + value_text(args.integers(1)));
}

WorkloadBuilder aten_extreme(const std::string& op, const TorchArguments& args) {
  if (args.size() > 2) reject("it gives both values and indices");
  return args.is_tensor(1) ? aten_binary(op, args) : aten_reduce("reduce_" + op, args);
}

WorkloadBuilder aten_arg_reduce(const std::string& op, const TorchArguments& args) {
  const TensorType x = args.tensor(0);
  const Shape axis = args.integers(1);
  return WorkloadBuilder(axis.empty() ? TensorType{{x.elements()}, x.dtype} : x)
      .then(op, fmt::format("axis={} keepdims={}", axis.empty() ? 0 : axis[0], args.number(2, 0)));
}

// `op` is temper's name and the number of spatial axes. `attributes` are the rest.
WorkloadBuilder on_images(const std::string& op, const TorchArguments& args, std::string attributes) {
  TensorType x = args.view(0);
  const size_t rank = op.back() - '0' + 2;
  if (x.shape.size() + 1 == rank) x.shape.insert(x.shape.begin(), 1);
  if (is_channels_last(x)) {
    x.shape = in_order(x.shape, channels_last_order(x.shape.size()));
    attributes += " layout=NHWC";
  }
  return WorkloadBuilder(x).then(op.substr(0, op.size() - 1), attributes);
}

WorkloadBuilder aten_pool(const std::string& op, const TorchArguments& args) {
  const auto per_axis = [&](size_t i) {
    Shape values = args.integers(i);
    if (values.size() == 1) values.resize(op.back() - '0', values.front());
    return value_text(values);
  };
  const bool is_max = op.starts_with("max");
  if (!is_max && !args.is_none(6)) reject("temper's average_pool has no divisor_override");
  return on_images(
      op, args,
      fmt::format(
          "kernel_shape={0} strides={1} pads={2},{2} ceil_mode={3} {4}", per_axis(1),
          per_axis(per_axis(2).empty() ? 1 : 2), per_axis(3), args.number(is_max ? 5 : 4, 0),
          is_max ? "dilations=" + per_axis(4) : fmt::format("count_include_pad={}", args.number(5, 1))));
}

WorkloadBuilder aten_adaptive_pool(const std::string& op, const TorchArguments& args) {
  if (std::ranges::any_of(args.integers(1), [](int64_t size) { return size != 1; }))
    reject("temper pools adaptively only down to one pixel");
  return on_images(op, args, "");
}

// The sizes, for bilinear align_corners, and the scales.
WorkloadBuilder aten_upsample(const std::string& mode, const TorchArguments& args) {
  const bool is_linear = mode == "linear";
  const std::string amount = args.is_none(1) ? "scales=" + value_text(args.numbers(is_linear ? 3 : 2))
                                             : "sizes=" + value_text(args.integers(1));
  const char* coordinates = !is_linear ? "asymmetric nearest_mode=floor"
                                       : (args.number(2, 0) == 0 ? "half_pixel" : "align_corners");
  return WorkloadBuilder(args.tensor(0))
      .then("resize", fmt::format("{} mode={} coordinate_transformation_mode={}", amount, mode, coordinates));
}

WorkloadBuilder aten_embedding(const std::string& op, const TorchArguments& args) {
  return WorkloadBuilder(args.tensor(0)).then(op, args.tensor(1).text());
}

WorkloadBuilder aten_index_select(const std::string& op, const TorchArguments& args) {
  return WorkloadBuilder(args.tensor(0))
      .then(op, args.tensor(2).text() + " axis=" + value_text(args.integers(1)));
}

WorkloadBuilder aten_cat(const std::string&, const TorchArguments&) {
  reject("the profiler records no dtype for a list of tensors");
}

// From argument 1 to argument 0. It is work for temper if it casts, or puts the axes in another order.
WorkloadBuilder aten_copy(const std::string&, const TorchArguments& args) {
  const TensorType to = args.view(0);
  const TensorType from = args.view(1);
  if (from.shape != to.shape || to.elements() <= 1) reject("it only copies");
  const auto order_of = [](const TensorType& type) {
    AxisOrder order = plain_order(type.shape.size());
    const Shape strides = type.element_strides();
    std::erase_if(order, [&](size_t axis) { return type.shape[axis] == 1; });
    std::ranges::stable_sort(order, std::greater<>(), [&](size_t axis) { return strides[axis]; });
    return order;
  };
  const AxisOrder source = order_of(from);
  Shape stored;
  Shape permutation;
  for (const size_t axis : source) stored.push_back(from.shape[axis]);
  for (const int64_t axis : order_of(to))
    permutation.push_back(std::ranges::find(source, axis) - source.begin());
  const bool transposes = !std::ranges::is_sorted(permutation) && std::ranges::count(from.strides, 0) == 0;
  if (!transposes && from.dtype == to.dtype) reject("it only copies");
  WorkloadBuilder builder(TensorType{transposes ? stored : from.shape, from.dtype});
  if (transposes) builder.then("transpose", "perm=" + value_text(permutation));
  return builder.cast(to.dtype);
}

struct TranslationTable {
  std::map<std::string, std::pair<Translation, std::string>> by_name;

  // Without `op`, temper's name is PyTorch's.
  void operator()(Translation translation, std::string_view names, const std::string& op = "") {
    for (const std::string& name : words(names)) by_name[name] = {translation, op.empty() ? name : op};
  }
};

void add_elementwise_translations(TranslationTable& add) {
  add(aten_unary, "abs ceil floor gelu hardswish isnan mish neg relu round selu sign softplus");
  add(aten_float_unary,
      "acos acosh asin asinh atan atanh cos cosh erf exp log reciprocal sigmoid sin sinh sqrt tan tanh");
  add(aten_unary, "silu", "swish");
  add(aten_float_unary, "rsqrt", "sqrt; reciprocal");
  add(aten_unary, "logical_not", "not");
  add(aten_unary, "hardsigmoid", "hard_sigmoid alpha=0.16666667");
  add(aten_unary, "leaky_relu", "leaky_relu alpha={1}");
  add(aten_unary, "elu", "elu alpha={1}");
  add(aten_unary, "relu6", "clip min=0 max=6");
  add(aten_unary, "hardtanh", "clip min={1} max={2}");
  add(aten_clamp, "clamp clip", "clip min={1} max={2}");
  add(aten_clamp, "clamp_min", "clip min={1}");
  add(aten_clamp, "clamp_max", "clip max={1}");
  add(aten_binary, "add sub mul pow");
  add(aten_div, "div");
  for (const auto& [name, op] : {std::pair{"maximum", "max"},
                                 {"minimum", "min"},
                                 {"eq", "equal"},
                                 {"lt", "less"},
                                 {"le", "less_or_equal"},
                                 {"gt", "greater"},
                                 {"ge", "greater_or_equal"},
                                 {"logical_and", "and"},
                                 {"logical_or", "or"}})
    add(aten_binary, name, op);
  add(aten_rsub, "rsub", "sub");
  add(aten_where, "where");
  add(aten_masked_fill, "masked_fill", "where");
}

const std::map<std::string, std::pair<Translation, std::string>>& translations() {
  static const auto all = [] {
    TranslationTable add;
    add_elementwise_translations(add);
    add(aten_linear, "linear");
    add(aten_matmul, "matmul mm bmm mv _int_mm");
    add(onednn_qlinear, "onednn::qlinear_pointwise", "quantized_dense");
    add(aten_int4_product, "_weight_int4pack_mm _weight_int4pack_mm_for_cpu", "nbits_dense");
    add(aten_int8_product, "_weight_int8pack_mm", "dense");
    add(aten_addmm, "addmm baddbmm");
    add(aten_addmm_activation, "_addmm_activation");
    add(aten_softmax, "softmax _softmax _safe_softmax", "softmax");
    add(aten_softmax, "log_softmax _log_softmax", "log_softmax");
    add(aten_normalization, "layer_norm native_layer_norm", "layer_normalization");
    add(aten_normalization, "rms_norm _fused_rms_norm", "rms_normalization");
    for (const auto& [name, op] : {std::pair{"sum", "sum"},
                                   {"mean", "mean"},
                                   {"prod", "prod"},
                                   {"amax", "max"},
                                   {"amin", "min"},
                                   {"logsumexp", "log_sum_exp"}})
      add(aten_reduce, name, std::string("reduce_") + op);
    add(aten_cumsum, "cumsum", "cum_sum");
    add(aten_extreme, "max min");
    add(aten_arg_reduce, "argmax argmin");
    for (const std::string rank : {"1", "2", "3"}) {
      add(aten_pool, fmt::format("max_pool{0}d max_pool{0}d_with_indices", rank), "max_pool" + rank);
      add(aten_pool, fmt::format("avg_pool{}d", rank), "average_pool" + rank);
      add(aten_adaptive_pool, fmt::format("adaptive_avg_pool{}d", rank), "global_average_pool" + rank);
      add(aten_adaptive_pool, fmt::format("adaptive_max_pool{}d", rank), "global_max_pool" + rank);
    }
    for (const auto& [name, signature] : convolution_signatures()) add(aten_convolution, name, signature);
    for (const auto& [name, signature] : attention_signatures()) add(aten_attention, name, signature);
    add(aten_upsample, "upsample_nearest2d", "nearest");
    add(aten_upsample, "upsample_bilinear2d", "linear");
    add(aten_embedding, "embedding", "gather");
    add(aten_index_select, "index_select", "gather");
    add(aten_cat, "cat");
    add(aten_copy, "copy");
    return add.by_name;
  }();
  return all;
}

}  // namespace

bool moves_no_data(std::string_view op) {
  static const Names list = words(
      "_local_scalar_dense _reshape_alias _to_copy _unsafe_view alias as_strided chunk clone contiguous "
      "detach "
      "dropout empty empty_like empty_strided expand expand_as flatten is_nonzero is_same_size item "
      "lift_fresh "
      "mT movedim narrow new_empty new_empty_strided numpy_T permute reshape reshape_as resize resolve_conj "
      "resolve_neg result_type select set size slice split split_with_sizes squeeze t to transpose type_as "
      "unbind unflatten unsafe_chunk unsafe_split unsqueeze view view_as");
  static const std::set<std::string> names(list.begin(), list.end());
  return names.contains(aten_name(op));
}

bool is_known_torch_op(std::string_view op) { return translations().contains(aten_name(op)); }

std::string_view why_unknown(std::string_view op) {
  if (op.find("backward") != std::string_view::npos) return "it is a backward pass";
  if (op.starts_with("quantized::linear")) return "a trace does not record the sizes of its packed weights";
  return op.starts_with("quantized::conv") || op.starts_with("onednn::qconv") ? no_quantised_convolutions
                                                                              : no_such_op;
}

std::string torch_workload(std::string_view op, const TorchInputs& inputs) {
  const auto& [translate, name] = translations().at(aten_name(op));
  try {
    const TorchArguments args(inputs);
    WorkloadBuilder builder = translate(name, args);
    // Done in place, arithmetic on two dtypes ends in the first.
    if (op.ends_with('_') && (translate == aten_binary || translate == aten_div)) builder.cast(args.dtype(0));
    return builder.text();
  } catch (const Malformed& error) {  // The trace is sound, but an argument is of another kind.
    reject("{}", error.what());
  }
}

}  // namespace temper::importer
