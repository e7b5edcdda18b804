// Attention with an online softmax, a key at a time.
#include "mutants/mutants.h"

// NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): it loses track of a std::function in a braced list.
namespace temper::testing {
namespace {

enum class AttentionBug : uint8_t {
  none,
  no_maximum,
  high_start,
  no_correction,
  drops_tail,
  first_mask_row,
  half_weights
};

// attention 1x1x3x16 1x1x37x16 1x1x37x4 3x37
PlainKernel attending(AttentionBug bug) {
  return each(12, [bug](const std::vector<Numbers>& x, int64_t at) {
    const int64_t query = at / 4;
    float top = bug == AttentionBug::high_start ? -1e30F : -0x1.fffffep127F;
    float total = 0;
    float sum = 0;
    for (int64_t key = 0; key < (bug == AttentionBug::drops_tail ? 32 : 37); ++key) {
      float score = 0;
      for (int64_t i = 0; i < 16; ++i) score += static_cast<float>(x[0][query * 16 + i] * x[1][key * 16 + i]);
      score =
          score / 4 + static_cast<float>(x[3][(bug == AttentionBug::first_mask_row ? 0 : query) * 37 + key]);
      const float new_top = bug == AttentionBug::no_maximum ? 0 : std::max(top, score);
      const float correction = std::exp(top - new_top);
      const float weight = std::exp(score - new_top);
      top = new_top;
      total = total * correction + weight;
      sum = sum * (bug == AttentionBug::no_correction ? 1 : correction) +
            (bug == AttentionBug::half_weights ? half(weight) : weight) *
                static_cast<float>(x[2][key * 4 + at % 4]);
    }
    return sum / total;
  });
}

// attention 2x4x3x8 2x2x41x8 2x2x41x4 3x41 2:i32 is_causal=1 align=bottom_right left_window=6 softcap=2
PlainKernel attending_to_a_past(const Flaw& has) {
  return each(96, [has](const std::vector<Numbers>& x, int64_t at) {
    const int64_t row = at / 4;
    const int64_t query = row % 3;
    const int64_t head = row / 3 % 4;
    const int64_t kv_row =
        (row / 12 * 2 + (has("deals the heads to the groups in turn") ? head % 2 : head / 2)) * 41;
    const auto valid = has("ignores the lengths") ? 41 : static_cast<int64_t>(x[4][row / 12]);
    const int64_t own = query + (has("aligns the first query with the first key") ? 0 : valid - 3);
    const int64_t first = std::max<int64_t>(0, own - (has("has a window one key short") ? 5 : 6));
    if (own < 0) return 0.0F;
    std::vector<float> scores(41, -HUGE_VALF);
    for (int64_t key = first; key <= own; ++key) {
      float score = 0;
      for (int64_t i = 0; i < 8; ++i)
        score += static_cast<float>(x[0][row * 8 + i] * x[1][(kv_row + key) * 8 + i]);
      score /= std::sqrt(8.0F);
      const auto added = static_cast<float>(x[3][query * 41 + key]);
      if (added < -1e30F && has("skips every key that is masked")) continue;
      scores[key] =
          has("caps after the mask") ? 2 * std::tanh((score + added) / 2) : 2 * std::tanh(score / 2) + added;
    }
    const float top = *std::ranges::max_element(scores);
    const bool reads_all = has("multiplies the values that it does not see by 0");
    float total = 0;
    float sum = 0;
    for (int64_t key = reads_all ? 0 : first; key <= (reads_all ? 40 : own); ++key) {
      total += std::exp(scores[key] - top);
      sum += std::exp(scores[key] - top) * static_cast<float>(x[2][(kv_row + key) * 4 + at % 4]);
    }
    return sum / total;
  });
}

}  // namespace

std::vector<Mutated> attention_mutants() {
  return {{"attention 1x1x3x16 1x1x37x16 1x1x37x4 3x37",
           {attending(AttentionBug::none)},
           {{"subtracts no maximum", attending(AttentionBug::no_maximum)},
            {"leaves its sum as it was when the maximum rises", attending(AttentionBug::no_correction)},
            {"starts its maximum at -1e30", attending(AttentionBug::high_start)},
            {"drops the last keys", attending(AttentionBug::drops_tail)},
            {"takes the mask's first row for all", attending(AttentionBug::first_mask_row)},
            {"holds its weights in f16", attending(AttentionBug::half_weights)}}},
          with_flaws("attention 2x4x3x8 2x2x41x8 2x2x41x4 3x41 2:i32 is_causal=1 align=bottom_right "
                     "left_window=6 softcap=2",
                     {{"deals the heads to the groups in turn", "ignores the lengths",
                       "aligns the first query with the first key", "has a window one key short",
                       "skips every key that is masked", "caps after the mask",
                       "multiplies the values that it does not see by 0"}},
                     attending_to_a_past)};
}

}  // namespace temper::testing
// NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)
