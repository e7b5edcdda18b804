#include "tuner/search/gaussian_process.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>

namespace temper::tuner {
namespace {

using Matrix = Eigen::MatrixXf;
using Array = Eigen::ArrayXXf;
using Vector = Eigen::VectorXf;
using Eigen::Index;

constexpr int learning_steps = 2;
constexpr float rounding_noise = 1e-4F;  // Keeps the covariance positive definite in f32.

// A row for each point.
struct Points {
  Matrix features;
  Matrix hints;

  explicit Points(std::span<const Description> points) {
    for (auto [matrix, part] :
         {std::pair(&features, &Description::features), {&hints, &Description::hints}}) {
      matrix->resize(std::ssize(points), std::ssize(points.front().*part));
      for (Index row = 0; row < matrix->rows(); ++row)
        std::ranges::copy(points[row].*part, matrix->row(row).begin());
    }
  }
};

// The kernel is this to the fourth power.
Array nearness(const Array& squared_distances) { return (1 + 0.3F * squared_distances).inverse(); }

// Follows only the slope's sign, with a step that grows while that holds (Riedmiller and Braun's Rprop).
void climb(Hyperparameters::Learnt& learnt, double likelihood_slope) {
  const double slope =
      likelihood_slope - (learnt.value - learnt.expected) / (learnt.deviation * learnt.deviation);
  const double size = std::abs(learnt.step) * (slope * learnt.step > 0 ? 1.4 : 0.5);
  learnt.step = std::copysign(std::clamp(size, 0.08, 0.6), slope);
  learnt.value += learnt.step;
}

}  // namespace

Hyperparameters::Hyperparameters(std::span<const double> feature_weights, std::vector<Slope> hint_slopes)
    : slopes(std::move(hint_slopes)) {
  for (const double weight : feature_weights)
    learnt.push_back({.expected = std::log(weight), .deviation = 0.9});
  learnt.push_back({.expected = 0, .deviation = 0.7});
  learnt.push_back({.expected = std::log(0.015), .deviation = 1.5});
}

class GaussianProcess::Fit {
 public:
  // The points that have scores come first.
  Fit(Points points, const Vector& scores, Vector failures, Hyperparameters& hyperparameters)
      : points_(std::move(points)), failures_(std::move(failures)) {
    const Vector residuals = standardise(scores, hyperparameters.slopes);
    for (int step = 0; step < learning_steps && scores.size() > 2; ++step) learn(residuals, hyperparameters);
    take(hyperparameters);
    const Index all = failures_.size();
    factorise(nearness(distances(points_, all, all)));

    // A point with no score is taken to have just what the others predict: it leaves the mean alone, but its
    // surroundings are no longer unexplored.
    whitened_ = Vector::Zero(all);
    whitened_.head(scores.size()) = residuals;
    factor_.matrixL().solveInPlace(whitened_);
    whitened_.tail(all - scores.size()).setZero();
    factor_.matrixL().solveInPlace(failures_);
  }

  std::vector<Prediction> predict(const Points& points) const {
    const Index count = points.features.rows();
    const Matrix linear = linear_terms(points);
    Matrix reach = covariance(linear, nearness(distances(points, count, whitened_.size())));
    factor_.matrixU().solveInPlace<Eigen::OnTheRight>(reach);
    const Vector mean = reach * whitened_ * scale_ + points.hints * slopes_;
    const Vector variance = linear.rowwise().squaredNorm() - reach.rowwise().squaredNorm();
    const Vector failure = reach * failures_;
    std::vector<Prediction> predictions(count);
    for (Index i = 0; i < count; ++i) {
      predictions[i] = {centre_ + mean[i], scale_ * std::sqrt(std::max(amplitude_ + variance[i], 1e-6F)),
                        std::clamp(1.0 - failure[i], 0.01, 1.0)};
    }
    return predictions;
  }

 private:
  // Gives what the hints leave of the scores, centred and scaled.
  Vector standardise(const Vector& scores, const std::vector<Slope>& slopes) {
    slopes_.resize(std::ssize(slopes));
    doubts_.resize(std::ssize(slopes));
    for (Index i = 0; i < slopes_.size(); ++i) {
      slopes_[i] = static_cast<float>(slopes[i].mean);
      doubts_[i] = static_cast<float>(slopes[i].deviation);
    }
    hint_centre_ = points_.hints.colwise().mean();
    Vector residuals = scores - (points_.hints * slopes_).head(scores.size());
    centre_ = residuals.mean();
    residuals.array() -= centre_;
    // One made-up example keeps a few equal scores from saying that all are equal.
    constexpr float typical = 0.2F;
    scale_ = std::sqrt((residuals.squaredNorm() + typical * typical) / static_cast<float>(scores.size()));
    own_linear_ = linear_terms(points_);
    return residuals / scale_;
  }

  void take(const Hyperparameters& hyperparameters) {
    const auto& learnt = hyperparameters.learnt;
    const auto at = [&](Index i) { return static_cast<float>(std::exp(learnt[i].value)); };
    weights_.resize(std::ssize(learnt) - 2);
    for (Index i = 0; i < weights_.size(); ++i) weights_[i] = at(i);
    amplitude_ = at(weights_.size());
    noise_ = at(weights_.size() + 1);
  }

  // Between the first `rows` of `from` and one example, in one feature.
  auto differences(const Points& from, Index rows, Index example, Index feature) const {
    return (from.features.col(feature).head(rows).array() - points_.features(example, feature))
        .square()
        .min(1);
  }

  // Squared, to the first `examples`.
  Array distances(const Points& from, Index rows, Index examples) const {
    Array sums = Array::Zero(rows, examples);
    for (Index j = 0; j < examples; ++j) {
      for (Index f = 0; f < weights_.size(); ++f) sums.col(j) += weights_[f] * differences(from, rows, j, f);
    }
    return sums;
  }

  // The hints, each by the doubt about its slope, and a constant for the doubt about the centre.
  Matrix linear_terms(const Points& points) const {
    Matrix terms(points.hints.rows(), points.hints.cols() + 1);
    terms.leftCols(points.hints.cols()) =
        (points.hints.rowwise() - hint_centre_) * (doubts_ / scale_).asDiagonal();
    terms.rightCols(1).setConstant(1.3F);
    return terms;
  }

  Matrix covariance(const Matrix& linear, const Array& near) const {
    Matrix result = amplitude_ * near.square().square();
    return result += linear.topRows(near.rows()).lazyProduct(own_linear_.topRows(near.cols()).transpose());
  }

  void factorise(const Array& near) {
    Matrix own = covariance(own_linear_, near);
    own.diagonal() = own.diagonal().array() * (1 + rounding_noise) + noise_;
    factor_.compute(own);
  }

  // One step up the marginal likelihood, whose slope is the sum of `pull` times the covariance's.
  void learn(const Vector& residuals, Hyperparameters& hyperparameters) {
    take(hyperparameters);
    const Index count = residuals.size();
    const Array near = nearness(distances(points_, count, count));
    factorise(near);
    const Matrix inverse = factor_.solve(Matrix::Identity(count, count));
    const Vector alpha = inverse * residuals;
    const Array pull = 0.5F * (alpha.lazyProduct(alpha.transpose()) - inverse).array();
    const Array by_amplitude = pull * amplitude_ * near.square().square();
    const Array by_distance = -1.2F * by_amplitude * near;
    for (Index f = 0; f < weights_.size(); ++f) {
      float sum = 0;
      for (Index j = 0; j < count; ++j) sum += (by_distance.col(j) * differences(points_, count, j, f)).sum();
      climb(hyperparameters.learnt[f], weights_[f] * sum);
    }
    climb(hyperparameters.learnt[weights_.size()], by_amplitude.sum());
    climb(hyperparameters.learnt.back(), noise_ * pull.matrix().trace());
  }

  Points points_;
  Vector slopes_;
  Vector doubts_;
  Eigen::RowVectorXf hint_centre_;
  Matrix own_linear_;
  float centre_ = 0;
  float scale_ = 1;
  Vector weights_;
  float amplitude_ = 1;
  float noise_ = 0;
  Eigen::LLT<Matrix> factor_;
  Vector whitened_;  // The residuals, through the factor's inverse.
  Vector failures_;  // Likewise. Failing is a second regression over the same covariance.
};

GaussianProcess::GaussianProcess(std::vector<Example> examples, Hyperparameters& hyperparameters) {
  const auto unscored =
      std::ranges::stable_partition(examples, [](const Example& e) { return e.score.has_value(); });
  std::vector<Description> descriptions(examples.size());
  Vector scores(unscored.begin() - examples.begin());
  Vector failures(std::ssize(examples));
  for (Index i = 0; i < failures.size(); ++i) {
    descriptions[i] = std::move(examples[i].description);
    failures[i] = examples[i].failed ? 1 : 0;
    if (examples[i].score) scores[i] = static_cast<float>(*examples[i].score);
  }
  fit_ = std::make_unique<Fit>(Points(descriptions), scores, std::move(failures), hyperparameters);
}

GaussianProcess::~GaussianProcess() = default;

std::vector<Prediction> GaussianProcess::predict(std::span<const Description> points) const {
  return points.empty() ? std::vector<Prediction>() : fit_->predict(Points(points));
}

}  // namespace temper::tuner
