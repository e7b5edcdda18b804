#include "graph/lower/drafts.h"

#include <algorithm>
#include <limits>

#include "core/arithmetic.h"
#include "core/error.h"
#include "core/tensor/element.h"
#include "graph/lower/rules.h"
#include "graph/onnx/dimensions.h"

namespace temper::graph {
namespace {

std::string temper_name(const std::string& op) {
  static const std::map<std::string, std::string> renamed{
      {"CastLike", "cast"},
      {"Gemm", "dense"},
      {"MatMul", "batch_matmul"},
      {"MatMulInteger", "batch_matmul"},
      {"SimplifiedLayerNormalization", "rms_normalization"},
      {"Split", "slice"},
      {"Tile", "expand"},
      {"Upsample", "resize"},
      {"com.microsoft.Gelu", "gelu"}};
  return renamed.contains(op) ? renamed.at(op) : op;
}

// The inputs after the first, if they are attributes to temper. One with no name is not needed.
Names attribute_inputs(const Site& site, const std::string& op) {
  if (op == "clip") return {"min", "max"};
  if (op == "cast" || site.node->op == "Split" || site.node->op == "Tile") return {""};
  if (op == "expand") return {"shape"};
  if (op == "cum_sum") return {"axis"};
  if (op == "slice") return {"starts", "ends", "axes", "steps"};
  if (op == "resize") return site.opset < 11 ? Names{"scales"} : Names{"", "scales", "sizes"};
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

Draft plain_draft(std::shared_ptr<const OpSchema> op, const Site& site) {
  Draft draft{.op = std::move(op)};
  for (const auto& [name, attribute] : site.node->attributes) {
    if (attribute.value) draft.attributes[name] = attribute_text(*attribute.value);
  }
  const Names moved = attribute_inputs(site, draft.op->name);
  for (size_t i = 0; i < std::max<size_t>(site.inputs.size(), 1); ++i) {
    if (i > 0 && !site.has(i)) continue;
    if (i == 0 || i > moved.size()) {
      draft.inputs.push_back(&site.tensor(i));
      draft.types.push_back(site.type(i));
    } else if (!moved[i - 1].empty() && site.type(i).elements() > 0) {
      draft.attributes[moved[i - 1]] =
          is_float(site.dtype(i)) ? floats_text(site.numbers(i)) : value_text(site.integers(i));
    }
  }
  std::erase_if(draft.attributes, [](const auto& attribute) { return attribute.second.empty(); });
  return draft;
}

Shape as_rows(const Shape& shape) {
  return {product(std::span(shape).first(shape.size() - 1)), shape.back()};
}

// A vector is a matrix of one row or column. With a constant matrix on the right, all the rows on the left
// are one.
void adapt_matmul(Draft& draft, const OpTable& ops, const Site& site) {
  if (draft.inputs.size() > 2) throw Unknown("temper's products have no zero points");
  draft.output = product_shape(site.shape(0), site.shape(1));
  draft.attributes["transpose_b"] = "false";
  Shape& a = draft.types[0].shape;
  Shape& b = draft.types[1].shape;
  if (a.size() == 1) a.insert(a.begin(), 1);
  if (b.size() == 1) b.push_back(1);
  if (!site.tensor(1).is_constant || product(std::span(b).first(b.size() - 2)) != 1) return;
  draft.op = ops.find("dense");
  a = as_rows(a);
  b.erase(b.begin(), b.end() - 2);
}

// From opset 29, A may have any rank. Its leading axes are rows, unless transA or C tells them apart.
void adapt_gemm(Draft& draft, const OpTable& ops, const Site& site) {
  const Shape& a = site.shape(0, 1);
  const bool transposes_a = site.get<int64_t>("transA", 0) != 0 && a.size() > 1;
  const bool transposes_b = site.get<int64_t>("transB", 0) != 0;
  for (const char* name : {"transA", "transB"}) draft.attributes.erase(name);
  draft.attributes["transpose_a"] = value_text(transposes_a);
  draft.attributes["transpose_b"] = value_text(transposes_b);
  // With a beta of 0, C is not read, so even its infinities leave no trace.
  const bool has_c = site.has(2) && site.get<double>("beta", 1) != 0;
  if (!has_c) draft.attributes.erase("beta");
  if (!has_c && site.has(2)) {
    draft.inputs.pop_back();
    draft.types.pop_back();
  }

  const Shape c = has_c ? site.shape(2) : Shape{};
  const bool is_c_one_row = c.empty() || c.back() == product(c);
  if (is_c_one_row && c.size() > 1) draft.types.back().shape = {c.back()};
  if (a.size() > 2 && (transposes_a || !is_c_one_row)) {
    draft.op = ops.find("batch_matmul");
    return;
  }
  if (!site.tensor(1).is_constant) draft.attributes["weights"] = "dynamic";
  if (a.size() == 2) return;
  draft.types[0].shape = as_rows(a);
  draft.output = a;
  draft.output->back() = site.shape(1, 2)[transposes_b ? 0 : 1];
}

void adapt_cast(Draft& draft, const Site& site) {
  const DType dtype =
      site.has(1) ? site.dtype(1) : dtype_of_code(site.get<int64_t>("to")).value_or(lacking_dtype);
  if (dtype == lacking_dtype) throw Unknown("it casts to a dtype that temper lacks");
  draft.attributes["to"] = name_of(dtype);
}

// Older runtimes let a scalar stand for a list of one, and some exported shapes rely on that.
void adapt_concat(Draft& draft, const Site& site) {
  if (site.opset < 4) draft.attributes.try_emplace("axis", "1");
  for (TensorType& type : draft.types) {
    if (type.shape.empty()) type.shape = {1};
  }
}

// Each axis that is repeated is a pair of axes, and the outer one is broadcast.
void adapt_tile(Draft& draft, const Site& site) {
  draft.output = tiled_shape(site);
  const Integers repeats = site.integers(1);
  Shape from{1};
  Shape to{1};
  for (size_t axis = 0; axis < repeats.size(); ++axis) {
    if (repeats[axis] != 1) {
      from.insert(from.end(), {1, 1});
      to.insert(to.end(), {repeats[axis], 1});
    }
    to.back() = from.back() *= site.shape(0)[axis];
  }
  draft.types[0].shape.clear();
  Shape shape;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis] == 1) continue;
    draft.types[0].shape.push_back(from[axis]);
    shape.push_back(to[axis]);
  }
  draft.attributes["shape"] = value_text(shape);
}

// Before opset 11, a missing bound is the end of f32's finite range.
void adapt_clip(Draft& draft, const Site& site) {
  if (site.opset >= 11 || !is_float(site.dtype(0))) return;
  constexpr double most = std::numeric_limits<float>::max();
  draft.attributes.try_emplace("min", floats_text({-most}));
  draft.attributes.try_emplace("max", floats_text({most}));
}

// Before opset 7, the second input is lined up with the first from `axis` on, and a slope with the channels.
void adapt_old_broadcast(Draft& draft, const Site& site) {
  Shape& shape = draft.types[1].shape;
  const size_t rank = site.shape(0).size();
  const bool has_channel_slopes =
      site.node->op == "PRelu" && shape.size() == 1 && rank > 1 && shape[0] == site.shape(0)[1];
  if (!site.has("axis") && !has_channel_slopes) return;
  draft.attributes.erase("axis");
  shape.resize(std::max(shape.size(), rank - site.axis(1)), 1);
}

void adapt_resize(Draft& draft, const Site& site) {
  const bool are_sizes = draft.attributes.contains("sizes");
  const Reals amounts = resize_amounts(site, are_sizes);
  // Two values alone would be taken for the height and width of an image.
  if (amounts.size() != 4) throw Unknown("temper's resize takes only images of 4 axes");
  Integers sizes;
  for (const double amount : amounts) sizes.push_back(static_cast<int64_t>(round_to(DType::i64, amount)));
  draft.attributes[are_sizes ? "sizes" : "scales"] = are_sizes ? value_text(sizes) : floats_text(amounts);
  draft.attributes.erase("axes");
  if (site.opset >= 11) return;
  draft.attributes["coordinate_transformation_mode"] = "asymmetric";
  // Those opsets don't say how to round. This is how ONNX Runtime does.
  if (site.get<std::string>("mode", "nearest") == "nearest")
    draft.attributes["nearest_mode"] = std::ranges::min(amounts) < 1 ? "ceil_if_shrinking" : "floor";
}

std::vector<Draft> slices_of_split(const Draft& whole, const Site& site) {
  const int64_t axis = site.axis(0);
  const int64_t size = site.shape(0)[axis];
  const int64_t parts = std::ssize(site.node->outputs);
  Integers lengths = site.list("split", 1);
  if (lengths.empty()) {
    for (int64_t rest = size; std::ssize(lengths) < parts; rest -= lengths.back())
      lengths.push_back(std::min(rest, ceil_div(size, parts)));
  }
  std::vector<Draft> slices;
  int64_t start = 0;
  for (const int64_t length : lengths) {
    const int64_t end = size_sum(start, length);
    slices.push_back(whole);
    slices.back().attributes = {
        {"starts", value_text(start)}, {"ends", value_text(end)}, {"axes", value_text(axis)}};
    start = end;
  }
  if (start != size || std::ssize(lengths) != parts || parts == 0 || std::ranges::min(lengths) < 0)
    reject("axis {} of {} can't be split into {} parts of {}", axis, site.type(0).text(), parts,
           value_text(lengths));
  return slices;
}

}  // namespace

bool has_schema(const Names& known, const std::string& op) {
  const std::string name = temper_name(op);
  return std::ranges::any_of(known, [&](const std::string& ours) { return same_name(ours, name); });
}

std::vector<Draft> drafts_of(const OpTable& ops, const Names& known, const Site& site) {
  const std::string& op = site.node->op;
  const std::string name = temper_name(op);
  if (!has_schema(known, op)) return {};
  Draft draft = plain_draft(ops.find(name), site);
  if (draft.op->family == "softmax") {
    draft.op = ops.find(name, site.opset);
    draft.output = site.shape(0);
  }
  if (op == "MatMul" || op == "MatMulInteger") adapt_matmul(draft, ops, site);
  if (op == "Gemm") adapt_gemm(draft, ops, site);
  if (op == "Concat") adapt_concat(draft, site);
  if (op == "Tile") adapt_tile(draft, site);
  if (op == "Clip") adapt_clip(draft, site);
  if (site.opset < 7 && draft.op->steps && draft.types.size() == 2) adapt_old_broadcast(draft, site);
  if (draft.op->name == "cast") adapt_cast(draft, site);
  if (draft.op->name == "resize") adapt_resize(draft, site);
  if (op == "Split") return slices_of_split(draft, site);
  return {draft};
}

}  // namespace temper::graph
