#include "graph/rewrite/quantized_weights.h"

#include <algorithm>
#include <unordered_map>

#include "core/arithmetic.h"
#include "graph/rewrite/graph_editor.h"
#include "schedules/ops/schema_parts.h"

namespace temper::graph {
namespace {

// The inputs of a DequantizeLinear, seen as matrices.
struct QuantizedMatrix {
  SeenTensor integers;
  SeenTensor scales;
  std::optional<SeenTensor> zero_points;
  Shape block;                 // How many rows and columns share a scale.
  bool is_transposed = false;  // The model reads it through a Transpose.

  // Whether no two lines share a scale, unless all do. `axis` counts the lines.
  bool has_scales_by_line(size_t axis) const { return block[axis] == 1 || scales.elements() == 1; }
};

// Nothing if the elements that share a scale are no block of that matrix.
std::optional<Shape> block_in_matrix(const Operation& dequantize, const Shape& matrix) {
  if (dequantize.inputs[1]->type->elements() == 1) return matrix;
  const NodeContext node{.onnx = &dequantize.node, .inputs = dequantize.inputs};
  const std::span shape(node.shape(0));
  const int64_t axis = node.axis(1);
  const int64_t before = product(shape.first(axis));
  const int64_t after = product(shape.subspan(axis + 1));
  const bool is_along_rows = after == 1 && shape[axis] == matrix[1];
  const auto size = std::min(node.get<int64_t>("block_size", 0), shape[axis]);
  if (size <= 0) {
    if (before == 1 && matrix[1] % after == 0) return Shape{1, after};
    return is_along_rows ? std::optional(Shape{matrix[0], 1}) : std::nullopt;
  }
  if (is_along_rows || (after == 1 && shape[axis] % size == 0 && matrix[1] % size == 0))
    return Shape{1, size};
  return before == 1 && after == matrix[1] ? std::optional(Shape{size, 1}) : std::nullopt;
}

std::optional<QuantizedMatrix> as_matrix(const Operation& dequantize, const Shape& matrix) {
  const TensorInfo* const x = dequantize.inputs[0];
  if (!is_integer(x->type->dtype) || bits_of(x->type->dtype) > 8 || product(matrix) == 0) return std::nullopt;
  const std::optional<Shape> block = block_in_matrix(dequantize, matrix);
  if (!block) return std::nullopt;
  const Shape counts{ceil_div(matrix[0], (*block)[0]), ceil_div(matrix[1], (*block)[1])};
  const auto fits = [&](const SeenTensor& seen) { return seen.tensor->type->elements() == product(counts); };
  QuantizedMatrix found{.integers = {x, matrix}, .scales = {dequantize.inputs[1], counts}, .block = *block};
  if (dequantize.inputs.size() > 2 && dequantize.inputs[2] != nullptr) {
    found.zero_points = SeenTensor{dequantize.inputs[2], counts};
    if (!fits(*found.zero_points) || found.zero_points->dtype() != x->type->dtype) return std::nullopt;
  }
  return fits(found.scales) && is_float(found.scales.dtype()) ? std::optional(found) : std::nullopt;
}

class QuantizedWeightRewriter {
 public:
  QuantizedWeightRewriter(LoweredGraph& lowered, const OpTable& ops) : editor_(lowered, ops) {
    for (const Operation& dequantize : lowered.dequantizations) {
      const TensorInfo* const output = dequantize.outputs[0];
      if (output != nullptr && output->is_constant) dequantized_[output->storage()] = &dequantize;
    }
  }

  bool rewrite() {
    return editor_.walk(GraphEditor::Order::forward, [&](Operation& operation) {
      const OpCall& call = operation.calls.front();
      const std::string& op = call.stage.op->name;
      if (op != "dense" && op != "gather") return;
      if (std::optional<OpCall> better = op == "dense" ? product_for(call) : gather_for(call))
        editor_.replace(std::move(*better));
    });
  }

 private:
  std::optional<QuantizedMatrix> quantized_matrix(const TensorInfo* tensor, Shape shape) const {
    const OpCall* const transpose = editor_.producer(tensor, "transpose");
    const bool is_transposed = transpose != nullptr && transpose->stage.output().shape == shape;
    if (is_transposed) {
      tensor = transpose->inputs[0];
      std::ranges::reverse(shape);
    }
    const auto found = dequantized_.find(tensor->storage());
    std::optional<QuantizedMatrix> matrix =
        found == dequantized_.end() ? std::nullopt : as_matrix(*found->second, shape);
    if (matrix) matrix->is_transposed = is_transposed;
    return matrix;
  }

  std::optional<OpCall> product_for(const OpCall& dense) {
    const Stage& stage = dense.stage;
    const DType dtype = stage.inputs[0].dtype;
    const std::optional<QuantizedMatrix> w = quantized_matrix(dense.inputs[1], stage.inputs[1].shape);
    if (!w || !is_float(dtype) || stage.output().dtype != dtype) return std::nullopt;
    const bool depth_last = stage.attributes.flag("transpose_b") != w->is_transposed;
    const size_t lines = depth_last ? 0 : 1;
    if (!w->has_scales_by_line(lines)) return std::nullopt;

    SeenTensor x = seen_input(dense, 0);
    if (stage.attributes.flag("transpose_a")) x = add("transpose", {x});
    std::vector<SeenTensor> inputs = by_line(*w, lines);
    inputs[1] = times(inputs[1], stage.attributes.real("alpha"));
    inputs.insert(inputs.begin(), x);
    std::optional<SeenTensor> bias;
    if (dense.inputs.size() > 2) bias = times(seen_input(dense, 2), stage.attributes.real("beta"));
    const bool is_by_column = bias && bias->shape == Shape{stage.output().shape[1]};
    if (is_by_column) inputs.push_back(*bias);
    OpCall call = editor_.call_of("nbits_dense", inputs,
                                  {{"block_size", w->block[1 - lines]}, {"transpose_b", depth_last}});
    return bias && !is_by_column
               ? editor_.call_of("add", {editor_.add(std::move(call)), editor_.cast(*bias, dtype)})
               : call;
  }

  std::optional<OpCall> gather_for(const OpCall& gather) {
    const Stage& stage = gather.stage;
    const Shape& shape = stage.inputs[0].shape;
    if (axis_of(stage) != 0) return std::nullopt;
    const std::optional<QuantizedMatrix> table =
        quantized_matrix(gather.inputs[0], {shape[0], product(std::span(shape).subspan(1))});
    if (!table || table->is_transposed || table->scales.dtype() != stage.output().dtype) return std::nullopt;
    const SeenTensor indices{gather.inputs[1], {stage.inputs[1].elements()}};
    if (table->has_scales_by_line(0)) {
      std::vector<SeenTensor> inputs = by_line(*table, 0);
      inputs.insert(inputs.begin() + 1, indices);
      return editor_.call_of("gather_quantized", inputs, {{"block_size", table->block[1]}});
    }
    if (table->block[0] != shape[0]) return std::nullopt;
    // Every row has the same scales, so they can wait until the rows are gathered.
    std::vector<SeenTensor> inputs{add("gather", {in_bytes(table->integers), indices}), table->scales};
    if (table->zero_points) inputs.push_back(in_bytes(*table->zero_points));
    return editor_.call_of("dequantize_linear", inputs);
  }

  // The integers, scales and zero points that the kernels take. Those have the middle of an unsigned dtype
  // for a missing zero point, where ONNX has 0.
  std::vector<SeenTensor> by_line(const QuantizedMatrix& matrix, size_t axis) {
    const DType dtype = matrix.integers.dtype();
    Shape shape = matrix.scales.shape;
    shape[axis] = matrix.integers.shape[axis];
    std::vector<SeenTensor> inputs{matrix.integers, expanded(matrix.scales, shape)};
    if (matrix.zero_points) {
      inputs.push_back(expanded(*matrix.zero_points, shape));
    } else if (dtype == DType::u4 || dtype == DType::u8) {
      inputs.push_back(editor_.cast(expanded(editor_.number(0, DType::u8), shape), dtype));
    }
    return inputs;
  }

  SeenTensor in_bytes(const SeenTensor& x) {
    return bits_of(x.dtype()) == 4 ? editor_.cast(x, DType::i8) : x;
  }

  SeenTensor expanded(const SeenTensor& x, const Shape& shape) {
    if (x.shape == shape) return x;
    return editor_.cast(add("expand", {in_bytes(x)}, {{"shape", shape}}), x.dtype());
  }

  SeenTensor times(const SeenTensor& x, double factor) {
    return factor == 1 ? x : add("mul", {editor_.cast(x, DType::f32), editor_.number(factor, DType::f32)});
  }

  SeenTensor add(const std::string& op, const std::vector<SeenTensor>& inputs,
                 const Values& attributes = {}) {
    return editor_.add(editor_.call_of(op, inputs, attributes));
  }

  GraphEditor editor_;
  std::unordered_map<const TensorInfo*, const Operation*> dequantized_;
};

}  // namespace

bool use_quantized_weights(LoweredGraph& lowered, const OpTable& ops) {
  return !lowered.dequantizations.empty() && QuantizedWeightRewriter(lowered, ops).rewrite();
}

}  // namespace temper::graph
