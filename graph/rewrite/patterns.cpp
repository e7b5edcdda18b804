#include "graph/rewrite/patterns.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <unordered_map>
#include <utility>

#include "core/error.h"
#include "core/tensor/element.h"

namespace temper::graph {
namespace {

// An expression in temper's ops over one input. The operands of a commutative op match in either order.
struct Pattern {
  enum class Kind : uint8_t { op, input, number, epsilon, any_of };

  Kind kind;
  std::string op;
  std::vector<Pattern> parts;
  double number = 0;
};

Pattern op(std::string name, std::vector<Pattern> parts) {
  return {Pattern::Kind::op, std::move(name), std::move(parts)};
}
Pattern any_of(std::vector<Pattern> parts) {
  return {.kind = Pattern::Kind::any_of, .parts = std::move(parts)};
}
Pattern number(double value) { return {.kind = Pattern::Kind::number, .number = value}; }
Pattern operator+(const Pattern& a, const Pattern& b) { return op("add", {a, b}); }
Pattern operator*(const Pattern& a, const Pattern& b) { return op("mul", {a, b}); }

Pattern product_of(const Pattern& a, const Pattern& b, const Pattern& c) {
  return any_of({a * b * c, a * c * b, b * c * a});
}

Pattern over_its_root_mean_square(const Pattern& x) {
  const Pattern square = any_of({op("pow", {x, number(2)}), x * x});
  const Pattern root = op("sqrt", {op("reduce_mean", {square}) + Pattern{Pattern::Kind::epsilon}});
  return any_of({op("div", {x, root}), x * any_of({op("reciprocal", {root}), op("div", {number(1), root})})});
}

struct Spelling {
  std::string op;
  std::vector<Setting> attributes;
  Pattern pattern;
};

// Of two that match, the first counts.
const std::vector<Spelling>& spellings() {
  static const std::vector<Spelling> all = [] {
    using std::numbers::pi, std::numbers::sqrt2;
    const Pattern x{Pattern::Kind::input};
    const Pattern erf = op("erf", {any_of({op("div", {x, number(sqrt2)}), x * number(1 / sqrt2)})});
    const Pattern cube = any_of({op("pow", {x, number(3)}), x * x * x});
    const Pattern tanh = op("tanh", {number(std::sqrt(2 / pi)) * (x + number(0.044715) * cube)});
    return std::vector<Spelling>{
        {"layer_normalization", {}, over_its_root_mean_square(op("sub", {x, op("reduce_mean", {x})}))},
        {"rms_normalization", {}, over_its_root_mean_square(x)},
        {"gelu", {}, product_of(x, number(0.5), erf + number(1))},
        {"gelu", {{"approximate", "tanh"}}, product_of(x, number(0.5), tanh + number(1))},
        {"swish", {}, x * op("sigmoid", {x})},
        {"nan_to_zero", {}, op("where", {op("is_nan", {x}), number(0), x})}};
  }();
  return all;
}

// Its numbers are read only once the whole form has matched, since that fixes them for good.
struct Match {
  const Tensor* input = nullptr;
  const Tensor* epsilon = nullptr;
  std::vector<std::pair<const Tensor*, double>> numbers;
  std::vector<Operation*> operations;
};

// The last axis from which on `x` was reduced to give `mean`, if that is how it was.
std::optional<size_t> first_reduced_axis(const Shape& x, const Shape& mean) {
  if (x.size() != mean.size() || x.empty()) return std::nullopt;
  const size_t axis = std::min<size_t>(std::ranges::mismatch(x, mean).in1 - x.begin(), x.size() - 1);
  return product(std::span(mean).subspan(axis)) == 1 ? std::optional(axis) : std::nullopt;
}

class Recogniser {
 public:
  Recogniser(Trace& trace, const OpTable& ops) : trace_(trace), ops_(ops) {}

  void visit(Operation& operation) {
    if (operation.role == Role::view && operation.outputs[0]->type == operation.inputs[0]->type)
      copies_[operation.outputs[0]] = original(operation.inputs[0]);
    if (operation.role != Role::run || operation.launches.size() != 1) return;
    const Tensor* output = operation.outputs[0];
    makers_[output] = &operation;
    for (const Spelling& spelling : spellings()) {
      for (const Match& match : matches(spelling.pattern, output, {})) {
        const std::optional<Launch> launch = launch_of(spelling, match, *output->type);
        if (!launch) continue;
        for (Operation* part : match.operations) part->is_in_pattern = part != &operation;
        operation.launches = {*launch};
        return;
      }
    }
  }

 private:
  const Tensor* original(const Tensor* tensor) const {
    return copies_.contains(tensor) ? copies_.at(tensor) : tensor;
  }

  // Every way in which it matches, given what has matched so far.
  std::vector<Match> matches(const Pattern& pattern, const Tensor* given, Match match) const {
    const Tensor* tensor = original(given);
    if (pattern.kind == Pattern::Kind::op) return op_matches(pattern, tensor, std::move(match));
    std::vector<Match> found;
    if (pattern.kind == Pattern::Kind::any_of) {
      for (const Pattern& part : pattern.parts)
        std::ranges::move(matches(part, tensor, match), std::back_inserter(found));
    } else if (pattern.kind == Pattern::Kind::input) {
      if (match.input != nullptr && match.input != tensor) return {};
      match.input = tensor;
      found.push_back(std::move(match));
    } else if (tensor->is_constant && tensor->type->elements() == 1) {
      if (pattern.kind == Pattern::Kind::epsilon) match.epsilon = tensor;
      if (pattern.kind == Pattern::Kind::number) match.numbers.emplace_back(tensor, pattern.number);
      found.push_back(std::move(match));
    }
    return found;
  }

  std::vector<Match> op_matches(const Pattern& pattern, const Tensor* tensor, Match match) const {
    const auto maker = makers_.find(tensor);
    if (maker == makers_.end()) return {};
    const Launch& launch = maker->second->launches[0];
    if (launch.stage.op->name != pattern.op || launch.inputs.size() != pattern.parts.size()) return {};
    match.operations.push_back(maker->second);
    std::vector<const Tensor*> inputs = launch.inputs;
    std::vector<Match> found;
    for (int order = 0; order < (launch.stage.op->commutative ? 2 : 1); ++order) {
      std::vector<Match> so_far{match};
      for (size_t i = 0; i < inputs.size(); ++i) {
        for (const Match& earlier : std::exchange(so_far, {}))
          std::ranges::move(matches(pattern.parts[i], inputs[i], earlier), std::back_inserter(so_far));
      }
      std::ranges::move(so_far, std::back_inserter(found));
      std::ranges::reverse(inputs);
    }
    return found;
  }

  // To within its dtype's rounding, or that of the seven digits which people type.
  bool is_about(const Tensor& tensor, double number) const {
    const double value = trace_.folder.numbers(tensor).front();
    return value == round_to(tensor.type->dtype, number) || std::abs(value - number) <= 2e-7 * number;
  }

  std::optional<Launch> launch_of(const Spelling& spelling, const Match& match,
                                  const TensorType& output) const {
    if (match.input->type != output || !is_float(output.dtype)) return std::nullopt;
    std::optional<size_t> axis;
    for (const Operation* part : match.operations) {
      const Stage& stage = part->launches[0].stage;
      if (stage.op->name != "reduce_mean") continue;
      const std::optional<size_t> own = first_reduced_axis(output.shape, stage.output.shape);
      if (!own || stage.inputs[0] != output || (axis && axis != own)) return std::nullopt;
      axis = own;
    }
    std::vector<Setting> attributes = spelling.attributes;
    try {
      if (!std::ranges::all_of(match.numbers,
                               [&](const auto& pair) { return is_about(*pair.first, pair.second); }))
        return std::nullopt;
      if (axis) {
        const auto epsilon = static_cast<float>(trace_.folder.numbers(*match.epsilon).front());
        if (!(epsilon >= 0)) return std::nullopt;
        attributes = {{"axis", std::to_string(*axis)}, {"epsilon", fmt::format("{}", epsilon)}};
      }
    } catch (const Unknown&) {
      return std::nullopt;
    }
    return Launch{make_stage(ops_.find(spelling.op), {output}, attributes, std::nullopt), {match.input}};
  }

  Trace& trace_;
  const OpTable& ops_;
  std::unordered_map<const Tensor*, Operation*> makers_;
  std::unordered_map<const Tensor*, const Tensor*> copies_;
};

}  // namespace

void recognise_patterns(Trace& trace, const OpTable& ops) {
  Recogniser recogniser(trace, ops);
  for (Operation& operation : trace.operations) recogniser.visit(operation);
}

}  // namespace temper::graph
