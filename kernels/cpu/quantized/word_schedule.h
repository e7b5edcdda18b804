// Writes the schedule by which the tiles for small weights go through a panel. See microkernels.h.
#pragma once

#include <optional>

#include "kernels/cpu/quantized/microkernels.h"

namespace temper::cpu {

class WordSchedule {
 public:
  // `words` are those of a column.
  WordSchedule(const ByteProductMicrokernels& tiles, int64_t words, int64_t segments)
      : tiles_(&tiles), segments_(words == 0 ? 0 : segments), length_(words == 0 ? 0 : words / segments) {}

  // With more steps than this has room for, it would save no time.
  int64_t bytes() const {
    return segments_ * (schedule_lists + length_ * 5 / 4 + 1) * int64_t{sizeof(ScheduleEntry)};
  }

  // Reorders the terms of some of `words`. Gives a measure of the time saved over the tiles for any weights,
  // which may be negative, or nothing if the schedule does not fit.
  std::optional<int64_t> write(uint32_t* words, int64_t width, void* to) const;

 private:
  const ByteProductMicrokernels* tiles_;
  int64_t segments_;
  int64_t length_;  // Of a segment, in words.
};

}  // namespace temper::cpu
