// The worst error of each approximated function, over floats spread evenly through all their bit patterns.
// The slow form prints the table in docs/ops.md.
#include <bit>
#include <cmath>

#include "kernels/reference/reference.h"
#include "schedules/cpu/kernel_provider.h"
#include "unit/support.h"

// The definitions, compiled for one float at a time as a GPU has them.
namespace temper::scalar {

using Real = float;
using Bits = uint32_t;
using std::fma;
inline float splat(float x) { return x; }
inline Bits to_bits(float x) { return std::bit_cast<Bits>(x); }
inline float from_bits(Bits bits) { return std::bit_cast<float>(bits); }
inline float max(float a, float b) { return a > b ? a : b; }
inline float min(float a, float b) { return a < b ? a : b; }
inline float loose_quotient(float x, float y) { return x * (1 / y); }
inline float square_root(float x) { return std::sqrt(x); }

}  // namespace temper::scalar

#define TEMPER_MATHS_NAMESPACE temper::scalar
#define TEMPER_MATHS inline
#define TEMPER_LIBM(name, x) name(x)
#define TEMPER_LIBM2(name, x, y) name(x, y)
#include "kernels/cpu/chain/microkernels.h"
#include "kernels/maths.h"
#include "schedules/ops/schema_parts.h"

namespace temper::scalar {

inline float evaluate(Function function, float x, float y, float z, float alpha, float beta) {
  const float w = z;
#define TEMPER_SCALAR(name, ...) \
  if (function == Function::name) return __VA_ARGS__;
  TEMPER_FUNCTIONS(TEMPER_SCALAR)  // NOLINT(misc-redundant-expression)
  return 0;
}

}  // namespace temper::scalar

namespace temper::testing {
namespace {

struct Approximation {
  const char* name;
  Function function;
  double most_ulps;
  bool of_input = false;  // The unit is the last place of the input, not of the result.
};

constexpr std::array<Approximation, 11> approximations{
    {{"exp", Function::exp, 3},
     {"log", Function::log, 1},
     {"tanh", Function::tanh, 4},
     {"erf", Function::erf, 8},
     {"sigmoid", Function::sigmoid, 4},
     {"swish", Function::swish, 5},
     {"softplus", Function::softplus, 4},
     {"mish", Function::mish, 7},
     {"elu", Function::selu, 4},
     {"gelu", Function::gelu, 4, true},
     {"gelu, approximate=tanh", Function::gelu_tanh, 3, true}}};

// Results that pass through a subnormal may be flushed to zero, and are left out.
double error_in_ulps(const Approximation& approximation, float x, float got) {
  const Step step{approximation.function, {running_value}, 1, 1};
  const double exact = reference::apply_steps({&step, 1}, {x}, {}, false).value;
  if (got == static_cast<float>(exact) || (std::isnan(got) && std::isnan(exact))) return 0;
  if (std::abs(exact) < 0x1p-118 && std::abs(got) < 0x1p-118) return 0;
  const double error =
      std::abs(got - exact) / std::ldexp(1, std::ilogb(approximation.of_input ? x : exact) - 23);
  return std::isnan(error) ? HUGE_VAL : error;
}

double worst_ulps(const Approximation& approximation, const cpu::Microkernels* microkernels,
                  uint64_t stride) {
  double worst = 0;
  std::vector<float> x(4096);
  std::vector<float> y(x.size());
  for (uint64_t bits = 0; bits >> 32 == 0;) {
    for (float& value : x) value = std::bit_cast<float>(static_cast<uint32_t>(bits += stride));
    const cpu::ElementwiseInput input{x.data(), 0, false};
    if (microkernels != nullptr)
      microkernels->chain->elementwise(approximation.function)(
          {{input, input, input, input}, y.data(), 1, std::ssize(x), 1, 1});
    for (size_t i = 0; i < x.size(); ++i) {
      const float got =
          microkernels != nullptr ? y[i] : scalar::evaluate(approximation.function, x[i], 0, 0, 1, 1);
      worst = std::max(worst, error_in_ulps(approximation, x[i], got));
    }
  }
  return worst;
}

void measure_accuracy(uint64_t stride, bool print) {
  const cpu::Microkernels* native = &own_microkernels(parse_target("", 1));
  for (const Approximation& approximation : approximations) {
    const double on_host = worst_ulps(approximation, native, stride);
    const double portable = worst_ulps(approximation, &cpu::portable::microkernels, stride);
    EXPECT_LE(std::max({on_host, portable, worst_ulps(approximation, nullptr, 65521)}),
              approximation.most_ulps)
        << approximation.name;
    if (print) fmt::print("| {} | {:.1f} | {:.1f} |\n", approximation.name, on_host, portable);
  }
}

TEST(Accuracy, StaysWithinItsBounds) { measure_accuracy(65521, false); }

TEST(DISABLED_Accuracy, OnEvery509thFloat) { measure_accuracy(509, true); }

}  // namespace
}  // namespace temper::testing
