// An op's specification as data: its inputs, outputs, attributes, shape rule and reference. Parsing,
// validation, `temper list`, checking and cost all come from it.
//
// An op has any number of outputs. The first is its result, from which a chain continues and into which
// elementwise ops fuse. The others are its further outputs, which its kernel writes as they are. Where those
// are optional, the op has the attribute `outputs`, which says how many are wanted.
#pragma once

#include <functional>
#include <memory>

#include "core/option.h"
#include "core/tensor/tensor.h"
#include "kernels/reference/reference.h"
#include "kernels/shapes/view.h"

namespace temper::inline schedules {

struct OpSchema;
struct Operand;

// Of a whole workload.
constexpr size_t max_inputs = 256;
constexpr size_t max_outputs = 128;

// One op applied to inputs of known types.
struct Stage {
  std::shared_ptr<const OpSchema> op;
  std::vector<TensorType> inputs;
  Values attributes;  // All of them, normalised.
  std::vector<TensorType> outputs;
  std::optional<size_t> previous;  // In a chain, the input that is the previous stage's result.
  // Where sizes are given at call time: for each input and then each output, a bit for each axis that other
  // calls will give another size or stride. Otherwise empty. It is no part of the workload's text.
  std::vector<uint32_t> varying_axes;

  // The first output, from which a chain continues.
  TensorType& output() { return outputs.front(); }
  const TensorType& output() const { return outputs.front(); }

  const Operand& operand(size_t input) const;
  const Operand& output_operand(size_t output) const;
};

enum class Arity : uint8_t { fixed, optional, variadic };

// Whether a plan may keep an input in a form of its own, where the op has weights=const.
enum class Packing : uint8_t {
  never,
  weights,      // It must be constant.
  if_constant,  // As a bias, which a caller may either fix or pass anew in each call.
};

struct Operand {
  std::string name;
  std::string type;  // A dtype variable.
  Arity arity = Arity::fixed;
  bool (*exists)(std::span<const TensorType> inputs) = nullptr;  // For one that only some dtypes have.
  Packing packing = Packing::never;
  bool takes_scales = false;  // It may be quantised per tensor or axis, or with `block_size` in blocks.
};

// Every operand that names it has the same dtype, one of `allowed`.
struct TypeVariable {
  std::string name;
  std::vector<DType> allowed;
};

// What an input means to a quantised op. The roles from `scale` on are its parameters. Those stay in their
// ranges whatever the other inputs hold, and have hard cases of their own.
enum class InputRole : uint8_t {
  plain,
  quantized,              // Integers that stand for real numbers.
  quantized_dynamically,  // Floats that the op quantises, by their least and their greatest.
  scale,
  zero_point,
  result_scale,  // The op divides by it, and rounds.
  result_zero_point,
  integer_bias,
};

// What one input holds when an op is checked. An input of integers or bits gets a wide range of them, unless
// it is a parameter.
struct TestInputs {
  double low = -1;  // The range of the random numbers.
  double high = 1;
  int64_t least = -3;  // The range of the small integers.
  int64_t most = 3;
  bool with_zero = false;    // Without it, every term changes a sum.
  bool are_indices = false;  // They must always stay in the range of the small integers.
  InputRole role = InputRole::plain;

  bool is_parameter() const { return role >= InputRole::scale; }
};

// What makes inputs hard for an op. The checker turns this into cases (measure/checker/hard_cases.h).
struct HardInputs {
  // The axes of the first input along which many elements go into one result. An element that decides the
  // result is planted at each position along them. Empty for an op that joins none.
  std::vector<bool> joined_axes;
  bool least_decides = false;  // As in a minimum. Otherwise it is the greatest.

  // A right kernel copes with magnitudes from 1 / largest to largest, since nothing that it must compute on
  // the way then overflows an f32.
  double largest = 0x1p100;
  double largest_integer = 0x1p50;  // The reference's doubles must hold the results exactly.

  // False where right kernels differ on them.
  bool takes_nan = true;
  bool takes_infinities = true;
};

// For an op that squares its inputs, or multiplies two of them, and sums the results.
constexpr double largest_factor = 0x1p50;

struct Tolerance {
  // The error allowed, as a fraction of the reference's scale. This is 8 units in the last place of an f32.
  double of_scale = 0x1p-20;
  // On integer inputs, as a fraction of the value. 0 for sums and products, which then round nowhere.
  // Nothing where integers are no easier than other numbers.
  std::optional<double> on_integers;
  bool may_use_matrix_units = false;  // A GPU's, which are less exact than its other arithmetic.
  // The op rounds to integers, so an earlier stage's errors make its result jump or do nothing. Its reference
  // works out which, from `Input::errors`.
  bool bounds_jumps = false;
};

// An exact sum that is then divided, or multiplied by a rounded reciprocal.
constexpr double rounded_division = 0x1p-22;

using InputData = std::span<const reference::Input>;
using Steps = std::function<std::vector<Step>(const Stage&)>;

struct OpSchema {
  std::string name;
  int since_version = 1;  // The ONNX opset whose meaning this is.
  std::string family;     // The generic function that gives its strategy.
  std::string summary;
  std::string example;  // Inputs and attributes.
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  std::vector<TypeVariable> types;
  std::vector<Option> attributes;
  bool commutative = false;

  // Rejects what the lists above can't, and gives the first output's shape. The stage comes with an output
  // for each of `outputs`, wanted or not: it sets the shapes of the further ones, repeats a variadic one, and
  // may change their dtypes. Where attributes can say one thing in several ways it rewrites them to one, the
  // default if that is among them.
  std::function<Shape(Stage&)> infer;
  // Rejects a use that ONNX allows, so that `infer` gives its shapes, but that no kernel takes.
  std::function<void(const Stage&)> check_supported = [](const Stage&) {};
  std::function<double(const Stage&)> flops;
  // Those are multiply-adds that any method must do, so the peak rate of them is a ceiling for the op.
  bool counts_multiply_adds = false;
  // For an op that is neither elementwise nor a view, and may skip parts of an input: the most that it reads.
  std::function<int64_t(const Stage&, size_t input)> elements_read;
  std::function<reference::Reference(const Stage&, InputData)> reference;
  std::function<reference::Reference(const Stage&, InputData, size_t output)> further_reference;

  // An elementwise op is these steps, and needs no other reference. Their arguments are the stage's inputs.
  Steps steps;
  // For any other op: elementwise parts of it that its kernel leaves to the programs around it.
  Steps steps_before;
  Steps steps_after;
  // For an op whose output is a view of its input: that view, if the input had these strides.
  std::function<ViewShape(const Stage&, const Shape& strides)> view;
  bool fuses_input = false;  // Its kernel can take the first input from a program.
  bool (*fuses_nothing)(const Stage&) = [](const Stage&) {
    return false;
  };  // Its kernel runs no program at all.
  // Its integers are quantised numbers. An f32 holds them, so two such ops can be fused across them.
  bool is_quantized = false;

  std::function<void(const Stage&, InputData)>
      check_values;  // Rejects data that makes no sense, such as a bad index.
  std::function<TestInputs(const Stage&, size_t input)> test_inputs = [](const Stage&, size_t) {
    return TestInputs{};
  };
  std::function<HardInputs(const Stage&)> hard_inputs = [](const Stage&) { return HardInputs{}; };
  Tolerance tolerance;
};

// Checks the inputs and attributes against the schema, and infers the outputs.
Stage make_stage(std::shared_ptr<const OpSchema> op, std::vector<TensorType> inputs,
                 std::span<const Setting> attributes, std::optional<size_t> previous);

// The same without asking whether a kernel takes it, for the nodes of a model whose shapes later nodes need.
// It leaves three checks to the caller: `unsupported_input`, the schema's `check_supported`, and
// `check_size`.
Stage infer_stage(std::shared_ptr<const OpSchema> op, std::vector<TensorType> inputs,
                  std::span<const Setting> attributes);

// Leaves out the optional outputs from number `count` on.
void drop_optional_outputs(Stage& stage, size_t count);

// The first input whose dtype the op does not take.
std::optional<size_t> unsupported_input(const Stage& stage);

// "x, w, [bias]"
std::string operands_text(std::span<const Operand> operands);

}  // namespace temper::inline schedules
