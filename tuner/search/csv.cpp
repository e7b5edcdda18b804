#include "tuner/search/csv.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace temper {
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

// Within quotes, two of them stand for one.
std::string unquoted(std::string_view cell) {
  std::string text;
  for (bool is_quoted = false; !cell.empty(); cell.remove_prefix(1)) {
    if (is_quoted && cell.starts_with("\"\"")) {
      text += '"';
      cell.remove_prefix(1);
    } else if (cell.front() == '"') {
      is_quoted = !is_quoted;
    } else {
      text += cell.front();
    }
  }
  return text;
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

bool ends_in_quotes(std::string_view row) { return std::ranges::count(row, '"') % 2 != 0; }

Names csv_cells(std::string_view row, char separator) {
  Names cells(1);
  bool is_quoted = false;
  for (const char c : row) {
    is_quoted ^= c == '"';
    if (is_quoted || c != separator) {
      cells.back() += c;
    } else if (separator != ' ' || !cells.back().empty()) {
      cells.emplace_back();
    }
  }
  for (std::string& cell : cells) {
    cell = unquoted(trim(cell));
    if (cell.starts_with('\'') && looks_like_formula(cell)) cell.erase(0, 1);
  }
  return cells;
}

std::string csv_row(Names cells) {
  for (std::string& cell : cells) {
    if (looks_like_formula(cell)) cell.insert(0, "'");
    if (cell.find_first_of(",;\t\"\r\n") != std::string::npos || cell != trim(cell) ||
        cell.starts_with('#') || cell.starts_with("\ufeff"))
      cell = '"' + replace_all(cell, "\"", "\"\"") + '"';
  }
  return join(cells, ",") + "\n";
}

}  // namespace temper
