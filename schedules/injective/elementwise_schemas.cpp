#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "schedules/injective/injective.h"
#include "schedules/ops/schema_parts.h"

namespace temper::inline schedules {
namespace {

// An elementwise op, described by chaining. By default it takes floats, and applies one function to all its
// inputs.
class Elementwise {
 public:
  Elementwise(std::string name, Function function, std::string summary)
      : schema_(float_op(std::move(name), "injective", std::move(summary), "128x3072", 0)) {
    schema_.infer = infer_broadcast;
    schema_.tolerance.on_integers = 0;
    schema_.steps = [function](const Stage& stage) {
      Step step{function, {}};
      for (int i = 0; i < std::ssize(stage.inputs); ++i) step.arguments.push_back(i);
      // Its numeric attributes, in their order.
      for (double* value = &step.alpha; const Option& option : stage.op->attributes) {
        if (option.kind == Option::Kind::real)
          *std::exchange(value, &step.beta) = stage.attributes.real(option.name);
      }
      return std::vector{step};
    };
    costing(1);
  }

  Elementwise& costing(double flops) {
    schema_.flops = [flops](const Stage& stage) {
      return flops * static_cast<double>(stage.output().elements()) *
             static_cast<double>(std::max<size_t>(stage.inputs.size() - 1, 1));
    };
    return *this;
  }

  // It rounds, even on integers.
  Elementwise& rounding(double flops = 1) {
    schema_.tolerance.on_integers.reset();
    return costing(flops);
  }

  // Through any bend, and well past where an approximation must level off.
  Elementwise& approximated() { return rounding(20).checked_on({-6, 6, -40, 40}); }

  Elementwise& checked_on(TestInputs inputs) {
    schema_.test_inputs = [inputs](const Stage&, size_t) { return inputs; };
    return *this;
  }

  Elementwise& hard_within(const HardInputs& limits) {
    schema_.hard_inputs = [limits](const Stage&) { return limits; };
    return *this;
  }

  Elementwise& taking(std::vector<DType> dtypes) {
    if (dtypes == std::vector{DType::boolean})
      schema_.example = replace_all(schema_.example, "3072", "3072:bool");
    schema_.types.front().allowed = std::move(dtypes);
    return *this;
  }

  Elementwise& binary() {
    schema_.example = "128x3072 3072";
    schema_.inputs = {{"a", "T"}, {"b", "T"}};
    return *this;
  }

  Elementwise& commutative() {
    schema_.commutative = true;
    return binary();
  }

  // Joins any number of inputs, in turn.
  Elementwise& variadic(Step join, bool averages = false) {
    commutative().schema_.inputs = {{"x", "T", Arity::variadic}};
    return doing([join, averages](const Stage& stage) mutable {
      std::vector<Step> steps;
      for (int i = 1; i < std::ssize(stage.inputs); ++i) {
        join.arguments = {i == 1 ? 0 : running_value, i};
        steps.push_back(join);
      }
      if (steps.empty()) steps.push_back({Function::identity, {0}});
      if (averages)
        steps.push_back({.function = Function::divide_by, .alpha = static_cast<double>(stage.inputs.size())});
      return steps;
    });
  }

  Elementwise& to_boolean() {
    schema_.outputs = {{"y", "B"}};
    schema_.types.push_back({"B", {DType::boolean}});
    return *this;
  }

  Elementwise& with(Option attribute) {
    schema_.attributes.push_back(std::move(attribute));
    return *this;
  }

  Elementwise& with(std::string name, double fallback) { return with(real(std::move(name), fallback, "")); }

  Elementwise& doing(std::function<std::vector<Step>(const Stage&)> steps) {
    schema_.steps = std::move(steps);
    return *this;
  }

  const OpSchema& schema() const { return schema_; }

 private:
  OpSchema schema_;
};

using E = Elementwise;
using F = Function;

constexpr TestInputs positive{0.001, 4, 1, 40};
constexpr TestInputs within_one{-1, 1, -1, 1};
constexpr TestInputs with_fractions{-4, 4};

std::vector<E> arithmetic() {
  return {E("add", F::add, "a + b").commutative().taking(numbers()),
          E("sub", F::sub, "a - b").binary().taking(numbers()),
          E("mul", F::mul, "a * b").commutative().taking(numbers()).hard_within({.largest_integer = 0x1p26}),
          E("div", F::div, "a / b; on integers it rounds toward 0, and a / 0 is 0")
              .binary()
              .taking(numbers())
              .rounding(),

          E("sum", F::add, "The sum of the inputs").variadic({.function = F::add_scaled, .alpha = 1}),
          E("mean", F::add, "The mean of the inputs")
              .variadic({.function = F::add_scaled, .alpha = 1}, true)
              .rounding(),
          E("max", F::max, "The largest of the inputs").variadic({F::max}).taking(numbers()),
          E("min", F::min, "The smallest of the inputs").variadic({F::min}).taking(numbers()),
          E("identity", F::identity, "x").taking(all_dtypes()),
          E("neg", F::neg, "-x").taking(numbers()),
          E("abs", F::abs, "|x|").taking(numbers()),
          E("sign", F::sign, "-1, 0 or 1").taking(numbers()),
          E("floor", F::floor, "x rounded down").checked_on(with_fractions),
          E("ceil", F::ceil, "x rounded up").checked_on(with_fractions),
          E("round", F::round, "x rounded to the nearest integer, with halves to even")
              .checked_on(with_fractions),
          E("reciprocal", F::reciprocal, "1 / x").rounding(),
          E("sqrt", F::sqrt, "The square root").rounding(4).checked_on(positive)};
}

std::vector<E> transcendental() {
  return {E("exp", F::exp, "e to the power x").approximated(),
          E("log", F::log, "The natural logarithm").approximated().checked_on(positive),
          E("erf", F::erf, "The error function").approximated(),
          E("sin", F::sin, "The sine").approximated(),
          E("cos", F::cos, "The cosine").approximated(),
          E("tan", F::tan, "The tangent").approximated(),
          E("asin", F::asin, "The inverse sine").approximated().checked_on(within_one),
          E("acos", F::acos, "The inverse cosine").approximated().checked_on(within_one),
          E("atan", F::atan, "The inverse tangent").approximated(),
          E("sinh", F::sinh, "The hyperbolic sine").approximated(),
          E("cosh", F::cosh, "The hyperbolic cosine").approximated(),
          E("tanh", F::tanh, "The hyperbolic tangent").approximated(),
          E("asinh", F::asinh, "The inverse hyperbolic sine").approximated(),
          E("acosh", F::acosh, "The inverse hyperbolic cosine").approximated().checked_on({1, 6, 1, 40}),
          E("atanh", F::atanh, "The inverse hyperbolic tangent").approximated().checked_on(within_one)};
}

std::vector<Step> gelu_steps(const Stage& stage) {
  return {{stage.attributes.word("approximate") == "tanh" ? F::gelu_tanh : F::gelu, {0}}};
}

std::vector<Step> elu_steps(const Stage& stage) {
  return {{F::selu, {0}, stage.attributes.real("alpha"), 1}};
}

std::vector<E> activations() {
  return {
      E("relu", F::relu, "max(x, 0)").taking(numbers()),
      E("leaky_relu", F::leaky_relu, "x, or alpha * x below 0").with("alpha", 0.01),
      E("prelu", F::prelu, "a, or b * a below 0").binary(),
      E("elu", F::selu, "x, or alpha * (exp(x) - 1) below 0")
          .with("alpha", 1)
          .doing(elu_steps)
          .approximated(),
      E("selu", F::selu, "gamma * elu(x)").with("alpha", 1.6732632).with("gamma", 1.050701).approximated(),
      E("gelu", F::gelu, "x * (1 + erf(x / sqrt(2))) / 2")
          .with(choice("approximate", {"none", "tanh"}, "tanh is the form that GPT-2 uses"))
          .doing(gelu_steps)
          .approximated(),
      E("sigmoid", F::sigmoid, "1 / (1 + exp(-x))").approximated(),
      E("swish", F::swish, "x * sigmoid(alpha * x), also called SiLU").with("alpha", 1).approximated(),
      E("hard_sigmoid", F::hard_sigmoid, "alpha * x + beta, held between 0 and 1")
          .with("alpha", 0.2)
          .with("beta", 0.5)
          .approximated()
          .costing(4),
      E("hard_swish", F::hard_swish, "x * (x / 6 + 1/2, held between 0 and 1)").approximated().costing(5),
      E("softplus", F::softplus, "log(1 + exp(x))").approximated(),
      E("softsign", F::softsign, "x / (1 + |x|)").approximated().costing(4),
      E("mish", F::mish, "x * tanh(softplus(x))").approximated().costing(50)};
}

std::vector<E> logic() {
  return {E("equal", F::equal, "a == b").commutative().taking(all_dtypes()).to_boolean(),
          E("less", F::less, "a < b").binary().taking(numbers()).to_boolean(),
          E("less_or_equal", F::less_or_equal, "a <= b").binary().taking(numbers()).to_boolean(),
          E("greater", F::greater, "a > b").binary().taking(numbers()).to_boolean(),
          E("greater_or_equal", F::greater_or_equal, "a >= b").binary().taking(numbers()).to_boolean(),
          E("is_nan", F::is_nan, "Whether x is NaN").to_boolean(),
          E("nan_to_zero", F::nan_to_zero, "x, or 0 if it is NaN"),
          E("not", F::logical_not, "not x").taking({DType::boolean}),
          E("and", F::mul, "a and b").commutative().taking({DType::boolean}),
          E("or", F::max, "a or b").commutative().taking({DType::boolean}),
          E("xor", F::logical_xor, "a or b, but not both").commutative().taking({DType::boolean})};
}

OpSchema clip_schema() {
  OpSchema schema = E("clip", F::clip, "x, held between min and max")
                        .taking(numbers())
                        .with("min", -HUGE_VAL)
                        .with("max", HUGE_VAL)
                        .checked_on({-8, 8, -8, 8})
                        .schema();
  schema.check_supported = [](const Stage& stage) {
    const TensorType& x = stage.inputs[0];
    for (const auto& [name, none] : {std::pair("min", -HUGE_VAL), std::pair("max", HUGE_VAL)}) {
      const double bound = stage.attributes.real(name);
      if (is_integer(x.dtype) && bound != none &&
          (round_to(x.dtype, bound) != bound || std::abs(bound) >= 0x1p53)) {
        reject("{} is {}, but must be a whole number below 2^53 that fits in {}", name, bound,
               name_of(x.dtype));
      }
    }
  };
  return schema;
}

OpSchema pow_schema() {
  OpSchema schema =
      E("pow", F::pow, "a to the power b").binary().rounding(40).checked_on({0.1, 3, -3, 3}).schema();
  schema.inputs.back().type = "U";
  schema.types.push_back({"U", numbers()});

  return schema;
}

OpSchema where_schema() {
  OpSchema schema =
      E("where", F::where, "a where the condition holds, and otherwise b").taking(all_dtypes()).schema();
  schema.example = "128x3072:bool 128x3072 scalar";
  schema.inputs = {{"condition", "B"}, {"a", "T"}, {"b", "T"}};
  schema.types.push_back({"B", {DType::boolean}});
  return schema;
}

// The values between fused steps are f32, so a cast to a narrower float is a step that rounds.
std::vector<Step> cast_steps(const Stage& stage) {
  const DType to = parse_dtype(stage.attributes.word("to"));
  if (to == DType::f16 || to == DType::bf16) return {{to == DType::f16 ? F::to_f16 : F::to_bf16, {0}}};
  return {{to == DType::boolean ? F::to_boolean : F::identity, {0}}};
}

OpSchema cast_schema() {
  std::vector<DType> dtypes = all_dtypes();
  dtypes.insert(dtypes.end(), {DType::i4, DType::u4});
  OpSchema schema = E("cast", F::identity, "x in another dtype")
                        .taking(dtypes)
                        .with(dtype_attribute("to", dtypes, std::nullopt, "the output's dtype"))
                        .doing(cast_steps)
                        .checked_on({-200, 200})
                        .schema();
  schema.example += " to=f16";
  schema.outputs = {{"y", "U"}};
  schema.types.push_back({"U", dtypes});
  schema.fuses_nothing = is_nibble_cast;
  schema.infer = [](Stage& stage) {
    stage.output().dtype = parse_dtype(stage.attributes.word("to"));
    return stage.inputs[0].shape;
  };
  return schema;
}

}  // namespace

Shape infer_broadcast(const Stage& stage) {
  Shape output;
  for (size_t i = 0; i < stage.inputs.size(); ++i) {
    const std::optional<Shape> grown = broadcast(output, stage.inputs[i].shape);
    if (!grown) {
      reject("{} is {} but {} is {}; counting from the end, their sizes must match or be 1",
             i == 1 ? stage.operand(0).name : "the rest", shape_text(output), stage.operand(i).name,
             stage.inputs[i].text());
    }
    output = *grown;
  }
  return output;
}

bool is_nibble_cast(const Stage& stage) {
  return stage.op->steps && (bits_of(stage.inputs[0].dtype) == 4 || bits_of(stage.output().dtype) == 4);
}

void add_elementwise_ops(OpTable& ops) {
  for (const auto group : {arithmetic, transcendental, activations, logic}) {
    for (const E& op : group()) ops.add(op.schema());
  }
  ops.add(clip_schema());
  ops.add(pow_schema());
  ops.add(where_schema());
  ops.add(cast_schema());
}

void add_injective_ops(OpTable& ops) {
  add_elementwise_ops(ops);
  add_quantization_ops(ops);
  add_movement_ops(ops);
  add_split_op(ops);
  add_resize_op(ops);
}

}  // namespace temper::inline schedules
