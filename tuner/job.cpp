#include "tuner/job.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"

namespace temper {

Job::Job(std::vector<Variant> variants, std::string_view search, uint64_t seed) {
  ensure(!variants.empty(), "a problem has a variant");
  for (Variant& variant : variants) {
    Arm& arm = arms_.emplace_back(Arm{.variant = std::move(variant), .best_seconds = HUGE_VAL});
    arm.search = make_search(search, arm.variant.space, seed);
    waiting_.push_back(arm.variant.default_candidate());
  }
}

std::optional<size_t> Job::arm_of(const Candidate& candidate) const {
  for (size_t i = 0; i < arms_.size(); ++i) {
    const Variant& variant = arms_[i].variant;
    if (variant.name == candidate.impl && !variant.space.violation(candidate.knobs)) return i;
  }
  return std::nullopt;
}

bool Job::admits(const Candidate& candidate) const { return arm_of(candidate).has_value(); }

const Variant& Job::variant_of(const Candidate& candidate) const {
  const auto arm =
      std::ranges::find_if(arms_, [&](const Arm& a) { return a.variant.name == candidate.impl; });
  ensure(arm != arms_.end(), "a candidate belongs to a variant");
  return arm->variant;
}

void Job::insist_on(const Candidate& candidate) {
  if (admits(candidate)) waiting_.push_back(candidate);
}

bool Job::is_surveying() {
  while (!waiting_.empty() && find(waiting_.front()) != nullptr) waiting_.pop_front();
  return !waiting_.empty();
}

std::optional<Candidate> Job::next() {
  if (is_surveying()) return waiting_.front();

  // A variant that is twice as slow as the best gets an eighth of the time. One that has only failed counts
  // as three times as slow.
  const double best = best_seconds();
  const double typical = spent_seconds() / static_cast<double>(trials_.size() + 1);
  const auto claim = [&](const Arm& arm) {
    if (arm.exhausted) return -1.0;
    const double closeness = std::isfinite(arm.best_seconds) ? best / arm.best_seconds : 1.0 / 3;
    return std::pow(closeness, 3) / (arm.spent_seconds + static_cast<double>(arm.pending) * typical + 1e-6);
  };
  while (true) {
    Arm& arm = *std::ranges::max_element(arms_, {}, claim);
    if (arm.exhausted) return std::nullopt;
    if (auto knobs = arm.search->propose()) {
      ++arm.pending;
      return Candidate{arm.variant.name, std::move(*knobs)};
    }
    arm.exhausted = true;
  }
}

int64_t Job::pending() const {
  int64_t count = 0;
  for (const Arm& arm : arms_) count += arm.pending;
  return count;
}

void Job::set_aside(const Candidate& candidate) {
  std::erase(waiting_, candidate);
  for (Arm& arm : arms_) arm.exhausted = arm.exhausted || arm.variant.name == candidate.impl;
}

bool Job::has_unmeasured_variant() const {
  return std::ranges::any_of(
      arms_, [&](const Arm& arm) { return find(arm.variant.default_candidate()) == nullptr; });
}

void Job::record(const Trial& trial) {
  const auto index = arm_of(trial.candidate);
  if (!index) return;
  const auto [position, is_new] = positions_.try_emplace(trial.candidate.text(), trials_.size());
  (is_new ? trials_.emplace_back() : trials_[position->second]) = trial;

  Arm& arm = arms_[*index];
  arm.spent_seconds += trial.elapsed_seconds;
  arm.pending = std::max<int64_t>(0, arm.pending - 1);
  arm.search->observe(trial.candidate.knobs,
                      trial.outcome.ok() ? std::optional(trial.outcome.seconds) : std::nullopt);
  if (!is_new) arm.best_seconds = HUGE_VAL;
  for (size_t i = is_new ? position->second : 0; i < trials_.size(); ++i) {
    if (trials_[i].outcome.ok() && trials_[i].candidate.impl == arm.variant.name) {
      arm.best_seconds = std::min(arm.best_seconds, trials_[i].outcome.seconds);
    }
  }
}

const Trial* Job::find(const Candidate& candidate) const {
  const auto found = positions_.find(candidate.text());
  return found == positions_.end() ? nullptr : &trials_[found->second];
}

std::vector<const Trial*> Job::ranked(Pool pool) const {
  std::vector<const Trial*> passed;
  for (const Trial& trial : trials_) {
    if (trial.outcome.ok() && (pool == Pool::all || !variant_of(trial.candidate).is_extern))
      passed.push_back(&trial);
  }
  std::ranges::stable_sort(passed, {}, [](const Trial* trial) { return trial->outcome.seconds; });
  return passed;
}

double Job::best_seconds() const {
  return std::ranges::min_element(arms_, {}, &Arm::best_seconds)->best_seconds;
}

double Job::spent_seconds() const {
  double seconds = 0;
  for (const Arm& arm : arms_) seconds += arm.spent_seconds;
  return seconds;
}

const Trial* Job::baseline(Pool pool) const {
  for (const Arm& arm : arms_) {
    if (pool == Pool::own && arm.variant.is_extern) continue;
    const Trial* trial = find(arm.variant.default_candidate());
    if (trial == nullptr || trial->outcome.ok()) return trial;
  }
  const std::vector<const Trial*> passed = ranked(pool);
  return passed.empty() ? nullptr : passed.front();
}

std::string Job::scope() const {
  double seconds = 0;
  for (const Trial& trial : trials_) seconds += trial.outcome.seconds;
  std::string text = fmt::format("{} summing to {} s", counted(std::ssize(trials_), "trial"), seconds);
  for (const Arm& arm : arms_)
    text += fmt::format("; {} of {}", arm.variant.default_candidate().text(), arm.variant.space.size());
  return text;
}

}  // namespace temper
