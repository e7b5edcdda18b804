#include "schedules/dispatch/table/ranking_json.h"

#include <algorithm>
#include <climits>
#include <cmath>

#include "core/error.h"

namespace temper::inline schedules {
namespace {

// To a tenth of a nanosecond, so that a table's lines stay short.
double to_nanoseconds(double seconds) { return std::max(1.0, std::round(seconds * 1e10)) / 10; }

// Over 30 years, and far from where arithmetic on times would overflow.
constexpr double max_nanoseconds = 1e18;

double to_seconds(const Json& nanoseconds) {
  const double seconds = nanoseconds.is_number() ? nanoseconds.get<double>() / 1e9 : 0;
  if (seconds <= 0 || nanoseconds > max_nanoseconds)
    reject("a time is {}, but must be above 0 and at most {} ns", quote(json_text(nanoseconds)),
           max_nanoseconds);
  return seconds;
}

// The library would cast a real number or a larger one, whatever became of it.
bool is_int64(const Json& json) {
  return json.is_number_integer() && (!json.is_number_unsigned() || json.get<uint64_t>() <= INT64_MAX);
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
          .version = int_member(json, "impl_version", INT_MIN),
          .seconds = {to_seconds(member(json, "time_ns", "number")), to_seconds(interval.at(0)),
                      to_seconds(interval.at(1))}};
}

}  // namespace

const Json& member(const Json& json, const char* name, std::string_view type) {
  if (!json.contains(name)) reject("it has no \"{}\"", name);
  if (json[name].type_name() != type)
    reject("\"{}\" is {}, but must be a JSON {}", name, quote(json_text(json[name])), type);
  return json[name];
}

int int_member(const Json& json, const char* name, int least) {
  const Json& number = member(json, name, "number");
  if (!is_int64(number) || number.get<int64_t>() < least || number.get<int64_t>() > INT_MAX)
    reject("{} is {}, but must be a whole number from {} to {}", name, quote(json_text(number)), least,
           INT_MAX);
  return number.get<int>();
}

void to_json(Json& json, const Values& values) {
  json = Json::object();
  for (const auto& item : values)
    std::visit([&](const auto& value) { json[item.first] = value; }, item.second);
}

void from_json(const Json& json, Values& values) {
  for (const auto& [name, value] : json.get_ref<const Json::object_t&>()) {
    if (is_int64(value)) {
      values.set(name, value.get<int64_t>());
    } else if (value.is_boolean()) {
      values.set(name, value.get<bool>());
    } else if (value.is_string()) {
      values.set(name, value.get<std::string>());
    } else if (value.is_array() && std::all_of(value.begin(), value.end(), is_int64)) {
      values.set(name, value.get<Integers>());
    } else {
      reject("knob {} is neither an integer nor a word: it is {}", quote(name), quote(json_text(value)));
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

}  // namespace temper::inline schedules
