#include "tuner/search/recorded_space.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/error.h"

namespace temper {
namespace {

constexpr const char* time_column = "time_ms";

// Spreadsheets that write a decimal comma separate with semicolons.
constexpr std::string_view separators = ",;\t";

// The first that is not in quotes.
std::string separator_of(std::string_view header) {
  bool is_quoted = false;
  for (const char c : header) {
    is_quoted ^= c == '"';
    if (!is_quoted && separators.find(c) != std::string_view::npos) return {c};
  }
  return ",";
}

// Within quotes, two of them stand for one.
Names cells_of(std::string_view line, const std::string& separator) {
  Names cells(1);
  bool is_quoted = false;
  for (; !line.empty(); line.remove_prefix(1)) {
    if (is_quoted && line.starts_with("\"\"")) {
      cells.back() += '"';
      line.remove_prefix(1);
    } else if (line.front() == '"') {
      is_quoted = !is_quoted;
    } else if (!is_quoted && line.starts_with(separator)) {
      cells.emplace_back();
    } else {
      cells.back() += line.front();
    }
  }
  for (std::string& cell : cells) cell = trim(cell);
  return cells;
}

std::optional<double> real_of_cell(const std::string& cell, const std::string& separator) {
  const std::optional<double> number = to_real(separator == "," ? cell : replace_all(cell, ",", "."));
  return number && std::isfinite(*number) ? number : std::nullopt;
}

Value value_of_cell(const std::string& cell, const std::string& separator) {
  if (const auto whole = to_integer(cell)) return *whole;
  const std::optional<double> real = real_of_cell(cell, separator);
  if (!real) return cell;
  constexpr double exact_integers = 0x1p53;
  return std::trunc(*real) == *real && std::abs(*real) < exact_integers ? Value(static_cast<int64_t>(*real))
                                                                        : *real;
}

Names read_header(const std::string& line, const std::string& separator) {
  Names columns = cells_of(line, separator);
  while (!columns.empty() && columns.back().empty()) columns.pop_back();
  for (std::string& column : columns) column = same_name(column, time_column) ? time_column : column;
  if (std::ranges::count(columns, time_column) == 0)
    reject("the header has no column {}; it is {}", time_column, quote(line));
  if (columns.size() == 1) reject("the header names no knob, only {}", time_column);
  if (columns.size() - 1 > max_recorded_knobs)
    reject("it has more knobs than the limit of {}", max_recorded_knobs);
  for (const std::string& column : columns) {
    if (column.empty()) reject("a column of the header has no name");
    if (std::ranges::count(columns, column) > 1) reject("the header has {} twice", quote(column));
  }
  return columns;
}

Observation read_observation(Names cells, const Names& columns, const std::string& separator) {
  while (cells.size() > columns.size() && cells.back().empty()) cells.pop_back();
  if (cells.size() != columns.size())
    reject("it has {}, but the header has {}", counted(std::ssize(cells), "cell"), columns.size());
  Observation row;
  for (size_t i = 0; i < cells.size(); ++i) {
    if (columns[i] != time_column) {
      row.point.set(columns[i], value_of_cell(cells[i], separator));
    } else if (!cells[i].empty()) {
      row.seconds = real_of_cell(cells[i], separator).value_or(0) / 1e3;
      if (row.seconds <= 0)
        reject("{} is {}, but must be a number above 0, or empty for a failure", time_column,
               quote(cells[i]));
    }
  }
  return row;
}

// Numbers by size, whole or not, and then words.
bool comes_before(const Value& left, const Value& right) {
  const auto size = [](const Value& value) {
    if (const auto* whole = std::get_if<int64_t>(&value)) return static_cast<double>(*whole);
    return std::holds_alternative<double>(value) ? std::get<double>(value) : HUGE_VAL;
  };
  return size(left) != size(right) ? size(left) < size(right) : left < right;
}

std::string csv_line(Names cells) {
  for (std::string& cell : cells) {
    if (cell.find_first_of(separators) != std::string::npos || cell.find('"') != std::string::npos ||
        cell.starts_with("\ufeff"))
      cell = '"' + replace_all(cell, "\"", "\"\"") + '"';
  }
  return join(cells, ",") + "\n";
}

}  // namespace

Record read_record(const Path& path) {
  const std::string text = read_file(path, max_recorded_bytes);
  const std::vector<TextLine> lines =
      rejecting_at(path.string(), [&] { return filled_lines(text, max_recorded_rows + 1); });
  Record record;
  Names columns;
  std::string separator;
  for (const auto& [number, view] : lines) {
    const std::string line(view);
    rejecting_at(fmt::format("{}:{}", path.string(), number), [&] {
      require_utf8(line);
      if (columns.empty()) {
        separator = separator_of(line);
        columns = read_header(line, separator);
      } else if (const Names cells = cells_of(line, separator); !join(cells, "").empty()) {
        record.push_back(read_observation(cells, columns, separator));
      }
    });
  }
  if (std::ranges::none_of(record, [](const Observation& row) { return row.seconds.has_value(); }))
    reject("{}: it has no row with a time", path.string());
  return record;
}

std::string record_text(const Record& record, const std::string& first) {
  Names columns;
  for (const Observation& row : record) {
    for (const auto& [name, value] : row.point) {
      if (std::ranges::count(columns, name) == 0)
        columns.insert(name == first ? columns.begin() : columns.end(), name);
    }
  }
  columns.emplace_back(time_column);
  std::string text = csv_line(columns);
  for (const auto& [point, seconds] : record) {
    Names cells(columns.size());
    std::ranges::transform(columns, cells.begin(), [&knobs = point](const std::string& name) {
      return knobs.has(name) ? value_text(knobs.at(name)) : "";
    });
    if (seconds) cells.back() = fmt::format("{:.6g}", *seconds * 1e3);
    text += csv_line(cells);
  }
  return text;
}

RecordedSpace::RecordedSpace(const Record& record) {
  for (const auto& knob : record.front().point) {
    std::set<Value, decltype(&comes_before)> values(comes_before);
    for (const Observation& row : record) values.insert(row.point.at(knob.first));
    space_.knobs.push_back({knob.first, {values.begin(), values.end()}});
  }
  for (size_t row = 0; row < record.size(); ++row) {
    const auto [known, is_new] = rows_.emplace(places_of(record[row].point), row);
    if (!is_new)
      reject("{} has two rows, numbers {} and {} from 0; keep one of them", quote(record[row].point.text()),
             known->second, row);
    space_.listed.insert(space_.listed.end(), known->first.begin(), known->first.end());
  }
  space_.constraints.push_back(
      {"it has a row", [this](const Knobs& point) { return row_of(point).has_value(); }});
}

// A point and the space both have the knobs in order of name.
Places RecordedSpace::places_of(const Knobs& point) const {
  Places places;
  places.reserve(space_.knobs.size());
  for (const auto& [name, value] : point) {
    const std::vector<Value>& values = space_.knobs[places.size()].values;
    places.push_back(std::ranges::lower_bound(values, value, comes_before) - values.begin());
  }
  return places;
}

std::optional<size_t> RecordedSpace::row_of(const Knobs& point) const {
  const auto found = rows_.find(places_of(point));
  return found == rows_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace temper
