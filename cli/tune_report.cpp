#include "cli/tune_report.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/print/output.h"

namespace temper::cli {
namespace {

using Kind = tuner::TaskResult::Kind;

constexpr const char* only_shown = "shown";

std::string kind_name(Kind kind) {
  constexpr std::array names{"untuned", "failed", "tuned", "unproven", "kept"};
  return names.at(static_cast<size_t>(kind));
}

bool overrules_plevel(const tuner::TaskResult& result) {
  return result.ranking && result.ranking->winner.candidate.impl != result.ranking->baseline.candidate.impl;
}

std::string note_on(const tuner::Task& task, const tuner::TaskResult& result) {
  if (result.kind == Kind::untuned && task.incumbent && !result.incumbent_failed)
    return "untuned; the table keeps its entry";
  if (result.kind == Kind::unproven) return "default; no win was confirmed in time";
  if (result.kind == Kind::kept) return "kept from the table";
  if (!result.ranking) return kind_name(result.kind);
  if (overrules_plevel(result)) return "not the plevel choice";
  return result.ranking->winner.candidate == result.ranking->baseline.candidate ? "default" : "";
}

std::string remarks_on(const tuner::Task& task, const tuner::TaskResult& result,
                       const std::string& standard) {
  std::string text;
  if (result.kind == Kind::failed) text += fmt::format("{}: {}\n", task.label, result.failure);
  if (result.too_slow) text += fmt::format("{}: its first trial needs a longer --budget\n", task.label);
  if (!result.remark.empty())
    text += fmt::format("{}: {}: {}\n", task.label, result.ranking->winner.candidate.impl, result.remark);
  if (!standard.empty()) {
    if (result.failed_default)
      text += fmt::format("the default configuration failed: {}\n", result.failed_default->outcome.text());
    if (result.ranking)
      text += fmt::format("best: {}\nchecked against {}\n", result.ranking->winner.candidate.knobs.text(),
                          standard);
    return text;
  }
  if (const auto& trial = result.failed_default) {
    text += fmt::format("{}: the plevel choice, {}, is unsafe with no table: {}\n", task.label,
                        trial->candidate.impl, trial->outcome.text());
  }
  if (result.ranking && overrules_plevel(result)) {
    text += fmt::format("{}: measurement disagrees with plevel: {} is {:.2f} times as fast as {}\n",
                        task.label, result.ranking->winner.candidate.impl, speed_up(*result.ranking),
                        result.ranking->baseline.candidate.impl);
  }
  return text;
}

Json describe_task(const TunePart& part, const tuner::Task& task, const tuner::TaskResult& result,
                   const std::string& standard) {
  const Conditions& conditions = part.scope.conditions;
  Json row{{"name", task.label},
           {"workload", task.problem->key()},
           {"count", task.count},
           {"device", conditions.device.text()},
           {"threads", conditions.threads},
           {"cache", conditions.cache},
           {"status", kind_name(result.kind)},
           {"trials", result.trials},
           {"finished", result.is_finished}};
  Json shown{{"conditions", part.conditions_text()},
             {"note", note_on(task, result)},
             {"remarks", remarks_on(task, result, standard)},
             {"waits", result.kind == Kind::untuned && !result.too_slow},
             {"is_capped", static_cast<double>(result.trials) >= task.most_trials}};
  if (result.kind == Kind::failed) row["error"] = result.failure;
  if (!result.remark.empty()) row["remark"] = result.remark;
  if (result.was_under_load) row["under_load"] = true;
  if (result.failed_default) row["plevel_choice_error"] = result.failed_default->outcome.text();
  if (const auto& ranking = result.ranking) {
    const Cost cost = task.problem->cost();
    const double seconds = ranking->winner.seconds.estimate;
    to_json(row, *ranking);
    row["speedup"] = speed_up(*ranking);
    row["gflops"] = cost.flops / seconds / 1e9;
    row["gbytes_per_second"] = cost.bytes / seconds / 1e9;
    row["overrules_plevel"] = overrules_plevel(result);
    shown.update({{"rate", format_rate(cost, seconds)},
                  {"default", ranking->baseline.seconds.estimate},
                  {"tuned", seconds}});
  }
  row[only_shown] = std::move(shown);
  return row;
}

void print_rows(const std::vector<const Json*>& rows) {
  Columns columns("lrrlrrrrl");
  columns.add({"workload", "count", "trials", "implementation", "default", "tuned", "speed-up", "rate", ""});
  const auto times = [](double before, double after) {
    return Names{format_seconds(before), format_seconds(after), fmt::format("{:.2f}x", before / after)};
  };
  double default_seconds = 0;
  double tuned_seconds = 0;
  for (const Json* row : rows) {
    const Json& shown = row->at(only_shown);
    Names cells{row->at("name"),
                row->at("count").dump(),
                row->at("trials").dump(),
                row->value("impl", "-"),
                "-",
                "-",
                "-",
                shown.value("rate", "-"),
                shown["note"]};
    if (shown.contains("tuned")) {
      std::ranges::copy(times(shown["default"], shown["tuned"]), cells.begin() + 4);
      const double count = row->at("count");
      default_seconds += count * shown["default"].get<double>();
      tuned_seconds += count * shown["tuned"].get<double>();
    }
    columns.add(std::move(cells));
  }
  if (rows.size() > 1 && tuned_seconds > 0) {
    Names cells = times(default_seconds, tuned_seconds);
    cells.insert(cells.begin(), {"total, by count", "", "", ""});
    columns.add(std::move(cells));
  }
  columns.print();
  fmt::print("\n");
  for (const Json* row : rows) fmt::print("{}", row->at(only_shown)["remarks"].get<std::string>());
}

// A table for each device, thread count and cache mode.
void print_parts(const Json& rows) {
  const bool has_several_devices =
      std::ranges::any_of(rows, [&](const Json& row) { return row["device"] != rows.front()["device"]; });
  Names headings;
  std::map<std::string, std::vector<const Json*>> parts;
  for (const Json& row : rows) {
    std::string heading = row[only_shown]["conditions"];
    if (has_several_devices) heading.insert(0, row["device"].get<std::string>() + ", ");
    if (!parts.contains(heading)) headings.push_back(heading);
    parts[heading].push_back(&row);
  }
  for (const std::string& heading : headings) {
    if (headings.size() > 1) fmt::print("{}{}\n", heading == headings.front() ? "" : "\n", heading);
    print_rows(parts[heading]);
  }
}

void print_tune_text(const Json& document) {
  const Json& rows = document["workloads"];
  const auto waits = [](const Json& row) { return row[only_shown]["waits"] == true; };
  Json::array_t listed(rows.begin(), rows.end());
  if (document["unreached"] > 0) std::erase_if(listed, waits);
  print_parts(listed);
  const auto ended_early = [](const Json& row) {
    return row["finished"] == true && row[only_shown]["is_capped"] == false;
  };
  if (document["interrupted"] == false && !rows.empty() && std::ranges::all_of(rows, ended_early))
    fmt::print("the search ended early, since more trials are unlikely to gain anything\n");
  if (const auto loaded =
          std::ranges::count_if(rows, [](const Json& row) { return row.contains("under_load"); })) {
    fmt::print("other programs disturbed the timing of {}: run the same command again on a quiet machine\n",
               counted(loaded, "workload"));
  }
  const int64_t untuned = document["unreached"].get<int64_t>() + std::ranges::count_if(rows, waits);
  if (untuned > 0) {
    fmt::print("{} untuned: run the same command again to go on, or give a longer --budget\n",
               counted(untuned, "workload"));
  }
  const Names written = document.contains("table") ? Names{document["table"].get<std::string>()}
                                                   : document["written"].get<Names>();
  const int64_t resumed = document["resumed_trials"];
  fmt::print("{} in {}, {} failed{}; wrote {}\n", counted(document["trials"], "trial"),
             format_seconds(document["seconds"]), document["failed_trials"].dump(),
             resumed > 0 ? fmt::format(", resumed from {} earlier", resumed) : "",
             written.empty() ? "nothing" : join(written, " and "));
}

// As objects, the rows of a long suite would take more time and memory than its tuning.
void print_json_with_unreached(Json document, const std::deque<TunePart>& parts) {
  const auto text_of = [](const Json& json) {
    return json.dump(-1, ' ', false, Json::error_handler_t::replace);
  };
  const Json rows = std::move(document["workloads"]);
  document.erase("workloads");
  std::string start = text_of(document);
  start.pop_back();
  fmt::print(R"({},"workloads":[)", start);
  const char* separator = "\n";
  for (const Json& row : rows) fmt::print("{}{}", std::exchange(separator, ",\n"), text_of(row));
  for (const TunePart& part : parts) {
    const Conditions& conditions = part.scope.conditions;
    const std::string rest = text_of({{"device", conditions.device.text()},
                                      {"threads", conditions.threads},
                                      {"cache", conditions.cache},
                                      {"status", kind_name(Kind::untuned)},
                                      {"trials", 0},
                                      {"finished", false}})
                                 .substr(1);
    for (const SuiteItem& item : part.unreached) {
      fmt::print(R"({}{{"name":{},"workload":{},"count":{},{})", std::exchange(separator, ",\n"),
                 text_of(item.label), text_of(item.workload.key()), item.count, rest);
    }
  }
  fmt::print("\n]}}\n");
}

}  // namespace

std::string TunePart::conditions_text() const {
  return fmt::format("{}{} cache", scope.target.gpu ? "" : counted(scope.target.threads, "thread") + ", ",
                     scope.conditions.cache);
}

Json describe_tuning(const TuneReport& report) {
  Json whole = report.standard.empty()
                   ? Json{{"table", report.written.front()}}
                   : Json{{"written", report.written}, {"checked_against", report.standard}};
  whole.update({{"seconds", report.elapsed_seconds},
                {"thinking_seconds", 0.0},
                {"interrupted", report.interrupted},
                {"trials", 0},
                {"failed_trials", 0},
                {"resumed_trials", 0},
                {"unreached", 0},
                {"workloads", Json::array()}});
  for (const TunePart& part : report.parts) {
    const tuner::Progress& totals = part.result.totals;
    Json own{{"thinking_seconds", totals.thinking_seconds},
             {"trials", totals.trials},
             {"failed_trials", totals.failed},
             {"resumed_trials", totals.resumed},
             {"unreached", part.unreached.size()},
             {"workloads", Json::array()}};
    for (size_t i = 0; i < part.tasks.size(); ++i)
      own["workloads"].push_back(describe_task(part, part.tasks[i], part.result.tasks[i], report.standard));
    add_tuning(whole, own);
  }
  return whole;
}

void add_tuning(Json& whole, const Json& part) {
  whole["thinking_seconds"] =
      whole["thinking_seconds"].get<double>() + part["thinking_seconds"].get<double>();
  for (const char* count : {"trials", "failed_trials", "resumed_trials", "unreached"})
    whole[count] = whole[count].get<int64_t>() + part[count].get<int64_t>();
  whole["workloads"].insert(whole["workloads"].end(), part["workloads"].begin(), part["workloads"].end());
}

void order_tuning(Json& document, const Suite& suite) {
  std::unordered_map<std::string, size_t> places;
  for (const SuiteItem& item : suite) places.emplace(item.label, places.size());
  std::ranges::stable_sort(document["workloads"].get_ref<Json::array_t&>(), {},
                           [&](const Json& row) { return places[row["name"]]; });
}

void print_tuning(Json document, bool as_json, const std::deque<TunePart>& parts) {
  if (!as_json) return print_tune_text(document);
  for (Json& row : document["workloads"]) row.erase(only_shown);
  document["unreached"] == 0 ? print_json(document) : print_json_with_unreached(std::move(document), parts);
}

}  // namespace temper::cli
