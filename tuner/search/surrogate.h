// The surrogate model, which predicts the scores of untried points from the trials so far and the priors.
#pragma once

#include "tuner/search/features.h"
#include "tuner/search/gaussian_process.h"
#include "tuner/search/prior.h"

namespace temper::tuner {

struct Tried {
  Places places;
  std::optional<double> seconds;
  bool is_pending = false;  // Without a time, it has failed unless it is this.
};

// What a surrogate starts from, and what it passes on to the next.
struct SpaceModel {
  SpaceModel(const Grid& grid, const std::vector<Record>& records);

  Description describe(const Places& places) const;
  float mean_prior(const Places& places) const;

  Features features;
  std::vector<Prior> priors;
  Hyperparameters hyperparameters;
};

class Surrogate {
 public:
  // The trials are fastest first, and the first has a time.
  Surrogate(SpaceModel& model, std::span<const Tried> ranked);

  std::vector<Prediction> predict(std::span<const Places> points) const;

  // The score to improve on. It is the model's, since the fastest trial is partly the luckiest.
  double best() const { return best_; }

 private:
  const SpaceModel& model_;
  GaussianProcess process_;
  double best_;
};

// An `exploration` above 1 overstates the uncertainty, which a model of a rugged space understates.
double expected_improvement(const Prediction& prediction, double best, double exploration);

}  // namespace temper::tuner
