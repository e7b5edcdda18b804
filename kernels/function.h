// The elementwise functions. Each is written here once, and every back end expands these lists.
//
// An expression is over the arguments x, y, z and w and the attributes alpha and beta, all of one type: a
// vector of floats, or a float. A boolean is 0 or 1. kernels/maths.h has the functions that they call.
#pragma once

#include <cstdint>

// clang-format off

// These serve 64-bit integers too.
#define TEMPER_EXACT_FUNCTIONS(F)            \
  F(identity, x)                             \
  F(add, x + y)                              \
  F(sub, x - y)                              \
  F(mul, x * y)                              \
  F(div, quotient(x, y))                     \
  F(max, greatest(x, y))                     \
  F(min, least(x, y))                        \
  F(neg, -x)                                 \
  F(abs, magnitude(x))                       \
  F(sign, x > 0 ? truth(x > 0) : x < 0 ? -truth(x < 0) : x) \
  F(relu, max(decltype(x){}, x))             \
  F(clip, min(beta, max(alpha, x)))          \
  F(equal, truth(x == y))                    \
  F(less, truth(x < y))                      \
  F(less_or_equal, truth(x <= y))            \
  F(greater, truth(x > y))                   \
  F(greater_or_equal, truth(x >= y))         \
  F(where, x != 0 ? y : z)

#define TEMPER_REAL_FUNCTIONS(F)                                    \
  F(scale, alpha * x)                                               \
  F(divide_by, x / alpha)                                           \
  F(add_scaled, x + alpha * y)                                      \
  F(square, x * x)                                                  \
  F(reciprocal, 1 / x)                                              \
  F(sqrt, square_root(x))                                           \
  F(floor, round_down(x))                                           \
  F(ceil, -round_down(-x))                                          \
  F(round, round_to_even(x))                                        \
  F(to_f16, round_to_f16(x))                                        \
  F(to_bf16, round_to_bf16(x))                                      \
  F(quantize, min(beta, max(round_to_even(x / y) + z, alpha)))      \
  F(dequantize, (x - z) * y)                                        \
  F(add_quantized, x + (y - w) * z)                                 \
  F(to_boolean, truth(x != 0))                                      \
  F(is_nan, 1 - truth(x <= x))                                      \
  F(nan_to_zero, x <= x ? x : decltype(x){})                        \
  F(logical_not, truth(x == 0))                                     \
  F(logical_xor, truth(x != y))                                     \
  F(exp, exponential(x))                                            \
  F(log, logarithm(x))                                              \
  F(erf, error_function(x))                                         \
  F(tanh, hyperbolic_tangent(x))                                    \
  F(sigmoid, logistic(x))                                           \
  F(swish, x * logistic(alpha * x))                                 \
  F(softplus, soft_ramp(x))                                         \
  F(softsign, x / (1 + magnitude(x)))                               \
  F(mish, x * tanh_of_soft_ramp(x))                                                      \
  F(gelu, x * normal_probability(x))                                \
  F(gelu_tanh, loose_quotient(x, gelu_tanh_divisor(x)))             \
  F(leaky_relu, x < 0 ? alpha * x : x)                              \
  F(prelu, x < 0 ? y * x : x)                                       \
  F(selu, beta * (x < 0 ? alpha * exp_minus_one(x) : x))            \
  F(hard_sigmoid, clamp_to_unit(alpha * x + beta))                  \
  F(hard_swish, x * clamp_to_unit(x / 6 + 0.5F))                    \
  F(pow, TEMPER_LIBM2(powf, x, y))                                  \
  F(sin, TEMPER_LIBM(sinf, x))                                      \
  F(cos, TEMPER_LIBM(cosf, x))                                      \
  F(tan, TEMPER_LIBM(tanf, x))                                      \
  F(asin, TEMPER_LIBM(asinf, x))                                    \
  F(acos, TEMPER_LIBM(acosf, x))                                    \
  F(atan, TEMPER_LIBM(atanf, x))                                    \
  F(sinh, TEMPER_LIBM(sinhf, x))                                    \
  F(cosh, TEMPER_LIBM(coshf, x))                                    \
  F(asinh, TEMPER_LIBM(asinhf, x))                                  \
  F(acosh, TEMPER_LIBM(acoshf, x))                                  \
  F(atanh, TEMPER_LIBM(atanhf, x))

// clang-format on

#define TEMPER_FUNCTIONS(F) TEMPER_EXACT_FUNCTIONS(F) TEMPER_REAL_FUNCTIONS(F)

namespace temper::inline kernels {

#define TEMPER_ENUMERATOR(name, ...) name,
enum class Function : uint8_t { TEMPER_FUNCTIONS(TEMPER_ENUMERATOR) };
#undef TEMPER_ENUMERATOR

// How a reduction joins two values.
enum class Combine : uint8_t { sum, max, min, prod, log_sum_exp };

}  // namespace temper::inline kernels
