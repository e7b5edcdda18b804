// A byte has 256 values. So whatever elementwise ops make of one quantised tensor and of scalars, such as
// Q(x * sigmoid(x)) with x = DQ(bytes), is a table, which those same ops fill as the model loads.
#include <algorithm>

#include "graph/rewrite/quantized.h"

namespace temper::graph {
namespace {

constexpr int64_t byte_values = 256;
// Of a result that is worth a call of its own.
constexpr int64_t least_tabulated_elements = 4 * byte_values;
// Tables are made by recursion.
constexpr int most_tabulated_depth = 32;

bool holds_bytes(const TensorInfo* tensor) {
  return tensor->type->dtype == DType::u8 || tensor->type->dtype == DType::i8;
}

// What a tensor is, element by element, a function of.
struct ByteFunction {
  const TensorInfo* bytes = nullptr;
  int depth = 0;                 // Of the calls between the two.
  bool only_requantizes = true;  // They are a DQ, perhaps a clamp, and a Q.
};

class ByteTabulator {
 public:
  ByteTabulator(LoweredGraph& lowered, const OpTable& ops) : editor_(lowered, ops) {}

  bool tabulate() {
    return editor_.walk(GraphEditor::Order::forward, [&](Operation& operation) {
      const OpCall& call = operation.calls.front();
      if (operation.status != NodeStatus::run || !call.stage.op->steps) return;
      const std::optional<ByteFunction> function = function_of(call);
      if (!function) return;
      const TensorInfo* const result = operation.outputs[0];
      functions_[result] = *function;
      if (call.stage.op->name != "quantize_linear" || !pays(*function)) return;
      const SeenTensor table = table_of(result);
      editor_.replace(editor_.call_of("gather", {table, {function->bytes, call.stage.output().shape}}));
    });
  }

 private:
  std::optional<ByteFunction> function_of(const OpCall& call) const {
    ByteFunction whole;
    for (const TensorInfo* view : call.inputs) {
      const TensorInfo* const input = view->storage();
      if (input->is_constant && input->type->elements() == 1) continue;
      const auto known = functions_.find(input);
      if (known == functions_.end() && !holds_bytes(input)) return std::nullopt;
      const ByteFunction own = known != functions_.end() ? known->second : ByteFunction{input};
      if (input->type->elements() != call.stage.output().elements() ||
          (whole.bytes != nullptr && whole.bytes != own.bytes))
        return std::nullopt;
      whole = {own.bytes, std::max(whole.depth, own.depth + 1),
               whole.only_requantizes && own.only_requantizes};
    }
    const std::string& op = call.stage.op->name;
    whole.only_requantizes &=
        whole.depth <= 3 && (op.ends_with("quantize_linear") || op == "relu" || op == "clip");
    return whole.bytes != nullptr && whole.depth <= most_tabulated_depth ? std::optional(whole)
                                                                         : std::nullopt;
  }

  // A product requantises its result while that is in registers.
  bool pays(const ByteFunction& function) const {
    const OpCall* const source = editor_.own_producer(function.bytes);
    const bool is_fused = function.only_requantizes && source != nullptr && source->stage.op->is_quantized;
    return function.bytes->type->elements() >= least_tabulated_elements && !is_fused;
  }

  // An index below 0 counts from the end, so an i8 finds its entry where the u8 with its bits would.
  SeenTensor table_of(const TensorInfo* tensor) {
    if (tensor->is_constant) return {tensor};
    if (!functions_.contains(tensor)) {
      const DType dtype = tensor->type->dtype;
      return editor_.constant({{byte_values}, dtype},
                              [dtype] { return tabulate_integers(dtype, byte_values, std::identity()); });
    }
    if (const auto known = tables_.find(tensor); known != tables_.end()) return known->second;
    const OpCall& call = *editor_.producer(tensor);
    std::vector<SeenTensor> inputs;
    inputs.reserve(call.inputs.size());
    for (const TensorInfo* input : call.inputs) inputs.push_back(table_of(input->storage()));
    editor_.bypass(tensor);
    return tables_[tensor] = editor_.add(editor_.call_of(call.stage.op->name, inputs, call.stage.attributes));
  }

  GraphEditor editor_;
  std::unordered_map<const TensorInfo*, ByteFunction> functions_;
  std::unordered_map<const TensorInfo*, SeenTensor> tables_;
};

}  // namespace

bool tabulate_byte_functions(LoweredGraph& lowered, const OpTable& ops) {
  return ByteTabulator(lowered, ops).tabulate();
}

}  // namespace temper::graph
