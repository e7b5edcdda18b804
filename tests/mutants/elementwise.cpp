#include <bit>
#include <numbers>

#include "mutants/mutants.h"

// NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): it loses track of a std::function in a braced list.
namespace temper::testing {
namespace {

// Three more than a whole number of vectors.
constexpr int64_t map_size = 259;

template <class Function>
using Named = std::vector<std::pair<const char*, Function>>;
using Unary = float (*)(float);
using Binary = double (*)(double, double);

// Each bug is there throughout, and then only in the tail.
Mutated unary(const std::string& workload, Unary right, const Named<Unary>& bugs) {
  const auto from = [right](int64_t first, Unary function) {
    return each(map_size, [=](const std::vector<Numbers>& x, int64_t i) {
      return (i < first ? right : function)(static_cast<float>(x[0][i]));
    });
  };
  Mutated made{workload, {from(0, right)}};
  for (const auto& [bug, function] : bugs) made.mutants.push_back({bug, from(0, function)});
  made.mutants.push_back(
      {bugs.front().first + std::string(", in the tail alone"), from(map_size - 3, bugs.front().second)});
  return made;
}

Mutated binary(const std::string& workload, Binary right, const Named<Binary>& bugs) {
  const auto applying = [](Binary function) {
    return each(map_size,
                [=](const std::vector<Numbers>& x, int64_t i) { return function(x[0][i], x[1][i]); });
  };
  Mutated made{workload, {applying(right)}};
  for (const auto& [bug, function] : bugs) made.mutants.push_back({bug, applying(function)});
  return made;
}

float soft_ramp(float x) { return std::max(x, 0.0F) + std::log1p(std::exp(-std::abs(x))); }
float logistic(float x) { return 1 / (1 + std::exp(-x)); }
float gelu(float x) { return 0.5F * x * (1 + std::erf(x / std::numbers::sqrt2_v<float>)); }

std::vector<Mutated> activations() {
  return {
      unary("relu 259", [](float x) { return x < 0 ? 0 : x; },
            {{"stops at 6", [](float x) { return std::clamp(x, 0.0F, 6.0F); }},
             {"NaN gives 0", [](float x) { return x > 0 ? x : 0; }},
             {"multiplies by a mask", [](float x) { return x * (x > 0 ? 1.0F : 0.0F); }},
             {"flushes small values", [](float x) { return x < 1e-12F ? 0 : x; }}}),
      unary(
          "tanh 259", [](float x) { return std::tanh(x); },
          {{"overflows", [](float x) { return std::expm1(2 * x) / (std::expm1(2 * x) + 2); }},
           {"its clamp loses NaN", [](float x) { return std::tanh(std::fmin(std::fmax(x, -10.0F), 10.0F)); }},
           {"cancels near 0", [](float x) { return static_cast<float>(1 - 2 / (std::exp(2.0 * x) + 1)); }}}),
      unary("softplus 259", soft_ramp,
            {{"overflows", [](float x) { return std::log1p(std::exp(x)); }},
             {"stops at 80", [](float x) { return soft_ramp(std::min(x, 80.0F)); }}}),
      unary("sigmoid 259", logistic,
            {{"overflows", [](float x) { return std::exp(x) / (1 + std::exp(x)); }},
             {"stops at -50", [](float x) { return logistic(std::max(x, -50.0F)); }}}),
      unary("swish 259", [](float x) { return x * logistic(x); },
            {{"overflows", [](float x) { return x * (std::exp(x) / (1 + std::exp(x))); }}}),
      unary("gelu 259", gelu,
            {{"clamps its whole input", [](float x) { return gelu(std::clamp(x, -64.0F, 64.0F)); }},
             {"is the sigmoid form", [](float x) { return x * logistic(1.702F * x); }}}),
      unary("elu 259", [](float x) { return x < 0 ? std::expm1(x) : x; },
            {{"blends by multiplying",
              [](float x) { return (x < 0 ? 1.0F : 0.0F) * std::expm1(x) + std::max(x, 0.0F); }}}),
      unary("clip 259 min=-2 max=5", [](float x) { return std::clamp(x, -2.0F, 5.0F); },
            {{"NaN gives a bound", [](float x) { return std::fmin(std::fmax(x, -2.0F), 5.0F); }}})};
}

std::vector<Mutated> functions() {
  return {unary("exp 259", [](float x) { return std::exp(x); },
                {{"never overflows", [](float x) { return std::exp(std::min(x, 80.0F)); }},
                 {"never reaches 0", [](float x) { return std::exp(std::max(x, -60.0F)); }}}),
          unary("log 259", [](float x) { return std::log(x); },
                {{"drops the sign", [](float x) { return std::log(std::abs(x)); }},
                 {"adds an epsilon", [](float x) { return std::log(x + 1e-12F); }}}),
          unary("sqrt 259", [](float x) { return std::sqrt(x); },
                {{"is NaN at 0", [](float x) { return x * (1 / std::sqrt(x)); }}}),
          unary("abs 259", [](float x) { return std::abs(x); },
                {{"is the root of the square", [](float x) { return std::sqrt(x * x); }}}),
          unary("round 259", [](float x) { return std::nearbyint(x); },
                {{"halves go away from 0", [](float x) { return std::round(x); }}}),
          unary("floor 259", [](float x) { return std::floor(x); },
                {{"goes through an i32",
                  [](float x) { return static_cast<float>(round_to(DType::i32, std::floor(x))); }}}),
          unary("sign 259", [](float x) { return x > 0   ? 1
                                                 : x < 0 ? -1
                                                         : x; },
                {{"0 gives 1", [](float x) { return std::isnan(x) ? x
                                                    : x < 0       ? -1.0F
                                                                  : 1.0F; }}}),
          unary("cast 259 to=f16", [](float x) { return x; },
                {{"saturates", [](float x) { return std::clamp(x, -65504.0F, 65504.0F); }},
                 {"flushes subnormals", [](float x) { return std::abs(x) < 0x1p-14F ? 0 : x; }}}),
          unary("cast 259 to=bf16", [](float x) { return x; },
                {{"halves go up", [](float x) {
                    return std::bit_cast<float>((std::bit_cast<uint32_t>(x) + 0x8000) & 0xffff0000);
                  }}})};
}

std::vector<Mutated> arithmetic() {
  return {binary("max 259 259", [](double a, double b) -> double { return greater_of(a, b); },
                 {{"loses a NaN on the left", [](double a, double b) { return a > b ? a : b; }},
                  {"loses a NaN on the right", [](double a, double b) { return a < b ? b : a; }}}),
          binary("div 259 259", [](double a, double b) { return a / b; },
                 {{"guards against 0", [](double a, double b) { return b == 0 ? 0 : a / b; }}}),
          binary("mul 259 259", [](double a, double b) { return a * b; },
                 {{"skips zeros", [](double a, double b) { return a == 0 ? 0 : a * b; }}}),
          binary("less 259 259", [](double a, double b) { return a < b ? 1.0 : 0.0; },
                 {{"is not greater or equal", [](double a, double b) { return a >= b ? 0.0 : 1.0; }}}),
          binary("add 259:i64 259:i64", [](double a, double b) { return a + b; },
                 {{"goes through an f32", [](double a, double b) { return round_to(DType::f32, a + b); }},
                  {"goes through an i32", [](double a, double b) { return wrap_to(DType::i32, a + b); }}}),
          binary("add 259:i8 259:i8", [](double a, double b) { return wrap_to(DType::i8, a + b); },
                 {{"saturates", [](double a, double b) { return a + b; }}})};
}

}  // namespace

std::vector<Mutated> elementwise_mutants() {
  std::vector<Mutated> all;
  for (const auto group : {activations, functions, arithmetic})
    std::ranges::move(group(), std::back_inserter(all));
  return all;
}

}  // namespace temper::testing
// NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)
