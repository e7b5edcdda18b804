#include "tuner/problems/recorded/csv.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/error.h"

namespace temper::tuner {
namespace {

// Spreadsheets that write a decimal comma separate with semicolons.
constexpr std::string_view csv_separators = ",;\t";

// Apostrophes are passed over, so that text which starts with one can be told from text that was marked.
bool looks_like_formula(std::string_view cell) {
  // In East Asian locales the full-width signs count too.
  constexpr std::array signs{"=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20"};
  cell.remove_prefix(std::min(cell.find_first_not_of("' \t\r\n"), cell.size()));
  if (const std::optional<double> number = to_real(cell); number && std::isfinite(*number)) return false;
  return std::ranges::any_of(signs, [&](const char* sign) { return cell.starts_with(sign); });
}

// Only a cell's first character can open quotes, and within them two stand for one.
std::string take_csv_cell(std::string_view& text, char separator) {
  text.remove_prefix(std::min(text.find_first_not_of(separator == '\t' ? " " : " \t"), text.size()));
  std::string cell;
  for (size_t start = 1; text.starts_with('"'); start = 0) {
    const size_t close = text.find('"', 1);
    if (close == std::string_view::npos) reject("a \" is never closed");
    cell += text.substr(start, close - start);
    text.remove_prefix(close + 1);
  }
  const auto ends_cell = [&](size_t i) {
    return text[i] == separator || text[i] == '\r' || text[i] == '\n' ||
           ((i == 0 || text[i - 1] == ' ') && text.substr(i).starts_with("# "));
  };
  size_t end = 0;
  while (end < text.size() && !ends_cell(end)) ++end;
  cell += trim(text.substr(0, end));
  text.remove_prefix(end);
  return cell.starts_with('\'') && looks_like_formula(cell) ? cell.substr(1) : cell;
}

}  // namespace

char csv_separator(std::string_view header) {
  bool is_quoted = false;
  for (const char c : header) {
    is_quoted ^= c == '"';
    if (!is_quoted && csv_separators.find(c) != std::string_view::npos) return c;
  }
  return ' ';
}

Names take_csv_cells(std::string_view& text, char separator) {
  Names cells{take_csv_cell(text, separator)};
  while (text.starts_with(separator)) {
    text.remove_prefix(1);
    cells.push_back(take_csv_cell(text, separator));
  }
  return cells;
}

std::string csv_row(Names cells) {
  for (std::string& cell : cells) {
    if (looks_like_formula(cell)) cell.insert(0, "'");
    if (cell.find_first_of(",;\t\"\r\n#") != std::string::npos || cell != trim(cell) ||
        cell.starts_with("\ufeff"))
      cell = '"' + replace_all(cell, "\"", "\"\"") + '"';
  }
  return join(cells, ",") + "\n";
}

}  // namespace temper::tuner
