#include "core/json.h"

#include "core/error.h"

namespace temper {

Json parse_json(std::string_view text, const JsonParsing& parsing) {
  if (parsing.max_nesting) check_json_nesting(text, *parsing.max_nesting);
  return Json::parse(text, nullptr, parsing.throws, parsing.allows_comments);
}

std::string json_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

std::string cause_of(const Json::exception& error) {
  const std::string text = error.what();
  return text.substr(text.find(' ') + 1, 300);
}

void check_json_nesting(std::string_view text, int most) {
  int depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') {
      for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1 : 0;
    } else if (c == '/') {
      const bool is_block = text.substr(at).starts_with("/*");
      const size_t end = is_block ? text.find("*/", at + 2) : text.find_first_of("\r\n", at);
      if (end == std::string_view::npos) return;
      at = is_block ? end + 1 : end;
    } else if (c == ']' || c == '}') {
      --depth;
    } else if ((c == '[' || c == '{') && ++depth > most) {
      reject("it is nested more than {} deep", most);
    }
  }
}

}  // namespace temper
