#include "bench/results/bench_file.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <unordered_map>

#include "bench/results/result_file.h"
#include "core/error.h"
#include "core/json.h"
#include "core/system/file.h"
#include "measure/sampling/statistics.h"
#include "schedules/ops/suite.h"

namespace temper::bench {
namespace {

constexpr std::string_view own_prefix = "temper_";

// Bencher refuses a whole file for one longer name.
constexpr size_t longest_bencher_name = 1024;

// compare.py and Bencher go by `name`, and take no notice of `error_occurred`. Under its usual name, a
// failure would pass for a time of 0.
std::string published_name(const std::string& run_name, const Json& entry) {
  std::string suffix = entry.value("error_occurred", false) ? "failed" : entry.value("aggregate_name", "");
  if (!suffix.empty()) suffix.insert(0, "_");
  if (run_name.size() + suffix.size() <= longest_bencher_name) return run_name + suffix;
  return fmt::format("{}...{:016x}{}", run_name.substr(0, longest_bencher_name / 2),
                     std::hash<std::string>()(run_name), suffix);
}

// A row's repetitions, and their mean and median, as Google Benchmark would write them. Its other aggregates
// are left out, since Bencher would take them for times and raise alerts on them.
void add_entries(Json& entries, size_t family, const BenchRow& row, const tuner::BenchResult& result,
                 int repetitions) {
  const std::string run_name = row.label + "/manual_time";
  const bool has_failed = !result.failure.empty();
  const int64_t count = has_failed ? repetitions : std::ssize(result.seconds);
  const auto add = [&](const Json& particulars, double seconds) {
    Json entry{{"name", published_name(run_name, particulars)},
               {"family_index", family},
               {"per_family_instance_index", 0},
               {"run_name", run_name},
               {"repetitions", count},
               {"threads", 1}};
    entry.update(particulars);
    // A CPU time would be that of the thread that waits, so it is given as the real time.
    entry.update({{"real_time", 1e6 * seconds}, {"cpu_time", 1e6 * seconds}, {"time_unit", "us"}});
    std::map<std::string, double> counters = result.counters;
    if (row.problem != nullptr && !has_failed) {
      counters["bytes_per_second"] = result.cost.bytes / seconds;
      counters["flops_per_second"] = result.cost.flops / seconds;
    }
    for (const auto& [name, value] : counters) {
      if (std::isfinite(value)) entry[name] = value;
    }
    entry["label"] = fmt::format("{} ({})", result.candidate, result.source);
    entries.push_back(std::move(entry));
  };
  for (int64_t i = 0; i < count; ++i) {
    Json particulars{
        {"run_type", "iteration"}, {"repetition_index", i}, {"iterations", has_failed ? 0 : row.iterations}};
    if (has_failed) particulars.update({{"error_occurred", true}, {"error_message", result.failure}});
    add(particulars, has_failed ? 0 : result.seconds[i]);
  }
  if (has_failed || count < 2) return;
  const double mean = std::reduce(result.seconds.begin(), result.seconds.end()) / static_cast<double>(count);
  for (const auto& [name, seconds] : {std::pair{"mean", mean}, {"median", measure::median(result.seconds)}})
    add({{"run_type", "aggregate"},
         {"aggregate_name", name},
         {"aggregate_unit", "time"},
         {"iterations", count}},
        seconds);
}

void add_run_start(Json& context, const tuner::BenchRun& run) {
  context["temper_created"] = run.created;
  context["temper_commit"] = run.commit;
  context["temper_dirty"] = run.is_dirty ? "true" : "false";
}

void add_run_context(Json& context, const tuner::BenchRun& run) {
  for (const auto& [name, value] : run.conditions) context[std::string(own_prefix) + name] = value;
  context["temper_device"] = run.device;
  context["temper_threads"] = std::to_string(run.threads);
  add_run_start(context, run);
  Json& workloads = context["temper_workloads"] = Json::array();
  for (const tuner::BenchResult& result : run.results) {
    if (!workloads.empty() && workloads.back()["label"] == result.label) continue;
    workloads.push_back({{"label", result.label},
                         {"workload", result.workload},
                         {"cache", result.cache},
                         {"count", result.count},
                         {"flops", result.cost.flops},
                         {"bytes", result.cost.bytes}});
  }
}

// By label, with only what a workload's results have in common.
std::map<std::string, tuner::BenchResult> described_workloads(const std::string& text) {
  std::map<std::string, tuner::BenchResult> found;
  constexpr int max_nesting = 16;
  const Json list = parse_json(text.empty() ? "[]" : text, {.max_nesting = max_nesting, .throws = false});
  if (!list.is_array()) reject("it is not a list");
  for (const Json& item : list) {
    const double count = member(item, "count", "number");
    if (count < 1 || count > max_count) reject("a count is {}, but must be from 1 to {}", count, max_count);
    found[member(item, "label", "string")] = {
        .workload = member(item, "workload", "string"),
        .cache = member(item, "cache", "string"),
        .count = static_cast<int64_t>(count),
        .cost = {member(item, "flops", "number"), member(item, "bytes", "number")}};
  }
  return found;
}

tuner::BenchResult result_of_row(const ResultRow& row, bool is_own,
                                 const std::map<std::string, tuner::BenchResult>& described) {
  std::string label = is_own ? row.name.substr(0, row.name.find('/')) : row.name;
  // These say only which clock was used.
  for (const std::string_view clock : {"/manual_time", "/real_time"}) {
    if (label.ends_with(clock)) label.erase(label.size() - clock.size());
  }
  tuner::BenchResult result = described.contains(label) ? described.at(label) : tuner::BenchResult();
  result.label = label;
  result.candidate = row.label;
  if (const size_t open = row.label.rfind(" ("); is_own && open != std::string::npos) {
    result.candidate.resize(open);
    result.source = row.label.substr(open + 2, row.label.size() - open - 3);
  }
  result.failure = row.failure;
  if (row.failure.empty()) result.seconds = row.seconds;
  result.counters = row.counters;
  return result;
}

}  // namespace

Json bench_file(const tuner::BenchRun& run, std::span<const BenchRow> rows, int repetitions) {
  Json file = parse_json(empty_benchmark_json());
  add_run_context(file["context"], run);
  for (size_t i = 0; i < rows.size(); ++i)
    add_entries(file["benchmarks"], i, rows[i], run.results.at(i), repetitions);
  return file;
}

tuner::BenchRun read_bench_file(const Path& path) {
  ResultFile file = read_result_file(path);
  const auto take = [&](const char* name) {
    const auto node = file.context.extract(name);
    return node ? node.mapped() : "";
  };
  tuner::BenchRun run{.created = take("temper_created"),
                      .commit = take("temper_commit"),
                      .is_dirty = take("temper_dirty") == "true",
                      .device = take("temper_device"),
                      .threads = static_cast<int>(to_integer(take("temper_threads")).value_or(1))};
  if (const std::string date = take("date"); run.created.empty()) run.created = date;
  const auto described = rejecting_at(path.string() + ": temper_workloads",
                                      [&] { return described_workloads(take("temper_workloads")); });
  for (const auto& [name, value] : file.context)
    run.conditions[name.substr(name.starts_with(own_prefix) ? own_prefix.size() : 0)] = value;
  for (const ResultRow& row : file.rows)
    run.results.push_back(result_of_row(row, !run.device.empty(), described));
  if (run.results.empty()) reject("{} holds no benchmark", path.string());
  return run;
}

Json join_bench_files(const std::vector<Json>& files, const tuner::BenchRun& start, const Names& labels) {
  Json context = files.front()["context"];
  add_run_start(context, start);
  for (const std::string name : {"host_name", "temper_device", "temper_threads", "temper_target",
                                 "temper_toolchain", "temper_cache"}) {
    std::set<std::string> values;
    for (const Json& file : files) values.insert(file["context"].value(name, ""));
    context[name] =
        name == "temper_cache" && values.size() > 1 ? "mixed" : join({values.begin(), values.end()}, "; ");
  }

  std::unordered_map<std::string, std::pair<Json, std::vector<const Json*>>> by_label;
  for (const Json& file : files) {
    for (const Json& workload : file["context"]["temper_workloads"]) {
      Json& described = by_label[workload["label"]].first = workload;
      described["device"] = file["context"]["temper_device"];
    }
    for (const Json& entry : file["benchmarks"]) {
      const std::string name = entry["run_name"];
      by_label[name.substr(0, name.find('/'))].second.push_back(&entry);
    }
  }
  Json& workloads = context["temper_workloads"] = Json::array();
  Json entries = Json::array();
  int64_t families = 0;
  for (const std::string& label : labels) {
    const auto& [workload, own] = by_label[label];
    if (!own.empty()) workloads.push_back(workload);
    for (const Json* entry : own) {
      if (entries.empty() || entries.back()["run_name"] != entry->at("run_name")) ++families;
      entries.emplace_back(*entry)["family_index"] = families - 1;
    }
  }
  return {{"context", context}, {"benchmarks", entries}};
}

std::string bench_file_text(const Json& file) { return json_text(file, 2) + "\n"; }

tuner::BenchRun stored_form(const Json& file) {
  tuner::BenchRun run = read_bench_file(MemoryFile(json_text(file)).path());
  const Json& context = file.at("context");
  std::erase_if(run.conditions,
                [&](const auto& known) { return !context.contains(std::string(own_prefix) + known.first); });
  for (tuner::BenchResult& result : run.results)
    std::erase_if(result.counters,
                  [](const auto& counter) { return counter.first.ends_with("_per_second"); });
  return run;
}

}  // namespace temper::bench
