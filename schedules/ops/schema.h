// An op's specification as data. Parsing, validation, `temper list`, checking and cost all come from it.
#pragma once

#include <functional>
#include <memory>

#include "core/option.h"
#include "core/tensor.h"
#include "kernels/reference/reference.h"

namespace temper {

struct OpSchema;

// One op applied to inputs of known types.
struct Stage {
  std::shared_ptr<const OpSchema> op;
  std::vector<TensorType> inputs;
  Values attributes;  // All of them, normalised.
  TensorType output;
  std::optional<size_t> previous;  // In a chain, the input that is the previous stage's result.
};

enum class Arity : uint8_t { fixed, optional, variadic };

struct Operand {
  std::string name;
  std::string type;  // A dtype variable.
  Arity arity = Arity::fixed;
};

// Every operand that names it has the same dtype, one of `allowed`.
struct TypeVariable {
  std::string name;
  std::vector<DType> allowed;
};

// The inputs that an op is checked on.
struct TestInputs {
  float range = 1;      // Random numbers lie within this distance of 0.
  int max_integer = 3;  // Random integers too, and are never 0, so that every term changes a sum.
};

struct Tolerance {
  // The error allowed, as a fraction of the reference's scale. This is 8 units in the last place of an f32.
  double of_scale = 0x1p-20;
  // On integer inputs, as a fraction of the value. 0 for sums and products, which then round nowhere.
  // Nothing where integers are no easier than other numbers.
  std::optional<double> on_integers;
};

// An exact sum that is then divided, or multiplied by a rounded reciprocal.
constexpr double rounded_division = 0x1p-22;

using InputData = std::span<const float* const>;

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

  // Rejects what the lists above can't, and gives the output's shape. Where attributes can say one thing in
  // several ways it rewrites them to one, the default if that is among them.
  std::function<Shape(Stage&)> infer;
  std::function<double(const Stage&)> flops;
  std::function<reference::Reference(const Stage&, InputData)> reference;
  std::function<Function(const Stage&)> function;  // Elementwise ops only.
  TestInputs test_inputs;
  Tolerance tolerance;
};

// Checks the inputs and attributes against the schema, and infers the output.
Stage make_stage(std::shared_ptr<const OpSchema> op, std::vector<TensorType> inputs,
                 std::span<const Setting> attributes);

// "x, w, [bias]"
std::string operands_text(std::span<const Operand> operands);

// Counts a negative axis from the end, and rejects one that `x` doesn't have.
int64_t normalised_axis(std::string_view attribute, int64_t axis, const TensorType& x);

}  // namespace temper
