#include "graph/rewrite/tied_weights.h"

#include <unordered_map>
#include <unordered_set>

namespace temper::graph {

void share_tied_weights(LoweredGraph& lowered) {
  std::unordered_set<const TensorInfo*> gathered;
  std::unordered_map<const TensorInfo*, const TensorInfo*> transposed;
  std::vector<OpCall*> products;
  bool is_quantized = false;
  for (Operation& operation : lowered.operations) {
    if (operation.calls.size() != 1) continue;
    OpCall& call = operation.calls.front();
    const OpSchema& op = *call.stage.op;
    if (op.name == "transpose") transposed[operation.outputs[0]] = call.inputs[0]->storage();
    if (operation.status != NodeStatus::run) continue;
    if (op.name == "gather" || op.name == "gather_quantized") gathered.insert(call.inputs[0]->storage());
    if (op.name == "dense" || op.name == "nbits_dense") products.push_back(&call);
    is_quantized |= op.family == "nbits_dense" || op.family == "quantized_dense";
  }
  if (!is_quantized) return;

  const auto bytes_of = [](const TensorInfo& tensor) { return static_cast<double>(tensor.type->bytes()); };
  double stored_bytes = 0;
  for (const TensorInfo& tensor : lowered.tensors) {
    if (tensor.stored != nullptr && tensor.type) stored_bytes += bytes_of(tensor);
  }
  for (OpCall* call : products) {
    const TensorInfo* table = call->inputs[1]->storage();
    // Fusion folds that transpose into the product.
    if (transposed.contains(table)) table = transposed.at(table);
    if (gathered.contains(table) && 4 * bytes_of(*table) > stored_bytes)
      call->stage.attributes.set("weights", "dynamic");
  }
}

}  // namespace temper::graph
