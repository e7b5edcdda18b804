#include "bench/results/result_file.h"

#include <algorithm>
#include <boost/locale/utf.hpp>
#include <cmath>
#include <set>

#include "core/error.h"
#include "core/json.h"
#include "core/text.h"
#include "measure/sampling/statistics.h"

namespace temper::bench {
namespace {

namespace utf = boost::locale::utf;

// Unlike Json, it sorts its keys. So an object with very many is quick to read, and two machines' `caches`
// compare equal in any order.
using ResultJson = nlohmann::json;

constexpr int max_result_nesting = 64;

// Google Benchmark copies a user's bytes into its strings, whatever their encoding, and escapes only five
// control characters. It also writes words for the numbers that JSON lacks, which become null.
std::string as_strict_json(std::string_view text) {
  constexpr std::array<std::string_view, 4> non_numbers{"NaN", "-NaN", "Infinity", "-Infinity"};
  std::string strict;
  bool is_in_string = false;
  for (std::string_view rest = text; !rest.empty();) {
    size_t length = is_in_string && rest.front() == '\\' ? 2 : 1;
    const auto* const word =
        is_in_string
            ? non_numbers.end()
            : std::ranges::find_if(non_numbers, [&](std::string_view one) { return rest.starts_with(one); });
    if (word != non_numbers.end()) {
      strict += "null";
      length = word->size();
    } else if (is_in_string && static_cast<unsigned char>(rest.front()) < ' ') {
      strict += fmt::format("\\u{:04x}", static_cast<int>(rest.front()));
    } else if (is_in_string && static_cast<unsigned char>(rest.front()) >= 0x80) {
      // A stray byte is spelled out, so that names which differ only there stay apart.
      const char* end = rest.data();
      const bool is_text =
          utf::is_valid_codepoint(utf::utf_traits<char>::decode(end, rest.data() + rest.size()));
      length = is_text ? end - rest.data() : 1;
      strict += is_text ? std::string(rest.substr(0, length))
                        : fmt::format("\\\\x{:02x}", static_cast<unsigned char>(rest.front()));
    } else {
      strict += rest.substr(0, length);
    }
    if (rest.front() == '"') is_in_string = !is_in_string;
    rest.remove_prefix(std::min(length, rest.size()));
  }
  return strict;
}

double seconds_of(const ResultJson& run) {
  static const std::map<std::string, double> units{{"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}};
  const std::string unit = run.value("time_unit", "ns");
  if (!units.contains(unit)) reject("{} is not a unit of time", quote(unit));
  const double time = run.at("real_time");
  if (time < 0) reject("its time is negative");
  // The library takes a loop that was optimised away to last no time at all.
  return std::max(time * units.at(unit), 1e-18);
}

int index_of(const ResultJson& run, const char* name) {
  const ResultJson index = run.value(name, ResultJson(0));
  // A tool that has saved the file again may spell 2 as 2.0.
  const double number = index.is_number() ? index.get<double>() : -1;
  if (number < 0 || number > INT32_MAX || number != std::trunc(number))
    reject("a {} is {}, but must be a whole number from 0 to {}", name, quote(json_text(Json(index))),
           INT32_MAX);
  return static_cast<int>(number);
}

// The runs of one benchmark.
struct RunGroup {
  std::vector<const ResultJson*> repetitions;
  const ResultJson* aggregate = nullptr;

  void add(const ResultJson& run) {
    const std::string name = run.value("aggregate_name", "");
    if (name.empty()) repetitions.push_back(&run);
    if (name == "median" || (name == "mean" && aggregate == nullptr)) aggregate = &run;
  }
};

ResultRow row_of(const std::string& name, RunGroup group) {
  static const std::set<std::string> not_counters{"family_index", "per_family_instance_index",
                                                  "repetitions",  "repetition_index",
                                                  "threads",      "iterations",
                                                  "real_time",    "cpu_time"};
  if (group.repetitions.empty() && group.aggregate != nullptr) group.repetitions = {group.aggregate};
  ResultRow row{.name = name};
  std::map<std::string, std::vector<double>> counters;
  for (const ResultJson* run : group.repetitions) {
    // A user's counter may have any name, such as "label" or "skipped".
    const auto is_set = [&](const char* key) { return run->value(key, ResultJson()) == true; };
    if (const ResultJson label = run->value("label", ResultJson()); label.is_string()) row.label = label;
    if (is_set("error_occurred")) {
      row.failure = run->value("error_message", "");
      if (row.failure.empty()) row.failure = "an error occurred";
    } else if (is_set("skipped")) {
      continue;
    } else if (run->at("real_time").is_null()) {
      row.failure = "its time is not a finite number";
    } else {
      row.seconds.push_back(seconds_of(*run));
      for (const auto& [key, value] : run->items()) {
        if (value.is_number() && !not_counters.contains(key)) counters[key].push_back(value);
      }
    }
  }
  for (const auto& [key, values] : counters) row.counters[key] = measure::median(values);
  return row;
}

ResultFile results_of(const ResultJson& json) {
  if (!json.contains("benchmarks") || !json.at("benchmarks").is_array())
    reject("it has no list of \"benchmarks\", so it is not Google Benchmark's JSON");
  ResultFile file;
  const ResultJson context = json.value("context", ResultJson::object());
  for (const auto& [key, value] : context.items())
    file.context[key] = value.is_string() ? value.get<std::string>() : json_text(Json(value));

  Names order;
  std::map<std::string, RunGroup> groups;
  std::map<std::string, std::map<std::pair<int, int>, int>> occurrences;
  for (const ResultJson& run : json.at("benchmarks")) {
    const std::string given = run.at(run.contains("run_name") ? "run_name" : "name");
    std::map<std::pair<int, int>, int>& known = occurrences[given];
    const std::pair place{index_of(run, "family_index"), index_of(run, "per_family_instance_index")};
    const std::string name = numbered_name(given, known.emplace(place, known.size() + 1).first->second);
    if (!groups.contains(name)) order.push_back(name);
    groups[name].add(run);
  }
  for (const std::string& name : order) {
    ResultRow row = rejecting_at(quote(name), [&] { return row_of(name, groups.at(name)); });
    if (!row.seconds.empty() || !row.failure.empty()) file.rows.push_back(std::move(row));
  }
  return file;
}

}  // namespace

std::string numbered_name(const std::string& name, int occurrence) {
  return occurrence > 1 ? fmt::format("{} #{}", name, occurrence) : name;
}

ResultFile read_result_file(const Path& path) {
  const std::string text = as_strict_json(read_file(path, max_result_file_bytes));
  return rejecting_at(path.string(), [&] {
    check_json_nesting(text, max_result_nesting);
    try {
      return results_of(ResultJson::parse(text));
    } catch (const ResultJson::exception& error) {
      reject("it is not Google Benchmark's JSON: {}", error.what());
    }
  });
}

}  // namespace temper::bench
