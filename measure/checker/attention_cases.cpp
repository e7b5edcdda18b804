#include "measure/checker/attention_cases.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "schedules/ops/schema_parts.h"

namespace temper::measure {
namespace {

// Each row lets through a few keys, further on than those of the row before. So blocks on both sides of them
// are masked whole.
Pattern sliding_window_mask(const TensorType& mask, double masked, bool masks_whole_rows) {
  constexpr int64_t window = 21;
  constexpr int64_t most_rows = 1 << 15;
  const int64_t keys = mask.shape.back();
  const int64_t queries = mask.shape.size() > 1 ? mask.shape[mask.shape.size() - 2] : 1;
  const bool is_boolean = mask.dtype == DType::boolean;
  Pattern pattern{.kind = Pattern::Kind::constant, .value = is_boolean ? 0 : masked};
  for (int64_t row = 0; row < std::min(mask.elements() / keys, most_rows); ++row) {
    if (masks_whole_rows && row % 37 == 0) continue;
    const int64_t last = (row % queries + 1) * keys / (queries + 1);
    for (int64_t key = std::max<int64_t>(0, last + 1 - window); key <= last; ++key)
      pattern.planted.push_back({row * keys + key, is_boolean ? 1.0 : 0.0});
  }
  return pattern;
}

}  // namespace

std::vector<HardCase> attention_cases(const Workload& workload, uint64_t seed) {
  const Stage& stage = workload.anchor();
  std::vector<HardCase> cases;
  if (stage.op->name != "attention" || workload.stages.size() > 1) return cases;
  const auto add = [&](std::string name) -> Patterns& {
    return cases.emplace_back(HardCase{std::move(name), patterns_of(workload, Pattern::Kind::random, seed)})
        .patterns;
  };
  if (const auto input = input_named(stage, "attn_mask"); input && stage.inputs[*input].elements() > 0) {
    const TensorType& mask = stage.inputs[*input];
    for (const double masked : {-HUGE_VAL, -0x1.fep127, -10'000.0}) {
      add(fmt::format("a window in a mask of {:g}", masked))[*input] =
          sliding_window_mask(mask, masked, false);
      add(fmt::format("whole rows masked with {:g}", masked))[*input] =
          sliding_window_mask(mask, masked, true);
      if (mask.dtype == DType::boolean) break;
    }
  }
  // The other cases put a NaN at the last key.
  for (const size_t input : {1, 2}) {
    if (stage.attributes.integer("left_window") >= 0 && stage.inputs[input].elements() > 0)
      add(fmt::format("NaN before the window in input {}", input + 1))[input].planted = {{0, NAN}};
  }
  return cases;
}

}  // namespace temper::measure
