// The knobs of an implementation. A space is numbered, not listed, so its size costs nothing.
#pragma once

#include <functional>
#include <optional>

#include "core/option.h"

namespace temper::inline schedules {

using Knobs = Values;

// The knob that `--threads` caps.
constexpr const char* threads_knob = "threads";

struct Knob {
  std::string name;
  std::vector<Value> values;
  std::string help;
  bool shares_work = false;  // Its best value depends on how many threads there are.
};

// A point, as the place of each knob's value in its list.
using Places = std::vector<uint32_t>;

struct Constraint {
  std::string rule;
  std::function<bool(const Knobs&)> holds;
};

struct Space {
  std::vector<Knob> knobs;
  std::vector<Constraint> constraints;  // A point that breaks one can't be built.
  // Valid points that a search passes over: on this shape they equal another point, or can't be fast.
  std::vector<std::function<bool(const Knobs&)>> pointless;
  // Likewise, but only by a guess that compares them with the best of the whole space. It may be empty.
  std::function<bool(const Knobs&)> unpromising;
  // Where the valid points are known one by one: the place of each knob's value, point after point. Only
  // these are then numbered, since they may be too few among the combinations to be found by chance.
  std::vector<uint32_t> listed;

  // Every combination of values, valid or not, unless they are listed.
  uint64_t size() const;

  Places places(uint64_t index) const;

  // Giving back the previous point saves making a new one.
  Knobs point(const Places& places, Knobs result = {}) const;

  const Knob* find(std::string_view name) const;

  // Why these knobs are not a valid point, if they aren't.
  std::optional<std::string> violation(const Knobs& point) const;

  // For a point of this space: whether it is valid, and neither pointless nor unpromising.
  bool worth_trying(const Knobs& point) const;
};

// Reads "a=1,b=2".
std::vector<Setting> parse_knob_settings(std::string_view text);

// The largest of the knob's values that is at most `limit`, or else its smallest. They must be ascending
// numbers.
int64_t value_at_most(const Knob& knob, int64_t limit);

std::string values_text(const Knob& knob);

}  // namespace temper::inline schedules
