#include "schedules/dispatch/space.h"

#include <algorithm>

#include "core/error.h"

namespace temper::inline schedules {
namespace {

// Cost models are rough, so a search goes this far past their best.
constexpr double cost_margin = 1.6;

bool keeps_all(const std::vector<Constraint>& constraints, const Point& point) {
  for (const Constraint& constraint : constraints) {
    if (!constraint.holds(point)) return false;
  }
  return true;
}

}  // namespace

Point::Point(const std::vector<Knob>& knobs, Places places)
    : knobs_(&knobs), places_(std::move(places)), integers_(knobs.size()) {
  for (size_t i = 0; i < knobs.size(); ++i) move_to(i, places_[i]);
}

Point::Point(const std::vector<Knob>& knobs, const Knobs& values)
    : knobs_(&knobs), places_(knobs.size()), integers_(knobs.size()) {
  for (size_t i = 0; i < knobs.size(); ++i) {
    const auto found = std::ranges::find(knobs[i].values, values.at(knobs[i].name));
    ensure(found != knobs[i].values.end(), "a point has one of each knob's values");
    move_to(i, found - knobs[i].values.begin());
  }
}

void Point::move_to(size_t knob, uint32_t place) {
  places_[knob] = place;
  if (const auto* number = std::get_if<int64_t>(&(*knobs_)[knob].values[place])) integers_[knob] = *number;
}

const Value& Point::at(std::string_view name) const {
  const auto found = std::ranges::find(*knobs_, name, &Knob::name);
  ensure(found != knobs_->end(), "a constraint names a knob of its space");
  return found->values[places_[found - knobs_->begin()]];
}

Knobs Point::named() const {
  Knobs result;
  for (size_t i = 0; const Knob& knob : *knobs_) result.set(knob.name, knob.values[places_[i++]]);
  return result;
}

bool Point::advance() {
  for (size_t i = 0; i < places_.size(); ++i) {
    const bool carries = places_[i] + 1 == (*knobs_)[i].values.size();
    move_to(i, carries ? 0 : places_[i] + 1);
    if (!carries) return true;
  }
  return false;
}

uint64_t Space::size() const {
  if (!listed.empty()) return listed.size() / knobs.size();
  uint64_t count = 1;
  for (const Knob& knob : knobs) count *= knob.values.size();
  return count;
}

Places Space::places(uint64_t index) const {
  Places result(knobs.size());
  if (!listed.empty()) std::copy_n(&listed[index * knobs.size()], knobs.size(), result.begin());
  for (size_t i = 0; listed.empty() && i < knobs.size(); ++i) {
    result[i] = index % knobs[i].values.size();
    index /= knobs[i].values.size();
  }
  return result;
}

const Knob* Space::find(std::string_view name) const {
  const auto found = std::ranges::find(knobs, name, &Knob::name);
  return found == knobs.end() ? nullptr : &*found;
}

std::optional<std::string> Space::violation(const Knobs& point) const {
  for (const auto& [name, value] : point) {
    const Knob* knob = find(name);
    if (knob == nullptr) return unknown_name("knob", name, names_of(knobs));
    if (std::ranges::count(knob->values, value) == 0) {
      return fmt::format("{} is {}, but must be one of {}", name, quote(value_text(value)),
                         values_text(*knob));
    }
  }
  for (const Knob& knob : knobs) {
    if (!point.has(knob.name)) return fmt::format("knob {} has no value", knob.name);
  }
  const Point located(knobs, point);
  for (const Constraint& constraint : constraints) {
    if (!constraint.is_soft && !constraint.holds(located))
      return fmt::format("{} breaks the rule that {}", point.text(), constraint.rule);
  }
  return std::nullopt;
}

Point Space::cheapest() const {
  Point point(knobs, Places(knobs.size()));
  std::optional<Point> best;
  double least = HUGE_VAL;
  do {
    if (!keeps_all(constraints, point)) continue;
    if (const double time = cost(point); !best || time < least) {
      best = point;
      least = time;
    }
  } while (point.advance());
  if (!best) broken_invariant("a space has a valid point");
  return *best;
}

double Space::cost_limit() const { return cost ? cost_margin * cost(cheapest()) : HUGE_VAL; }

bool Space::worth_trying(const Places& places, double limit) const {
  const Point located(knobs, places);
  return keeps_all(constraints, located) && (!cost || cost(located) < limit);
}

std::vector<Setting> parse_knob_settings(std::string_view text) {
  std::vector<Setting> settings;
  for (const std::string& item : split(lower(text), ",")) {
    if (item.empty()) continue;
    Setting setting = parse_setting(item);
    if (std::ranges::count(settings, setting.name, &Setting::name) != 0)
      reject("{} is given twice", setting.name);
    settings.push_back(std::move(setting));
  }
  return settings;
}

int64_t value_at_most(const Knob& knob, int64_t limit) {
  int64_t best = std::get<int64_t>(knob.values.front());
  for (const Value& value : knob.values) {
    if (std::get<int64_t>(value) <= limit) best = std::get<int64_t>(value);
  }
  return best;
}

std::string values_text(const Knob& knob) {
  Names texts;
  for (const Value& value : knob.values) texts.push_back(value_text(value));
  return join(texts, "|");
}

}  // namespace temper::inline schedules
