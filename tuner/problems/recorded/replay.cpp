#include "tuner/problems/recorded/replay.h"

#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"
#include "core/columns.h"
#include "core/error.h"
#include "core/json.h"

namespace temper::tuner {
namespace {

std::vector<Record> read_priors(const Names& files, const Space& space) {
  std::vector<Record> priors;
  for (const std::string& file : files) {
    const Knobs& point = priors.emplace_back(read_record(file)).front().point;
    if (std::ranges::none_of(space.knobs, [&](const Knob& knob) { return point.has(knob.name); }))
      reject("--prior {} has none of the space's knobs: {}", file, join(names_of(space.knobs)));
  }
  return priors;
}

// The rows that it tried, in order: that many, or all. A row's time is revealed only when it is tried.
std::vector<size_t> replay(const Record& record, const RecordedSpace& space, const SearchOptions& options,
                           size_t trials) {
  const std::unique_ptr<Search> search = make_search(space.space(), options);
  std::vector<size_t> rows;
  while (rows.size() < trials) {
    const std::optional<Knobs> point = search->propose(Effort::full);
    if (!point) break;
    search->observe(record[rows.emplace_back(space.row_of(*point).value())]);
  }
  return rows;
}

// The record's best time over the best among those rows, or 0 if they all failed.
double replay_score(const Record& record, std::span<const size_t> rows) {
  double optimum = HUGE_VAL;
  double found = HUGE_VAL;
  for (const Observation& row : record) optimum = std::min(optimum, row.seconds.value_or(HUGE_VAL));
  for (const size_t row : rows) found = std::min(found, record[row].seconds.value_or(HUGE_VAL));
  return optimum / found;
}

double mean_score(const Record& record, const ReplayResult::Runs& runs, size_t trials) {
  double sum = 0;
  for (const std::vector<size_t>& rows : runs)
    sum += replay_score(record, std::span(rows).first(std::min(trials, rows.size())));
  return sum / static_cast<double>(runs.size());
}

}  // namespace

ReplayResult replay_space(const ReplayRequest& request, const ProgressCallback& progress) {
  if (request.space.empty()) reject("give a recorded space: a CSV with a column for each knob, and time_ms");
  ReplayResult result{request.search + (request.priors.empty() ? "" : " with prior"),
                      read_record(request.space)};
  const auto space =
      rejecting_at(request.space, [&] { return std::make_unique<RecordedSpace>(result.record); });
  const std::vector<Record> priors = read_priors(request.priors, space->space());
  for (int64_t repeat = 0; repeat < request.repeats; ++repeat) {
    progress.status(static_cast<double>(repeat) / static_cast<double>(request.repeats),
                    fmt::format("repeat {}", repeat + 1));
    const uint64_t seed = random_bits(request.seed, repeat);
    result.runs.push_back(replay(
        result.record, *space, {request.search, seed, [&] { return std::vector(priors); }}, request.trials));
    result.random_runs.push_back(replay(result.record, *space, {"random", seed}, request.trials));
  }
  return result;
}

std::string report_text(const ReplayResult& result) {
  const size_t trials = result.runs.front().size();
  Columns columns("rrr");
  columns.add({"trials", result.search, "random"});
  for (const size_t step : std::initializer_list<size_t>{10, 25, 50, 100, 200, 500, 1000, SIZE_MAX}) {
    const size_t count = std::min(step, trials);
    columns.add({std::to_string(count), fmt::format("{:.3f}", mean_score(result.record, result.runs, count)),
                 fmt::format("{:.3f}", mean_score(result.record, result.random_runs, count))});
    if (count == trials) break;
  }
  return fmt::format("{}\noptimum / best found, as a mean of {} on {}\n", columns.text(),
                     counted(std::ssize(result.runs), "repeat"), counted(std::ssize(result.record), "row"));
}

std::string report_json(const ReplayResult& result) {
  const Json json{{"score", mean_score(result.record, result.runs, SIZE_MAX)},
                  {"random_score", mean_score(result.record, result.random_runs, SIZE_MAX)},
                  {"runs", result.runs}};
  return json_text(json) + "\n";
}

}  // namespace temper::tuner
