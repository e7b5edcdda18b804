#include "tuner/tasks/task_search.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "measure/runner.h"

namespace temper::tuner {
namespace {

// A search is over when 500 more trials like its next would not save 1%.
constexpr double least_gain = 2e-5;

}  // namespace

TaskSearch::TaskSearch(std::vector<measure::Variant> variants,
                       FunctionRef<SearchOptions(const measure::Variant&)> search_for) {
  ensure(!variants.empty(), "a problem has a variant");
  for (measure::Variant& variant : variants) {
    ImplementationSearch& impl = implementations_.emplace_back(
        ImplementationSearch{.variant = std::move(variant), .best_seconds = HUGE_VAL});
    impl.search = make_search(impl.variant.space, search_for(impl.variant));
    waiting_.push_back(impl.variant.default_candidate());
  }
}

std::optional<size_t> TaskSearch::index_of(const Candidate& candidate) const {
  for (size_t i = 0; i < implementations_.size(); ++i) {
    const measure::Variant& variant = implementations_[i].variant;
    if (variant.name == candidate.impl && !variant.space.violation(candidate.knobs)) return i;
  }
  return std::nullopt;
}

bool TaskSearch::admits(const Candidate& candidate) const { return index_of(candidate).has_value(); }

const measure::Variant& TaskSearch::variant_of(const Candidate& candidate) const {
  const auto impl = std::ranges::find_if(
      implementations_, [&](const ImplementationSearch& a) { return a.variant.name == candidate.impl; });
  ensure(impl != implementations_.end(), "a candidate belongs to a variant");
  return impl->variant;
}

void TaskSearch::try_early(const Candidate& candidate) {
  if (admits(candidate)) waiting_.push_back(candidate);
}

bool TaskSearch::is_surveying() {
  while (!waiting_.empty() && find(waiting_.front()) != nullptr) waiting_.pop_front();
  return !waiting_.empty();
}

// The best of n blind trials improves by about 1/n^2 with one more. A variant that is twice as slow as the
// best has its gain cut to a sixteenth, and one that has only failed counts as three times as slow.
double TaskSearch::gain(const ImplementationSearch& impl) const {
  const auto tried = static_cast<double>(impl.trials + impl.pending + 1);
  const double closeness = std::isfinite(impl.best_seconds) ? best_seconds() / impl.best_seconds : 1.0 / 3;
  return std::pow(closeness, 4) * impl.search->expected_gain().value_or(1 / (tried * tried));
}

double TaskSearch::gain_a_second(const ImplementationSearch& impl) const {
  if (impl.exhausted) return -1;
  return gain(impl) / (impl.spent_seconds / static_cast<double>(std::max<int64_t>(impl.trials, 1)) +
                       measure::slice_seconds);
}

double TaskSearch::gain_a_second() const {
  double most = 0;
  for (const ImplementationSearch& impl : implementations_) most = std::max(most, gain_a_second(impl));
  return most;
}

std::optional<Candidate> TaskSearch::next(Effort effort) {
  if (is_surveying()) return waiting_.front();
  while (true) {
    ImplementationSearch& impl = *std::ranges::max_element(
        implementations_, {}, [&](const ImplementationSearch& a) { return gain_a_second(a); });
    if (impl.exhausted) return std::nullopt;
    const bool is_settled = impl.search->expected_gain() && gain(impl) < least_gain &&
                            impl.trials > 2 * std::ssize(impl.variant.space.knobs);
    if (auto knobs = is_settled ? std::nullopt : impl.search->propose(effort)) {
      ++impl.pending;
      return Candidate{impl.variant.name, std::move(*knobs)};
    }
    impl.exhausted = true;
  }
}

void TaskSearch::set_aside(const Candidate& candidate) {
  std::erase(waiting_, candidate);
  for (ImplementationSearch& impl : implementations_)
    impl.exhausted = impl.exhausted || impl.variant.name == candidate.impl;
}

bool TaskSearch::has_unmeasured_variant() const {
  return std::ranges::any_of(implementations_, [&](const ImplementationSearch& impl) {
    return find(impl.variant.default_candidate()) == nullptr;
  });
}

void TaskSearch::record(const measure::Trial& trial) {
  const auto index = index_of(trial.candidate);
  if (!index) return;
  const auto [position, is_new] = positions_.try_emplace(trial.candidate.text(), trials_.size());
  (is_new ? trials_.emplace_back() : trials_[position->second]) = trial;

  ImplementationSearch& impl = implementations_[*index];
  impl.spent_seconds += trial.elapsed_seconds;
  impl.pending = std::max<int64_t>(0, impl.pending - 1);
  ++impl.trials;
  impl.search->observe({trial.candidate.knobs, trial.outcome.score_if_ok()});
  if (!is_new) impl.best_seconds = HUGE_VAL;
  for (size_t i = is_new ? position->second : 0; i < trials_.size(); ++i) {
    if (trials_[i].outcome.ok() && trials_[i].candidate.impl == impl.variant.name) {
      impl.best_seconds = std::min(impl.best_seconds, trials_[i].outcome.score());
    }
  }
}

const measure::Trial* TaskSearch::find(const Candidate& candidate) const {
  const auto found = positions_.find(candidate.text());
  return found == positions_.end() ? nullptr : &trials_[found->second];
}

std::vector<const measure::Trial*> TaskSearch::ranked(Among among) const {
  std::vector<const measure::Trial*> passed;
  for (const measure::Trial& trial : trials_) {
    if (trial.outcome.ok() && (among == Among::all || !variant_of(trial.candidate).is_extern))
      passed.push_back(&trial);
  }
  std::ranges::stable_sort(passed, {}, [](const measure::Trial* trial) { return trial->outcome.score(); });
  return passed;
}

double TaskSearch::best_seconds() const {
  return std::ranges::min_element(implementations_, {}, &ImplementationSearch::best_seconds)->best_seconds;
}

double TaskSearch::spent_seconds() const {
  double seconds = 0;
  for (const ImplementationSearch& impl : implementations_) seconds += impl.spent_seconds;
  return seconds;
}

const measure::Trial* TaskSearch::baseline(Among among) const {
  for (const ImplementationSearch& impl : implementations_) {
    if (among == Among::own && impl.variant.is_extern) continue;
    const measure::Trial* trial = find(impl.variant.default_candidate());
    if (trial == nullptr || trial->outcome.ok()) return trial;
  }
  const std::vector<const measure::Trial*> passed = ranked(among);
  return passed.empty() ? nullptr : passed.front();
}

std::string TaskSearch::fingerprint() const {
  double seconds = 0;
  for (const measure::Trial& trial : trials_) seconds += trial.outcome.seconds;
  std::string text = fmt::format("{} summing to {} s", counted(std::ssize(trials_), "trial"), seconds);
  for (const ImplementationSearch& impl : implementations_)
    text += fmt::format("; {} of {}", impl.variant.default_candidate().text(), impl.variant.space.size());
  return text;
}

}  // namespace temper::tuner
