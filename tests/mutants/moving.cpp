// Ops that move elements, rotary embeddings, and running sums.
#include "mutants/mutants.h"

// NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): it loses track of a std::function in a braced list.
namespace temper::testing {
namespace {

using Tensors = std::vector<Numbers>;

PlainKernel transposing(double (*moved)(double), int64_t whole_rows = 19) {
  return each(19 * 21, [=](const Tensors& x, int64_t i) {
    return moved(x[0][std::min(i % 19, whole_rows - 1) * 21 + i / 19]);
  });
}

PlainKernel gathering(int64_t (*row_of)(int64_t)) {
  return each(40 * 3, [=](const Tensors& x, int64_t i) {
    return x[0][row_of(static_cast<int64_t>(x[1][i / 3])) * 3 + i % 3];
  });
}

// To twice the width.
PlainKernel stretching(float shift, bool wraps) {
  return each(2 * 14, [=](const Tensors& x, int64_t i) {
    const float at = std::max(0.0F, static_cast<float>(i % 14) / 2 + shift);
    const auto left = static_cast<int64_t>(at);
    const auto pixel = [&](int64_t column) {
      return static_cast<float>(x[0][i / 14 * 7 + (wraps ? column % 7 : std::min<int64_t>(column, 6))]);
    };
    return pixel(left) + (pixel(left + 1) - pixel(left)) * (at - std::floor(at));
  });
}

// Running sums of two lines of 300. They start again from 0 after `block` terms.
PlainKernel scanning(int64_t block, float (*rounded)(float)) {
  return [=](const Tensors& x) {
    Numbers y = x[0];
    float sum = 0;
    for (int64_t i = 0; i < std::ssize(y); ++i)
      y[i] = sum = rounded((i % 300 % block == 0 ? 0 : sum) + static_cast<float>(y[i]));
    return y;
  };
}

// Adds 30 updates to 7 elements. Without `accumulates`, each is added to x's own element.
PlainKernel scattering(bool accumulates, int64_t updates) {
  return [=](const Tensors& x) {
    Numbers y = x[0];
    for (int64_t i = 0; i < updates; ++i) {
      const int64_t place = (static_cast<int64_t>(x[1][i]) + 7) % 7;
      y[place] = static_cast<float>((accumulates ? y : x[0])[place] + x[2][i]);
    }
    return y;
  };
}

// Three heads of four tokens, with 8 of their 10 elements rotated.
PlainKernel rotating(const Flaw& flaw) {
  return each(3 * 4 * 10, [=](const Tensors& x, int64_t i) -> double {
    const int64_t column = i % 10;
    if (column >= 8) return flaw("zeroes what it does not rotate") ? 0 : x[0][i];
    const int64_t token = flaw("takes the head for the token") ? i / 40 : i / 10 % 4;
    const int64_t angle = token * 4 + column % 4;
    const int64_t partner = flaw("pairs neighbours") ? i ^ 1 : i + (column < 4 ? 4 : -4);
    const float sign = (column < 4) != flaw("turns the other way") ? -1 : 1;
    return static_cast<float>(x[0][i]) * static_cast<float>(x[1][angle]) +
           sign * static_cast<float>(x[0][partner]) * static_cast<float>(x[2][angle]);
  });
}

// Four rows of two into a circle of five, for each of twelve batch entries.
PlainKernel appending(const Flaw& flaw) {
  return [=](const Tensors& x) {
    Numbers y = flaw("does not copy the cache") ? Numbers(x[0].size()) : x[0];
    for (int64_t i = 0; i < std::ssize(x[1]); ++i) {
      const auto position = static_cast<int64_t>(x[2][flaw("has one position for the batch") ? 0 : i / 8]);
      const int64_t row = position % 5 + i / 2 % 4;
      if (row < 5 || !flaw("stops at the end")) y[i / 8 * 10 + row % 5 * 2 + i % 2] = x[1][i];
    }
    return y;
  };
}

float unchanged(float x) { return x; }
double same(double x) { return x; }

}  // namespace

std::vector<Mutated> moving_mutants() {
  return {{"transpose 19x21",
           {transposing(same)},
           {{"repeats a row in its last tile", transposing(same, 18)},
            {"moves by multiplying with an identity", transposing([](double x) { return x + 0 * x; })}}},
          {"gather 1000x3 40:i64",
           {gathering([](int64_t row) { return row < 0 ? row + 1000 : row; })},
           {{"clamps a negative index", gathering([](int64_t row) { return std::max<int64_t>(row, 0); })},
            {"clamps the last row away",
             gathering([](int64_t row) { return std::min<int64_t>(row < 0 ? row + 1000 : row, 998); })}}},
          {"scatter_elements 7 30:i64 30 reduction=add",
           {scattering(true, 30)},
           {{"loses updates that have the same place", scattering(false, 30)},
            {"leaves out the last update", scattering(true, 29)}}},
          with_flaws("rotary_embedding 1x3x4x10 1x1x4x4 1x1x4x4 rotary_embedding_dim=8",
                     {{"zeroes what it does not rotate", "takes the head for the token", "pairs neighbours",
                       "turns the other way"}},
                     rotating),
          with_flaws("append 12x5x2 12x4x2 12:i64 mode=circular",
                     {{"does not copy the cache", "has one position for the batch", "stops at the end"}},
                     appending),
          {"cum_sum 2x300 axis=1",
           {scanning(300, unchanged)},
           {{"carries nothing into its last block", scanning(256, unchanged)},
            {"keeps its sum in f16", scanning(300, half)}}},
          {"resize 1x2x1x7 mode=linear scales=1,2",
           {stretching(-0.25F, false)},
           {{"has no half pixel", stretching(0, false)}, {"wraps at the edge", stretching(-0.25F, true)}}}};
}

}  // namespace temper::testing
// NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)
