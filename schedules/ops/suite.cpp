#include "schedules/ops/suite.h"

#include <algorithm>
#include <unordered_map>

#include "core/error.h"
#include "schedules/ops/expansion.h"
#include "schedules/ops/notation.h"

namespace temper {
namespace {

struct Line {
  std::string place;
  Expansion expansion;
};

std::string_view without_comment(std::string_view line) {
  bool quoted = false;
  for (size_t i = 0; i < line.size(); ++i) {
    if (line[i] == '"') quoted = !quoted;
    if (line[i] == '#' && !quoted) return line.substr(0, i);
  }
  return line;
}

// Adds the lines that hold workloads, and keeps `total` up to date without expanding any.
void read_lines(const SuiteText& source, std::vector<Line>& lines, int64_t& total) {
  const int64_t before = total;
  for (const auto& [number, line] : filled_lines(source.text)) {
    const std::string content = trim(replace_all(without_comment(line), "\u00a0", " "));
    if (content.empty()) continue;
    const std::string place =
        source.origin.empty() ? quote(content) : fmt::format("{}:{}", source.origin, number);
    rejecting_at(place, [&] {
      require_utf8(content);
      if (content.size() > max_line_bytes)
        reject("the line is longer than the limit of {} bytes", max_line_bytes);
      lines.push_back({place, Expansion(content, max_suite_workloads)});
      total += lines.back().expansion.size();
      if (total > max_suite_workloads) {
        reject("this line takes the suite past the limit of {} workloads", max_suite_workloads);
      }
    });
  }
  if (total == before)
    reject("{} has no workloads", source.origin.empty() ? quote(source.text) : source.origin);
}

// Removes NAME=VALUE from the tokens, and gives the value.
std::optional<std::string> take_setting(Names& tokens, std::string_view name) {
  const auto is_it = [&](const std::string& token) {
    return token.size() > name.size() && token[name.size()] == '=' && lower(token).starts_with(name);
  };
  const auto found = std::ranges::find_if(tokens, is_it);
  if (found == tokens.end()) return std::nullopt;
  std::string value = parse_setting(*found).value;
  if (std::erase_if(tokens, is_it) > 1) reject("{} is given twice", name);
  if (value.empty()) reject("{}= has no value", name);
  return value;
}

// The op would reject these too, but could only suggest its own attributes.
void reject_misspelt_settings(const Names& tokens) {
  for (const std::string& token : tokens) {
    const std::string name = token.substr(0, token.find('='));
    if (name.size() == token.size() || name.size() < 3) continue;
    if (const auto meant = nearest_name(name, {"name", "count", "cache"}))
      reject("{}", unknown_name("setting", name, {*meant}));
  }
}

SuiteItem parse_item(const OpTable& ops, const std::string& text) {
  Names tokens = tokenize(text);
  const auto label = take_setting(tokens, "name");
  const std::string count = take_setting(tokens, "count").value_or("1");
  const auto cache = take_setting(tokens, "cache");
  reject_misspelt_settings(tokens);

  SuiteItem item{.workload = parse_workload(ops, tokens), .count = to_integer(count).value_or(0)};
  if (item.count < 1 || item.count > max_count) {
    reject("count is {}, but must be a whole number from 1 to {}", quote(count), max_count);
  }
  if (cache) item.cache = parse_cache(*cache);
  item.label = label ? *label : item.workload.text();
  std::ranges::replace_if(item.label, [](unsigned char c) { return c == '/' || std::iscntrl(c) != 0; }, '_');
  return item;
}

// The first use of a label keeps it, and later ones get _2, _3 and so on.
void make_labels_unique(Suite& suite) {
  std::unordered_map<std::string, int64_t> uses;
  for (const SuiteItem& item : suite) uses.emplace(item.label, 0);
  for (SuiteItem& item : suite) {
    const std::string label = item.label;
    int64_t& use = uses.at(label);
    if (++use == 1) continue;
    while (!uses.emplace(item.label = fmt::format("{}_{}", label, use), 1).second) ++use;
  }
}

}  // namespace

Suite parse_suite(const OpTable& ops, std::span<const SuiteText> texts) {
  std::vector<Line> lines;
  int64_t total = 0;
  for (const SuiteText& text : texts) read_lines(text, lines, total);

  Suite suite;
  suite.reserve(total);
  for (const Line& line : lines) {
    rejecting_at(line.place, [&] {
      for (int64_t i = 0; i < line.expansion.size(); ++i)
        suite.push_back(parse_item(ops, line.expansion.at(i)));
    });
  }
  make_labels_unique(suite);
  return suite;
}

Suite merge_duplicates(Suite suite) {
  Suite merged;
  std::unordered_map<std::string, size_t> positions;
  for (SuiteItem& item : suite) {
    const auto [position, is_new] =
        positions.try_emplace(item.workload.key() + std::string(name_of(item.cache)), merged.size());
    if (is_new) {
      merged.push_back(std::move(item));
    } else {
      merged[position->second].count += item.count;
    }
  }
  return merged;
}

}  // namespace temper
