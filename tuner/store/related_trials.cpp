#include "tuner/store/related_trials.h"

#include <algorithm>

namespace temper::tuner {
namespace {

constexpr size_t most_problems = 8;
constexpr size_t most_settings_read = 12;
constexpr size_t most_records = 4;
constexpr size_t least_trials = 6;  // Fewer say too little of the knobs.
constexpr int64_t most_trials = 300;

// On the scale of shapes, where 1 is a size doubled.
float distance_between(const Conditions& left, const Conditions& right) {
  return (left.device == right.device ? 0.0F : 1.0F) + (left.threads == right.threads ? 0.0F : 1.5F) +
         (left.cache == right.cache ? 0.0F : 1.0F);
}

}  // namespace

void RelatedTrials::add(const std::string& problem, const StoredContext& context) {
  const auto [known, is_new] = contexts_.try_emplace(problem);
  if (is_new) index_.add(problem);
  known->second.try_emplace(context.id, distance_between(context.conditions, store_.context().conditions));
}

void RelatedTrials::note(const std::string& problem) { add(problem, store_.context()); }

void RelatedTrials::read_once() {
  if (std::exchange(is_read_, true)) return;
  for (const StoredContext& context : store_.contexts()) {
    for (const std::string& problem : store_.problems(context.id)) add(problem, context);
  }
}

std::vector<Record> RelatedTrials::records(const std::string& problem, const std::string& impl) {
  read_once();
  std::vector<std::tuple<float, int64_t, std::string>> settings;  // Of equals, the later context is first.
  for (const Near& near : index_.nearest(problem, most_problems)) {
    for (const auto& [context, distance] : contexts_.at(near.key)) {
      if (context != store_.context().id || near.key != problem)
        settings.emplace_back(near.distance + distance, -context, near.key);
    }
  }
  std::ranges::sort(settings);
  settings.resize(std::min(settings.size(), most_settings_read));

  std::vector<Record> records;
  for (const auto& [distance, negated_context, key] : settings) {
    const std::vector<measure::Trial> trials =
        store_.fastest_trials(-negated_context, key, impl, most_trials);
    if (trials.size() < least_trials || !trials.front().outcome.ok()) continue;
    Record& record = records.emplace_back();
    for (const measure::Trial& trial : trials)
      record.push_back({trial.candidate.knobs, trial.outcome.score_if_ok()});
    if (records.size() == most_records) break;
  }
  return records;
}

}  // namespace temper::tuner
