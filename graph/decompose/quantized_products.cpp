// The products and convolutions of 8-bit integers, as temper's. Those take one scale and one zero point for
// x, and for w one or one for each column. What else ONNX allows is worked out from the sums in i32.
#include <algorithm>

#include "core/error.h"
#include "graph/decompose/decompositions.h"
#include "graph/shapes/quantized_ops.h"
#include "graph/shapes/shape_functions.h"

namespace temper::graph {
namespace {

// A scale, a zero point or a bias, in a shape that broadcasts to the product. It may be left out.
struct ProductParameter {
  Symbol symbol;
  Shape shape;

  bool is_given() const { return symbol.is_given(); }
  bool is_scalar() const { return shape.empty(); }
  bool is_scalar_or_by_column() const { return shape.size() <= 1; }
};

struct ProductOperands {
  Symbol x, w;
  ProductParameter x_scale, x_zero_point, w_scale, w_zero_point, y_scale, y_zero_point, bias;
};

// A model has many products, and is lowered at each of its sizes, so needless nodes cost time.
Symbol seen_as(const Symbol& symbol, const Shape& own, const Shape& shape) {
  return own == shape ? symbol : symbol.reshaped(shape);
}

// `whole` has all the values that it may have. A list lies along the axis of that which `from_end` counts.
ProductParameter product_parameter(const NodeContext& node, int input, const Shape& whole, size_t from_end,
                                   GraphBuilder& b) {
  if (!node.has(input)) return {};
  Shape shape = node.shape(input);
  if (shape.size() == 1) shape.resize(from_end, 1);
  while (!shape.empty() && shape.front() == 1) shape.erase(shape.begin());
  if (broadcast(shape, whole) != whole) {
    reject("input {} is {}, but must be one number{}", input + 1, node.type(input).text(),
           product(whole) == 1 ? "" : ", or " + shape_text(whole));
  }
  const Symbol symbol = b.input_as(input, is_float(node.dtype(input)) ? DType::f32 : node.dtype(input));
  return {seen_as(symbol, node.shape(input), shape), shape};
}

void check_product_dtypes(const NodeContext& node, const QuantizedInputs& at) {
  const bool is_dynamic = at.x_zero_point == no_input;
  for (const int input : {is_dynamic ? no_input : 0, at.w, at.y_zero_point}) {
    if (node.has(input) && bits_of(node.dtype(input)) != 8)
      throw CannotInfer("temper runs it only on integers of 8 bits");
  }
  for (const auto& [input, zero_point] : {std::pair{0, at.x_zero_point}, {at.w, at.w_zero_point}}) {
    if (node.has(zero_point) && node.dtype(zero_point) != node.dtype(input)) {
      reject("input {} is {} but its zero point is {}; their dtypes must match", input + 1,
             name_of(node.dtype(input)), name_of(node.dtype(zero_point)));
    }
  }
  for (const int scale : {at.x_scale, at.w_scale, node.has(at.y_zero_point) ? at.y_scale : no_input}) {
    if (scale != no_input && !is_float(node.dtype(scale)))
      reject("input {} is {}, but a scale must be a float", scale + 1, node.type(scale).text());
  }
  const bool has_integer_bias = at.y_scale != no_input;
  if (node.has(at.bias) &&
      (has_integer_bias ? node.dtype(at.bias) != DType::i32 : !is_float(node.dtype(at.bias))))
    reject("the bias is {}, but must be {}", node.type(at.bias).text(), has_integer_bias ? "i32" : "a float");
}

// The three shapes have all the values that the parameters of x, those of w, and the bias may have.
ProductOperands product_operands(const NodeContext& node, const Shape& rows, const Shape& columns,
                                 const Shape& results, GraphBuilder& b) {
  const QuantizedInputs at = quantized_inputs_of(node);
  check_product_dtypes(node, at);
  ProductOperands operands{.x = b.input(0),
                           .w = b.input(at.w),
                           .x_scale = product_parameter(node, at.x_scale, rows, 2, b),
                           .x_zero_point = product_parameter(node, at.x_zero_point, rows, 2, b),
                           .w_scale = product_parameter(node, at.w_scale, columns, 1, b),
                           .w_zero_point = product_parameter(node, at.w_zero_point, columns, 1, b),
                           .y_scale = product_parameter(node, at.y_scale, {}, 1, b),
                           .y_zero_point = product_parameter(node, at.y_zero_point, {}, 1, b),
                           .bias = product_parameter(node, at.bias, results, 1, b)};
  if (at.x_zero_point != no_input && !node.has(at.x_zero_point))
    operands.x_zero_point.symbol = b.number(0, node.dtype(0));
  if (operands.bias.is_given() && operands.bias.is_scalar()) {
    operands.bias.shape = {results.back()};
    operands.bias.symbol = operands.bias.symbol.expanded(operands.bias.shape);
  }
  return operands;
}

// `kind` is "dense" or "conv". Which operands are given says which op of that kind it is.
Symbol product_kernel(const std::string& kind, const ProductOperands& operands, const Values& attributes) {
  const auto& [x, w, x_scale, x_zero_point, w_scale, w_zero_point, y_scale, y_zero_point, bias] = operands;
  const char* const how = x_scale.is_given() ? "quantized_" : w_scale.is_given() ? "dynamic_" : "integer_";
  return x.builder->add("temper." + (how + kind),
                        {x, w, x_scale.symbol, x_zero_point.symbol, w_scale.symbol, w_zero_point.symbol,
                         y_scale.symbol, y_zero_point.symbol, bias.symbol},
                        attributes);
}

Symbols decompose_quantized_conv(const NodeContext& node, const Shape& /*output*/, GraphBuilder& b) {
  const int w = quantized_inputs_of(node).w;
  const Shape channels{node.shape(w)[0]};
  ProductOperands operands = product_operands(node, {}, channels, channels, b);
  Values attributes{{"weights", node.tensor(w).is_constant ? "const" : "dynamic"},
                    {"group", node.get<int64_t>("group", 1)},
                    {"auto_pad", node.get<std::string>("auto_pad", "")}};
  for (const char* name : {"kernel_shape", "strides", "dilations", "pads"})
    attributes.set(name, node.get<Integers>(name, Integers{}));
  if (const std::string& mode = attributes.word("auto_pad"); !mode.empty() && mode != "NOTSET")
    attributes.set("pads", Integers{});
  return {b.in_nchw(b.input(0), [&](const Symbol& x) {
    operands.x = x;
    return product_kernel("conv", operands, attributes);
  })};
}

// The operands as matrices, or batches of them. A vector is one row or one column.
class QuantizedMatmul {
 public:
  QuantizedMatmul(const NodeContext& node, GraphBuilder& b) : b_(b) {
    const int w = quantized_inputs_of(node).w;
    const bool is_gemm = node.onnx->op.ends_with("QGemm");
    const bool transposes_x = is_gemm && node.get<int64_t>("transA", 0) != 0;
    transposes_w_ = is_gemm && node.get<int64_t>("transB", 0) != 0;
    x_ = node.shape(0);
    w_ = node.shape(w);
    if (x_.size() == 1) x_.insert(x_.begin(), 1);
    if (w_.size() == 1) w_.push_back(1);
    if (transposes_x) std::ranges::reverse(x_);
    if (transposes_w_) std::ranges::reverse(w_);
    y_ = checked_product(x_, w_);
    Shape rows = x_;
    Shape columns = w_;
    rows.back() = columns.end()[-2] = 1;
    operands_ = product_operands(node, is_gemm ? Shape{} : rows, columns, y_, b);
    operands_.x = transposes_x ? operands_.x.transposed({1, 0}) : seen_as(operands_.x, node.shape(0), x_);
    if (!transposes_w_) operands_.w = seen_as(operands_.w, node.shape(w), w_);
    if (const double alpha = is_gemm ? node.get<double>("alpha", 1) : 1; alpha != 1)
      operands_.x_scale.symbol = operands_.x_scale.symbol * b.real(alpha);
    has_constant_weights_ = node.tensor(w).is_constant;
    has_integer_bias_ = is_gemm;
    x_dtype_ = node.dtype(0);
  }

  const Shape& shape() const { return y_; }

  Symbol result() const {
    const ProductOperands& all = operands_;
    if (all.x_scale.is_scalar() && all.x_zero_point.is_scalar() && all.w_scale.is_scalar_or_by_column() &&
        all.w_zero_point.is_scalar_or_by_column() && all.bias.is_scalar_or_by_column())
      return by_kernel(all);
    if (!all.x_zero_point.is_given())
      throw CannotInfer("temper takes only a scale, a zero point and a bias for each column");
    Symbol y = sums();
    if (!all.x_scale.is_given()) return y;
    if (all.bias.is_given() && has_integer_bias_) y = y + all.bias.symbol;
    Symbol scale = all.x_scale.symbol * all.w_scale.symbol;
    if (all.y_scale.is_given()) scale = scale / all.y_scale.symbol;
    y = b_.cast(y, DType::f32) * scale;
    if (all.y_scale.is_given()) return b_.add("QuantizeLinear", {y, b_.real(1), all.y_zero_point.symbol});
    return all.bias.is_given() && !has_integer_bias_ ? y + all.bias.symbol : y;
  }

 private:
  // With one matrix on the right, all the rows on the left are one too.
  Symbol by_kernel(ProductOperands operands) const {
    const bool is_one_matrix = product(std::span(w_).first(w_.size() - 2)) == 1;
    if (is_one_matrix)
      operands.x = operands.x.reshaped({product(std::span(x_).first(x_.size() - 1)), x_.back()});
    if (is_one_matrix && w_.size() > 2) operands.w = operands.w.reshaped({w_.end()[-2], w_.back()});
    const Values attributes{{"transpose_b", transposes_w_},
                            {"weights", has_constant_weights_ && is_one_matrix ? "const" : "dynamic"}};
    return product_kernel("dense", operands, attributes).reshaped(y_);
  }

  // A zero point that is the same all along K comes out of the sum, times the sum of the other operand.
  Symbol sums() const {
    const ProductParameter& x_zero_point = operands_.x_zero_point;
    const ProductParameter& w_zero_point = operands_.w_zero_point;
    const bool takes_x = x_zero_point.is_scalar();
    const bool takes_w = w_zero_point.is_scalar_or_by_column();
    const ProductOperands taken{
        .x = operands_.x,
        .w = operands_.w,
        .x_zero_point = takes_x ? x_zero_point : ProductParameter{b_.number(0, x_dtype_)},
        .w_zero_point = takes_w ? w_zero_point : ProductParameter{}};
    const auto wide = [&](const Symbol& integers) { return b_.cast(integers, DType::i32); };
    const auto total = [&](const Symbol& integers, const ProductParameter& zero_point, int64_t axis) {
      return (zero_point.is_given() ? wide(integers) - wide(zero_point.symbol) : wide(integers))
          .reduced("ReduceSum", {axis});
    };
    Symbol y = by_kernel(taken);
    if (!takes_x) y = y - wide(x_zero_point.symbol) * total(taken.w, taken.w_zero_point, -2);
    if (!takes_w) y = y - wide(w_zero_point.symbol) * total(taken.x, x_zero_point, -1);
    return y;
  }

  GraphBuilder& b_;
  Shape x_;  // [..., M, K]
  Shape w_;  // [..., K, N], however it is stored.
  Shape y_;
  ProductOperands operands_;
  DType x_dtype_;
  bool transposes_w_;
  bool has_constant_weights_;
  bool has_integer_bias_;
};

Symbols decompose_quantized_matmul(const NodeContext& node, const Shape& output, GraphBuilder& b) {
  const QuantizedMatmul matmul(node, b);
  const Symbol y = seen_as(matmul.result(), matmul.shape(), output);
  const QuantizedInputs at = quantized_inputs_of(node);
  const bool gives_floats = at.w_scale != no_input && !node.has(at.y_zero_point);
  return {gives_floats && node.dtype(at.w_scale) != DType::f32 ? b.cast(y, node.dtype(at.w_scale)) : y};
}

}  // namespace

Decompositions quantized_product_decompositions() {
  return {{"ConvInteger", {decompose_quantized_conv}},
          {"MatMulInteger", {decompose_quantized_matmul}},
          {"QLinearConv", {decompose_quantized_conv}},
          {"QLinearMatMul", {decompose_quantized_matmul}},
          {"com.microsoft.DynamicQuantizeMatMul", {decompose_quantized_matmul}},
          {"com.microsoft.MatMulIntegerToFloat", {decompose_quantized_matmul}},
          {"com.microsoft.QGemm", {decompose_quantized_matmul}},
          {"com.microsoft.QLinearConv", {decompose_quantized_conv}}};
}

}  // namespace temper::graph
