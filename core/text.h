// String helpers: splitting and parsing what users type, and quoting and formatting for messages.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace temper {

using Names = std::vector<std::string>;

std::string lower(std::string_view text);
std::string trim(std::string_view text);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);
std::string join(const Names& parts, std::string_view separator = ", ");
bool is_utf8(std::string_view text);

// Rejects a line of a user's file that is in another encoding, or is not text.
void require_utf8(std::string_view line);

struct TextLine {
  int64_t number;  // From 1.
  std::string_view text;
};

// The lines that are not blank, however they end, without a byte order mark. Rejects more than `most`.
std::vector<TextLine> filled_lines(std::string_view text, size_t most = SIZE_MAX);

// The trimmed pieces between any of `separators`, empty ones too.
Names split(std::string_view text, std::string_view separators);

// The runs of characters between white space.
Names words(std::string_view text);

// Whether two names differ only in case, `_` and `-`, as MaxPool and max_pool do.
bool same_name(std::string_view left, std::string_view right);

// Nothing unless the whole text is a decimal number that fits in 64 bits.
std::optional<int64_t> to_integer(std::string_view text);

// Nothing unless the whole text is a number that a double can hold, "inf" or "nan".
std::optional<double> to_real(std::string_view text);

// "30s", "1.5m", "2h", "500ms", or bare seconds. Rejects what is not a positive duration.
double parse_seconds(std::string_view text);

// Valid UTF-8 on one line: control characters are escaped, and what is not text is left out.
std::string printable(std::string_view text);

// A user's text, quoted for a message: shortened, with control characters escaped.
std::string quote(std::string_view text);

// The known name within a typo of `name`, or else the first that contains it.
std::optional<std::string> nearest_name(std::string_view name, const Names& known);

// "unknown op 'dence'; did you mean 'dense'?", or the known names when none is near.
std::string unknown_name(std::string_view what, std::string_view name, const Names& known);

// Three significant digits and a unit.
std::string format_seconds(double seconds);
std::string format_bytes(double bytes);

// "1 trial", "2 trials".
std::string counted(int64_t count, std::string_view noun);

template <class Range>
Names names_of(const Range& named) {
  Names names;
  for (const auto& item : named) names.emplace_back(item.name);
  return names;
}

}  // namespace temper
