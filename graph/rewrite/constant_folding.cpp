// Moving elements and arithmetic on integers are left to the CPU's kernels, which are exact. The rest is
// worked out by the references, in doubles.
#include "graph/rewrite/constant_folding.h"

#include <algorithm>
#include <cmath>

#include "core/tensor/element.h"
#include "kernels/cpu/injective/integer.h"
#include "kernels/cpu/injective/movement.h"
#include "kernels/cpu/injective/scatter.h"
#include "kernels/cpu/reduce/serial.h"
#include "schedules/injective/injective.h"
#include "schedules/ops/fusion.h"
#include "schedules/ops/schema_parts.h"
#include "schedules/reduce/reduce.h"

namespace temper::graph {
namespace {

using FoldingKernel = std::function<void(const cpu::Tensors&)>;

bool serves_integers(const Step& step) {
#define TEMPER_EXACT(name, ...) Function::name,
  return std::ranges::count(std::array{TEMPER_EXACT_FUNCTIONS(TEMPER_EXACT)}, step.function) != 0;
#undef TEMPER_EXACT
}

// Null if there is none.
FoldingKernel exact_kernel(const Stage& stage) {
  const OpSchema& op = *stage.op;
  const DType dtype = stage.inputs[0].dtype;
  const auto has_nibbles = [](const TensorType& type) { return bits_of(type.dtype) == 4; };
  if (std::ranges::any_of(stage.inputs, has_nibbles) || has_nibbles(stage.output())) return nullptr;
  Program program{.shape = stage.output().shape, .inputs = stage.inputs, .output = stage.output().dtype};
  if (op.steps) {
    program.steps = op.steps(stage);
    if (!is_integer_stage(stage) || !std::ranges::all_of(program.steps, serves_integers)) return nullptr;
    return cpu::IntegerElementwise(program, {});
  }
  if (op.family == "scan" && !unsupported_input(stage)) return cpu::Scan(scan_shape(stage), dtype, dtype, {});
  if (op.family == "injective" && op.name != "resize")
    return cpu::Movement(movement_shape(stage), program, {}, cpu::portable::microkernels);
  if (op.family == "scatter" && is_integer(dtype))
    return cpu::Scatter(scatter_shape(stage), program, {}, cpu::portable::microkernels);
  if (op.family != "reduce" || is_float(dtype)) return nullptr;
  const ReduceShape shape = serial_reduce_shape(stage);
  const bool has_steps =
      op.steps_before && !(op.steps_before(stage).empty() && op.steps_after(stage).empty());
  if (has_steps || shape.mean || shape.combine == Combine::log_sum_exp) return nullptr;
  return cpu::IntegerReduce(shape, dtype, {});
}

// Doubles hold whole numbers exactly only below 2^53, and don't wrap as integers do.
void check_exact(bool is_exact) {
  if (!is_exact) throw CannotInfer("it depends on integers too large for temper to fold that op exactly");
}

Bytes by_reference(const Stage& stage, InputData inputs) {
  const OpSchema& op = *stage.op;
  const DType dtype = stage.output().dtype;
  const bool is_on_integers = is_integer(dtype) && is_integer(stage.inputs[0].dtype);
  for (size_t input = 0; is_on_integers && input < inputs.size(); ++input) {
    double magnitudes = 0;
    for (int64_t i = 0; i < stage.inputs[input].elements(); ++i) magnitudes += std::abs(inputs[input][i]);
    check_exact(magnitudes < 0x1p53);
  }
  const reference::Reference element =
      op.steps ? followed_by([](int64_t) { return reference::Expected{}; }, op.steps(stage), stage, inputs)
               : op.reference(stage, inputs);
  return tabulate(dtype, stage.output().elements(), [&](int64_t i) {
    const double value = element(i).value;
    if (is_on_integers) check_exact(std::abs(value) < 0x1p53 && round_to(dtype, value) == std::trunc(value));
    return value;
  });
}

}  // namespace

Evaluator evaluator_of(const OpCall& call, ConstantFolder& folder) {
  const std::string& family = call.stage.op->family;
  if (family != "injective" && family != "reduce" && family != "scan" && family != "scatter") return nullptr;
  return [call, &folder] {
    const Stage& stage = call.stage;
    std::vector<const void*> data;
    std::vector<reference::Input> inputs;
    for (size_t i = 0; const TensorInfo* input : call.inputs) {
      data.push_back(folder.bytes(*input).data());
      inputs.push_back({data.back(), input->type->dtype});
      // An elementwise op reads each input for every output, and a move reads no more than it writes.
      const int64_t count = stage.op->steps ? stage.output().elements() : stage.inputs[i].elements();
      folder.spend(stage.op->family == "injective" && (i == 0 || !stage.op->check_values)
                       ? std::min(count, stage.output().elements())
                       : count);
      ++i;
    }
    if (stage.op->check_values) {
      if (stage.inputs[1].dtype != DType::i32 && stage.inputs[1].dtype != DType::i64)
        throw CannotInfer("its indices are not i32 or i64");
      stage.op->check_values(stage, inputs);
    }
    const FoldingKernel kernel = exact_kernel(stage);
    if (!kernel) return by_reference(stage, inputs);
    Bytes bytes(stage.output().bytes());
    kernel({data, bytes.data(), nullptr});
    return bytes;
  };
}

}  // namespace temper::graph
