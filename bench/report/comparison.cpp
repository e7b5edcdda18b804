// The report's comparison of several files of results: matches their workloads, and gives each run's speed
// over the first's.
#include <algorithm>

#include "bench/report/sections.h"

namespace temper::bench {
namespace {

// One workload, with what each run chose for it. Null where a run lacks it.
using MatchedLine = std::vector<const tuner::BenchResult*>;

std::vector<const tuner::BenchResult*> choices_of(const tuner::BenchRun& run) {
  std::vector<const tuner::BenchResult*> choices;
  for (const WorkloadResults group : results_by_workload(run)) choices.push_back(&group.front());
  return choices;
}

// Workloads are matched by what they compute, whatever their labels, so long as every file says what that is.
// Equal labels pair off first, and then equal cache modes, for a suite that lists a workload more than once.
std::vector<MatchedLine> match_results(std::span<const NamedRun> runs) {
  const bool by_workload = std::ranges::none_of(runs, [](const NamedRun& named) {
    return std::ranges::count(named.run.results, "", &tuner::BenchResult::workload) > 0;
  });
  std::vector<MatchedLine> lines;
  std::vector<const tuner::BenchResult*> firsts;
  for (size_t column = 0; column < runs.size(); ++column) {
    std::vector<const tuner::BenchResult*> left = choices_of(runs[column].run);
    for (int strictness = 2; strictness >= 0; --strictness) {
      const auto identity = [&](const tuner::BenchResult& result) {
        return std::tuple(by_workload ? result.workload : result.label, strictness == 2 ? result.label : "",
                          strictness >= 1 ? result.cache : "");
      };
      std::multimap<decltype(identity({})), size_t> open;
      for (size_t i = 0; i < lines.size(); ++i) {
        if (lines[i][column] == nullptr) open.emplace(identity(*firsts[i]), i);
      }
      std::erase_if(left, [&](const tuner::BenchResult* result) {
        const auto [match, end] = open.equal_range(identity(*result));
        if (match == end) return false;
        lines[open.extract(match).mapped()][column] = result;
        return true;
      });
    }
    for (const tuner::BenchResult* result : left) {
      lines.emplace_back(runs.size())[column] = result;
      firsts.push_back(result);
    }
  }
  return lines;
}

bool is_timed(const tuner::BenchResult* result) { return result != nullptr && result->failure.empty(); }

// The first that says what the workload is, and how often it is called, or else just the first.
const tuner::BenchResult& representative_of(const MatchedLine& line) {
  return **std::ranges::min_element(line, {}, [](const tuner::BenchResult* result) {
    return result == nullptr ? 2 : result->workload.empty() ? 1 : 0;
  });
}

Json comparison_cell(const tuner::BenchResult* result, const tuner::BenchResult* base) {
  if (result == nullptr) return nullptr;
  Json cell{{"candidate", result->candidate}, {"failure", result->failure}};
  if (!is_timed(result)) return cell;
  const auto [low, high] = std::ranges::minmax(result->seconds);
  cell.update({{"seconds", figure(median_seconds(*result))}, {"low", figure(low)}, {"high", figure(high)}});
  if (!is_timed(base) || base == result) return cell;
  cell["speed"] = figure(*median_seconds(*base) / *median_seconds(*result));
  cell["overlaps"] = low <= std::ranges::max(base->seconds) && high >= std::ranges::min(base->seconds);
  return cell;
}

Json run_column(const NamedRun& named, size_t column, const std::vector<MatchedLine>& common) {
  GeometricMean speed;
  double total_seconds = 0;
  for (const MatchedLine& line : common) {
    const auto weight = static_cast<double>(representative_of(line).count);
    const double seconds = *median_seconds(*line[column]);
    speed.add(*median_seconds(*line.front()) / seconds, weight);
    total_seconds += weight * seconds;
  }
  const tuner::BenchRun& run = named.run;
  Json conditions = Json::object();
  if (!run.device.empty())
    conditions.update({{"device", run.device}, {"threads", std::to_string(run.threads)}});
  if (!run.commit.empty()) conditions["commit"] = run.commit + (run.is_dirty ? "-dirty" : "");
  if (!run.created.empty()) conditions["date"] = run.created;
  for (const auto& [name, value] : run.conditions) conditions[name] = value;
  return {{"name", named.name},
          {"workloads", results_by_workload(run).size()},
          {"speed", figure(speed.value())},
          {"total", common.empty() ? Json() : figure(total_seconds)},
          {"conditions", std::move(conditions)}};
}

}  // namespace

Json compare_runs(std::span<const NamedRun> runs) {
  std::vector<MatchedLine> common;
  Json rows = Json::array();
  for (const MatchedLine& line : match_results(runs)) {
    if (std::ranges::all_of(line, is_timed)) common.push_back(line);
    Json cells = Json::array();
    for (const tuner::BenchResult* result : line) cells.push_back(comparison_cell(result, line.front()));
    const tuner::BenchResult& named = representative_of(line);
    rows.push_back({{"label", named.label},
                    {"workload", named.workload},
                    {"count", named.count},
                    {"cells", std::move(cells)}});
  }
  Json columns = Json::array();
  for (size_t i = 0; i < runs.size(); ++i) columns.push_back(run_column(runs[i], i, common));
  return {{"runs", std::move(columns)}, {"common", common.size()}, {"rows", std::move(rows)}};
}

}  // namespace temper::bench
