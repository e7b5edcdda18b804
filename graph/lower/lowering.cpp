#include "graph/lower/lowering.h"

#include <algorithm>
#include <set>

#include "core/error.h"
#include "graph/lower/drafts.h"
#include "graph/lower/formulas.h"
#include "graph/lower/rules.h"

namespace temper::graph {
namespace {

// Attributes of ONNX's that make no difference to what temper runs: with any value, or with the one given.
bool is_harmless(const std::string& name, const std::string& value) {
  static const std::set<std::string> settings{"antialias=0",
                                              "broadcast",
                                              "consumed_inputs",
                                              "cubic_coeff_a",
                                              "exclude_outside",
                                              "extrapolation_value",
                                              "keep_aspect_ratio_policy=stretch",
                                              "round_mode",
                                              "saturate",
                                              "stash_type",
                                              "storage_order"};
  return settings.contains(name) || settings.contains(name + "=" + value);
}

// Those that the schema has. Any other is an obstacle.
std::vector<Setting> settings_of(const Draft& draft, std::string& obstacle) {
  std::vector<Setting> settings;
  for (const auto& [name, value] : draft.attributes) {
    if (std::ranges::count(draft.op->attributes, name, &Option::name) != 0) {
      settings.push_back({name, value});
    } else if (!is_harmless(name, value)) {
      obstacle = fmt::format("temper's {} has no attribute {}", draft.op->name, printable(name));
    }
  }
  return settings;
}

// A dtype that the op does not take is an obstacle, but one that it does take stands in, so that the schema
// still gives the shape and the reference still folds it.
std::vector<TensorType> accepted_types(const Draft& draft, std::string& obstacle) {
  const Stage probe{.op = draft.op, .inputs = draft.types};
  const auto allowed = [&](size_t input) -> const std::vector<DType>& {
    return std::ranges::find(draft.op->types, probe.operand(input).type, &TypeVariable::name)->allowed;
  };
  std::vector<TensorType> types = draft.types;
  std::set<DType> refused;
  for (size_t i = 0; i < types.size(); ++i) {
    const DType dtype = types[i].dtype;
    if (std::ranges::count(allowed(i), dtype) == 0) refused.insert(dtype);
    if (!refused.contains(dtype)) continue;
    types[i].dtype = allowed(i).front();
    obstacle = dtype == lacking_dtype
                   ? "it works on a dtype that temper lacks"
                   : fmt::format("temper's {} does not take {}", draft.op->name, name_of(dtype));
  }
  return types;
}

// The stage's, unless that comes from a dtype that stood in.
DType output_dtype(const Draft& draft, const Stage& stage) {
  for (size_t i = 0; i < stage.inputs.size(); ++i) {
    if (stage.operand(i).type == stage.op->outputs.front().type) return draft.types[i].dtype;
  }
  const bool is_product = stage.attributes.has("out_dtype");
  return is_product && is_float(stage.output.dtype) ? draft.types[0].dtype : stage.output.dtype;
}

// Whether the output is the first input, element for element.
bool is_copy(const Stage& stage) {
  const TensorType& x = stage.inputs[0];
  if (x.dtype != stage.output.dtype || x.elements() != stage.output.elements()) return false;
  if (!stage.op->view) return stage.op->name == "identity" || stage.op->name == "cast";
  const ViewShape view = stage.op->view(stage, x.element_strides());
  const Shape contiguous = stage.output.element_strides();
  for (size_t axis = 0; axis < contiguous.size(); ++axis) {
    if (view.output[axis] > 1 && view.strides[axis] != contiguous[axis]) return false;
  }
  return true;
}

Outcome outcome_by_schemas(const std::vector<Draft>& drafts, const Site& site) {
  Outcome outcome;
  for (const Draft& draft : drafts) {
    const std::vector<Setting> settings = settings_of(draft, outcome.obstacle);
    const Launch launch{make_stage(draft.op, accepted_types(draft, outcome.obstacle), settings, std::nullopt),
                        draft.inputs};
    const TensorType output{draft.output.value_or(launch.stage.output.shape),
                            output_dtype(draft, launch.stage)};
    if (drafts.size() == 1 && output.dtype == site.dtype(0) && is_copy(launch.stage))
      return view_as(site, output.shape);
    if (draft.inputs.size() >= max_inputs) outcome.obstacle = "it has more inputs than a workload may";
    outcome.outputs.push_back(output);
    outcome.formulas.push_back(formula_of(launch, output.dtype, *site.folder));
    outcome.launches.push_back(launch);
  }
  if (site.node->op == "CastLike") outcome.inputs_read = 1;
  if (!outcome.obstacle.empty()) outcome.launches.clear();
  return outcome;
}

}  // namespace

bool Lowering::knows(const std::string& op) const {
  static const Rules views = view_rules();
  static const Rules folded = folding_rules();
  return has_schema(names_, op) || views.contains(op) || folded.contains(op);
}

Outcome Lowering::outcome_of(const Site& site) const {
  const Rule rule = find_rule(site.node->op);
  std::string obstacle = "temper has no such op";
  try {
    if (const std::vector<Draft> drafts = drafts_of(ops_, names_, site); !drafts.empty()) {
      Outcome outcome = outcome_by_schemas(drafts, site);
      if (outcome.obstacle.empty() || rule == nullptr) return outcome;
      obstacle = outcome.obstacle;
    }
  } catch (const std::runtime_error& error) {
    // An op with both a schema and a rule has forms that only the rule knows.
    if (rule == nullptr) throw;
    obstacle = error.what();
  }
  if (rule == nullptr) throw Unknown("temper has no such op, and no rule for its shapes");
  Outcome outcome = rule(site);
  if (outcome.obstacle.empty()) outcome.obstacle = obstacle;
  return outcome;
}

}  // namespace temper::graph
