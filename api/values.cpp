#include "api/values.h"

#include "api/status.h"
#include "core/value.h"

namespace temper::api {
namespace {

std::string single_text(const TemperValue& value) {
  if (value.kind == TEMPER_INTEGER) return std::to_string(value.integer);
  if (value.kind == TEMPER_REAL) return fmt::format("{}", value.real);
  if (value.kind != TEMPER_TEXT) reject("it must be a number, a text, or a list of them");
  return &required(value.text, "its text");
}

}  // namespace

std::span<const TemperValue> items_of(const TemperValue& value) {
  return {value.count == 0 ? nullptr : &required(value.items, "items"), value.count};
}

ValueMap map_of(const TemperValue* value) {
  if (value == nullptr) return {};
  if (value->kind != TEMPER_MAP) reject("it must be a map");
  ValueMap map;
  for (const TemperValue& item : items_of(*value)) {
    if (!map.emplace(&required(item.key, "a key"), &item).second)
      reject("{} is given twice", quote(item.key));
  }
  return map;
}

std::string typed_text(const TemperValue& value) {
  if (value.kind == TEMPER_SHAPE)
    return value.count == 0
               ? ""
               : value_text(Integers(&required(value.sizes, "sizes"), value.sizes + value.count));
  if (value.kind != TEMPER_LIST) return single_text(value);
  Names parts;
  for (const TemperValue& item : items_of(value)) parts.push_back(single_text(item));
  return join(parts, ",");
}

}  // namespace temper::api
