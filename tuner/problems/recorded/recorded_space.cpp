#include "tuner/problems/recorded/recorded_space.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/error.h"
#include "tuner/problems/recorded/csv.h"

namespace temper::tuner {
namespace {

constexpr const char* time_column = "time_ms";

// How NumPy, pandas, R and spreadsheets write a time that is missing, and tuners one that never came.
bool means_failure(const std::string& cell) {
  static const Names spellings = words("nan -nan +nan inf +inf infinity na n/a #n/a <na> null none");
  return cell.empty() || std::ranges::count(spellings, lower(cell)) != 0;
}

std::optional<double> real_of_cell(const std::string& cell, char separator) {
  const std::optional<double> number =
      to_real(separator == ',' ? trim(cell) : replace_all(trim(cell), ",", "."));
  return number && std::isfinite(*number) ? number : std::nullopt;
}

Value value_of_cell(const std::string& cell, char separator) {
  if (const auto whole = to_integer(trim(cell))) return *whole;
  const std::optional<double> real = real_of_cell(cell, separator);
  if (!real) return cell;
  constexpr double exact_integers = 0x1p53;
  return std::trunc(*real) == *real && std::abs(*real) < exact_integers ? Value(static_cast<int64_t>(*real))
                                                                        : *real;
}

Names read_header(Names columns, std::string_view line) {
  while (!columns.empty() && columns.back().empty()) columns.pop_back();
  for (std::string& column : columns) column = same_name(trim(column), time_column) ? time_column : column;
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

Observation read_observation(Names cells, const Names& columns, char separator) {
  while (cells.size() > columns.size() && cells.back().empty()) cells.pop_back();
  if (cells.size() != columns.size())
    reject("it has {}, but the header has {}", counted(std::ssize(cells), "cell"), columns.size());
  Observation row;
  for (size_t i = 0; i < cells.size(); ++i) {
    if (columns[i] != time_column) {
      row.point.set(columns[i], value_of_cell(cells[i], separator));
    } else if (!means_failure(trim(cells[i]))) {
      row.seconds = real_of_cell(cells[i], separator).value_or(0) / 1e3;
      if (row.seconds <= 0)
        reject("{} is {}, but must be a number above 0, or empty or NaN for a failure", time_column,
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

// A spreadsheet's error, such as #N/A or #DIV/0!, is a cell. Its line that names the separator is none.
bool is_comment(std::string_view line) {
  static const Names errors = words("#DIV/0! #N/A #NAME? #NULL! #NUM! #REF! #VALUE!");
  const std::string text = trim(line);
  return (text.starts_with("sep=") && text.size() <= 5) ||
         (text.starts_with('#') &&
          std::ranges::none_of(errors, [&](const std::string& error) { return text.starts_with(error); }));
}

// numpy.savetxt writes the header as the last of the comments that open the file.
void drop_comments(std::vector<TextLine>& lines) {
  const auto names_times = [](std::string_view line) {
    return std::ranges::any_of(split(line, ",;\t\" "),
                               [](const std::string& word) { return same_name(word, time_column); });
  };
  const auto first = std::ranges::find_if_not(lines, is_comment, &TextLine::text);
  if (first != lines.begin() && first != lines.end() && !names_times(first->text)) {
    std::string_view& last = first[-1].text;
    if (const std::string_view header = last.substr(last.find('#') + 1); names_times(header)) last = header;
  }
  std::erase_if(lines, [](const TextLine& line) { return is_comment(line.text); });
}

}  // namespace

Record read_record(const Path& path) {
  const std::string text = read_file(path, max_recorded_bytes);
  std::vector<TextLine> lines =
      rejecting_at(path.string(), [&] { return filled_lines(text, max_recorded_rows + 1); });
  drop_comments(lines);
  Record record;
  Names columns;
  char separator = ',';
  std::string_view rest = text;
  for (const TextLine& line : lines) {
    if (line.text.data() < rest.data()) continue;  // It was part of a quoted cell.
    rejecting_at(fmt::format("{}:{}", path.string(), line.number), [&] {
      if (columns.empty()) separator = csv_separator(line.text);
      const std::string_view from_line = std::string_view(text).substr(line.text.data() - text.data());
      rest = from_line;
      const Names cells = take_csv_cells(rest, separator);
      require_utf8(std::string(from_line.substr(0, from_line.size() - rest.size())));
      if (columns.empty()) {
        columns = read_header(cells, line.text);
      } else if (!trim(join(cells, "")).empty()) {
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
  std::string text = csv_row(columns);
  for (const auto& [point, seconds] : record) {
    Names cells(columns.size());
    std::ranges::transform(columns, cells.begin(), [&knobs = point](const std::string& name) {
      return knobs.has(name) ? value_text(knobs.at(name)) : "";
    });
    if (seconds) cells.back() = fmt::format("{:.6g}", *seconds * 1e3);
    text += csv_row(cells);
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
      {"it has a row", [this](const Point& point) { return rows_.contains(point.places()); }});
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

}  // namespace temper::tuner
