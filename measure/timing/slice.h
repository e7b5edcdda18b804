// Finds how many calls fill a slice of a given length, since one call may be too short for the clock.
#pragma once

#include <algorithm>
#include <cmath>

#include "measure/problem.h"

namespace temper::measure {

struct Slice {
  int64_t calls;
  double call_seconds;
};

inline Slice size_slice(Runnable& runnable, double slice) {
  constexpr int64_t max_calls = 1 << 20;
  for (int64_t calls = 1;; calls *= 4) {
    const double seconds = runnable.time(calls);
    if (seconds * static_cast<double>(calls) >= slice / 8 || calls >= max_calls) {
      return {static_cast<int64_t>(std::min<double>(std::ceil(slice / seconds), max_calls)), seconds};
    }
  }
}

}  // namespace temper::measure
