#include "graph/lower/converters.h"

#include <algorithm>
#include <limits>

#include "core/arithmetic.h"
#include "core/error.h"
#include "core/tensor/element.h"
#include "graph/decompose/decompose.h"
#include "graph/onnx/dimensions.h"
#include "graph/shapes/shape_functions.h"

namespace temper::graph {
namespace {

std::string temper_name(const std::string& op) {
  static const std::map<std::string, std::string> renamed{
      {"CastLike", "cast"},
      {"Gemm", "dense"},
      {"MatMul", "batch_matmul"},
      {"Scatter", "scatter_elements"},
      {"SimplifiedLayerNormalization", "rms_normalization"},
      {"Tile", "expand"},
      {"Upsample", "resize"},
      {"com.microsoft.Gelu", "gelu"}};
  if (op.starts_with(own_domain)) return op.substr(own_domain.size());
  return renamed.contains(op) ? renamed.at(op) : op;
}

// The inputs after the first, if they are attributes to temper. One with no name is not needed.
Names attribute_inputs(const NodeContext& node, const std::string& op) {
  if (op == "clip") return {"min", "max"};
  if (op == "cast" || op == "split" || node.onnx->op == "Tile") return {""};
  if (op == "expand") return {"shape"};
  if (op == "cum_sum") return {"axis"};
  if (op == "top_k") return {"k"};
  if (op == "slice") return {"starts", "ends", "axes", "steps"};
  if (op == "pad") return {"pads", "", "axes"};
  if (op == "resize") return node.opset < 11 ? Names{"scales"} : Names{"", "scales", "sizes"};
  return op.starts_with("reduce_") ? Names{"axes"} : Names{};
}

// The shortest text that gives the same f32, so that ONNX's 1e-5 is temper's default.
std::string floats_text(const Reals& numbers) {
  Names texts;
  for (const double number : numbers) texts.push_back(fmt::format("{}", static_cast<float>(number)));
  return join(texts, ",");
}

std::string attribute_text(const Value& value) {
  if (const auto* number = std::get_if<double>(&value)) return floats_text({*number});
  if (const auto* numbers = std::get_if<Reals>(&value)) return floats_text(*numbers);
  return value_text(value);
}

std::string input_as_attribute(ConvertedOp& converted, const NodeContext& node, size_t input) {
  try {
    return is_float(node.dtype(input)) ? floats_text(node.numbers(input)) : value_text(node.integers(input));
  } catch (const CannotInfer& error) {
    // The shapes of these two don't depend on the value, so any will do.
    if (converted.op->name != "clip" && converted.op->name != "cum_sum") throw;
    converted.reason = error.what();
    return "0";
  }
}

ConvertedOp convert_plainly(std::shared_ptr<const OpSchema> op, const NodeContext& node) {
  ConvertedOp converted{.op = std::move(op)};
  for (const auto& [name, attribute] : node.onnx->attributes) {
    if (attribute.value) converted.attributes[name] = attribute_text(*attribute.value);
  }
  const Names moved = attribute_inputs(node, converted.op->name);
  for (size_t i = 0; i < std::max<size_t>(node.inputs.size(), 1); ++i) {
    if (i > 0 && !node.has(i)) continue;
    if (i == 0 || i > moved.size()) {
      converted.inputs.push_back(&node.tensor(i));
      converted.types.push_back(node.type(i));
    } else if (!moved[i - 1].empty() && node.type(i).elements() > 0) {
      converted.attributes[moved[i - 1]] = input_as_attribute(converted, node, i);
    }
  }
  std::erase_if(converted.attributes, [](const auto& attribute) { return attribute.second.empty(); });
  return converted;
}

Shape as_rows(const Shape& shape) {
  return {product(std::span(shape).first(shape.size() - 1)), shape.back()};
}

// A vector is a matrix of one row or column. With a constant matrix on the right, all the rows on the left
// are one.
void adapt_matmul(ConvertedOp& converted, const OpTable& ops, const NodeContext& node) {
  if (converted.inputs.size() > 2) reject("it has {} inputs, but takes 2", converted.inputs.size());
  converted.output = checked_product(node.shape(0), node.shape(1));
  converted.attributes["transpose_b"] = "false";
  Shape& a = converted.types[0].shape;
  Shape& b = converted.types[1].shape;
  if (a.size() == 1) a.insert(a.begin(), 1);
  if (b.size() == 1) b.push_back(1);
  if (!node.tensor(1).is_constant || product(std::span(b).first(b.size() - 2)) != 1) return;
  converted.op = ops.find("dense");
  a = as_rows(a);
  b.erase(b.begin(), b.end() - 2);
}

// From opset 29, A may have any rank. Its leading axes are rows, unless transA or C tells them apart.
void adapt_gemm(ConvertedOp& converted, const OpTable& ops, const NodeContext& node) {
  const Shape& a = node.shape(0, 1);
  const bool transposes_a = node.get<int64_t>("transA", 0) != 0 && a.size() > 1;
  const bool transposes_b = node.get<int64_t>("transB", 0) != 0;
  for (const char* name : {"transA", "transB"}) converted.attributes.erase(name);
  converted.attributes["transpose_a"] = value_text(transposes_a);
  converted.attributes["transpose_b"] = value_text(transposes_b);
  // With a beta of 0, C is not read, so even its infinities have no effect.
  const bool has_c = node.has(2) && node.get<double>("beta", 1) != 0;
  if (!has_c) converted.attributes.erase("beta");
  if (!has_c && node.has(2)) {
    converted.inputs.pop_back();
    converted.types.pop_back();
  }

  const Shape c = has_c ? node.shape(2) : Shape{};
  const bool is_c_one_row = c.empty() || c.back() == product(c);
  if (is_c_one_row && c.size() > 1) converted.types.back().shape = {c.back()};
  if (a.size() > 2 && (transposes_a || !is_c_one_row)) {
    converted.op = ops.find("batch_matmul");
    return;
  }
  if (!node.tensor(1).is_constant) converted.attributes["weights"] = "dynamic";
  if (a.size() == 2) return;
  converted.types[0].shape = as_rows(a);
  const Shape& b = node.shape(1, 2);
  converted.output = checked_product(a, transposes_b ? Shape(b.rbegin(), b.rend()) : b);
}

// As for a pool, auto_pad overrides pads. Some exporters put the batch and the channels in output_shape.
void adapt_conv(ConvertedOp& converted, const NodeContext& node) {
  if (!node.tensor(1).is_constant) converted.attributes["weights"] = "dynamic";
  const auto mode = node.get<std::string>("auto_pad", "");
  if (!mode.empty() && mode != "NOTSET") converted.attributes.erase("pads");
  const auto sizes = node.get<Integers>("output_shape", Integers{});
  if (sizes.size() == node.shape(0, 3).size())
    converted.attributes["output_shape"] = value_text(Integers(sizes.begin() + 2, sizes.end()));
}

// A cast to f32 does not round a value that is being folded, so it stands in for one to a double.
void adapt_cast(ConvertedOp& converted, const NodeContext& node) {
  const std::optional<DType> dtype = node.has(1) ? node.dtype(1) : dtype_of_code(node.get<int64_t>("to"));
  const bool is_supported = dtype && dtype != unsupported_dtype;
  converted.attributes["to"] = name_of(is_supported ? *dtype : DType::f32);
  if (is_supported) return;
  converted.output_dtype = unsupported_dtype;
  // Only a Cast's own attribute tells a double from the other dtypes that temper lacks.
  if (!dtype || node.has(1)) converted.reason = "it casts to a dtype that temper lacks";
}

// Older runtimes let a scalar stand for a list of one, and some exported shapes rely on that.
void adapt_concat(ConvertedOp& converted, const NodeContext& node) {
  if (node.opset < 4) converted.attributes.try_emplace("axis", "1");
  for (TensorType& type : converted.types) {
    if (type.shape.empty()) type.shape = {1};
  }
}

// Each axis that is repeated is a pair of axes, and the outer one is broadcast.
void adapt_tile(ConvertedOp& converted, const NodeContext& node) {
  const Integers repeats = node.integers(1);
  Shape& output = converted.output.emplace(node.shape(0));
  if (repeats.size() != output.size() || node.has(2))
    reject("repeats is {}, but must have a count for each axis of {}", value_text(repeats),
           node.type(0).text());
  Shape from{1};
  Shape to{1};
  for (size_t axis = 0; axis < repeats.size(); ++axis) {
    output[axis] = size_product(output[axis], repeats[axis]);
    if (repeats[axis] != 1) {
      from.insert(from.end(), {1, 1});
      to.insert(to.end(), {repeats[axis], 1});
    }
    to.back() = from.back() *= node.shape(0)[axis];
  }
  converted.types[0].shape.clear();
  Shape shape;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis] == 1) continue;
    converted.types[0].shape.push_back(from[axis]);
    shape.push_back(to[axis]);
  }
  if (!shape.empty()) converted.attributes["shape"] = value_text(shape);
}

// An attribute can't hold the empty shape, with which an Expand changes nothing.
void adapt_expand(ConvertedOp& converted, const OpTable& ops) {
  if (!converted.attributes.contains("shape")) converted.op = ops.find("identity");
}

// Before opset 11, a missing bound is the end of f32's finite range.
void adapt_clip(ConvertedOp& converted, const NodeContext& node) {
  // Folding it would round its bounds to f32.
  if (node.dtype(0) == unsupported_dtype) converted.reason = "it works on a dtype that temper lacks";
  if (node.opset >= 11 || !is_float(node.dtype(0))) return;
  constexpr double most = std::numeric_limits<float>::max();
  converted.attributes.try_emplace("min", floats_text({-most}));
  converted.attributes.try_emplace("max", floats_text({most}));
}

// Before opset 7, the second input is lined up with the first from `axis` on, and a slope with the channels.
void adapt_old_broadcast(ConvertedOp& converted, const NodeContext& node) {
  Shape& shape = converted.types[1].shape;
  const size_t rank = node.shape(0).size();
  const bool has_channel_slopes =
      node.onnx->op == "PRelu" && shape.size() == 1 && rank > 1 && shape[0] == node.shape(0)[1];
  if (!node.has("axis") && !has_channel_slopes) return;
  converted.attributes.erase("axis");
  shape.resize(std::max(shape.size(), rank - node.axis(1)), 1);
}

// temper's op would take a shorter list to be for the spatial axes, which ONNX does not.
void check_count(const NodeContext& node, const char* what, size_t count, const Integers& axes, size_t each) {
  const size_t named = axes_or_all(axes, node.type(0)).size();
  if (count != each * named) reject("it has {} {} for {} axes", count, what, named);
}

// A value that is no attribute of temper's has been decomposed, unless its dtype is one that temper lacks.
void adapt_pad(ConvertedOp& converted, const NodeContext& node) {
  const Integers pads = pads_of(node);
  check_count(node, "pads", pads.size(), node.list("axes", 3), 2);
  converted.attributes.erase("paddings");
  if (!pads.empty()) converted.attributes["pads"] = value_text(pads);
  if (!node.has(2) || node.type(2).elements() == 0 || node.get<std::string>("mode", "constant") != "constant")
    return;
  try {
    const double value = node.scalar(2);
    converted.attributes["value"] = node.dtype(2) == DType::f32 ? floats_text({value}) : value_text(value);
  } catch (const CannotInfer& error) {
    converted.reason = error.what();
  }
}

void adapt_resize(ConvertedOp& converted, const NodeContext& node) {
  const bool are_sizes = converted.attributes.contains("sizes");
  const Reals amounts = node.has("scales") ? node.get<Reals>("scales")
                                           : node.numbers(are_sizes         ? 3
                                                          : node.opset < 11 ? 1
                                                                            : 2);
  check_count(node, "sizes or scales", amounts.size(), node.get<Integers>("axes", Integers{}), 1);
  if (amounts.empty()) reject("it has no sizes or scales");
  if (node.get<std::string>("coordinate_transformation_mode", "") == "tf_crop_and_resize" && node.has(1) &&
      node.type(1).elements() > 0) {
    try {
      converted.attributes["roi"] = floats_text(node.numbers(1));
    } catch (const CannotInfer& error) {
      converted.reason = error.what();
    }
  }
  if (node.opset >= 11) return;
  converted.attributes["coordinate_transformation_mode"] = "asymmetric";
  // Those opsets don't say how to round. This is how ONNX Runtime does.
  if (node.get<std::string>("mode", "nearest") == "nearest")
    converted.attributes["nearest_mode"] = std::ranges::min(amounts) < 1 ? "ceil_if_shrinking" : "floor";
}

// Before opset 18, only the count of its outputs says how many equal parts there are.
void adapt_split(ConvertedOp& converted, const NodeContext& node) {
  const Integers lengths = node.list("split", 1);
  const int64_t parts = std::ssize(node.onnx->outputs);
  if (!lengths.empty() && std::ssize(lengths) != parts)
    reject("split is {}, but it has {}", value_text(lengths), counted(parts, "output"));
  converted.attributes = {{"axis", value_text(node.axis(0))}};
  converted.attributes[lengths.empty() ? "num_outputs" : "split"] =
      lengths.empty() ? value_text(parts) : value_text(lengths);
}

// Up to the last that the node names. Those that nothing reads are dropped once that is known.
void ask_for_outputs(ConvertedOp& converted, const NodeContext& node) {
  const Names& names = node.onnx->outputs;
  size_t count = std::min(names.size(), converted.op->outputs.size());
  while (count > 1 && names[count - 1].empty()) --count;
  // The statistics are f32, and those of no elements are not defined.
  if (node.onnx->op == "LayerNormalization" &&
      (node.get<int64_t>("stash_type", 1) != 1 ||
       product(std::span(node.shape(0)).subspan(node.axis(-1))) == 0))
    count = 1;
  converted.attributes["outputs"] = std::to_string(std::max<size_t>(count, 1));
}

}  // namespace

bool has_schema(const Names& known, const std::string& op) {
  // temper's attention takes only heads, and no past. The node is decomposed into it.
  if (op == "Attention") return false;
  // temper's rotary_embedding takes its angles in another form, and no positions.
  if (op == "RotaryEmbedding") return false;
  // temper's ops of these names have no axis. The nodes are decomposed into them.
  if (op == "QuantizeLinear" || op == "DequantizeLinear") return false;
  const std::string name = temper_name(op);
  return std::ranges::any_of(known, [&](const std::string& ours) { return same_name(ours, name); });
}

ConvertedOp convert_node(const OpTable& ops, const NodeContext& node) {
  const std::string& op = node.onnx->op;
  const std::string name = temper_name(op);
  // The newest schema, whatever the opset. An op whose meaning has changed needs a line below.
  ConvertedOp converted = convert_plainly(ops.find(name), node);
  if (converted.op->family == "softmax") {
    converted.op = ops.find(name, node.opset);
    converted.output = node.shape(0);
  }
  if (op == "MatMul") adapt_matmul(converted, ops, node);
  if (op == "Gemm") adapt_gemm(converted, ops, node);
  if (converted.op->family == "conv") adapt_conv(converted, node);
  if (op == "Concat") adapt_concat(converted, node);
  if (op == "Tile") adapt_tile(converted, node);
  if (converted.op->name == "expand") adapt_expand(converted, ops);
  if (op == "Clip") adapt_clip(converted, node);
  if (node.opset < 7 && converted.op->steps && converted.types.size() == 2)
    adapt_old_broadcast(converted, node);
  if (converted.op->name == "cast") adapt_cast(converted, node);
  if (converted.op->name == "resize") adapt_resize(converted, node);
  if (op == "Pad") adapt_pad(converted, node);
  if (op == "Split") adapt_split(converted, node);
  if (converted.op->outputs.back().arity == Arity::optional) ask_for_outputs(converted, node);
  return converted;
}

}  // namespace temper::graph
