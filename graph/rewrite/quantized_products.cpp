// The rewrites that make temper's quantised products, and give them what stands before and after them.
#include <algorithm>
#include <cmath>

#include "graph/rewrite/quantized.h"
#include "graph/rewrite/transpose_folding.h"

namespace temper::graph {
namespace {

// How an operand that broadcasts varies over the result: element i has value number i / stride % count.
struct Variation {
  int64_t count = 1;
  int64_t stride = 1;

  bool operator==(const Variation&) const = default;
};

Variation along_axis(const Shape& shape, size_t axis) {
  return shape[axis] == 1 ? Variation() : Variation{shape[axis], product(std::span(shape).subspan(axis + 1))};
}

// Nothing if it varies along several axes, or if the other operand is broadcast too.
std::optional<Variation> variation_of(const Stage& stage, size_t input) {
  const Shape& own = stage.inputs[input].shape;
  const Shape& whole = stage.output().shape;
  if (stage.inputs[input == 0 ? 1 : 0].elements() != product(whole)) return std::nullopt;
  if (product(own) == 1) return Variation();
  const auto size = std::ranges::find(own, product(own));
  return size == own.end() ? std::nullopt
                           : std::optional(along_axis(whole, whole.size() - (own.end() - size)));
}

// A call of a product or a convolution, with its operands by their names in the schema.
struct NamedProduct {
  bool is_conv;
  Values attributes;
  std::map<std::string, SeenTensor> operands;

  bool has(const std::string& name) const { return operands.contains(name); }
};

bool is_quantized_product(const OpCall* call) {
  return call != nullptr && call->stage.op->family.starts_with("quantized_");
}

NamedProduct named_product(const OpCall& call) {
  NamedProduct named{call.stage.op->name.ends_with("conv"), call.stage.attributes};
  for (size_t i = 0; i < call.inputs.size(); ++i)
    named.operands[call.stage.operand(i).name] = seen_input(call, i);
  return named;
}

// Which operands it has says which op it is.
OpCall call_of_product(const GraphEditor& editor, const NamedProduct& named) {
  std::vector<SeenTensor> inputs;
  for (const char* name :
       {"x", "w", "x_scale", "x_zero_point", "w_scale", "w_zero_point", "y_scale", "y_zero_point", "bias"}) {
    if (named.has(name)) inputs.push_back(named.operands.at(name));
  }
  const std::string how = named.has("x_scale")   ? "quantized_"
                          : named.has("w_scale") ? "dynamic_"
                                                 : "integer_";
  return editor.call_of(how + (named.is_conv ? "conv" : "dense"), inputs, named.attributes);
}

// How a value for each column, or for each channel, varies over a product's result.
Variation by_column(const Stage& stage) {
  const Shape& shape = stage.output().shape;
  return along_axis(shape, stage.op->name.ends_with("conv") ? 1 : shape.size() - 1);
}

SeenTensor scalar_or_list(const TensorInfo* tensor) {
  const int64_t count = tensor->type->elements();
  return {tensor, count == 1 ? Shape{} : Shape{count}};
}

// A product of floats does not wrap, as sums in i32 would. This is what they leave for a bias, at the worst.
double room_in_sums(const NamedProduct& named) {
  const SeenTensor& w = named.operands.at("w");
  const int64_t terms = named.is_conv ? product(std::span(w.shape).subspan(1))
                                      : w.shape.end()[named.attributes.flag("transpose_b") ? -1 : -2];
  return INT32_MAX - 255.0 * 255.0 * static_cast<double>(terms);
}

class ProductFuser {
 public:
  ProductFuser(LoweredGraph& lowered, const OpTable& ops) : editor_(lowered, ops) {}

  bool fuse() {
    return editor_.walk(GraphEditor::Order::forward, [&](Operation& operation) {
      if (operation.status != NodeStatus::run) return;
      const OpCall& call = operation.calls.front();
      const std::string& op = call.stage.op->name;
      current_ = &operation;
      if (op == "dense" || op == "batch_matmul" || op == "conv") {
        take_dequantizations(call);
      } else if (op == "mul") {
        if (!take_scales(call, 0)) take_scales(call, 1);
      } else if (op == "add") {
        if (!take_bias(call, 0)) take_bias(call, 1);
      } else if (op == "quantize_linear") {
        take_quantization(call);
      } else if (is_quantized_product(&call)) {
        NamedProduct named = named_product(call);
        if (simplify(named)) editor_.replace(call_of_product(editor_, named));
      }
    });
  }

 private:
  // Profiles are to show the name of the model's product, and not that of the last node that it took over.
  void take_name(const TensorInfo* product) {
    current_->node.name = editor_.operation_of(product)->node.name;
  }

  bool is_zero(const TensorInfo* tensor) const {
    const std::optional<Reals> numbers = editor_.numbers(tensor);
    return numbers && std::ranges::count(*numbers, 0) == std::ssize(*numbers);
  }

  // The product reads its weights either way round, so a Transpose before them need not run.
  bool skip_transpose(NamedProduct& named) {
    SeenTensor& w = named.operands.at("w");
    const OpCall* const transpose = named.is_conv ? nullptr : editor_.producer(w.tensor);
    if (transpose == nullptr || !swaps_last_axes(transpose->stage) ||
        transpose->stage.output().shape != w.shape)
      return false;
    editor_.bypass(w.tensor);
    w = seen_input(*transpose, 0);
    named.attributes.set("transpose_b", !named.attributes.flag("transpose_b"));
    return true;
  }

  // Kernels are faster if they know that the weights have no zero point.
  bool simplify(NamedProduct& named) {
    const bool has_zeros = named.has("w_zero_point") && is_zero(named.operands.at("w_zero_point").tensor);
    if (has_zeros) named.operands.erase("w_zero_point");
    return skip_transpose(named) || has_zeros;
  }

  const OpCall* dequantization_of_bytes(const TensorInfo* floats) const {
    const OpCall* const dequantize = editor_.producer(floats, "dequantize_linear");
    return dequantize != nullptr && bits_of(dequantize->stage.inputs[0].dtype) == 8 ? dequantize : nullptr;
  }

  void take_operand(NamedProduct& named, const std::string& name, const OpCall& dequantize) {
    editor_.bypass(named.operands.at(name).tensor);
    named.operands.at(name).tensor = dequantize.inputs[0];
    named.operands[name + "_scale"] = editor_.cast(scalar_or_list(dequantize.inputs[1]), DType::f32);
    named.operands[name + "_zero_point"] = dequantize.inputs.size() > 2
                                               ? scalar_or_list(dequantize.inputs[2])
                                               : editor_.number(0, dequantize.stage.inputs[0].dtype);
  }

  // Whether a quantised product can do what the call does besides multiplying.
  static bool is_plain(const Stage& stage) {
    if (stage.op->name == "conv") return true;
    const Values& attributes = stage.attributes;
    return !attributes.flag("transpose_a") && attributes.real("alpha") == 1 && attributes.real("beta") == 1 &&
           (stage.inputs.size() == 2 || stage.inputs[2].shape == Shape{stage.output().shape.back()});
  }

  // A scale may vary only where the sums don't: from one column of the weights to the next.
  void take_dequantizations(const OpCall& call) {
    const OpCall* const x = dequantization_of_bytes(call.inputs[0]);
    if (x == nullptr || x->stage.inputs[1].elements() != 1 || !is_plain(call.stage)) return;
    NamedProduct named{call.stage.op->name == "conv",
                       call.stage.attributes,
                       {{"x", seen_input(call, 0)}, {"w", seen_input(call, 1)}}};
    skip_transpose(named);
    const OpCall* const w = dequantization_of_bytes(named.operands.at("w").tensor);
    if (w == nullptr) return;
    const Shape& weights = named.operands.at("w").shape;
    const size_t columns =
        named.is_conv ? 0 : weights.size() - (named.attributes.flag("transpose_b") ? 2 : 1);
    const std::optional<Variation> scales = variation_of(w->stage, 1);
    if ((scales != Variation() && scales != along_axis(weights, columns)) || room_in_sums(named) < 0) return;

    if (!named.attributes.has("weights")) named.attributes.set("weights", "dynamic");
    take_operand(named, "x", *x);
    take_operand(named, "w", *w);
    simplify(named);
    if (call.inputs.size() > 2) add_bias(named, call.inputs[2]);
    replace_by_floats(named, call.stage.output().dtype);
  }

  // The current call becomes a product that a model had on floats.
  void replace_by_floats(const NamedProduct& named, DType dtype) {
    OpCall call = call_of_product(editor_, named);
    if (dtype != DType::f32)
      call = editor_.call_of("cast", {editor_.add(std::move(call))}, {{"to", std::string(name_of(dtype))}});
    editor_.replace(std::move(call));
    were_floats_.emplace(current_->outputs[0], named);
  }

  // Whether the integers of a bias can join the sums. Quantisers work its scale out in f32 or in f64.
  bool has_scale_of_sums(const NamedProduct& named, const OpCall& bias) const {
    if (bias.stage.inputs[0].dtype != DType::i32 || (bias.inputs.size() > 2 && !is_zero(bias.inputs[2])))
      return false;
    const std::optional<Reals> x = editor_.numbers(named.operands.at("x_scale").tensor);
    const std::optional<Reals> w = editor_.numbers(named.operands.at("w_scale").tensor);
    const std::optional<Reals> own = editor_.numbers(bias.inputs[1]);
    const auto count = static_cast<size_t>(bias.stage.output().elements());
    if (!x || !w || !own || (own->size() != 1 && own->size() != count)) return false;
    for (size_t i = 0; i < count; ++i) {
      const double wanted = x->front() * (*w)[i % w->size()];
      if (!(std::abs((*own)[i % own->size()] - wanted) <= 0x1p-22 * std::abs(wanted))) return false;
    }
    return true;
  }

  // Quantisers give a channel whose weights are nearly 0 a bias at the end of i32's range.
  bool fits_in_sums(const NamedProduct& named, const TensorInfo* bias) const {
    const std::optional<Reals> numbers = editor_.numbers(bias);
    const double room = room_in_sums(named);
    return numbers && std::ranges::all_of(*numbers, [&](double value) { return std::abs(value) <= room; });
  }

  void add_bias(NamedProduct& named, const TensorInfo* bias) {
    const Shape shape{bias->type->elements()};
    const OpCall* const dequantize = editor_.producer(bias, "dequantize_linear");
    named.operands["bias"] = dequantize != nullptr && named.has("x_scale") &&
                                     has_scale_of_sums(named, *dequantize) &&
                                     fits_in_sums(named, dequantize->inputs[0])
                                 ? SeenTensor{dequantize->inputs[0], shape}
                                 : editor_.cast({bias, shape}, DType::f32);
  }

  // mul(cast(sums), x_scale * w_scale), where `input` is the cast. Any other factor stands for one of the
  // two.
  bool take_scales(const OpCall& mul, size_t input) {
    const OpCall* const cast = editor_.own_producer(mul.inputs[input], "cast");
    const OpCall* const sums = cast != nullptr ? editor_.own_producer(cast->inputs[0]) : nullptr;
    if (sums == nullptr || !is_quantized_product(sums) || sums->stage.output().dtype != DType::i32 ||
        mul.stage.output().dtype != DType::f32)
      return false;
    const std::optional<Variation> variation = variation_of(mul.stage, 1 - input);
    if (variation != Variation() && variation != by_column(sums->stage)) return false;
    const OpCall* const scales = editor_.producer(mul.inputs[1 - input], "mul");
    const auto is_scalar = [](const SeenTensor& factor) { return factor.shape.empty(); };
    std::array<SeenTensor, 2> factors{scalar_or_list(mul.inputs[1 - input])};
    if (scales != nullptr) factors = {scalar_or_list(scales->inputs[0]), scalar_or_list(scales->inputs[1])};
    if (scales == nullptr || std::ranges::none_of(factors, is_scalar))
      factors = {scalar_or_list(mul.inputs[1 - input]), editor_.number(1, DType::f32)};
    if (!is_scalar(factors[0]) || (is_scalar(factors[1]) && !factors[1].tensor->is_constant))
      std::swap(factors[0], factors[1]);

    NamedProduct named = named_product(*sums);
    named.operands["x_scale"] = factors[0];
    named.operands["w_scale"] = factors[1];
    take_name(cast->inputs[0]);
    editor_.bypass(cast->inputs[0]);
    editor_.replace(call_of_product(editor_, named));
    return true;
  }

  // `input` is the product.
  bool take_bias(const OpCall& add, size_t input) {
    const OpCall* const call = editor_.own_producer(add.inputs[input]);
    if (!is_quantized_product(call) || call->stage.output().dtype != DType::f32 ||
        variation_of(add.stage, 1 - input) != by_column(call->stage))
      return false;
    NamedProduct named = named_product(*call);
    if (named.has("bias")) return false;
    take_name(add.inputs[input]);
    if (were_floats_.contains(add.inputs[input]->storage())) {
      add_bias(named, add.inputs[1 - input]);
      replace_by_floats(named, DType::f32);
    } else {
      named.operands["bias"] = {add.inputs[1 - input], {add.stage.inputs[1 - input].elements()}};
      editor_.replace(call_of_product(editor_, named));
    }
    return true;
  }

  // This rounds once where the model rounds twice. So it is only for a product of floats, whose last bits
  // ONNX leaves open, and not for one whose integer sums the model spells out.
  void take_quantization(const OpCall& quantize) {
    const auto found = were_floats_.find(quantize.inputs[0]->storage());
    if (found == were_floats_.end() || !editor_.has_one_reader(quantize.inputs[0]) ||
        quantize.stage.inputs[1].elements() != 1)
      return;
    NamedProduct named = found->second;
    if (named.has("bias") && named.operands.at("bias").dtype() != DType::i32) return;
    take_name(quantize.inputs[0]);
    named.operands["y_scale"] = editor_.cast({quantize.inputs[1]}, DType::f32);
    named.operands["y_zero_point"] = {quantize.inputs[2]};
    editor_.replace(call_of_product(editor_, named));
  }

  GraphEditor editor_;
  Operation* current_ = nullptr;
  std::unordered_map<const TensorInfo*, NamedProduct> were_floats_;  // By their results.
};

void take_dynamic_quantization(GraphEditor& editor, const OpCall& call) {
  const OpCall* const quantize = editor.producer(call.inputs[0], "dynamic_quantize_linear");
  NamedProduct named = named_product(call);
  if (quantize == nullptr || named.has("y_scale") ||
      (named.has("bias") && named.operands.at("bias").dtype() != DType::f32))
    return;
  for (size_t i = 0; const char* name : {"x", "x_scale", "x_zero_point"}) {
    const TensorInfo* const output = editor.operation_of(call.inputs[0])->outputs[i++];
    if (named.operands.at(name).tensor->storage() != output || !editor.has_one_reader(output)) return;
  }
  named.operands.at("x").tensor = quantize->inputs[0];
  for (const char* name : {"x_scale", "x_zero_point"}) named.operands.erase(name);
  editor.replace(call_of_product(editor, named));
}

}  // namespace

bool fuse_quantized_products(LoweredGraph& lowered, const OpTable& ops) {
  return ProductFuser(lowered, ops).fuse();
}

bool fuse_dynamic_quantizations(LoweredGraph& lowered, const OpTable& ops) {
  GraphEditor editor(lowered, ops);
  return editor.walk(GraphEditor::Order::forward, [&](const Operation& operation) {
    const OpCall& call = operation.calls.front();
    if (operation.status == NodeStatus::run && call.stage.op->name == "quantized_dense")
      take_dynamic_quantization(editor, call);
  });
}

}  // namespace temper::graph
