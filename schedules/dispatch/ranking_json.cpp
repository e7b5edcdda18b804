#include "schedules/dispatch/ranking_json.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "core/error.h"

namespace temper {
namespace {

// To a tenth of a nanosecond, so that a table's lines stay short.
double to_nanoseconds(double seconds) { return std::max(1.0, std::round(seconds * 1e10)) / 10; }

double to_seconds(const Json& nanoseconds) {
  if (!nanoseconds.is_number() || nanoseconds <= 0)
    reject("a time is {}, but must be above 0", quote(nanoseconds.dump()));
  return nanoseconds.get<double>() / 1e9;
}

void write(Json& json, const Timed& timed) {
  json["impl"] = timed.candidate.impl;
  json["impl_version"] = timed.version;
  json["knobs"] = timed.candidate.knobs;
  json["time_ns"] = to_nanoseconds(timed.seconds.estimate);
  json["interval_ns"] = {to_nanoseconds(timed.seconds.low), to_nanoseconds(timed.seconds.high)};
}

Timed read(const Json& json) {
  const Json& interval = member(json, "interval_ns", "array");
  return {.candidate = json.get<Candidate>(),
          .version = member(json, "impl_version", "number").get<int>(),
          .seconds = {to_seconds(member(json, "time_ns", "number")), to_seconds(interval.at(0)),
                      to_seconds(interval.at(1))}};
}

}  // namespace

const Json& member(const Json& json, const char* name, std::string_view type) {
  if (!json.contains(name)) reject("it has no \"{}\"", name);
  if (json[name].type_name() != type)
    reject("\"{}\" is {}, but must be a JSON {}", name, quote(json[name].dump()), type);
  return json[name];
}

void to_json(Json& json, const Values& values) {
  json = Json::object();
  for (const auto& item : values)
    std::visit([&](const auto& value) { json[item.first] = value; }, item.second);
}

void from_json(const Json& json, Values& values) {
  for (const auto& [name, value] : json.get_ref<const Json::object_t&>()) {
    if (value.is_number_integer()) {
      values.set(name, value.get<int64_t>());
    } else if (value.is_boolean()) {
      values.set(name, value.get<bool>());
    } else if (value.is_string()) {
      values.set(name, value.get<std::string>());
    } else if (value.is_array()) {
      values.set(name, value.get<Integers>());
    } else {
      reject("knob {} is neither an integer nor a word", quote(name));
    }
  }
}

void to_json(Json& json, const Candidate& candidate) {
  json = {{"impl", candidate.impl}, {"knobs", candidate.knobs}};
}

void from_json(const Json& json, Candidate& candidate) {
  candidate = {member(json, "impl", "string").get<std::string>(),
               member(json, "knobs", "object").get<Knobs>()};
}

void to_json(Json& json, const Ranking& ranking) {
  write(json, ranking.winner);
  write(json["default"], ranking.baseline);
  if (ranking.own) write(json["own"], *ranking.own);
}

void from_json(const Json& json, Ranking& ranking) {
  ranking = {.winner = read(json), .baseline = read(member(json, "default", "object"))};
  if (json.contains("own")) ranking.own = read(member(json, "own", "object"));
}

}  // namespace temper
