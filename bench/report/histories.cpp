// Each benchmark's times over the runs, with its steps.
#include <algorithm>

#include "bench/report/sections.h"

namespace temper::bench {
namespace {

// The latest of a benchmark. More would crowd its chart, and swell the page.
constexpr size_t most_history_points = 200;

using RunNumbers = std::map<const RunStamp*, size_t>;

Json history_row(const WorkloadEvidence& workload, const RunNumbers& numbers) {
  std::vector<HistoryPoint> points = workload.history;
  std::ranges::sort(points, {}, [&](const HistoryPoint& point) { return numbers.at(point.run); });
  if (points.size() > most_history_points) points.erase(points.begin(), points.end() - most_history_points);

  std::vector<TimedRun> times;
  Json runs = Json::array();
  Json seconds = Json::array();
  Json candidates = Json::array();  // Where each began.
  for (size_t i = 0; i < points.size(); ++i) {
    times.push_back(points[i].time);
    runs.push_back(numbers.at(points[i].run));
    seconds.push_back(figure(points[i].time.seconds));
    if (i == 0 || points[i].candidate != points[i - 1].candidate)
      candidates.push_back({i, *points[i].candidate});
  }
  const std::vector<Level> found = find_levels(times);
  Json levels = Json::array();
  for (size_t i = 0; i < found.size(); ++i) {
    levels.push_back(
        {{"begin", found[i].begin}, {"end", found[i].end}, {"seconds", figure(found[i].seconds)}});
    if (i > 0) levels.back()["step"] = figure(found[i].seconds / found[i - 1].seconds - 1);
  }
  Json row = workload.heading();
  row.update({{"runs", std::move(runs)},
              {"seconds", std::move(seconds)},
              {"candidates", std::move(candidates)},
              {"levels", std::move(levels)},
              {"off_level", figure(times.back().seconds / found.back().seconds - 1)}});
  return row;
}

}  // namespace

void add_histories(Json& json, const MachineEvidence& machine) {
  RunNumbers numbers;
  Json runs = Json::array();
  for (const RunStamp& run : machine.runs) {
    numbers[&run] = runs.size();
    runs.push_back({{"created", run.created}, {"commit", run.commit}, {"dirty", run.is_dirty}});
  }
  Json rows = Json::array();
  for (const auto& [id, workload] : machine.workloads) {
    if (!workload.history.empty()) rows.push_back(history_row(workload, numbers));
  }
  json["runs"] = std::move(runs);
  json["histories"] = std::move(rows);
}

}  // namespace temper::bench
