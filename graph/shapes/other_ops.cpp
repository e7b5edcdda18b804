// The shapes of ONNX's other common ops.
#include <algorithm>

#include "core/error.h"
#include "core/tensor/element.h"
#include "graph/onnx/dimensions.h"
#include "graph/shapes/shape_functions.h"

namespace temper::graph {
namespace {

LoweredNode broadcasting(const NodeContext& node) {
  return with_output(checked_broadcast(node.shape(0), node.shape(1)), node.dtype(0));
}

LoweredNode random_like(const NodeContext& node) {
  LoweredNode result =
      with_output(node.has(0) ? node.shape(0) : node.get<Integers>("shape"),
                  dtype_attribute_or(node, "dtype", node.has(0) ? node.dtype(0) : DType::f32));
  result.is_random = true;
  return result;
}

LoweredNode eye_like(const NodeContext& node) {
  if (node.shape(0).size() != 2) reject("x is {}, but must be a matrix", node.type(0).text());
  return with_output(node.shape(0), dtype_attribute_or(node, "dtype", node.dtype(0)));
}

int64_t count_input(const NodeContext& node, size_t input) {
  return static_cast<int64_t>(round_to(DType::i64, node.scalar(input)));
}

LoweredNode one_hot(const NodeContext& node) {
  Shape shape = node.shape(0);
  const int64_t axis = normalised_axis("axis", node.get<int64_t>("axis", -1), {Shape(shape.size() + 1, 1)});
  shape.insert(shape.begin() + axis, count_input(node, 1));
  return with_output(shape, node.dtype(2));
}

LoweredNode short_time_transform(const NodeContext& node) {
  const Shape& signal = node.shape(0, 2);
  const int64_t step = count_input(node, 1);
  const int64_t length = frame_length_of(node);
  if (signal.size() > 3 || step < 1 || length < 1 || length > signal[1])
    reject("a signal of {} has no frames of {} in steps of {}", node.type(0).text(), length, step);
  const int64_t bins = node.get<int64_t>("onesided", 1) != 0 ? length / 2 + 1 : length;
  return with_output({signal[0], (signal[1] - length) / step + 1, bins, 2}, node.dtype(0));
}

LoweredNode einsum(const NodeContext& node) {
  const EinsumEquation equation = einsum_equation(node);
  Shape shape;
  for (const char label : equation.output) shape.push_back(equation.sizes.at(label));
  return with_output(shape, node.dtype(0));
}

LoweredNode recurrent(const NodeContext& node) {
  const Shape& x = node.shape(0, 3);
  const int64_t directions = node.shape(2, 3)[0];
  const int64_t hidden = node.shape(2)[2];
  const bool is_batch_first = node.get<int64_t>("layout", 0) != 0;
  const TensorType all{
      is_batch_first ? Shape{x[0], x[1], directions, hidden} : Shape{x[0], directions, x[1], hidden},
      node.dtype(0)};
  const TensorType last{is_batch_first ? Shape{x[0], directions, hidden} : Shape{directions, x[1], hidden},
                        node.dtype(0)};
  return {.outputs = {all, last, last}};
}

LoweredNode loss(const NodeContext& node) {
  const bool is_reduced = node.get<std::string>("reduction", "mean") != "none";
  return {.outputs = {{is_reduced ? Shape{} : node.shape(1), node.dtype(0)}, node.type(0)}};
}

// Its inputs are [batch, heads, tokens, size], or else [batch, tokens, heads * size].
LoweredNode attention(const NodeContext& node) {
  Shape shape = node.shape(0, 3);
  const auto heads = [&](const char* name) {
    return shape.size() == 3 ? std::max<int64_t>(1, node.get<int64_t>(name)) : 1;
  };
  shape.back() = size_product(node.shape(2, 3).back() / heads("kv_num_heads"), heads("q_num_heads"));
  LoweredNode result = with_output(shape, node.dtype(0));
  for (size_t past = 4; past < 6 && node.has(past); ++past) {
    Shape present = node.shape(past, 4);
    present[2] += node.shape(1, 3).end()[-2];
    result.outputs.push_back({present, node.dtype(past)});
  }
  return result;
}

// "..." becomes the characters from `dots` down to 1.
std::string axis_labels(const std::string& term, size_t dots) {
  std::string labels;
  for (; dots > 0; --dots) labels += static_cast<char>(dots);
  return replace_all(term, "...", labels);
}

}  // namespace

DType dtype_attribute_or(const NodeContext& node, const char* name, DType fallback) {
  const auto code = node.get<int64_t>(name, 0);
  return code == 0 ? fallback : dtype_of_code(code).value_or(unsupported_dtype);
}

int64_t frame_length_of(const NodeContext& node) {
  return node.has(3) ? count_input(node, 3) : node.has(2) ? node.type(2).elements() : node.shape(0, 2)[1];
}

ShapeFunctions other_ops() {
  ShapeFunctions functions{
      {"Attention", attention},
      {"Einsum", einsum},
      {"EyeLike", eye_like},
      {"IsInf", [](const NodeContext& node) { return with_output(node.shape(0), DType::boolean); }},
      {"OneHot", one_hot},
      {"STFT", short_time_transform}};
  const auto add = [&](ShapeFunction function, std::string_view ops) {
    for (const std::string& op : words(ops)) functions[op] = function;
  };
  add(same_type,
      "BatchNormalization BitwiseNot Celu CumProd Expm1 GeGLU GroupNormalization Hardmax "
      "InstanceNormalization Log1p LogCumSumExp LpNormalization MeanVarianceNormalization ReverseSequence "
      "RotaryEmbedding Shrink SwiGLU TensorScatter ThresholdedRelu Trilu");
  add(broadcasting, "BitShift BitwiseAnd BitwiseOr BitwiseXor");
  add(random_like, "Bernoulli RandomNormal RandomNormalLike RandomUniform RandomUniformLike");
  add(recurrent, "GRU LSTM RNN");
  add(loss, "NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss");
  return functions;
}

EinsumEquation einsum_equation(const NodeContext& node) {
  const std::string text = replace_all(node.get<std::string>("equation"), " ", "");
  const size_t arrow = text.find("->");
  EinsumEquation equation;
  std::map<char, int> uses;
  size_t most_dots = 0;
  for (const std::string& term : split(text.substr(0, arrow), ",")) {
    const Shape& shape = node.shape(equation.inputs.size());
    const size_t dots = shape.size() - std::min(shape.size(), axis_labels(term, 0).size());
    const std::string& labels = equation.inputs.emplace_back(axis_labels(term, dots));
    if (labels.size() != shape.size()) reject("{} doesn't fit {}", quote(term), shape_text(shape));
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      int64_t& size = equation.sizes.try_emplace(labels[axis], 1).first->second;
      size = checked_broadcast({size}, {shape[axis]}).front();
      ++uses[labels[axis]];
    }
    most_dots = std::max(most_dots, dots);
  }
  std::string output = arrow == std::string::npos ? "..." : text.substr(arrow + 2);
  for (const auto& [label, count] : uses) {
    if (arrow == std::string::npos && label >= 'A' && count == 1) output += label;
  }
  equation.output = axis_labels(output, most_dots);
  for (const char label : equation.output) {
    if (!uses.contains(label)) reject("{} has an output label that no input has", quote(text));
    if (std::ranges::count(equation.output, label) > 1) reject("{} has an output label twice", quote(text));
  }
  if (equation.inputs.size() != node.inputs.size())
    reject("{} doesn't fit {}", quote(text), counted(std::ssize(node.inputs), "input"));
  return equation;
}

}  // namespace temper::graph
