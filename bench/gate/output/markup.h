// Puts a user's text into a document so that it stays text.
#pragma once

#include <string>
#include <string_view>

namespace temper::gate {

// For an element's content or an attribute's value.
std::string xml_text(std::string_view text);

// As code, where GitHub and GitLab also make no mentions or links of it. It can stand in a table's cell.
std::string markdown_code(std::string_view text);

}  // namespace temper::gate
