#include "bench/report/knob_effects.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "measure/sampling/distributions.h"

namespace temper::bench {
namespace {

constexpr double false_effect_chance = 0.05;  // For all the knobs together.

// For each value of a knob, the trials that had it.
using KnobGroups = std::map<std::string, std::vector<size_t>>;

double mean_at(const std::vector<double>& residuals, const std::vector<size_t>& group) {
  double sum = 0;
  for (const size_t i : group) sum += residuals[i];
  return sum / std::ssize(group);
}

double sum_of_squares(const std::vector<double>& values) {
  return std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
}

// A one-way analysis of variance.
struct KnobFit {
  double chance = 1;     // Of so good a fit, if the knob did nothing.
  double explained = 0;  // The sum of squares, less what any grouping would get.
};

KnobFit fit_knob(const KnobGroups& groups, const std::vector<double>& residuals, double freedom) {
  const double used = static_cast<double>(groups.size()) - 1;
  if (freedom <= used) return {};
  double between = 0;
  for (const auto& [value, group] : groups)
    between += std::ssize(group) * std::pow(mean_at(residuals, group), 2);
  // Times that differ by less than a thousandth don't differ.
  const double noise = std::max((sum_of_squares(residuals) - between) / (freedom - used), 1e-6);
  return {measure::fisher_tail(used, freedom - used, between / used / noise), between - used * noise};
}

// Takes the knob's effect out of the residuals.
KnobEffect remove_effect(const std::string& knob, const KnobGroups& groups, std::vector<double>& residuals) {
  std::vector<std::pair<double, std::string>> means;
  for (const auto& [value, group] : groups) {
    means.emplace_back(mean_at(residuals, group), value);
    for (const size_t i : group) residuals[i] -= means.back().first;
  }
  const auto [best, worst] = std::ranges::minmax(means);
  return {.knob = knob, .factor = std::exp(worst.first - best.first), .best = best.second};
}

}  // namespace

// A search tries good values together, so a knob that does nothing can look good by its company. The knobs
// are therefore taken one at a time, the most certain first, and each is judged on what the others have left.
std::vector<KnobEffect> knob_effects(const std::vector<const measure::Trial*>& trials) {
  if (trials.size() < least_trials_for_effects) return {};
  std::map<std::string, KnobGroups> left;
  std::vector<double> residuals;
  for (const measure::Trial* trial : trials) {
    for (const auto& [knob, value] : trial->candidate.knobs)
      left[knob][value_text(value)].push_back(residuals.size());
    residuals.push_back(std::log(trial->outcome.score()));
  }
  std::erase_if(left, [](const auto& knob) { return knob.second.size() < 2; });
  const double mean = std::reduce(residuals.begin(), residuals.end()) / std::ssize(residuals);
  for (double& residual : residuals) residual -= mean;

  const double total = sum_of_squares(residuals);
  const double most_chance = false_effect_chance / static_cast<double>(std::max<size_t>(left.size(), 1));
  std::vector<KnobEffect> effects;
  for (double freedom = static_cast<double>(trials.size()) - 1; !left.empty();) {
    std::pair<KnobFit, std::string> best;
    for (const auto& [knob, groups] : left) {
      const KnobFit fit = fit_knob(groups, residuals, freedom);
      if (std::pair(fit.chance, -fit.explained) < std::pair(best.first.chance, -best.first.explained))
        best = {fit, knob};
    }
    if (best.first.chance > most_chance) break;
    const auto taken = left.extract(best.second);
    effects.push_back(remove_effect(taken.key(), taken.mapped(), residuals));
    effects.back().share = best.first.explained / total;
    freedom -= static_cast<double>(taken.mapped().size()) - 1;
  }
  for (const auto& [knob, groups] : left) effects.push_back({knob});
  std::ranges::stable_sort(effects, std::greater(), &KnobEffect::share);
  return effects;
}

}  // namespace temper::bench
