#include "kernels/reference/reference.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/error.h"

namespace temper::reference {
namespace {

double softplus(double x) { return x > 0 ? x + std::log1p(std::exp(-x)) : std::log1p(std::exp(x)); }
double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double larger(double x, double y) { return std::isnan(x) || x > y ? x : y; }
double smaller(double x, double y) { return -larger(-x, -y); }
double unit(double x) { return smaller(larger(x, 0), 1); }

// Nothing is rounded; or the error is relative to the value.
Expected exact(double value) { return {value, 0}; }
Expected holds(bool condition) { return {condition ? 1.0 : 0.0, 0}; }
Expected near(double value) { return {value, std::abs(value)}; }

// x times a factor that may be flushed to 0 when it is subnormal.
Expected gated(double x, double factor, double growth) {
  return {x * factor, std::abs(x) * (factor * growth + 0x1p-104)};
}

// clang-format off
// NOLINTNEXTLINE(readability-function-size)
Expected evaluate(Function function, double x, double y, double z, double w, double alpha, double beta) {
  switch (function) {
    case Function::identity: return exact(x);
    case Function::add: return near(x + y);
    case Function::sub: return near(x - y);
    case Function::mul: return near(x * y);
    case Function::div: return near(x / y);
    case Function::max: return exact(larger(x, y));
    case Function::min: return exact(smaller(x, y));
    case Function::neg: return exact(-x);
    case Function::abs: return exact(std::abs(x));
    case Function::sign: return exact(x == 0 || std::isnan(x) ? x : std::copysign(1, x));
    case Function::relu: return exact(larger(x, 0));
    case Function::clip: return exact(smaller(larger(x, alpha), beta));
    case Function::equal: return holds(x == y);
    case Function::less: return holds(x < y);
    case Function::less_or_equal: return holds(x <= y);
    case Function::greater: return holds(x > y);
    case Function::greater_or_equal: return holds(x >= y);
    case Function::where: return exact(x != 0 ? y : z);
    case Function::scale: return near(alpha * x);
    case Function::divide_by: return near(x / alpha);
    case Function::add_scaled: return {x + alpha * y, std::abs(x) + std::abs(alpha * y)};
    case Function::square: return near(x * x);
    case Function::reciprocal: return near(1 / x);
    case Function::sqrt: return near(std::sqrt(x));
    case Function::floor: return exact(std::floor(x));
    case Function::ceil: return exact(std::ceil(x));
    case Function::round: return exact(std::nearbyint(x));
    case Function::to_f16: return exact(round_to(DType::f16, x));
    case Function::to_bf16: return exact(round_to(DType::bf16, x));
    // The quotient is an f32, as in ONNX. A NaN becomes the least integer.
    case Function::quantize: return exact(std::fmin(std::fmax(std::nearbyint(round_to(DType::f32, x / y)) + z, alpha), beta));
    case Function::dequantize: return near((x - z) * y);
    case Function::add_quantized: return {x + (y - w) * z, std::abs(x) + std::abs((y - w) * z)};
    case Function::to_boolean: return holds(x != 0);
    case Function::is_nan: return holds(std::isnan(x));
    case Function::nan_to_zero: return exact(std::isnan(x) ? 0 : x);
    case Function::logical_not: return holds(x == 0);
    case Function::logical_xor: return holds(x != y);
    case Function::exp: return near(std::exp(x));
    case Function::log: return near(std::log(x));
    case Function::erf: return near(std::erf(x));
    case Function::tanh: return near(std::tanh(x));
    case Function::sigmoid: return near(sigmoid(x));
    // The rounding of alpha x is magnified in its exponential.
    case Function::swish: return gated(x, sigmoid(alpha * x), 1 + std::min(std::abs(alpha * x), 128.0) / 8);
    case Function::softplus: return near(softplus(x));
    case Function::softsign: return near(x / (1 + std::abs(x)));
    case Function::mish: return gated(x, std::tanh(softplus(x)), 1);
    // These are x times a factor from 0 to 1 whose error is absolute: it cancels for negative x.
    case Function::gelu: return {x * std::erfc(-x / std::numbers::sqrt2) / 2, std::abs(x)};
    case Function::gelu_tanh: return {x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2, std::abs(x)};
    case Function::hard_swish: return {x * unit(x / 6 + 0.5), std::abs(x)};
    case Function::hard_sigmoid: return {unit(alpha * x + beta), 1 + std::abs(beta)};
    case Function::leaky_relu: return near(x < 0 ? alpha * x : x);
    case Function::prelu: return near(x < 0 ? y * x : x);
    case Function::selu: return near(beta * (x < 0 ? alpha * std::expm1(x) : x));
    case Function::pow: return near(std::pow(x, y));
    case Function::sin: return near(std::sin(x));
    case Function::cos: return near(std::cos(x));
    case Function::tan: return near(std::tan(x));
    case Function::asin: return near(std::asin(x));
    case Function::acos: return near(std::acos(x));
    case Function::atan: return near(std::atan(x));
    case Function::sinh: return near(std::sinh(x));
    case Function::cosh: return near(std::cosh(x));
    case Function::asinh: return near(std::asinh(x));
    case Function::acosh: return near(std::acosh(x));
    case Function::atanh: return near(std::atanh(x));
  }
  broken_invariant("every function has a reference");
}
// clang-format on

// How much a step stretches an error in its running value. Within one op, only these can stretch it at all.
double stretch(const Step& step, double x, double y) {
  if (step.function == Function::scale) return std::abs(step.alpha);
  if (step.function == Function::divide_by) return 1 / step.alpha;
  if (step.function == Function::mul) return std::abs(y);
  if (step.function == Function::log) return 1 / std::abs(x);
  // The sum of squares under reduce_l2's root is held in f32. Where it overflows, nothing is promised.
  if (step.function == Function::sqrt && std::isfinite(x) && x > 0x1p126) return HUGE_VAL;
  return step.function == Function::sqrt && x > 0 ? 1 / std::sqrt(x) : 1;
}

}  // namespace

Expected apply_steps(std::span<const Step> steps, Expected start, std::span<const double> inputs,
                     bool integers) {
  Expected running = start;
  for (const Step& step : steps) {
    const auto argument = [&](size_t i) {
      const int which = step.arguments[i < step.arguments.size() ? i : 0];
      return which == running_value ? running.value : inputs[which];
    };
    // Attributes of a float op are f32, as in ONNX.
    const auto attribute = [&](double value) { return round_to(integers ? DType::i64 : DType::f32, value); };
    Expected next = evaluate(step.function, argument(0), argument(1), argument(2), argument(3),
                             attribute(step.alpha), attribute(step.beta));
    if (integers) next = exact(std::isfinite(next.value) ? std::trunc(next.value) : 0);
    if (running.scale > 0) next.scale += running.scale * stretch(step, argument(0), argument(1));
    running = next;
  }
  return running;
}

}  // namespace temper::reference
