// The tuning space of an implementation, on a CPU or a GPU: its knobs, the constraints between them, and
// perhaps a model of what each point costs. A space is numbered, not listed, so its size costs nothing.
#pragma once

#include <cmath>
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

// One value for each knob of a space, as its constraints and its cost model see it. Unlike `Knobs` it is no
// map, so that tens of thousands can be weighed in a millisecond.
class Point {
 public:
  Point(const std::vector<Knob>& knobs, Places places);
  Point(const std::vector<Knob>& knobs, const Knobs& values);  // Each must be one of its knob's.

  // By the knob's position in the space, for a knob of whole numbers.
  int64_t operator[](size_t knob) const { return integers_[knob]; }

  int64_t integer(std::string_view name) const { return std::get<int64_t>(at(name)); }
  const std::string& word(std::string_view name) const { return std::get<std::string>(at(name)); }
  const Places& places() const { return places_; }
  Knobs named() const;

  // Moves on to the next combination of values. False after the last.
  bool advance();

 private:
  const Value& at(std::string_view name) const;
  void move_to(size_t knob, uint32_t place);

  const std::vector<Knob>* knobs_;
  Places places_;
  Integers integers_;
};

struct Constraint {
  std::string rule;
  std::function<bool(const Point&)> holds;
  // A point that breaks a hard constraint can't be built. One that breaks a soft one is valid, but a search
  // passes over it: on this shape it equals another point, or can't be fast.
  bool is_soft = false;
};

struct Space {
  std::vector<Knob> knobs;
  std::vector<Constraint> constraints;
  // A rough time for a point that keeps the constraints, in any unit; infinite if it only repeats another
  // point. A space may have none. Where each trial costs a compilation, it gives the default and narrows the
  // search.
  std::function<double(const Point&)> cost;
  // Where the valid points are known one by one: the place of each knob's value, point after point. Only
  // these are then numbered, since they may be too few among the combinations to be found by chance.
  std::vector<uint32_t> listed;

  // Every combination of values, valid or not, unless they are listed.
  uint64_t size() const;

  Places places(uint64_t index) const;

  Knobs point(const Places& places) const { return Point(knobs, places).named(); }

  const Knob* find(std::string_view name) const;

  // Why these knobs are not a valid point, if they aren't.
  std::optional<std::string> violation(const Knobs& point) const;

  // The point of least cost. It weighs every point, which takes far longer than select usually may.
  Point cheapest() const;

  // What a point must cost less than to be worth a trial. It takes as long as `cheapest`.
  double cost_limit() const;

  // Whether the point keeps every constraint, and costs less than the limit if there is a model.
  bool worth_trying(const Places& places, double limit = HUGE_VAL) const;
};

// Reads "a=1,b=2".
std::vector<Setting> parse_knob_settings(std::string_view text);

// The largest of the knob's values that is at most `limit`, or else its smallest. They must be ascending
// numbers.
int64_t value_at_most(const Knob& knob, int64_t limit);

std::string values_text(const Knob& knob);

}  // namespace temper::inline schedules
