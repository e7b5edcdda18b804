// Which input an op's `check_values` looks at.
#pragma once

#include "schedules/ops/schema.h"

namespace temper::inline schedules {

// The input that holds its indices or positions. Nothing for an op that checks no values.
inline std::optional<size_t> checked_input(const Stage& stage) {
  for (size_t i = 0; stage.op->check_values && i < stage.inputs.size(); ++i) {
    if (stage.op->test_inputs(stage, i).are_indices) return i;
  }
  return std::nullopt;
}

}  // namespace temper::inline schedules
