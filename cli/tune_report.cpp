#include "cli/tune_report.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/output.h"

namespace temper::cli {
namespace {

using Kind = TaskResult::Kind;

std::string kind_name(Kind kind) {
  constexpr std::array names{"untuned", "failed", "tuned", "unproven", "kept"};
  return names.at(static_cast<size_t>(kind));
}

bool overrules_plevel(const TaskResult& result) {
  return result.ranking && result.ranking->winner.candidate.impl != result.ranking->baseline.candidate.impl;
}

std::string note_on(const Task& task, const TaskResult& result) {
  if (result.kind == Kind::untuned && task.incumbent && !result.incumbent_failed)
    return "untuned; the table keeps its entry";
  if (result.kind == Kind::unproven) return "default; no win was confirmed in time";
  if (result.kind == Kind::kept) return "kept from the table";
  if (!result.ranking) return kind_name(result.kind);
  if (overrules_plevel(result)) return "not the plevel choice";
  return result.ranking->winner.candidate == result.ranking->baseline.candidate ? "default" : "";
}

void print_rows(const TunePart& part) {
  Columns columns("lrrlrrrrl");
  columns.add({"workload", "count", "trials", "implementation", "default", "tuned", "speed-up", "rate", ""});
  double default_seconds = 0;
  double tuned_seconds = 0;
  for (size_t i = 0; i < part.tasks.size(); ++i) {
    const Task& task = part.tasks[i];
    const TaskResult& result = part.result.tasks[i];
    Names row{task.label, std::to_string(task.count), std::to_string(result.trials), "-", "-", "-", "-",
              "-",        note_on(task, result)};
    if (const auto& ranking = result.ranking) {
      const double seconds = ranking->winner.seconds.estimate;
      std::ranges::copy(
          Names{ranking->winner.candidate.impl, format_seconds(ranking->baseline.seconds.estimate),
                format_seconds(seconds), fmt::format("{:.2f}x", speed_up(*ranking)),
                format_rate(task.problem->cost(), seconds)},
          row.begin() + 3);
      default_seconds += static_cast<double>(task.count) * ranking->baseline.seconds.estimate;
      tuned_seconds += static_cast<double>(task.count) * seconds;
    }
    columns.add(std::move(row));
  }
  if (part.tasks.size() > 1 && tuned_seconds > 0) {
    columns.add({"total, by count", "", "", "", format_seconds(default_seconds),
                 format_seconds(tuned_seconds), fmt::format("{:.2f}x", default_seconds / tuned_seconds)});
  }
  columns.print();
}

void print_remarks(const Task& task, const TaskResult& result, const std::string& standard) {
  if (result.kind == Kind::failed) fmt::print("{}: {}\n", task.label, result.failure);
  if (result.too_slow) fmt::print("{}: its first trial needs a longer --budget\n", task.label);
  if (!standard.empty()) {
    if (result.failed_default)
      fmt::print("the default configuration failed: {}\n", result.failed_default->outcome.text());
    if (result.ranking)
      fmt::print("best: {}\nchecked against {}\n", result.ranking->winner.candidate.knobs.text(), standard);
    return;
  }
  if (const auto& trial = result.failed_default) {
    fmt::print("{}: the plevel choice, {}, is unsafe with no table: {}\n", task.label, trial->candidate.impl,
               trial->outcome.text());
  }
  if (result.ranking && overrules_plevel(result)) {
    fmt::print("{}: measurement disagrees with plevel: {} is {:.2f} times as fast as {}\n", task.label,
               result.ranking->winner.candidate.impl, speed_up(*result.ranking),
               result.ranking->baseline.candidate.impl);
  }
}

Progress totals_of(const TuneReport& report) {
  Progress totals;
  for (const TunePart& part : report.parts) {
    totals.trials += part.result.totals.trials;
    totals.failed += part.result.totals.failed;
    totals.resumed += part.result.totals.resumed;
    totals.thinking_seconds += part.result.totals.thinking_seconds;
  }
  return totals;
}

}  // namespace

std::string TunePart::conditions_text() const {
  return fmt::format("{}{} cache", scope.target.gpu ? "" : counted(scope.target.threads, "thread") + ", ",
                     scope.conditions.cache);
}

void print_tune_text(const TuneReport& report) {
  int64_t untuned = 0;
  bool is_finished = !report.interrupted;
  bool is_capped = false;
  for (const TunePart& part : report.parts) {
    if (report.parts.size() > 1)
      fmt::print("{}{}\n", &part == &report.parts.front() ? "" : "\n", part.conditions_text());
    print_rows(part);
    fmt::print("\n");
    for (size_t i = 0; i < part.tasks.size(); ++i)
      print_remarks(part.tasks[i], part.result.tasks[i], report.standard);
    is_finished = is_finished && std::ranges::all_of(part.result.tasks, &TaskResult::is_finished);
    is_capped = static_cast<double>(part.result.tasks.front().trials) >= part.tasks.front().most_trials;
    untuned += std::ranges::count_if(part.result.tasks, [](const TaskResult& result) {
      return result.kind == Kind::untuned && !result.too_slow;
    });
  }
  if (is_finished && !is_capped)
    fmt::print("the search ended early, since more trials are unlikely to gain anything\n");
  if (untuned > 0) {
    fmt::print("{} untuned: run the same command again to go on, or give a longer --budget\n",
               counted(untuned, "workload"));
  }
  const Progress totals = totals_of(report);
  fmt::print("{} in {}, {} failed{}; wrote {}\n", counted(totals.trials, "trial"),
             format_seconds(report.elapsed_seconds), totals.failed,
             totals.resumed > 0 ? fmt::format(", resumed from {} earlier", totals.resumed) : "",
             report.written.empty() ? "nothing" : join(report.written, " and "));
}

void print_tune_json(const TuneReport& report) {
  Json rows = Json::array();
  for (const TunePart& part : report.parts) {
    for (size_t i = 0; i < part.tasks.size(); ++i) {
      const Task& task = part.tasks[i];
      const TaskResult& result = part.result.tasks[i];
      Json row{{"name", task.label},
               {"workload", task.problem->key()},
               {"count", task.count},
               {"threads", part.scope.conditions.threads},
               {"cache", part.scope.conditions.cache},
               {"status", kind_name(result.kind)},
               {"trials", result.trials},
               {"finished", result.is_finished}};
      if (result.kind == Kind::failed) row["error"] = result.failure;
      if (result.failed_default) row["plevel_choice_error"] = result.failed_default->outcome.text();
      if (const auto& ranking = result.ranking) {
        to_json(row, *ranking);
        row["speedup"] = speed_up(*ranking);
        row["gflops"] = task.problem->cost().flops / ranking->winner.seconds.estimate / 1e9;
        row["gbytes_per_second"] = task.problem->cost().bytes / ranking->winner.seconds.estimate / 1e9;
        row["overrules_plevel"] = overrules_plevel(result);
      }
      rows.push_back(std::move(row));
    }
  }
  const Progress totals = totals_of(report);
  Json json = report.standard.empty()
                  ? Json{{"table", report.written.front()}}
                  : Json{{"written", report.written}, {"checked_against", report.standard}};
  json.update({{"seconds", report.elapsed_seconds},
               {"thinking_seconds", totals.thinking_seconds},
               {"interrupted", report.interrupted},
               {"trials", totals.trials},
               {"failed_trials", totals.failed},
               {"resumed_trials", totals.resumed},
               {"workloads", rows}});
  print_json(json);
}

}  // namespace temper::cli
