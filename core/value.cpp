#include "core/value.h"

#include "core/error.h"
#include "core/text.h"

namespace temper {

std::string value_text(const Value& value) {
  if (const auto* number = std::get_if<int64_t>(&value)) return std::to_string(*number);
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "true" : "false";
  if (const auto* word = std::get_if<std::string>(&value)) return *word;
  if (const auto* real = std::get_if<double>(&value)) return fmt::format("{}", *real);
  Names numbers;
  if (const auto* reals = std::get_if<Reals>(&value)) {
    for (const double number : *reals) numbers.push_back(value_text(number));
  } else {
    for (const int64_t number : std::get<Integers>(value)) numbers.push_back(value_text(number));
  }
  return join(numbers, ",");
}

void Values::set_all(const Values& others) {
  for (const auto& [name, value] : others) set(name, value);
}

const Value& Values::at(std::string_view name) const {
  const auto found = values_.find(name);
  if (found == values_.end()) broken_invariant(fmt::format("{} is among {}", name, text()));
  return found->second;
}

std::string Values::text() const {
  Names settings;
  for (const auto& [name, value] : values_) settings.push_back(name + "=" + value_text(value));
  return join(settings, ",");
}

}  // namespace temper
