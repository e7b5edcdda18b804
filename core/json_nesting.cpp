#include "core/json_nesting.h"

#include "core/error.h"

namespace temper {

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
