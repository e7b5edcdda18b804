// The surrogate: a Gaussian process that learns which features matter.
//
// Two points covary through a rational quadratic kernel of their weighted distance, and linearly through
// their hints. A hint is a guess at the score from elsewhere. Its slope starts at what is believed, and is
// inferred with the rest, so a hint that misleads loses its say.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace temper::tuner {

struct Description {
  std::vector<float> features;  // Two that differ by 1 or more are simply different.
  std::vector<float> hints;
};

struct Example {
  Description description;
  std::optional<double> score;  // From 0 to 1. Without one, it has failed or is still being tried.
  bool failed = false;
};

struct Prediction {
  double mean;
  double deviation;  // Of the true score, without the noise of measuring it.
  double success;    // The chance that it runs.
};

// How much score a unit of a hint is believed to bring.
struct Slope {
  double mean;
  double deviation;
};

// What is believed of the space as a whole. It is carried from one process to the next.
struct Hyperparameters {
  Hyperparameters() = default;
  Hyperparameters(std::span<const double> feature_weights, std::vector<Slope> hint_slopes);

  // The logarithm of a scale.
  struct Learnt {
    double expected;  // Before any example.
    double deviation;
    double value = expected;
    double step = 0;  // The latest change.
  };

  std::vector<Learnt> learnt;  // Each feature's weight, then the amplitude and the noise.
  std::vector<Slope> slopes;
};

class GaussianProcess {
 public:
  // At least one example has a score. The hyperparameters are moved a little towards the most probable.
  GaussianProcess(std::vector<Example> examples, Hyperparameters& hyperparameters);
  GaussianProcess(const GaussianProcess&) = delete;
  GaussianProcess& operator=(const GaussianProcess&) = delete;
  ~GaussianProcess();

  std::vector<Prediction> predict(std::span<const Description> points) const;

 private:
  class Fit;  // Keeps Eigen, which is slow to compile, to one file.
  std::unique_ptr<Fit> fit_;
};

}  // namespace temper::tuner
