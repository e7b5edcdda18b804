#include "graph/lower/lower_graph.h"

#include <algorithm>
#include <unordered_map>

#include "core/error.h"
#include "graph/decompose/decompose.h"
#include "graph/rewrite/attention_matching.h"
#include "graph/rewrite/common_subexpressions.h"
#include "graph/rewrite/conv_folding.h"
#include "graph/rewrite/layouts.h"
#include "graph/rewrite/patterns.h"
#include "graph/rewrite/quantized.h"
#include "graph/rewrite/quantized_weights.h"
#include "graph/rewrite/rotary_matching.h"
#include "graph/rewrite/tied_weights.h"
#include "graph/rewrite/view_folding.h"

namespace temper::graph {
namespace {

// The symbol table of one graph, or of one call of a function.
struct Scope {
  const Scope* outer = nullptr;
  int opset = 0;
  int depth = 0;
  const Attributes* arguments = nullptr;  // Of the function that it is in.
  std::string prefix;                     // Of its nodes' names.
  std::unordered_map<std::string_view, const TensorInfo*> tensors;
  std::unordered_map<std::string_view, const Declaration*> declarations;
  bool is_decomposition = false;

  std::optional<const TensorInfo*> find(const std::string& name) const {
    if (name.empty()) return nullptr;
    if (const auto found = tensors.find(name); found != tensors.end()) return found->second;
    return outer != nullptr ? outer->find(name) : std::nullopt;
  }

  const TensorInfo* at(const std::string& name) const {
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

class GraphLowering {
 public:
  GraphLowering(LoweredGraph& lowered, const Model& model, const Dimensions& dimensions,
                const NodeLowering& lowering)
      : lowered_(lowered), model_(model), dimensions_(dimensions), lowering_(lowering) {}

  void lower_model(GraphInputs kind) {
    const std::vector<Declaration>& inputs = model_.graph.inputs;
    const bool has_named_parameters = std::ranges::any_of(inputs, [](const Declaration& input) {
      return input.name.ends_with(".weight") || input.name.ends_with(".bias");
    });
    Scope scope{.opset = model_.opset};
    for (const Declaration& input : inputs) {
      TensorInfo& tensor =
          add_tensor(input.name, declared_type(input, dimensions_), "the input " + quote(input.name));
      tensor.is_constant = kind == GraphInputs::may_be_weights && !lowered_.inputs.empty() &&
                           is_weight(input, has_named_parameters);
      lowered_.inputs.push_back(scope.tensors[input.name] = &tensor);
    }
    lowered_.outputs = walk(model_.graph, scope);
    std::erase(lowered_.outputs, nullptr);
  }

 private:
  TensorInfo& add_tensor(const std::string& name, std::optional<TensorType> type, std::string unknown_after) {
    if (type && type->shape.size() > max_rank) {
      type.reset();
      unknown_after = fmt::format("a tensor of over {} axes", max_rank);
    }
    if (type) {
      if (std::ranges::any_of(type->shape, [](int64_t size) { return size < 0; }))
        reject("{} would be {}, with a size below 0", quote(name), type->text());
      check_size(*type);
      unknown_after.clear();
    }
    return lowered_.tensors.emplace_back(TensorInfo{name, std::move(type), std::move(unknown_after)});
  }

  void count_node() {
    if (++nodes_ > max_nodes)
      reject("the model is past the limit of {} nodes, with its functions inlined", max_nodes);
  }

  // Gives the graph's outputs.
  std::vector<const TensorInfo*> walk(const Graph& graph, Scope& scope) {
    if (scope.depth > max_nesting)
      reject("functions and branches nest deeper than the limit of {}", max_nesting);
    for (const StoredTensor& stored : graph.initializers) {
      TensorInfo& tensor = add_tensor(stored.name, stored.type, "");
      tensor.is_constant = true;
      tensor.stored = &stored;
      tensor.evaluator = stored_evaluator(stored, model_.folder);
      scope.tensors[stored.name] = &tensor;
    }
    for (const auto* list : {&graph.intermediates, &graph.outputs}) {
      for (const Declaration& declared : *list) scope.declarations[declared.name] = &declared;
    }
    for (const Node& node : graph.nodes) {
      const std::vector<const TensorInfo*> outputs = visit(node, scope);
      for (size_t i = 0; i < std::min(outputs.size(), node.outputs.size()); ++i)
        scope.tensors[node.outputs[i]] = outputs[i];
    }
    std::vector<const TensorInfo*> outputs;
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

  std::vector<const TensorInfo*> visit(const Node& written, const Scope& scope) {
    count_node();
    Operation found{.node = in_scope(written, scope)};
    const std::string place = fmt::format("{} {}", written.op, quote(found.node.name));
    rejecting_at(place, [&] {
      for (const std::string& name : written.inputs) found.inputs.push_back(scope.at(name));
    });
    if (const auto function = model_.functions.find({written.op, written.overload});
        function != model_.functions.end() && !scope.is_decomposition)
      return inline_function(function->second, found, scope);
    // Half of the nodes that are left stay for the rest of the model.
    const Decomposed decomposed = rejecting_at(place, [&] {
      return decompose({&model_, &found.node, scope.opset, found.inputs, &lowered_.folder},
                       (max_nodes - nodes_) / 2);
    });
    if (decomposed.parts)
      return rejecting_at(place, [&] { return inline_decomposition(*decomposed.parts, found, scope); });

    Operation& operation = lowered_.operations.emplace_back(std::move(found));
    const NodeContext node{&model_, &operation.node, scope.opset, operation.inputs, &lowered_.folder};
    if (const Graph* branch = rejecting_at(place, [&] { return taken_branch(node); })) {
      operation.status = NodeStatus::folded;
      Scope inner{&scope, scope.opset, scope.depth + 1, scope.arguments, scope.prefix};
      return walk(*branch, inner);
    }
    rejecting_at(place, [&] { lower_operation(operation, node, scope); });
    if (!decomposed.reason.empty()) operation.reason = decomposed.reason;
    leave_out_bodies(operation.node, operation.node.op, scope);
    return operation.outputs;
  }

  std::vector<const TensorInfo*> inline_function(const LocalFunction& function, Operation& caller,
                                                 const Scope& scope) {
    Attributes& arguments = caller.node.attributes;
    arguments.insert(function.defaults.begin(), function.defaults.end());
    Scope inner{nullptr, function.opset.value_or(scope.opset), scope.depth + 1, &arguments,
                caller.node.name.substr(0, 200) + "/"};
    caller.inputs.resize(function.body.inputs.size());
    for (size_t i = 0; i < caller.inputs.size(); ++i)
      inner.tensors[function.body.inputs[i].name] = caller.inputs[i];
    return walk(function.body, inner);
  }

  // One of the new nodes counts for the model's own: the first that can't run, or else the first that is to,
  // or else the last. Those that can't are reported as the op that the model has.
  std::vector<const TensorInfo*> inline_decomposition(const Graph& parts, const Operation& whole,
                                                      const Scope& scope) {
    Scope inner{.opset = decomposition_opset, .depth = scope.depth, .is_decomposition = true};
    for (size_t i = 0; i < whole.inputs.size(); ++i) inner.tensors[parts.inputs[i].name] = whole.inputs[i];
    const size_t first = lowered_.operations.size();
    lowered_.decomposed.emplace_back(first, whole);
    std::vector<const TensorInfo*> outputs = walk(parts, inner);
    if (whole.node.op == "DequantizeLinear") lowered_.dequantizations.emplace_back(whole).outputs = outputs;
    Operation* counted = &lowered_.operations.back();
    auto part = lowered_.operations.rbegin();
    for (size_t i = first; i < lowered_.operations.size(); ++i, ++part) {
      part->is_counted = false;
      const bool is_left_out = part->status == NodeStatus::unsupported;
      if (is_left_out) part->node.op = whole.node.op;
      if (is_left_out || (part->status == NodeStatus::run && counted->status != NodeStatus::unsupported))
        counted = &*part;
    }
    counted->is_counted = true;
    return outputs;
  }

  // Null unless it is an If with a known condition.
  static const Graph* taken_branch(const NodeContext& node) {
    if (node.onnx->op != "If" || !node.tensor(0).type) return nullptr;
    try {
      const char* name = node.scalar(0) != 0 ? "then_branch" : "else_branch";
      if (!node.has(name) || !node.onnx->attributes.at(name).graph) NodeContext::reject_attribute(name);
      return node.onnx->attributes.at(name).graph.get();
    } catch (const CannotInfer&) {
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
        lowered_.operations.push_back(std::move(operation));
        leave_out_bodies(inner, outermost, scope);
      }
    }
  }

  LoweredNode try_to_lower(const NodeContext& node, const Scope& scope, std::string& unknown_after) const {
    const auto hidden =
        std::ranges::find_if(node.inputs, [](const TensorInfo* input) { return input && !input->type; });
    unknown_after = hidden == node.inputs.end() ? node.onnx->op : (*hidden)->unknown_after;
    if (hidden != node.inputs.end()) return {.reason = "its shapes are unknown after " + unknown_after};
    if (node.onnx->op == "If") return {.reason = "its condition is not known before the model runs"};
    if (node.onnx->op.starts_with(own_domain) && !scope.is_decomposition)
      return {.reason = "temper has no such op"};
    try {
      return lowering_.lower(node);
    } catch (const CannotInfer& error) {
      return {.reason = error.what()};
    }
  }

  static NodeStatus status_of(const LoweredNode& result, std::span<const TensorInfo* const> inputs) {
    if (result.outputs.empty() || result.is_random) return NodeStatus::unsupported;
    const auto is_known = [](const TensorInfo* input) { return input == nullptr || input->is_constant; };
    const auto is_empty = [](const TensorType& type) { return std::ranges::count(type.shape, 0) != 0; };
    if (std::ranges::all_of(inputs.first(std::min(inputs.size(), result.inputs_read)), is_known) ||
        std::ranges::all_of(result.outputs, is_empty))
      return NodeStatus::folded;
    if (result.is_view) return NodeStatus::view;
    return result.calls.empty() ? NodeStatus::unsupported : NodeStatus::run;
  }

  // Gives the operation its status and its outputs. What the model declares fills in for shapes that are not
  // known.
  void lower_operation(Operation& operation, const NodeContext& node, const Scope& scope) {
    std::string unknown_after;
    LoweredNode result = try_to_lower(node, scope, unknown_after);
    operation.status = status_of(result, operation.inputs);
    operation.reason = result.reason;
    operation.calls = std::move(result.calls);
    operation.unsplit = std::move(result.unsplit);
    if (operation.node.outputs.empty()) reject("it has no output");
    // A call writes all its outputs, even those that the node leaves unnamed.
    Names names = operation.node.outputs;
    names.resize(std::max(names.size(), operation.computed_outputs()));
    for (const std::string& name : names) {
      const size_t i = operation.outputs.size();
      std::optional<TensorType> type;
      if (i < result.outputs.size()) {
        type = result.outputs[i];
      } else if (scope.declarations.contains(name)) {
        type = declared_type(*scope.declarations.at(name), dimensions_);
      }
      TensorInfo& tensor = add_tensor(name, type, unknown_after);
      tensor.is_constant = operation.status == NodeStatus::folded;
      if (tensor.is_constant && i < result.evaluators.size())
        tensor.evaluator = std::move(result.evaluators[i]);
      tensor.stored = result.stored;
      if (i == 0 && result.is_view) tensor.viewed = operation.inputs[0]->storage();
      operation.outputs.push_back(&tensor);
    }
  }

  LoweredGraph& lowered_;
  const Model& model_;
  const Dimensions& dimensions_;
  const NodeLowering& lowering_;
  int64_t nodes_ = 0;
};

// From the last node back, so that each knows whether its outputs are read.
void count_reads(LoweredGraph& lowered) {
  const auto read = [&](std::span<const TensorInfo* const> tensors) {
    for (const TensorInfo* tensor : tensors) {
      if (tensor != nullptr) ++lowered.reads[tensor->storage()];
    }
  };
  lowered.reads.clear();
  read(lowered.outputs);
  for (auto operation = lowered.operations.rbegin(); operation != lowered.operations.rend(); ++operation) {
    if (operation->status == NodeStatus::folded) continue;
    const auto is_read = [&](const TensorInfo* output) { return lowered.reads.contains(output); };
    if (operation->is_in_pattern && std::ranges::none_of(operation->outputs, is_read))
      operation->status = NodeStatus::replaced;
    if (operation->calls.size() == 1) {
      size_t wanted = operation->computed_outputs();
      while (wanted > 1 && !lowered.reads.contains(operation->outputs[wanted - 1])) --wanted;
      drop_optional_outputs(operation->calls[0].stage, wanted);
    }
    for (size_t i = std::max<size_t>(operation->computed_outputs(), 1); i < operation->outputs.size(); ++i) {
      if (operation->status == NodeStatus::unsupported || !lowered.reads.contains(operation->outputs[i]))
        continue;
      operation->status = NodeStatus::unsupported;
      operation->reason = "temper gives only its first output";
    }
    if (operation->status == NodeStatus::unsupported) read(operation->inputs);
    if (operation->status != NodeStatus::run) continue;
    for (const OpCall& call : operation->calls) read(call.inputs);
  }
}

}  // namespace

std::unique_ptr<LoweredGraph> lower_nodes(const Model& model, const Dimensions& dimensions,
                                          const NodeLowering& lowering, GraphInputs kind) {
  auto lowered = std::make_unique<LoweredGraph>();
  GraphLowering(*lowered, model, dimensions, lowering).lower_model(kind);
  return lowered;
}

std::unique_ptr<LoweredGraph> lower_graph(const Model& model, const Dimensions& dimensions,
                                          const NodeLowering& lowering, GraphInputs kind) {
  std::unique_ptr<LoweredGraph> lowered = lower_nodes(model, dimensions, lowering, kind);
  rewrite_graph(*lowered, lowering.ops());
  return lowered;
}

void rewrite_graph(LoweredGraph& lowered, const OpTable& ops) {
  replace_patterns(lowered, ops);
  merge_common_subexpressions(lowered);
  const auto apply = [&](std::initializer_list<bool (*)(LoweredGraph&, const OpTable&)> passes) {
    for (const auto pass : passes) {
      if (pass(lowered, ops)) count_reads(lowered);
    }
  };
  const bool is_quantized = has_quantized_ops(lowered);
  if (is_quantized) {
    count_reads(lowered);
    apply({move_integers, fuse_quantized_products, fuse_dynamic_quantizations, fuse_quantized_addends});
  }
  fold_pads(lowered);
  count_reads(lowered);
  if (use_quantized_weights(lowered, ops)) count_reads(lowered);
  share_tied_weights(lowered);
  if (fold_channel_arithmetic(lowered, ops)) count_reads(lowered);
  if (assign_layouts(lowered, ops)) {
    // A normalisation over the channels is now one over the last axis, and a Transpose that stood between a
    // Pad and a convolution is gone.
    replace_patterns(lowered, ops);
    fold_pads(lowered);
    count_reads(lowered);
  }
  if (is_quantized) apply({tabulate_byte_functions, copy_dequantizations});
  apply({match_rotary_embeddings, match_attention, fold_views});
}

void check_lowering_cost(const LoweredGraph& lowered, size_t combinations) {
  constexpr size_t max_lowered_nodes = 5'000'000;
  if (lowered.operations.size() * combinations > max_lowered_nodes) {
    reject("{} nodes at {} combinations of --dim are past the limit of {} in all", lowered.operations.size(),
           combinations, max_lowered_nodes);
  }
  constexpr size_t max_folded_in_all = 1 << 28;
  if (lowered.folder.work() * combinations > max_folded_in_all) {
    reject("folding {} elements at {} combinations of --dim is past the limit of {} in all",
           lowered.folder.work(), combinations, max_folded_in_all);
  }
}

}  // namespace temper::graph
