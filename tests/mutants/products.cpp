#include <bit>

#include "mutants/mutants.h"

// NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): it loses track of a std::function in a braced list.
namespace temper::testing {
namespace {

constexpr int64_t product_rows = 3;
constexpr int64_t product_columns = 5;

// Adds one term to the sum.
using AddTerm = double (*)(double sum, double a, double b);

double in_f32(double sum, double a, double b) { return static_cast<float>(sum) + static_cast<float>(a * b); }

struct Multiplying {
  int64_t depth;
  AddTerm add = in_f32;
  int64_t dropped = 0;                                  // Terms, at the end.
  double (*finish)(double sum, double bias) = nullptr;  // If there is a bias.
  int64_t batch = 1;
  bool shares_b = false;
};

PlainKernel multiplying(const Multiplying& how) {
  return each(how.batch * product_rows * product_columns, [=](const std::vector<Numbers>& x, int64_t i) {
    const int64_t row = i / product_columns;
    const int64_t column = i % product_columns + (how.shares_b ? 0 : row / product_rows * product_columns);
    double sum = 0;
    for (int64_t k = 0; k < how.depth - how.dropped; ++k)
      sum = how.add(sum, x[0][row * how.depth + k], x[1][column * how.depth + k]);
    return how.finish != nullptr ? how.finish(sum, x[2][column]) : sum;
  });
}

double with_bias(double sum, double bias) { return sum + bias; }
double exactly(double sum, double a, double b) { return sum + a * b; }
int differing_bits(double a, double b) {
  return std::popcount(static_cast<uint32_t>(a) ^ static_cast<uint32_t>(b));
}

Mutated dense() {
  const auto adding = [](AddTerm add) {
    return multiplying({.depth = 4099, .add = add, .finish = with_bias});
  };
  return {
      "dense 3x4099 5x4099 5",
      {adding(in_f32), adding(exactly)},
      {{"drops the last term", multiplying({.depth = 4099, .dropped = 1, .finish = with_bias})},
       {"has no bias", multiplying({.depth = 4099})},
       {"holds the result within f16",
        multiplying(
            {.depth = 4099,
             .finish = [](double sum, double bias) { return std::clamp(sum + bias, -65504.0, 65504.0); }})},
       {"skips small inputs",
        adding([](double sum, double a, double b) { return std::abs(a) < 1e-9 ? sum : in_f32(sum, a, b); })},
       {"skips NaN",
        adding([](double sum, double a, double b) { return std::isnan(a) ? sum : in_f32(sum, a, b); })},
       {"clips its input",
        adding([](double sum, double a, double b) { return in_f32(sum, std::clamp(a, -16.0, 16.0), b); })},
       {"rounds its input to 11 bits", adding([](double sum, double a, double b) {
          return in_f32(sum, std::abs(a) < 1 ? half(a) : a, b);
        })}}};
}

}  // namespace

std::vector<Mutated> product_mutants() {
  const auto adding = [](int64_t depth, AddTerm add) { return multiplying({.depth = depth, .add = add}); };
  const AddTerm signs = [](double sum, double a, double b) { return sum + 32 - 2 * differing_bits(a, b); };
  return {
      dense(),
      {"dense 3x300:f16 5x300:f16",
       {adding(300, in_f32)},
       {{"adds in f16",
         adding(300, [](double sum, double a, double b) -> double { return half(sum + a * b); })},
        {"flushes subnormals",
         adding(300, [](double sum, double a,
                        double b) { return std::abs(a) < 0x1p-14 ? sum : in_f32(sum, a, b); })}}},
      {"dense 3x300:i8 5x300:i8",
       {adding(300, exactly)},
       {{"adds in 22 bits", adding(300, [](double sum, double a,
                                           double b) { return std::clamp(sum + a * b, -0x1p21, 0x1p21); })},
        {"can't negate -128",
         adding(300, [](double sum, double a,
                        double b) { return sum + (a == -128 && b == -128 ? -a : a) * b; })}}},
      {"batch_matmul 2x3x67 2x5x67",
       {multiplying({.depth = 67, .batch = 2})},
       {{"drops its tail", multiplying({.depth = 67, .dropped = 3, .batch = 2})},
        {"takes the first matrix for all", multiplying({.depth = 67, .batch = 2, .shares_b = true})}}},
      {"binary_dense 3x41:u32 5x41:u32",
       {adding(41, signs)},
       {{"drops the last word", multiplying({.depth = 41, .add = signs, .dropped = 1})},
        {"counts in 5 bits", adding(41, [](double sum, double a, double b) {
           return sum + 32 - 2 * (differing_bits(a, b) % 32);
         })}}}};
}

}  // namespace temper::testing
// NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)
