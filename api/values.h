// Reading a caller's TemperValues. Each function rejects one of another kind, or with a null pointer in it.
#pragma once

#include <map>
#include <span>

#include "core/text.h"
#include "temper/c_api.h"

namespace temper::api {

using ValueMap = std::map<std::string, const TemperValue*>;

// Null is an empty map.
ValueMap map_of(const TemperValue* value);
std::span<const TemperValue> items_of(const TemperValue& value);

// A number, a text, or a shape or list of them, as it would be typed.
std::string typed_text(const TemperValue& value);

}  // namespace temper::api
