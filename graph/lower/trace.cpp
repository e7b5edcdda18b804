#include "graph/lower/trace.h"

#include <algorithm>
#include <unordered_map>

#include "core/error.h"
#include "graph/rewrite/decompositions.h"
#include "graph/rewrite/patterns.h"

namespace temper::graph {
namespace {

// The names of one graph, or of one call of a function.
struct Scope {
  const Scope* outer = nullptr;
  int opset = 0;
  int depth = 0;
  const Attributes* arguments = nullptr;  // Of the function that it is in.
  std::string prefix;                     // Of its nodes' names.
  std::unordered_map<std::string_view, const Tensor*> tensors;
  std::unordered_map<std::string_view, const Declaration*> declarations;
  bool is_decomposition = false;

  std::optional<const Tensor*> find(const std::string& name) const {
    if (name.empty()) return nullptr;
    if (const auto found = tensors.find(name); found != tensors.end()) return found->second;
    return outer != nullptr ? outer->find(name) : std::nullopt;
  }

  const Tensor* at(const std::string& name) const {
    const auto found = find(name);
    if (!found) reject("{} is read, but nothing defines it", quote(name));
    return *found;
  }
};

// A model saved without its weights has them as inputs, and only their names tell them from data. PyTorch
// calls one that it has transposed onnx::MatMul_12, but gives such names to unnamed data too.
bool is_weight(const Declaration& input, bool has_named_parameters) {
  if (!input.sizes ||
      !std::ranges::all_of(*input.sizes, [](const auto& size) { return to_integer(size).has_value(); }))
    return false;
  const std::string name = lower(input.name);
  return name.ends_with("weight") || name.ends_with("kernel") ||
         (has_named_parameters && name.starts_with("onnx::"));
}

class Tracer {
 public:
  Tracer(Trace& trace, const Model& model, const Dimensions& dimensions, const Lowering& lowering)
      : trace_(trace), model_(model), dimensions_(dimensions), lowering_(lowering) {}

  void trace_model(Inputs kind) {
    const std::vector<Declaration>& inputs = model_.graph.inputs;
    const bool has_named_parameters = std::ranges::any_of(inputs, [](const Declaration& input) {
      return input.name.ends_with(".weight") || input.name.ends_with(".bias");
    });
    Scope scope{.opset = model_.opset};
    for (const Declaration& input : inputs) {
      Tensor& tensor =
          add_tensor(input.name, declared_type(input, dimensions_), "the input " + quote(input.name));
      tensor.is_constant =
          kind == Inputs::may_be_weights && !trace_.inputs.empty() && is_weight(input, has_named_parameters);
      trace_.inputs.push_back(scope.tensors[input.name] = &tensor);
    }
    trace_.outputs = walk(model_.graph, scope);
    std::erase(trace_.outputs, nullptr);
  }

 private:
  Tensor& add_tensor(const std::string& name, std::optional<TensorType> type, std::string hidden_by) {
    if (type && type->shape.size() > max_rank) {
      type.reset();
      hidden_by = fmt::format("a tensor of over {} axes", max_rank);
    }
    if (type) {
      if (std::ranges::any_of(type->shape, [](int64_t size) { return size < 0; }))
        reject("{} would be {}, with a size below 0", quote(name), type->text());
      check_size(*type);
      hidden_by.clear();
    }
    return trace_.tensors.emplace_back(Tensor{name, std::move(type), std::move(hidden_by)});
  }

  void count_node() {
    if (++nodes_ > max_nodes)
      reject("the model is past the limit of {} nodes, with its functions inlined", max_nodes);
  }

  // Gives the graph's outputs.
  std::vector<const Tensor*> walk(const Graph& graph, Scope& scope) {
    if (scope.depth > max_nesting)
      reject("functions and branches nest deeper than the limit of {}", max_nesting);
    for (const StoredTensor& stored : graph.initializers) {
      Tensor& tensor = add_tensor(stored.name, stored.type, "");
      tensor.is_constant = true;
      tensor.stored = &stored;
      tensor.formula = reading(stored, model_.folder);
      scope.tensors[stored.name] = &tensor;
    }
    for (const auto* list : {&graph.intermediates, &graph.outputs}) {
      for (const Declaration& declared : *list) scope.declarations[declared.name] = &declared;
    }
    for (const Node& node : graph.nodes) {
      const std::vector<const Tensor*> outputs = visit(node, scope);
      for (size_t i = 0; i < std::min(outputs.size(), node.outputs.size()); ++i)
        scope.tensors[node.outputs[i]] = outputs[i];
    }
    std::vector<const Tensor*> outputs;
    outputs.reserve(graph.outputs.size());
    for (const Declaration& output : graph.outputs) outputs.push_back(scope.at(output.name));
    return outputs;
  }

  static Node in_scope(Node node, const Scope& scope) {
    node.name = scope.prefix + node.name;
    for (auto& [name, attribute] : std::exchange(node.attributes, {})) {
      if (attribute.reference.empty()) {
        node.attributes[name] = std::move(attribute);
      } else if (scope.arguments != nullptr && scope.arguments->contains(attribute.reference)) {
        node.attributes[name] = scope.arguments->at(attribute.reference);
      }
    }
    return node;
  }

  std::vector<const Tensor*> visit(const Node& written, const Scope& scope) {
    count_node();
    Operation found{.node = in_scope(written, scope)};
    const std::string place = fmt::format("{} {}", written.op, quote(found.node.name));
    rejecting_at(place, [&] {
      for (const std::string& name : written.inputs) found.inputs.push_back(scope.at(name));
    });
    if (const auto function = model_.functions.find({written.op, written.overload});
        function != model_.functions.end() && !scope.is_decomposition)
      return call(function->second, found, scope);
    const std::optional<Graph> parts = rejecting_at(
        place, [&] { return decompose({&model_, &found.node, scope.opset, found.inputs, &trace_.folder}); });
    if (parts) return rejecting_at(place, [&] { return spell_out(*parts, found, scope); });

    Operation& operation = trace_.operations.emplace_back(std::move(found));
    const Site site{&model_, &operation.node, scope.opset, operation.inputs, &trace_.folder};
    if (const Graph* branch = rejecting_at(place, [&] { return taken_branch(site); })) {
      operation.role = Role::folded;
      Scope inner{&scope, scope.opset, scope.depth + 1, scope.arguments, scope.prefix};
      return walk(*branch, inner);
    }
    rejecting_at(place, [&] { settle(operation, site, scope); });
    leave_out_bodies(operation.node, operation.node.op, scope);
    return operation.outputs;
  }

  std::vector<const Tensor*> call(const LocalFunction& function, Operation& caller, const Scope& scope) {
    Attributes& arguments = caller.node.attributes;
    arguments.insert(function.defaults.begin(), function.defaults.end());
    Scope inner{nullptr, function.opset.value_or(scope.opset), scope.depth + 1, &arguments,
                caller.node.name.substr(0, 200) + "/"};
    caller.inputs.resize(function.body.inputs.size());
    for (size_t i = 0; i < caller.inputs.size(); ++i)
      inner.tensors[function.body.inputs[i].name] = caller.inputs[i];
    return walk(function.body, inner);
  }

  // Of the new nodes, the last stands for the model's own, and so do those that are to run.
  std::vector<const Tensor*> spell_out(const Graph& parts, const Operation& whole, const Scope& scope) {
    Scope inner{.opset = decomposition_opset, .depth = scope.depth, .is_decomposition = true};
    for (size_t i = 0; i < whole.inputs.size(); ++i) inner.tensors[parts.inputs[i].name] = whole.inputs[i];
    const size_t first = trace_.operations.size();
    std::vector<const Tensor*> outputs = walk(parts, inner);
    for (size_t i = first; i + 1 < trace_.operations.size(); ++i) {
      Operation& part = trace_.operations[i];
      part.is_counted = part.role != Role::folded && part.role != Role::view;
    }
    return outputs;
  }

  // Null unless it is an If with a known condition.
  static const Graph* taken_branch(const Site& site) {
    if (site.node->op != "If" || !site.tensor(0).type) return nullptr;
    try {
      const char* name = site.scalar(0) != 0 ? "then_branch" : "else_branch";
      if (!site.has(name) || !site.node->attributes.at(name).graph) Site::reject_attribute(name);
      return site.node->attributes.at(name).graph.get();
    } catch (const Unknown&) {
      return nullptr;
    }
  }

  // The nodes inside a Loop, a Scan or an undecided If. They may read tensors from outside.
  void leave_out_bodies(const Node& node, const std::string& outermost, const Scope& scope) {
    for (const auto& [name, attribute] : node.attributes) {
      if (!attribute.graph) continue;
      for (const Node& inner : attribute.graph->nodes) {
        count_node();
        Operation operation{.node = inner, .reason = "it is inside " + outermost};
        for (const std::string& input : inner.inputs)
          operation.inputs.push_back(scope.find(input).value_or(nullptr));
        trace_.operations.push_back(std::move(operation));
        leave_out_bodies(inner, outermost, scope);
      }
    }
  }

  Outcome try_to_lower(const Site& site, std::string& hidden_by) const {
    const auto hidden =
        std::ranges::find_if(site.inputs, [](const Tensor* input) { return input && !input->type; });
    hidden_by = hidden == site.inputs.end() ? site.node->op : (*hidden)->hidden_by;
    if (hidden != site.inputs.end()) return {.obstacle = "its shapes are unknown after " + hidden_by};
    if (site.node->op == "If") return {.obstacle = "its condition is not known before the model runs"};
    try {
      return lowering_.outcome_of(site);
    } catch (const Unknown& unknown) {
      return {.obstacle = unknown.what()};
    }
  }

  static Role role_of(const Outcome& outcome, std::span<const Tensor* const> inputs) {
    if (outcome.outputs.empty() || outcome.is_random) return Role::left_out;
    const auto is_known = [](const Tensor* input) { return input == nullptr || input->is_constant; };
    const auto is_empty = [](const TensorType& type) { return std::ranges::count(type.shape, 0) != 0; };
    if (std::ranges::all_of(inputs.first(std::min(inputs.size(), outcome.inputs_read)), is_known) ||
        std::ranges::all_of(outcome.outputs, is_empty))
      return Role::folded;
    if (outcome.is_view) return Role::view;
    return outcome.launches.empty() ? Role::left_out : Role::run;
  }

  // Gives the operation its role and its outputs. What the model declares fills in for shapes that are not
  // known.
  void settle(Operation& operation, const Site& site, const Scope& scope) {
    std::string hidden_by;
    Outcome outcome = try_to_lower(site, hidden_by);
    operation.role = role_of(outcome, operation.inputs);
    operation.reason = outcome.obstacle;
    operation.launches = std::move(outcome.launches);
    if (operation.node.outputs.empty()) reject("it has no output");
    for (const std::string& name : operation.node.outputs) {
      const size_t i = operation.outputs.size();
      std::optional<TensorType> type;
      if (i < outcome.outputs.size()) {
        type = outcome.outputs[i];
      } else if (scope.declarations.contains(name)) {
        type = declared_type(*scope.declarations.at(name), dimensions_);
      }
      Tensor& tensor = add_tensor(name, type, hidden_by);
      tensor.is_constant = operation.role == Role::folded;
      if (tensor.is_constant && i < outcome.formulas.size()) tensor.formula = std::move(outcome.formulas[i]);
      tensor.stored = outcome.stored;
      if (i == 0 && outcome.is_view) tensor.viewed = operation.inputs[0]->storage();
      operation.outputs.push_back(&tensor);
    }
  }

  Trace& trace_;
  const Model& model_;
  const Dimensions& dimensions_;
  const Lowering& lowering_;
  int64_t nodes_ = 0;
};

// From the last node back, so that each knows whether its outputs are read.
void count_reads(Trace& trace) {
  const auto read = [&](std::span<const Tensor* const> tensors) {
    for (const Tensor* tensor : tensors) {
      if (tensor != nullptr) ++trace.reads[tensor->storage()];
    }
  };
  read(trace.outputs);
  for (auto operation = trace.operations.rbegin(); operation != trace.operations.rend(); ++operation) {
    if (operation->role == Role::folded) continue;
    if (operation->is_in_pattern && !trace.reads.contains(operation->outputs[0]))
      operation->role = Role::replaced;
    for (size_t i = std::max<size_t>(operation->launches.size(), 1); i < operation->outputs.size(); ++i) {
      if (operation->role == Role::left_out || !trace.reads.contains(operation->outputs[i])) continue;
      operation->role = Role::left_out;
      operation->reason = "temper gives only its first output";
    }
    if (operation->role == Role::left_out) read(operation->inputs);
    if (operation->role != Role::run) continue;
    for (const Launch& launch : operation->launches) read(launch.inputs);
  }
}

}  // namespace

Trace::Trace(const Model& model, const Dimensions& dimensions, const Lowering& lowering, Inputs kind) {
  Tracer(*this, model, dimensions, lowering).trace_model(kind);
  recognise_patterns(*this, lowering.ops());
  count_reads(*this);
}

void check_traced_nodes(const Trace& trace, size_t combinations) {
  constexpr size_t max_traced_nodes = 5'000'000;
  if (trace.operations.size() * combinations > max_traced_nodes) {
    reject("{} nodes at {} combinations of --dim are past the limit of {} in all", trace.operations.size(),
           combinations, max_traced_nodes);
  }
  constexpr size_t max_folded_in_all = 1 << 28;
  if (trace.folder.work() * combinations > max_folded_in_all) {
    reject("folding {} elements at {} combinations of --dim is past the limit of {} in all",
           trace.folder.work(), combinations, max_folded_in_all);
  }
}

}  // namespace temper::graph
