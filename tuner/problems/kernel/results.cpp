#include "tuner/problems/kernel/results.h"

#include "tuner/problems/kernel/file/fields.h"
#include "tuner/problems/kernel/points.h"

namespace temper::tuner::t1 {
namespace {

const char* invalidity_of(const measure::Outcome& outcome) {
  switch (outcome.status) {
    case measure::Status::ok:
      return "correct";
    case measure::Status::wrong:
      return "correctness";
    case measure::Status::timed_out:
      return "timeout";
    case measure::Status::crashed:
      return outcome.detail.starts_with("in the compiler") ? "compile" : "runtime";
    case measure::Status::rejected:
    case measure::Status::pruned:
      break;
  }
  return "compile";
}

Json configuration_of(const KernelFile& file, const Knobs& point) {
  Json json = Json::object();
  for (const auto& [name, value] : bindings_of(file, {}, point)) {
    if (!point.has(name)) continue;
    json[name] =
        std::holds_alternative<std::string>(value.held) ? Json(value.text()) : parse_json(value.text());
  }
  return json;
}

Json result_of(const KernelFile& file, const measure::Trial& trial) {
  const measure::Outcome& outcome = trial.outcome;
  const double milliseconds = 1e3 * outcome.seconds;
  Json result{{"configuration", configuration_of(file, trial.candidate.knobs)},
              {"times", {{"runtimes", outcome.ok() ? Json::array({milliseconds}) : Json::array()}}},
              {"invalidity", invalidity_of(outcome)},
              {"correctness", outcome.ok() ? 1 : 0},
              {"objectives", Json::array({"time"})}};
  result["measurements"].push_back(outcome.ok()
                                       ? Json{{"name", "time"}, {"value", milliseconds}, {"unit", "ms"}}
                                       : Json{{"name", "error"}, {"value", outcome.text()}, {"unit", ""}});
  return result;
}

}  // namespace

std::string results_text(const KernelFile& file, std::span<const measure::Trial> trials,
                         const std::optional<Ranking>& ranking, const std::string& device) {
  Json json{
      {"schema_version", "1.0.0"},
      {"metadata",
       {{"timeunit", "milliseconds"}, {"autotuner", "temper"}, {"kernel", file.name}, {"device", device}}},
      {"results", Json::array()}};
  const auto timed = [&](const Timed& one) -> Json {
    return {{"configuration", configuration_of(file, one.candidate.knobs)},
            {"time", 1e3 * one.seconds.estimate}};
  };
  if (ranking)
    json["metadata"].update({{"winner", timed(ranking->winner)}, {"default", timed(ranking->baseline)}});
  for (const measure::Trial& trial : trials) json["results"].push_back(result_of(file, trial));
  return json_text(json, 1) + "\n";
}

std::string header_text(const KernelFile& file, const Knobs& winner, const std::string& device) {
  return fmt::format("// {}, as temper tuned it for {}.\n#pragma once\n\n{}", file.name, printable(device),
                     defines_of(file, winner));
}

}  // namespace temper::tuner::t1
