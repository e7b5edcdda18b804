#include "core/text.h"

#include <algorithm>
#include <array>
#include <boost/algorithm/string.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <charconv>
#include <cmath>
#include <span>

#include "core/error.h"

namespace temper {
namespace {

constexpr size_t longest_quote = 80;

struct Unit {
  std::string_view name;
  double size;
};

std::string with_unit(double amount, std::span<const Unit> ascending) {
  Unit unit = ascending.front();
  for (const Unit& larger : ascending) {
    if (amount >= larger.size * 0.9995) unit = larger;
  }
  const double number = amount / unit.size;
  const int decimals = number < 9.995 ? 2 : (number < 99.95 ? 1 : 0);
  return fmt::format("{:.{}f} {}", number, decimals, unit.name);
}

// Names are ASCII, and std::tolower is a call into the C library for each letter.
char lower_letter(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

std::string folded(std::string_view name) {
  std::string result = lower(name);
  std::erase_if(result, [](char c) { return c == '_' || c == '-'; });
  return result;
}

// Insertions, deletions, substitutions and swaps of neighbours.
size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector distance(from.size() + 1, std::vector<size_t>(to.size() + 1));
  for (size_t i = 0; i <= from.size(); ++i) {
    for (size_t j = 0; j <= to.size(); ++j) {
      size_t& best = distance[i][j];
      best = i + j;
      if (i == 0 || j == 0) continue;
      best = std::min({distance[i - 1][j] + 1, distance[i][j - 1] + 1,
                       distance[i - 1][j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        best = std::min(best, distance[i - 2][j - 2] + 1);
      }
    }
  }
  return distance.back().back();
}

template <class Number>
std::optional<Number> whole_text_as(std::string_view text) {
  Number value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

}  // namespace

std::string lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = lower_letter(c);
  return result;
}

std::string trim(std::string_view text) {
  return boost::trim_copy_if(std::string(text), [](unsigned char c) { return std::isspace(c) != 0; });
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  return boost::replace_all_copy(std::string(text), from, to);
}

std::string join(const Names& parts, std::string_view separator) { return boost::join(parts, separator); }

bool is_utf8(std::string_view text) {
  return boost::locale::conv::utf_to_utf<char>(std::string(text)).size() == text.size();
}

void require_utf8(std::string_view line) {
  if (line.find('\0') != std::string::npos || !is_utf8(line))
    reject("this is not UTF-8 text; save the file as UTF-8");
}

std::vector<TextLine> filled_lines(std::string_view text, size_t most) {
  std::vector<TextLine> lines;
  if (text.starts_with("\ufeff")) text.remove_prefix(std::string_view("\ufeff").size());
  for (int64_t number = 1; !text.empty(); ++number) {
    const std::string_view line = {text.begin(),
                                   std::ranges::find_if(text, [](char c) { return c == '\r' || c == '\n'; })};
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(1, text.size()));
    if (line.find_first_not_of(" \t") != std::string::npos) lines.push_back({number, line});
    if (lines.size() > most) reject("it has more lines than the limit of {}", most);
  }
  return lines;
}

Names split(std::string_view text, std::string_view separators) {
  Names pieces;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find_first_of(separators, start), text.size());
    pieces.push_back(trim(text.substr(start, end - start)));
    start = end + 1;
  }
  return pieces;
}

Names words(std::string_view text) {
  Names pieces = split(text, " \t\r\n\f\v");
  std::erase(pieces, "");
  return pieces;
}

bool same_name(std::string_view left, std::string_view right) {
  const auto next = [](std::string_view& name) {
    while (!name.empty() && (name.front() == '_' || name.front() == '-')) name.remove_prefix(1);
    if (name.empty()) return -1;
    const int letter = static_cast<unsigned char>(lower_letter(name.front()));
    name.remove_prefix(1);
    return letter;
  };
  for (int letter = next(left); letter == next(right); letter = next(left)) {
    if (letter < 0) return true;
  }
  return false;
}

std::optional<int64_t> to_integer(std::string_view text) { return whole_text_as<int64_t>(text); }
std::optional<double> to_real(std::string_view text) { return whole_text_as<double>(text); }

double parse_seconds(std::string_view text) {
  constexpr std::array<Unit, 7> units{
      {{"", 1}, {"s", 1}, {"sec", 1}, {"ms", 1e-3}, {"m", 60}, {"min", 60}, {"h", 3600}}};
  double number = 0;
  const char* end = std::from_chars(text.begin(), text.end(), number).ptr;
  const auto* unit = std::ranges::find(units, lower(trim({end, text.end()})), &Unit::name);
  if (unit == units.end() || number <= 0 || !std::isfinite(number * unit->size)) {
    reject("{} is not a positive duration such as 500ms, 30s, 5m or 1h", quote(text));
  }
  return number * unit->size;
}

std::string printable(std::string_view text) {
  std::u32string result;
  for (const char32_t code : boost::locale::conv::utf_to_utf<char32_t>(std::string(text))) {
    if (code < 0x20 || (code >= 0x7f && code < 0xa0)) {
      result += boost::locale::conv::utf_to_utf<char32_t>(fmt::format("\\x{:02x}", static_cast<int>(code)));
    } else if (code != 0xfffe && code != 0xffff) {
      result += code;
    }
  }
  return boost::locale::conv::utf_to_utf<char>(result);
}

std::string quote(std::string_view text) {
  return "'" + printable(text.substr(0, longest_quote)) + (text.size() > longest_quote ? "...'" : "'");
}

std::optional<std::string> nearest_name(std::string_view name, const Names& known) {
  const std::string typed = folded(name.substr(0, longest_quote));
  std::optional<std::string> nearest;
  size_t least = std::max<size_t>(1, typed.size() / 3) + 1;
  for (const std::string& candidate : known) {
    if (const size_t distance = edit_distance(typed, folded(candidate)); distance < least) {
      least = distance;
      nearest = candidate;
    }
  }
  if (nearest || typed.size() < 3) return nearest;
  for (const std::string& candidate : known) {
    if (boost::contains(folded(candidate), typed)) return candidate;
  }
  return std::nullopt;
}

std::string unknown_name(std::string_view what, std::string_view name, const Names& known) {
  const std::string start = fmt::format("unknown {} {}; ", what, quote(name));
  if (const auto nearest = nearest_name(name, known))
    return start + fmt::format("did you mean '{}'?", *nearest);
  return start + (known.empty() ? "there are none" : "known: " + join(known));
}

std::string format_seconds(double seconds) {
  constexpr std::array<Unit, 4> units{{{"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}}};
  return with_unit(seconds, units);
}

std::string format_bytes(double bytes) {
  constexpr std::array<Unit, 6> units{
      {{"B", 1}, {"kB", 1e3}, {"MB", 1e6}, {"GB", 1e9}, {"TB", 1e12}, {"PB", 1e15}}};
  return with_unit(bytes, units);
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace temper
