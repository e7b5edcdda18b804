// A TuneResult as text and as JSON.
#include <algorithm>

#include "core/columns.h"
#include "measure/timing/rate.h"
#include "schedules/dispatch/table/ranking_json.h"
#include "tuner/tune_result.h"

namespace temper::tuner {
namespace {

using Rows = std::vector<const ProblemResult*>;

std::string status_name(TuneStatus status) {
  constexpr std::array names{"untuned", "failed", "tuned", "unproven", "kept"};
  return names.at(static_cast<size_t>(status));
}

bool overrules_plevel(const ProblemResult& row) {
  return row.ranking && row.ranking->winner.candidate.impl != row.ranking->baseline.candidate.impl;
}

// Another run with the same budget would go on to it.
bool is_waiting(const ProblemResult& row) { return row.status == TuneStatus::untuned && !row.too_slow; }

std::string note_on(const ProblemResult& row) {
  if (row.status == TuneStatus::untuned && row.keeps_entry) return "untuned; the table keeps its entry";
  if (row.status == TuneStatus::unproven) return "default; no win was confirmed in time";
  if (row.status == TuneStatus::kept) return "kept from the table";
  if (!row.ranking) return status_name(row.status);
  if (overrules_plevel(row)) return "not the plevel choice";
  return row.ranking->winner.candidate == row.ranking->baseline.candidate ? "default" : "";
}

std::string remarks_on(const ProblemResult& row, const std::string& checked_against) {
  std::string text;
  if (row.status == TuneStatus::failed) text += fmt::format("{}: {}\n", row.name, row.error);
  if (row.too_slow) text += fmt::format("{}: its first trial needs a longer --budget\n", row.name);
  if (!row.remark.empty())
    text += fmt::format("{}: {}: {}\n", row.name, row.ranking->winner.candidate.impl, row.remark);
  if (!checked_against.empty()) {
    if (!row.default_error.empty())
      text += fmt::format("the default configuration failed: {}\n", row.default_error);
    if (row.ranking)
      text += fmt::format("best: {}\nchecked against {}\n", row.ranking->winner.candidate.knobs.text(),
                          checked_against);
    return text;
  }
  if (!row.default_error.empty())
    text += fmt::format("{}: the plevel choice, {}, is unsafe with no table: {}\n", row.name,
                        row.default_impl, row.default_error);
  if (overrules_plevel(row)) {
    text += fmt::format("{}: measurement disagrees with plevel: {} is {:.2f} times as fast as {}\n", row.name,
                        row.ranking->winner.candidate.impl, measure::speed_up(*row.ranking),
                        row.ranking->baseline.candidate.impl);
  }
  return text;
}

std::string rows_text(const Rows& rows, const std::string& checked_against) {
  Columns columns("lrrlrrrrl");
  columns.add({"workload", "count", "trials", "implementation", "default", "tuned", "speed-up", "rate", ""});
  const auto ratio = [](double before, double after) { return fmt::format("{:.2f}x", before / after); };
  double default_seconds = 0;
  double tuned_seconds = 0;
  std::string remarks;
  for (const ProblemResult* row : rows) {
    Names cells{row->name, std::to_string(row->count), std::to_string(row->trials)};
    if (row->ranking) {
      const double before = row->ranking->baseline.seconds.estimate;
      const double after = row->ranking->winner.seconds.estimate;
      cells.insert(cells.end(),
                   {row->ranking->winner.candidate.impl, format_seconds(before), format_seconds(after),
                    ratio(before, after), measure::format_rate({row->flops, row->bytes}, after)});
      default_seconds += static_cast<double>(row->count) * before;
      tuned_seconds += static_cast<double>(row->count) * after;
    }
    cells.resize(8, "-");
    cells.push_back(note_on(*row));
    columns.add(std::move(cells));
    remarks += remarks_on(*row, checked_against);
  }
  if (rows.size() > 1 && tuned_seconds > 0)
    columns.add({"total, by count", "", "", "", format_seconds(default_seconds),
                 format_seconds(tuned_seconds), ratio(default_seconds, tuned_seconds)});
  return columns.text() + "\n" + remarks;
}

// A table for each device, thread count and cache mode.
std::string tables_text(const TuneResult& result) {
  constexpr int64_t most_waiting_rows = 100;  // More are only counted.
  const bool lists_waiting =
      result.totals.unreached == 0 && std::ranges::count_if(result.problems, is_waiting) <= most_waiting_rows;
  Rows rows;
  for (const ProblemResult& row : result.problems) {
    if (lists_waiting || !is_waiting(row)) rows.push_back(&row);
  }
  const bool has_several_devices = std::ranges::any_of(
      rows, [&](const ProblemResult* row) { return row->device != rows.front()->device; });
  Names headings;
  std::map<std::string, Rows> groups;
  for (const ProblemResult* row : rows) {
    const std::string heading = (has_several_devices ? row->device + ", " : "") +
                                conditions_text(row->is_gpu, row->threads, row->cache);
    if (!groups.contains(heading)) headings.push_back(heading);
    groups[heading].push_back(row);
  }
  std::string text;
  for (const std::string& heading : headings) {
    if (headings.size() > 1) text += fmt::format("{}{}\n", text.empty() ? "" : "\n", heading);
    text += rows_text(groups[heading], result.checked_against);
  }
  return text;
}

Json row_json(const ProblemResult& row) {
  Json json{{"name", row.name},
            {"workload", row.workload},
            {"count", row.count},
            {"device", row.device},
            {"threads", row.threads},
            {"cache", row.cache},
            {"status", status_name(row.status)},
            {"trials", row.trials},
            {"finished", row.is_finished}};
  if (row.status == TuneStatus::failed) json["error"] = row.error;
  if (!row.remark.empty()) json["remark"] = row.remark;
  if (row.was_under_load) json["under_load"] = true;
  if (!row.default_error.empty()) json["plevel_choice_error"] = row.default_error;
  if (!row.ranking) return json;
  const double seconds = row.ranking->winner.seconds.estimate;
  to_json(json, *row.ranking);
  json["speedup"] = measure::speed_up(*row.ranking);
  json["gflops"] = row.flops / seconds / 1e9;
  json["gbytes_per_second"] = row.bytes / seconds / 1e9;
  json["overrules_plevel"] = overrules_plevel(row);
  return json;
}

// As JSON objects, the rows of a long suite would take more time and memory than its tuning, so this writes
// text.
std::string json_with_unreached(const Json& summary, const TuneResult& result) {
  std::string text = json_text(summary);
  text.back() = ',';
  text += R"("workloads":[)";
  const char* separator = "\n";
  for (const ProblemResult& row : result.problems)
    text += std::exchange(separator, ",\n") + json_text(row_json(row));
  for (const auto& [conditions, suite] : result.unreached) {
    Json shared = row_json(
        {.device = conditions.device.text(), .threads = conditions.threads, .cache = conditions.cache});
    for (const char* own : {"name", "workload", "count"}) shared.erase(own);
    const std::string rest = json_text(shared).substr(1);
    for (const SuiteItem& item : suite) {
      text += fmt::format(R"({}{{"name":{},"workload":{},"count":{},{})", std::exchange(separator, ",\n"),
                          json_text(item.label), json_text(item.workload.key()), item.count, rest);
    }
  }
  return text + "\n]}\n";
}

}  // namespace

TuneTotals& TuneTotals::operator+=(const TuneTotals& more) {
  trials += more.trials;
  failed_trials += more.failed_trials;
  resumed_trials += more.resumed_trials;
  races += more.races;
  thinking_seconds += more.thinking_seconds;
  unreached += more.unreached;
  return *this;
}

std::string conditions_text(bool is_gpu, int threads, const std::string& cache) {
  return fmt::format("{}{} cache", is_gpu ? "" : counted(threads, "thread") + ", ", cache);
}

std::string report_text(const TuneResult& result) {
  const std::vector<ProblemResult>& rows = result.problems;
  const TuneTotals& totals = result.totals;
  std::string text = tables_text(result);
  const auto ended_early = [](const ProblemResult& row) {
    return row.is_finished && !row.reached_trial_limit;
  };
  if (!result.is_cut_short && !rows.empty() && std::ranges::all_of(rows, ended_early))
    text += "the search ended early, since more trials are unlikely to gain anything\n";
  if (const auto loaded = std::ranges::count_if(rows, &ProblemResult::was_under_load); loaded > 0)
    text += fmt::format(
        "other programs disturbed the timing of {}: run the same command again on a quiet machine\n",
        counted(loaded, "workload"));
  if (const int64_t untuned = totals.unreached + std::ranges::count_if(rows, is_waiting); untuned > 0)
    text += fmt::format("{} untuned: run the same command again to go on, or give a longer --budget\n",
                        counted(untuned, "workload"));
  const Names written = result.table.empty() ? result.written : Names{result.table};
  return text + fmt::format("{} in {}, {} failed{}; wrote {}\n", counted(totals.trials, "trial"),
                            format_seconds(result.seconds), totals.failed_trials,
                            totals.resumed_trials > 0
                                ? fmt::format(", resumed from {} earlier", totals.resumed_trials)
                                : "",
                            written.empty() ? "nothing" : join(written, " and "));
}

std::string report_json(const TuneResult& result) {
  const TuneTotals& totals = result.totals;
  Json json = result.table.empty()
                  ? Json{{"written", result.written}, {"checked_against", result.checked_against}}
                  : Json{{"table", result.table}};
  json.update({{"seconds", result.seconds},
               {"thinking_seconds", totals.thinking_seconds},
               {"interrupted", result.is_cut_short},
               {"trials", totals.trials},
               {"failed_trials", totals.failed_trials},
               {"resumed_trials", totals.resumed_trials},
               {"unreached", totals.unreached}});
  if (totals.unreached > 0) return json_with_unreached(json, result);
  Json& rows = json["workloads"] = Json::array();
  for (const ProblemResult& row : result.problems) rows.push_back(row_json(row));
  return json_text(json, 2) + "\n";
}

}  // namespace temper::tuner
