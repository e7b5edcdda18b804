// The ops on weights that are quantised in blocks. Every matrix here has lines of 69 integers, so that half
// of them start inside a byte, and the last of their three blocks is short.
#include "mutants/mutants.h"

// NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): it loses track of a std::function in a braced list.
namespace temper::testing {
namespace {

constexpr int64_t line_depth = 69;
constexpr int64_t line_block = 32;

const std::vector<std::string> unpacking_flaws{"swaps the nibbles",
                                               "starts every line on a whole byte",
                                               "gives the short block the scale before it",
                                               "counts only whole blocks in a line of scales",
                                               "takes the first block's scale",
                                               "rounds the scales to f16",
                                               "drops the sign of a scale"};

const std::vector<std::string> zero_point_flaws{
    "takes every zero point for 8", "swaps the zero points' nibbles", "subtracts the zero point in 4 bits"};

// `zero_points` is null for signed integers.
double unpacked_weight(const Flaw& flaw, const Numbers& integers, const Numbers& scales,
                       const Numbers* zero_points, int64_t line, int64_t k) {
  const int64_t at = line * line_depth + k - (flaw("starts every line on a whole byte") ? line % 2 : 0);
  double integer = integers[flaw("swaps the nibbles") ? at ^ 1 : at];
  if (flaw("does not extend the sign")) integer = wrap_to(DType::u4, integer);
  if (flaw("takes -8 for -7")) integer = std::max(integer, -7.0);

  int64_t block = flaw("takes the first block's scale") ? 0 : k / line_block;
  if (flaw("gives the short block the scale before it")) block = std::min<int64_t>(block, 1);
  double scale = scales[line * (flaw("counts only whole blocks in a line of scales") ? 2 : 3) + block];
  if (flaw("rounds the scales to f16")) scale = round_to(DType::f16, scale);
  if (flaw("drops the sign of a scale")) scale = std::abs(scale);
  if (zero_points == nullptr) return integer * scale;

  const int64_t own = line * 3 + k / line_block;
  integer -= flaw("takes every zero point for 8")
                 ? 8
                 : (*zero_points)[flaw("swaps the zero points' nibbles") ? own ^ 1 : own];
  return (flaw("subtracts the zero point in 4 bits") ? wrap_to(DType::i4, integer) : integer) * scale;
}

// Element k of a row, rounded to one of that many steps on either side of 0, which span its block.
double rounded_in_block(const Numbers& x, int64_t row, int64_t k, double steps) {
  const int64_t start = k / line_block * line_block;
  double largest = 0;
  for (int64_t i = start; i < std::min(start + line_block, line_depth); ++i)
    largest = std::max(largest, std::abs(x[row * line_depth + i]));
  const double element = x[row * line_depth + k];
  return largest == 0 || std::isinf(largest) ? element
                                             : std::nearbyint(element / largest * steps) * largest / steps;
}

// x has 3 rows, and w 4 lines.
PlainKernel blocked_product(const Flaw& flaw) {
  return each(12, [flaw](const std::vector<Numbers>& x, int64_t i) {
    const double steps = flaw("quantises x to 8 bits") ? 127 : flaw("quantises x to 4 bits") ? 7 : 0;
    const int64_t depth =
        flaw("drops the short block") ? 2 * line_block : line_depth - (flaw("drops the odd nibble") ? 1 : 0);
    double sum = 0;
    for (int64_t k = 0; k < depth; ++k) {
      double element = steps > 0 ? rounded_in_block(x[0], i / 4, k, steps) : x[0][i / 4 * line_depth + k];
      if (flaw("rounds x to bf16")) element = round_to(DType::bf16, element);
      sum += element * unpacked_weight(flaw, x[1], x[2], x.size() > 3 ? &x[3] : nullptr, i % 4, k);
    }
    return sum;
  });
}

PlainKernel blocked_gather(const Flaw& flaw) {
  return each(9 * line_depth, [flaw](const std::vector<Numbers>& x, int64_t i) {
    const auto index = static_cast<int64_t>(x[1][i / line_depth]);
    const int64_t line = index >= 0 ? index : flaw("takes a negative index for 0") ? 0 : index + 4;
    return unpacked_weight(flaw, x[0], x[2], &x[3], line, i % line_depth);
  });
}

}  // namespace

std::vector<Mutated> nbits_mutants() {
  const std::vector<std::string> tail_flaws{"drops the short block", "drops the odd nibble"};
  return {with_flaws(
              "nbits_dense 3x69 4x69:u4 4x3 4x3:u4",
              {unpacking_flaws, zero_point_flaws, tail_flaws, {"quantises x to 8 bits", "rounds x to bf16"}},
              blocked_product),
          with_flaws("nbits_dense 3x69 4x69:i4 4x3", {{"does not extend the sign", "takes -8 for -7"}},
                     blocked_product),
          with_flaws("nbits_dense 3x69 4x69:u4 4x3 4x3:u4 accuracy_level=4",
                     {tail_flaws, {"quantises x to 4 bits"}}, blocked_product),
          with_flaws("gather_quantized 4x69:u4 9:i64 4x3 4x3:u4",
                     {unpacking_flaws, zero_point_flaws, {"takes a negative index for 0"}}, blocked_gather)};
}

}  // namespace temper::testing
// NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)
