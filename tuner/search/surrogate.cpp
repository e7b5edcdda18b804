#include "tuner/search/surrogate.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace temper::tuner {
namespace {

// The cost of a fit is the cube of this.
constexpr size_t most_examples = 128;
constexpr double unclipped_share = 0.82;
constexpr Slope odd_size_slope{-0.085, 0.16};
constexpr double prior_doubt = 0.5;

// Past the limit: the fastest, and an even spread of the rest.
std::vector<Example> examples_of(const SpaceModel& model, std::span<const Tried> ranked) {
  const double best = *ranked.front().seconds;
  // How slow the slowest are is of no interest, and their cliffs would make the whole space seem rough.
  const Tried& slow = ranked[static_cast<size_t>(unclipped_share * static_cast<double>(ranked.size()))];
  const double floor =
      slow.seconds && ranked.size() > 8 && model.priors.empty() ? score_of(*slow.seconds, best) : 0;
  constexpr size_t half = most_examples / 2;
  std::vector<Example> examples(std::min(ranked.size(), most_examples));
  for (size_t i = 0; i < examples.size(); ++i) {
    const Tried& tried =
        ranked[i < half ? i : half + (i - half) * (ranked.size() - half) / (examples.size() - half)];
    examples[i] = {.description = model.describe(tried.places),
                   .failed = !tried.seconds && !tried.is_pending};
    if (tried.seconds) examples[i].score = std::max(floor, score_of(*tried.seconds, best));
  }
  return examples;
}

}  // namespace

// The hints: sizes that are not powers of two are believed to cost a little, unless priors know better; the
// priors' mean is believed to be the score; and each prior may turn out to deserve more or less than its
// share of that.
SpaceModel::SpaceModel(const Grid& grid, const std::vector<Record>& records) : features(grid.space()) {
  std::vector<double> weights = features.weights();
  std::vector<Slope> slopes{records.empty() ? odd_size_slope : Slope{0, 0.01}};
  const auto count = static_cast<double>(records.size());
  for (const Record& record : records) {
    priors.emplace_back(grid, record);
    weights.push_back(1 / count);
    slopes.push_back({0, prior_doubt / std::sqrt(count)});
  }
  if (!priors.empty()) slopes.push_back({1, prior_doubt});
  hyperparameters = {weights, std::move(slopes)};
}

float SpaceModel::mean_prior(const Places& places) const {
  float sum = 0;
  for (const Prior& prior : priors) sum += prior.score(places);
  return sum / static_cast<float>(priors.size());
}

Description SpaceModel::describe(const Places& places) const {
  Description description{features.of(places), {features.odd_sizes(places)}};
  float sum = 0;
  for (const Prior& prior : priors)
    sum += description.features.emplace_back(description.hints.emplace_back(prior.score(places)));
  if (!priors.empty()) description.hints.push_back(sum / static_cast<float>(priors.size()));
  return description;
}

Surrogate::Surrogate(SpaceModel& model, std::span<const Tried> ranked)
    : model_(model), process_(examples_of(model, ranked), model.hyperparameters) {
  std::vector<Places> fastest;
  for (const Tried& tried : ranked.first(std::min<size_t>(ranked.size(), 5))) {
    if (tried.seconds) fastest.push_back(tried.places);
  }
  best_ = std::ranges::max(predict(fastest), {}, &Prediction::mean).mean;
}

std::vector<Prediction> Surrogate::predict(std::span<const Places> points) const {
  std::vector<Description> descriptions(points.size());
  std::ranges::transform(points, descriptions.begin(),
                         [&](const Places& places) { return model_.describe(places); });
  return process_.predict(descriptions);
}

double expected_improvement(const Prediction& prediction, double best, double exploration) {
  const double deviation = prediction.deviation * exploration;
  const double z = (prediction.mean - best) / deviation;
  const double density = std::exp(-z * z / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  const double gain =
      prediction.success * deviation * (z * std::erfc(-z / std::numbers::sqrt2) / 2 + density);
  return gain > 0 ? gain : 0;
}

}  // namespace temper::tuner
