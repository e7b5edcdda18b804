#include "bench/gate/output/markup.h"

#include <fmt/core.h>

#include "core/text.h"

namespace temper::gate {
namespace {

std::string with_references(std::string_view text, std::string_view special) {
  std::string result;
  for (const char c : printable(text))
    result +=
        special.find(c) == std::string::npos ? std::string(1, c) : fmt::format("&#{};", static_cast<int>(c));
  return result;
}

}  // namespace

std::string xml_text(std::string_view text) { return with_references(text, "&<>\"'"); }

// Renderers disagree on a bar or a backslash between backticks in a table, but not on character references.
std::string markdown_code(std::string_view text) {
  const std::string shown = printable(text);
  if (shown.empty()) return "";
  if (shown.find_first_of("`|\\<>&") == std::string::npos) return "`" + shown + "`";
  return "<code>" + with_references(shown, "`|\\<>&*_~[]!$:@.{}") + "</code>";
}

}  // namespace temper::gate
