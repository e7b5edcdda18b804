// What shape functions, converters and decompositions see of an ONNX node, and what lowering it gives.
#pragma once

#include "graph/ir/tensor_info.h"
#include "graph/onnx/model.h"
#include "schedules/ops/schema.h"

namespace temper::graph {

// A node's attributes and inputs, like ONNX's InferenceContext. Asking for something that the node lacks, or
// has in another form, rejects the node. It is cheap to copy into an evaluator.
struct NodeContext {
  const Model* model;
  const Node* onnx;
  int opset;
  std::span<const TensorInfo* const> inputs;  // Each has a type. One that is left out is null.
  ConstantFolder* folder;

  bool has(size_t input) const { return input < inputs.size() && inputs[input] != nullptr; }
  const TensorInfo& tensor(size_t input) const;
  const TensorType& type(size_t input) const { return *tensor(input).type; }
  DType dtype(size_t input) const { return type(input).dtype; }
  const Shape& shape(size_t input, size_t least_rank = 0) const;

  // These fold the input, and so may throw CannotInfer.
  Reals numbers(size_t input) const { return folder->numbers(tensor(input)); }
  Integers integers(size_t input) const { return folder->integers(tensor(input)); }
  double scalar(size_t input) const;

  bool has(std::string_view attribute) const { return onnx->attributes.contains(attribute); }

  // Without a fallback, the attribute is required.
  template <class Kind>
  Kind get(std::string_view attribute, std::optional<Kind> fallback = std::nullopt) const {
    const auto found = onnx->attributes.find(attribute);
    if (found == onnx->attributes.end() && fallback) return *fallback;
    if (found == onnx->attributes.end() || !found->second.value ||
        !std::holds_alternative<Kind>(*found->second.value))
      reject_attribute(attribute);
    return std::get<Kind>(*found->second.value);
  }

  // A list that later opsets moved from an attribute to an input. Empty if it is neither.
  Integers list(std::string_view attribute, size_t input) const;

  // The attribute `axis`, counted from 0 among the first input's.
  int64_t axis(int64_t fallback) const;

  [[noreturn]] static void reject_attribute(std::string_view attribute);
};

// One of temper's ops, on some of the model's tensors. The stage may see them in other shapes with as many
// elements.
struct OpCall {
  Stage stage;
  std::vector<const TensorInfo*> inputs;
};

// A node's output types, and how the outputs are computed.
struct LoweredNode {
  std::vector<TensorType> outputs;       // The first few.
  std::vector<Evaluator> evaluators;     // For the first few of those, should the inputs be constants.
  std::vector<OpCall> calls;             // If temper runs the node: one, or one for each output.
  std::optional<OpCall> unsplit;         // The one call that would do what those for each output do.
  std::string reason;                    // Why it doesn't, if it has the op.
  bool is_view = false;                  // The first output is the first input's memory.
  const StoredTensor* stored = nullptr;  // The output, if the file holds it.
  bool is_random = false;
  size_t inputs_read = SIZE_MAX;  // Of the later ones, it takes only the type.
};

}  // namespace temper::graph
