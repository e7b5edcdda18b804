// The ops on 8-bit integers. Each kernel is written once, and takes the one flaw that it is to have.
#include <numeric>

#include "mutants/mutants.h"

// NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): it loses track of a std::function in a braced list.
namespace temper::testing {
namespace {

using Inputs = std::vector<Numbers>;

// Of rounding a quotient to a u8.
const std::vector<std::string> rounding_flaws{"rounds ties away from zero",
                                              "rounds ties up",
                                              "adds the zero point before it rounds",
                                              "wraps in place of saturating",
                                              "converts through an i32",
                                              "saturates before the zero point is added",
                                              "multiplies by a rounded reciprocal"};

float divided(const Flaw& flaw, double dividend, double divisor) {
  const auto a = static_cast<float>(dividend);
  const auto b = static_cast<float>(divisor);
  return flaw("multiplies by a rounded reciprocal") ? a * (1 / b) : a / b;
}

double to_u8(const Flaw& flaw, float quotient, double zero_point) {
  double whole = std::nearbyint(quotient);
  if (flaw("rounds ties away from zero")) whole = std::round(quotient);
  if (flaw("rounds ties up")) whole = std::floor(double{quotient} + 0.5);
  if (flaw("adds the zero point before it rounds"))
    whole = std::nearbyint(quotient + zero_point) - zero_point;
  if (flaw("converts through an i32") && whole >= 0x1p31) whole = -0x1p31;
  if (flaw("saturates before the zero point is added")) whole = round_to(DType::i8, whole);
  return (flaw("wraps in place of saturating") ? wrap_to : round_to)(DType::u8, whole + zero_point);
}

Mutated flawed_quantize() {
  return with_flaws(
      "quantize_linear 5x67 67 67:u8",
      {rounding_flaws, {"takes the first channel's scale", "takes the first channel's zero point"}},
      [](const Flaw& flaw) {
        return each(335, [flaw](const Inputs& x, int64_t i) {
          const double scale = x[1][flaw("takes the first channel's scale") ? 0 : i % 67];
          return to_u8(flaw, divided(flaw, x[0][i], scale),
                       x[2][flaw("takes the first channel's zero point") ? 0 : i % 67]);
        });
      });
}

const std::vector<std::string> centering_flaws{"subtracts the zero point in 8 bits",
                                               "reads the zero point as an i8",
                                               "takes a zero point of 0 for none, and so for 128"};

double centered_u8(const Flaw& flaw, double integer, double zero_point) {
  if (flaw("reads the zero point as an i8")) zero_point = wrap_to(DType::i8, zero_point);
  if (flaw("takes a zero point of 0 for none, and so for 128") && zero_point == 0) zero_point = 128;
  return flaw("subtracts the zero point in 8 bits") ? wrap_to(DType::i8, integer - zero_point)
                                                    : integer - zero_point;
}

Mutated flawed_dequantize() {
  return with_flaws("dequantize_linear 67:u8 scalar scalar:u8", {centering_flaws}, [](const Flaw& flaw) {
    return each(67,
                [flaw](const Inputs& x, int64_t i) { return centered_u8(flaw, x[0][i], x[2][0]) * x[1][0]; });
  });
}

Mutated flawed_add_quantized() {
  return with_flaws("add_quantized 67 67:u8 scalar scalar:u8", {centering_flaws}, [](const Flaw& flaw) {
    return each(67, [flaw](const Inputs& x, int64_t i) {
      return x[0][i] + centered_u8(flaw, x[1][i], x[3][0]) * x[2][0];
    });
  });
}

// The dense ops here have 5 rows, 7 columns and this depth.
constexpr int64_t byte_depth = 67;

const std::vector<std::string> summing_flaws{"saturates each pair of products to 16 bits",
                                             "drops the tail of K",
                                             "counts the zeros that pad K to a multiple of 4",
                                             "leaves out the product of the zero points",
                                             "takes the first column's zero point",
                                             "negates the weights' zero point in 8 bits"};

// As kernels do, it multiplies the integers as they are, and then corrects for the zero points.
double corrected_sum(const Flaw& flaw, const Numbers& x, const Numbers& w, double x_zero,
                     const Numbers& w_zeros, int64_t output) {
  const int64_t depth = flaw("drops the tail of K") ? byte_depth / 4 * 4 : byte_depth;
  const auto row = x.begin() + output / 7 * byte_depth;
  const auto column = w.begin() + output % 7 * byte_depth;
  double sum = 0;
  for (int64_t k = 0; k < depth; k += 2) {
    const double pair = row[k] * column[k] + (k + 1 < depth ? row[k + 1] * column[k + 1] : 0);
    sum += flaw("saturates each pair of products to 16 bits") ? std::clamp(pair, -32768.0, 32767.0) : pair;
  }
  double w_zero = w_zeros[flaw("takes the first column's zero point") ? 0 : output % 7];
  if (flaw("negates the weights' zero point in 8 bits")) w_zero = -wrap_to(DType::i8, -w_zero);
  auto terms = static_cast<double>(depth + (flaw("counts the zeros that pad K to a multiple of 4") ? 1 : 0));
  if (flaw("leaves out the product of the zero points")) terms = 0;
  return sum - w_zero * std::accumulate(row, row + depth, 0.0) -
         x_zero * std::accumulate(column, column + depth, 0.0) + terms * x_zero * w_zero;
}

Mutated flawed_integer_dense() {
  return with_flaws("integer_dense 5x67:u8 7x67:i8 scalar:u8 7:i8", {summing_flaws}, [](const Flaw& flaw) {
    return each(
        35, [flaw](const Inputs& x, int64_t i) { return corrected_sum(flaw, x[0], x[1], x[2][0], x[3], i); });
  });
}

// Random integers cancel, so only extreme ones reach these limits.
Mutated flawed_long_sum() {
  return with_flaws("integer_dense 1x1031:u8 1x1031:i8 scalar:u8 scalar:i8",
                    {{"sums in f32", "sums in 24 bits"}}, [](const Flaw& flaw) {
                      return each(1, [flaw](const Inputs& x, int64_t /*output*/) {
                        double sum = 0;
                        for (size_t k = 0; k < x[0].size(); ++k) {
                          sum += (x[0][k] - x[2][0]) * (x[1][k] - x[3][0]);
                          if (flaw("sums in f32")) sum = static_cast<float>(sum);
                        }
                        return flaw("sums in 24 bits") ? std::remainder(sum, 0x1p24) : sum;
                      });
                    });
}

const std::vector<std::string> scaling_flaws{"takes the first column's scale", "has no bias"};

// The inputs are those of quantized_dense or quantized_conv, with all that are optional.
double requantized(const Flaw& flaw, const Inputs& x, double sum, int64_t column) {
  const float scale = static_cast<float>(x[2][0]) *
                      static_cast<float>(x[4][flaw("takes the first column's scale") ? 0 : column]);
  const auto biased = static_cast<float>(sum + (flaw("has no bias") ? 0 : x[8][column]));
  return to_u8(flaw, biased * divided(flaw, scale, x[6][0]), x[7][0]);
}

Mutated flawed_quantized_dense() {
  return with_flaws("quantized_dense 5x67:u8 7x67:i8 scalar scalar:u8 7 7:i8 scalar scalar:u8 7:i32",
                    {summing_flaws, scaling_flaws, rounding_flaws}, [](const Flaw& flaw) {
                      return each(35, [flaw](const Inputs& x, int64_t i) {
                        return requantized(flaw, x, corrected_sum(flaw, x[0], x[1], x[3][0], x[5], i), i % 7);
                      });
                    });
}

const std::vector<std::string> padding_flaws{"pads with 0", "pads with 128",
                                             "pads the end with the next channel"};

// x is 1x3x9, and w is 4x3x3.
double window_sum(const Flaw& flaw, const Inputs& x, double x_zero, const Numbers& w_zeros, int64_t output) {
  const double padding = flaw("pads with 0") ? 0 : flaw("pads with 128") ? 128 : x_zero;
  double sum = 0;
  for (int64_t term = 0; term < 9; ++term) {
    const int64_t at = output % 9 + term % 3 - 1;
    const bool reads = at >= 0 && (at < 9 || (flaw("pads the end with the next channel") && term < 6));
    sum += centered_u8(flaw, reads ? x[0][term / 3 * 9 + at] : padding, x_zero) *
           (x[1][output / 9 * 9 + term] - w_zeros[output / 9]);
  }
  return sum;
}

Mutated flawed_integer_conv() {
  return with_flaws(
      "integer_conv 1x3x9:u8 4x3x3:i8 scalar:u8 4:i8 pads=1,1", {padding_flaws, centering_flaws},
      [](const Flaw& flaw) {
        return each(36, [flaw](const Inputs& x, int64_t i) { return window_sum(flaw, x, x[2][0], x[3], i); });
      });
}

Mutated flawed_quantized_conv() {
  return with_flaws(
      "quantized_conv 1x3x9:u8 4x3x3:i8 scalar scalar:u8 4 4:i8 scalar scalar:u8 4:i32 pads=1,1",
      {padding_flaws, scaling_flaws, rounding_flaws, {"scales as if the channels came last"}},
      [](const Flaw& flaw) {
        return each(36, [flaw](const Inputs& x, int64_t i) {
          return requantized(flaw, x, window_sum(flaw, x, x[3][0], x[5], i),
                             flaw("scales as if the channels came last") ? i % 4 : i / 9);
        });
      });
}

const std::vector<std::string> range_flaws{"leaves 0 out of the range",
                                           "misses the last element in the minimum",
                                           "misses the last element in the maximum",
                                           "divides the range by 256",
                                           "truncates the zero point",
                                           "rounds ties away from zero",
                                           "adds the zero point before it rounds",
                                           "wraps in place of saturating",
                                           "multiplies by a rounded reciprocal"};

// The integers, and then their scale and their zero point.
Numbers quantized_by_range(const Flaw& flaw, Numbers x) {
  double least =
      *std::min_element(x.begin(), x.end() - (flaw("misses the last element in the minimum") ? 1 : 0));
  double most =
      *std::max_element(x.begin(), x.end() - (flaw("misses the last element in the maximum") ? 1 : 0));
  if (!flaw("leaves 0 out of the range")) least = std::min(least, 0.0), most = std::max(most, 0.0);
  float scale = static_cast<float>(most - least) / (flaw("divides the range by 256") ? 256.0F : 255.0F);
  if (scale == 0 && !flaw("gives zeros a scale of 0")) scale = 1;
  const float below = divided(flaw, -least, scale);
  const double zero_point = to_u8(flaw, flaw("truncates the zero point") ? std::trunc(below) : below, 0);
  for (double& element : x) element = to_u8(flaw, divided(flaw, element, scale), zero_point);
  x.insert(x.end(), {scale, zero_point});
  return x;
}

Mutated flawed_dynamic_quantize() {
  return with_flaws("dynamic_quantize_linear 3x37", {range_flaws, {"gives zeros a scale of 0"}},
                    [](const Flaw& flaw) -> PlainKernel {
                      return [flaw](const Inputs& x) { return quantized_by_range(flaw, x[0]); };
                    });
}

Numbers dynamic_product(const Flaw& flaw, const Inputs& x) {
  Numbers integers = quantized_by_range(flaw, x[0]);
  const double scale = integers[x[0].size()];
  const double zero_point = integers.back();
  for (size_t i = 0; flaw("does not round x") && i < x[0].size(); ++i)
    integers[i] = x[0][i] / scale + zero_point;
  return each(35, [&](const Inputs& /*inputs*/, int64_t i) {
    const auto sum = static_cast<float>(corrected_sum(flaw, integers, x[1], zero_point, x[3], i));
    return sum * static_cast<float>(scale * x[2][flaw("takes the first column's scale") ? 0 : i % 7]) +
           (flaw("has no bias") ? 0 : x[4][i % 7]);
  })(x);
}

Mutated flawed_dynamic_dense() {
  return with_flaws("dynamic_dense 5x67 7x67:i8 7 7:i8 7",
                    {range_flaws, summing_flaws, scaling_flaws, {"does not round x"}},
                    [](const Flaw& flaw) -> PlainKernel {
                      return [flaw](const Inputs& x) { return dynamic_product(flaw, x); };
                    });
}

}  // namespace

std::vector<Mutated> quantized_mutants() {
  return {flawed_quantize(),      flawed_dequantize(),     flawed_add_quantized(),
          flawed_integer_dense(), flawed_long_sum(),       flawed_quantized_dense(),
          flawed_integer_conv(),  flawed_quantized_conv(), flawed_dynamic_quantize(),
          flawed_dynamic_dense()};
}

}  // namespace temper::testing
// NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)
