#include "import/onednn/quantized.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "import/common/call_counter.h"

namespace temper::importer {
namespace {

// An argument's scales or zero points, as in `wei:3:f16:128x1`.
struct QuantizationEntry {
  std::string mask;
  DType float_dtype = DType::f32;
  Shape group;
};

std::optional<QuantizationEntry> entry_of(const Primitive& primitive, const std::string& setting,
                                          std::string_view argument) {
  for (const std::string& text : split(primitive.setting(setting), "+;'")) {
    const Names parts = split(text, ":");
    if (parts.size() < 2 || !parts[0].starts_with(argument)) continue;
    QuantizationEntry entry{parts[1]};
    for (const std::string& part : std::span(parts).subspan(2)) {
      if (part.find('x') != std::string::npos) entry.group = read_sizes(part);
      if (part.find('f') < 2) entry.float_dtype = dtype_named(part);
    }
    return entry;
  }
  return std::nullopt;
}

bool is_byte_dtype(const std::string& name) { return name == "u8" || name == "s8"; }
bool is_nibble_dtype(const std::string& name) { return name == "u4" || name == "s4"; }

std::string destination_dtype(const Primitive& primitive) {
  return primitive.destination.value_or(primitive.sources.front()).dtype;
}

// A scalar, or one for each column.
Shape parameter_shape(const std::optional<QuantizationEntry>& entry, int64_t columns, int64_t column_mask) {
  if (!entry || (entry->group.empty() && read_mask(entry->mask) == 0)) return {};
  const bool is_by_column =
      column_mask != 0 && (entry->mask == "per_oc" || (read_mask(entry->mask) & ~column_mask) == 0);
  if (!entry->group.empty() || !is_by_column) reject("its scales or zero points are by group or by row");
  return {columns};
}

// Version 2 has one scale for the whole product.
std::optional<QuantizationEntry> weight_scales(const Primitive& primitive) {
  const std::string mask = split(primitive.setting("oscale"), ":;").front();
  if (mask.empty()) return entry_of(primitive, "scales", "wei");
  return QuantizationEntry{read_mask(mask) == 0 ? "0" : "per_oc"};
}

bool has_blocked_weights(const Primitive& primitive) {
  const std::string& weights = primitive.weights.dtype;
  const auto scales = entry_of(primitive, "scales", "wei");
  return scales && primitive.sources.front().dtype.find('f') < 2 &&
         (is_nibble_dtype(weights) || weights == "u8" ||
          (weights == "s8" && (!scales->group.empty() || entry_of(primitive, "zero-points", "wei"))));
}

struct StoredWeights {
  TensorType type;
  bool depth_last;
  bool is_batched;
};

StoredWeights stored_weights(const TensorType& b, DType dtype) {
  const size_t rank = b.shape.size();
  const bool is_batched = product(std::span(b.shape).first(rank - 2)) != 1;
  const bool depth_last = b.strides.size() == rank && b.strides[rank - 2] == 1;
  Shape shape(is_batched ? b.shape.begin() : b.shape.end() - 2, b.shape.end());
  if (depth_last) std::iter_swap(shape.end() - 1, shape.end() - 2);
  return {{shape, dtype}, depth_last, is_batched};
}

// The elements along K that share one.
int64_t block_of(const QuantizationEntry& entry, int64_t depth) {
  if (entry.group.empty()) return depth;
  if (entry.group.size() != 2 || entry.group[0] < 1 || entry.group[1] != 1)
    reject("its groups are not along K alone");
  return entry.group[0];
}

WorkloadBuilder blocked_product(const Primitive& primitive, const TensorType& x, const TensorType& b) {
  const std::string& name = primitive.weights.dtype;
  const StoredWeights w =
      stored_weights(b, is_nibble_dtype(name) ? (name == "u4" ? DType::u4 : DType::i4) : dtype_named(name));
  if (w.is_batched) reject("it has a batch of weights with scales by group");
  if (entry_of(primitive, "scales", "src")) reject("its floats have scales");
  const int64_t depth = x.shape.back();
  const int64_t columns = b.shape.back();
  const QuantizationEntry scales = entry_of(primitive, "scales", "wei").value();
  const int64_t block = std::max<int64_t>(block_of(scales, depth), 1);
  const Shape blocks =
      w.depth_last ? Shape{columns, ceil_div(depth, block)} : Shape{ceil_div(depth, block), columns};

  Names inputs{w.type.text(), TensorType{blocks, scales.float_dtype}.text()};
  // One zero point for all is taken to be the middle of the range, which nbits_dense assumes.
  const auto zero_points = entry_of(primitive, "zero-points", "wei");
  if (zero_points && (!zero_points->group.empty() || read_mask(zero_points->mask) != 0))
    inputs.push_back(TensorType{blocks, w.type.dtype}.text());
  if (primitive.bias) inputs.push_back(TensorType{{columns}, dtype_named(primitive.bias->dtype)}.text());
  if (zero_points && block_of(*zero_points, depth) < block)
    reject("its zero points have smaller groups than its scales");

  WorkloadBuilder builder(
      TensorType{{product(std::span(x.shape).first(x.shape.size() - 1)), depth}, x.dtype});
  builder.then("nbits_dense",
               fmt::format("{} block_size={} transpose_b={}", join(inputs, " "), block, w.depth_last));
  builder.shape.back() = columns;
  return builder;
}

}  // namespace

bool has_quantized_data(const Primitive& primitive) {
  const std::string& x = primitive.sources.front().dtype;
  if (!is_byte_dtype(x) || !is_byte_dtype(primitive.weights.dtype)) return false;
  if (primitive.kind == "convolution") return true;
  return (primitive.kind == "matmul" || primitive.kind == "inner_product" || primitive.kind == "gemm_api") &&
         (x == "u8" || primitive.weights.dtype == "u8" || !primitive.setting("zero-points").empty());
}

void add_quantized_op(WorkloadBuilder& builder, const Primitive& primitive, std::string_view op,
                      const TensorType& weights, int64_t columns, int64_t column_mask,
                      const std::string& attributes) {
  for (const char* setting : {"scales", "zero-points"}) {
    for (const char* argument : {"src", "dst"}) parameter_shape(entry_of(primitive, setting, argument), 0, 0);
  }
  const std::string result = destination_dtype(primitive);
  const std::string x_zero_point = TensorType{{}, builder.dtype}.text();
  const auto w_entry = entry_of(primitive, "zero-points", "wei");
  const std::string w_zero_point =
      w_entry ? TensorType{parameter_shape(w_entry, columns, column_mask), weights.dtype}.text() : "";
  const bool has_post_ops = !primitive.setting("post-ops").empty();
  if (result == "s32" && !primitive.bias && !has_post_ops && primitive.setting("scales").empty() &&
      !weight_scales(primitive)) {
    const bool has_zero_points = w_entry || entry_of(primitive, "zero-points", "src");
    builder.then(fmt::format("integer_{}", op),
                 join({weights.text(), has_zero_points ? x_zero_point : "", w_zero_point, attributes}, " "));
    builder.dtype = DType::i32;
    return;
  }
  // Post-ops come before the rounding.
  const bool requantizes = is_byte_dtype(result) && !has_post_ops;
  builder.dtype = requantizes ? dtype_named(result) : DType::f32;
  Names words{weights.text(), "scalar", x_zero_point,
              TensorType{parameter_shape(weight_scales(primitive), columns, column_mask)}.text(),
              w_zero_point};
  if (requantizes) words.push_back("scalar " + TensorType{{}, builder.dtype}.text());
  if (primitive.bias)
    words.push_back(
        TensorType{{columns}, requantizes || primitive.bias->dtype == "s32" ? DType::i32 : DType::f32}
            .text());
  words.push_back(attributes);
  builder.then(fmt::format("quantized_{}", op), join(words, " "));
}

std::optional<WorkloadBuilder> quantized_product(const Primitive& primitive, const MatrixProduct& product,
                                                 int64_t column_mask) {
  const bool is_blocked = has_blocked_weights(primitive);
  if (!is_blocked && !has_quantized_data(primitive)) return std::nullopt;
  const TensorType x{product.a.shape, dtype_named(primitive.sources.front().dtype)};
  for (const Shape& shape : {x.shape, product.b.shape}) {
    check_size({shape});
    if (shape.size() < 2) reject("a matrix has fewer than 2 axes");
  }
  const Shape output = product_shape(x.shape, product.b.shape).value_or(Shape{});
  if (output.empty()) reject("the K sizes of its matrices differ");
  if (x.shape.back() > 1 && !product.a.strides.empty() && product.a.strides.back() != 1)
    reject("its data is transposed, and its weights are quantised");
  if (is_blocked) return blocked_product(primitive, x, product.b);

  const StoredWeights w = stored_weights(product.b, dtype_named(primitive.weights.dtype));
  WorkloadBuilder builder(x);
  add_quantized_op(
      builder, primitive, "dense", w.type, output.back(), column_mask,
      fmt::format("transpose_b={} weights={}", w.depth_last, w.is_batched ? "dynamic" : "const"));
  builder.shape = output;
  return builder;
}

void finish_quantized(WorkloadBuilder& builder, const Primitive& primitive, const AxisOrder& order) {
  const DType result = dtype_named(destination_dtype(primitive));
  const bool is_bytes = size_of(result) == 1;
  add_post_ops(builder, primitive.setting("post-ops"), order,
               is_bytes ? std::optional(result) : std::nullopt);
  if (is_bytes && builder.dtype != result) {
    builder.then("quantize_linear", "scalar " + TensorType{{}, result}.text()).dtype = result;
  } else if (!is_bytes && entry_of(primitive, "scales", "dst")) {
    builder.combine("div", {});
  }
  builder.cast(result);
}

}  // namespace temper::importer
