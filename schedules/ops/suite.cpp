#include "schedules/ops/suite.h"

#include <algorithm>
#include <future>
#include <numeric>
#include <unordered_map>

#include "core/arithmetic.h"
#include "core/error.h"
#include "schedules/ops/expansion.h"
#include "schedules/ops/notation.h"

namespace temper::inline schedules {
namespace {

constexpr int64_t workloads_for_a_thread = 10'000;
constexpr int64_t max_parsing_threads = 4;

struct Line {
  std::string place;
  Expansion expansion;
};

// Whether what follows this start of a line, with no space between, is part of the value of name=.
bool ends_in_label(std::string_view start) {
  const Names tokens = tokenize(start);
  return !tokens.empty() && lower(tokens.back()).starts_with("name=");
}

// A # starts a comment, unless it is in quotes or in a label. One inside another word is ambiguous if
// settings follow it.
std::string_view without_comment(std::string_view line) {
  bool quoted = false;
  bool is_in_label = false;
  for (size_t i = 0; i < line.size(); ++i) {
    if (line[i] == '"') quoted = !quoted;
    if (!quoted && std::string_view(" \t,").find(line[i]) != std::string_view::npos) is_in_label = false;
    if (line[i] != '#' || quoted || is_in_label) continue;
    const std::string_view start = line.substr(0, i);
    if (i == 0 || std::isspace(static_cast<unsigned char>(start.back())) != 0) return start;
    is_in_label = i > max_line_bytes || ends_in_label(start);
    if (is_in_label) continue;
    if (line.find('=', i) != std::string_view::npos && line[i + 1] != ' ')
      reject("a # inside a word would hide {}; if that is a comment, put a space before it",
             quote(line.substr(i)));
    return start;
  }
  return line;
}

// Adds the lines that hold workloads, and keeps `total` up to date without expanding any.
void read_lines(const SuiteText& source, std::vector<Line>& lines, int64_t& total) {
  const int64_t before = total;
  for (const auto& [number, line] : filled_lines(source.text)) {
    const std::string place =
        source.origin.empty() ? quote(trim(line)) : fmt::format("{}:{}", source.origin, number);
    rejecting_at(place, [&, &text = line] {
      const std::string content = trim(without_comment(replace_all(text, "\u00a0", " ")));
      if (content.empty()) return;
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

// Whether each item's hash is also another's. Most are not, and this finds that out with no map of strings.
template <class Hash>
std::vector<bool> shares_hash(const Suite& suite, Hash hash) {
  std::vector<std::pair<size_t, size_t>> sorted;
  sorted.reserve(suite.size());
  for (const SuiteItem& item : suite) sorted.emplace_back(hash(item), sorted.size());
  std::ranges::sort(sorted);
  std::vector<bool> shares(suite.size());
  for (size_t i = 1; i < sorted.size(); ++i) {
    if (sorted[i].first == sorted[i - 1].first)
      shares[sorted[i].second] = shares[sorted[i - 1].second] = true;
  }
  return shares;
}

// The same for workloads of one key, in whatever order their inputs are.
size_t hash_of_sizes(const SuiteItem& item) {
  size_t sum = 0;
  for (const Stage& stage : item.workload.stages) {
    for (const TensorType& input : stage.inputs)
      sum += std::accumulate(input.shape.begin(), input.shape.end(), uint64_t{1},
                             [](uint64_t hash, int64_t size) { return scramble(hash + size); });
  }
  return sum;
}

// The first use of a label keeps it, and later ones get _2, _3 and so on.
void make_labels_unique(Suite& suite) {
  const std::vector<bool> shares =
      shares_hash(suite, [](const SuiteItem& item) { return std::hash<std::string>()(item.label); });
  if (std::ranges::count(shares, true) == 0) return;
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

  std::vector<std::pair<const Line*, int64_t>>
      places;  // Of each workload: its line, and which of the line's.
  places.reserve(total);
  for (const Line& line : lines) {
    for (int64_t i = 0; i < line.expansion.size(); ++i) places.emplace_back(&line, i);
  }
  Suite suite(total);
  const auto parse_part = [&](int64_t first, int64_t end) {
    for (int64_t i = first; i < end; ++i) {
      const Line& line = *places[i].first;
      suite[i] =
          rejecting_at(line.place, [&] { return parse_item(ops, line.expansion.at(places[i].second)); });
    }
  };
  // Reading counts against a budget, so a long suite is shared among threads. The first mistake is still the
  // one that is reported.
  const int64_t parts = std::clamp<int64_t>(total / workloads_for_a_thread, 1, max_parsing_threads);
  std::vector<std::future<void>> others;
  for (int64_t part = 1; part < parts; ++part)
    others.push_back(
        std::async(std::launch::async, parse_part, total * part / parts, total * (part + 1) / parts));
  parse_part(0, total / parts);
  for (std::future<void>& other : others) other.get();
  make_labels_unique(suite);
  return suite;
}

Suite merge_duplicates(Suite suite) {
  const std::vector<bool> may_repeat = shares_hash(suite, hash_of_sizes);
  std::unordered_map<std::string, size_t> positions;
  size_t kept = 0;
  for (size_t i = 0; i < suite.size(); ++i) {
    SuiteItem& item = suite[i];
    const size_t first =
        may_repeat[i] ? positions.try_emplace(item.workload.key() + std::string(name_of(item.cache)), kept)
                            .first->second
                      : kept;
    if (first < kept) {
      suite[first].count += item.count;
    } else if (kept++ < i) {
      suite[first] = std::move(item);
    }
  }
  suite.resize(kept);
  return suite;
}

std::string label_setting(const std::string& label) {
  const bool is_plain =
      std::ranges::all_of(label,
                          [](unsigned char c) {
                            return c >= 0x80 || std::isalnum(c) != 0 ||
                                   std::string_view("_.-+#:").find(c) != std::string_view::npos;
                          }) &&
      tokenize(label) == Names{label};
  return is_plain ? "name=" + label : fmt::format(R"(name="{}")", label);
}

}  // namespace temper::inline schedules
