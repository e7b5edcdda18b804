#include "schedules/dispatch/space.h"

#include <algorithm>

#include "core/error.h"

namespace temper::inline schedules {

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

Knobs Space::point(const Places& places, Knobs result) const {
  for (size_t i = 0; i < knobs.size(); ++i) result.set(knobs[i].name, knobs[i].values[places[i]]);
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
  for (const Constraint& constraint : constraints) {
    if (!constraint.holds(point))
      return fmt::format("{} breaks the rule that {}", point.text(), constraint.rule);
  }
  return std::nullopt;
}

bool Space::worth_trying(const Knobs& point) const {
  return std::ranges::all_of(constraints,
                             [&](const Constraint& constraint) { return constraint.holds(point); }) &&
         std::ranges::none_of(pointless, [&](const auto& applies) { return applies(point); }) &&
         !(unpromising && unpromising(point));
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
