// oneDNN's elementwise algorithms, whether primitives of their own or post-ops.
#include <cmath>

#include "import/common/call_counter.h"
#include "import/onednn/primitive.h"

namespace temper::importer {
namespace {

std::string bare_algorithm(std::string_view algorithm, std::string_view prefix) {
  if (algorithm.starts_with(prefix)) algorithm.remove_prefix(prefix.size());
  for (const std::string_view suffix : {"_use_dst_for_bwd", "_dst", "_v2"}) {
    if (algorithm.ends_with(suffix)) algorithm.remove_suffix(suffix.size());
  }
  return std::string(algorithm);
}

// They are joined by +, which a number such as 1e+30 also has. Before version 2.3 they were 'quoted;so;'.
Names split_post_ops(const std::string& text) {
  Names post_ops;
  for (const std::string& piece : split(text, "+;'")) {
    if (piece.empty()) continue;
    if (post_ops.empty() || std::isdigit(static_cast<unsigned char>(piece.front())) == 0)
      post_ops.emplace_back();
    post_ops.back() += piece;
  }
  return post_ops;
}

}  // namespace

bool add_eltwise(WorkloadBuilder& builder, std::string_view algorithm, double alpha, double beta) {
  // Each is temper's op and its attributes, in which {0} is alpha and {1} beta.
  static const std::map<std::string, std::pair<std::string, std::string>> functions{
      {"abs", {"abs", ""}},
      {"bounded_relu", {"clip", "min=0 max={0}"}},
      {"clip", {"clip", "min={0} max={1}"}},
      {"elu", {"elu", "alpha={0}"}},
      {"exp", {"exp", ""}},
      {"gelu", {"gelu", "approximate=tanh"}},
      {"gelu_erf", {"gelu", ""}},
      {"gelu_tanh", {"gelu", "approximate=tanh"}},
      {"hardsigmoid", {"hard_sigmoid", "alpha={0} beta={1}"}},
      {"hardswish", {"hard_swish", ""}},
      {"log", {"log", ""}},
      {"logistic", {"sigmoid", ""}},
      {"mish", {"mish", ""}},
      {"relu", {"leaky_relu", "alpha={0}"}},
      {"round", {"round", ""}},
      {"soft_relu", {"softplus", ""}},
      {"sqrt", {"sqrt", ""}},
      {"swish", {"swish", "alpha={0}"}},
      {"tanh", {"tanh", ""}}};
  const std::string name = bare_algorithm(algorithm, "eltwise_");
  // Version 2 has no parameters for these two, and logs zeros.
  const bool is_unusual = (name == "soft_relu" && alpha != 1) ||
                          (name == "hardswish" && (std::abs(alpha - 1.0 / 6) > 1e-3 || beta != 0.5));
  if (is_unusual && alpha != 0) reject("temper's {} has no alpha or beta", functions.at(name).first);

  if (name == "relu" && alpha == 0) {
    builder.then("relu");
  } else if (name == "linear") {
    builder.combine("mul", {});
    if (beta != 0) builder.combine("add", {});
  } else if (name == "square" || name == "pow") {
    builder.combine("pow", {});
    if (name == "pow" && alpha != 1) builder.combine("mul", {});
  } else if (const auto found = functions.find(name); found != functions.end()) {
    builder.then(found->second.first, fmt::format(fmt::runtime(found->second.second), alpha, beta));
  } else {
    return false;
  }
  return true;
}

bool add_binary(WorkloadBuilder& builder, std::string_view algorithm, const Shape& other) {
  static const std::map<std::string, std::string> comparisons{{"eq", "equal"},   {"ne", "equal"},
                                                              {"lt", "less"},    {"le", "less_or_equal"},
                                                              {"gt", "greater"}, {"ge", "greater_or_equal"}};
  const std::string name = bare_algorithm(algorithm, "binary_");
  if (name == "add" || name == "sub" || name == "mul" || name == "div" || name == "max" || name == "min") {
    builder.combine(name, other);
    return true;
  }
  if (!comparisons.contains(name)) return false;
  builder.combine(comparisons.at(name), other);
  if (name == "ne") builder.then("not");
  builder.cast(std::exchange(builder.dtype, DType::boolean));  // They give 0 or 1 as a number.
  return true;
}

void add_post_ops(WorkloadBuilder& builder, const std::string& post_ops, const AxisOrder& order,
                  std::optional<DType> quantized) {
  for (const std::string& post_op : split_post_ops(post_ops)) {
    const Names parts = split(post_op, ":");
    const std::string& name = parts.front();
    const auto part = [&](size_t i, const char* fallback) { return i < parts.size() ? parts[i] : fallback; };
    const auto operand = [&](size_t i) {
      return masked_shape(builder.shape, read_mask(part(i, "0")), order);
    };
    // After its name, a binary one has a dtype and a mask, and the others have numbers.
    const bool has_dtype = part(1, "0").find_first_of("bfsu") == 0;
    bool is_known = true;
    if (name == "sum" && quantized) {
      builder.then("add_quantized", fmt::format("{} scalar {}", TensorType{builder.shape, *quantized}.text(),
                                                TensorType{{}, *quantized}.text()));
    } else if (name == "sum") {
      builder.combine("add", Shape(builder.shape));
    } else if (name == "prelu") {
      builder.combine("prelu", operand(1));
    } else if (name.starts_with("dw") || name.ends_with("select")) {
      is_known = false;
    } else if (has_dtype) {
      is_known = add_binary(builder, name, operand(2));
    } else {
      is_known = add_eltwise(builder, name, read_real(part(1, "0")), read_real(part(2, "0")));
      if (read_real(part(3, "1")) != 1) builder.combine("mul", {});
    }
    if (!is_known) reject("temper has no op for the post-op {}", quote(name));
  }
}

}  // namespace temper::importer
