// The project's JSON type, and the way between it and text. nlohmann's parser and serialiser each take
// seconds to compile, so they are instantiated here alone: call these, and not Json::parse or dump.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace temper {

// An object keeps its members in the order in which they were added.
using Json = nlohmann::ordered_json;

struct JsonParsing {
  std::optional<int> max_nesting;  // Give it for a user's text: see `check_json_nesting`.
  bool allows_comments = false;
  bool throws = true;  // Otherwise text that is not JSON gives a discarded value.
};

// Throws Json::exception if the text is not JSON.
Json parse_json(std::string_view text, const JsonParsing& parsing = {});

// On one line, unless it has an indent. Bytes that are not UTF-8 become U+FFFD.
std::string json_text(const Json& json, int indent = -1);

// The library's message, shortened, and without its "[json.exception.parse_error.101]".
std::string cause_of(const Json::exception& error);

// Rejects lists and objects more than `most` deep, since copying or printing one recurses and could overflow
// the stack. Brackets in strings and comments don't count. The parser's own callback could do this, but takes
// quadratic time over a long array.
void check_json_nesting(std::string_view text, int most);

}  // namespace temper

// Converts a struct to and from Json. NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE is only for the type that sorts
// keys.
#define TEMPER_JSON_FIELDS(Type, ...)                                          \
  static void to_json(Json& nlohmann_json_j, const Type& nlohmann_json_t) {    \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(NLOHMANN_JSON_TO, __VA_ARGS__))   \
  }                                                                            \
  static void from_json(const Json& nlohmann_json_j, Type& nlohmann_json_t) {  \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(NLOHMANN_JSON_FROM, __VA_ARGS__)) \
  }
