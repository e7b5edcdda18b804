#include "tuner/search/model_search.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/arithmetic.h"
#include "tuner/search/surrogate.h"

namespace temper::tuner {
namespace {

// These, and the surrogate's constants, were chosen by replaying recorded spaces (docs/performance.md).
constexpr double low_exploration = 1.95;
constexpr double high_exploration = 4.3;
constexpr double exploration_with_priors = 0.8;
constexpr double exploration_when_seeded = 0.5;
constexpr size_t first_local_step = 12;
constexpr size_t steps_a_local = 4;
constexpr size_t steps_a_runner_up = 11;
constexpr int64_t stall_before_runner_up = 8;

constexpr size_t sample_size = 150;
constexpr size_t most_random_points = 1500;
constexpr size_t shortlist_size = 40;
constexpr uint64_t looks_a_step = 2000;  // For valid points, to add to the random ones.
// If a step has found none. With none in that many either, the space counts as tried.
constexpr uint64_t looks_at_most = 200'000;

struct ScoredPoint {
  Places places;
  Prediction prediction;
  double improvement;
};

// The points that one step has scored.
class ScoredPoints {
 public:
  ScoredPoints(Grid& grid, const Surrogate& surrogate, const std::function<bool(const Places&)>& is_taken,
               double best, double exploration)
      : grid_(grid), surrogate_(surrogate), is_taken_(is_taken), best_(best), exploration_(exploration) {}

  void score(std::vector<Places> points) {
    std::erase_if(points, [&](const Places& p) {
      return !seen_.insert(p).second || is_taken_(p) || !grid_.worth_trying(p);
    });
    const std::vector<Prediction> predictions = surrogate_.predict(points);
    for (size_t i = 0; i < points.size(); ++i)
      sorted.push_back(
          {std::move(points[i]), predictions[i], expected_improvement(predictions[i], best_, exploration_)});
    std::ranges::stable_sort(sorted, std::greater<>(), &ScoredPoint::improvement);
  }

  // Scores the neighbours of the best point that has not had that done.
  void climb() {
    const auto top = std::ranges::find_if(
        sorted, [&](const ScoredPoint& point) { return climbed_.insert(point.places).second; });
    if (top != sorted.end()) score(grid_.neighbours(top->places));
  }

  std::vector<ScoredPoint> sorted;

 private:
  Grid& grid_;
  const Surrogate& surrogate_;
  std::function<bool(const Places&)> is_taken_;
  double best_;
  double exploration_;
  PlacesSet seen_;
  PlacesSet climbed_;
};

// The fastest that differs from the best in half of the knobs, or else the best.
const Tried& distant_runner_up(const std::vector<Tried>& ranked) {
  const Places& best = ranked.front().places;
  for (const Tried& tried : ranked) {
    const size_t differing = std::inner_product(best.begin(), best.end(), tried.places.begin(), size_t{0},
                                                std::plus<>(), std::not_equal_to<>());
    if (tried.seconds && 2 * differing >= best.size()) return tried;
  }
  return ranked.front();
}

class ModelSearch final : public Search {
 public:
  ModelSearch(const Space& space, const SearchOptions& options)
      : grid_(space, options.seed), options_(options) {}

  std::optional<Knobs> propose(Effort effort) override {
    std::optional<Places> chosen = effort == Effort::full ? choose_by_model() : std::nullopt;
    for (std::vector<Places>* list : {&next_up_, &random_points_}) {
      for (; !chosen && !list->empty(); list->pop_back()) {
        if (!is_taken(list->back())) chosen = list->back();
      }
    }
    while (!chosen || is_taken(*chosen)) {
      chosen = grid_.draw(looks_at_most);
      if (!chosen) return effort == Effort::full ? std::nullopt : propose(Effort::full);
    }
    entry_of(*chosen).is_pending = true;
    ++pending_;
    return grid_.space().point(*chosen);
  }

  void observe(const Observation& observation) override {
    Tried& tried = entry_of(grid_.locate(observation.point));
    if (std::exchange(tried.is_pending, false)) {
      --pending_;
    } else {
      is_seeded_ = is_seeded_ || observation.seconds;
    }
    tried.seconds = observation.seconds;
    const bool is_better = observation.seconds.value_or(HUGE_VAL) < 0.99 * best_seconds_;
    if (is_better) best_seconds_ = *observation.seconds;
    stall_ = is_better ? 0 : stall_ + 1;
  }

  // The surrogate's expected improvement fades as trials pass with no gain, since noise keeps it from ever
  // reaching 0. The second term is for what it can't foresee.
  std::optional<double> expected_gain() const override {
    const auto stall = static_cast<double>(stall_ + pending_);
    return best_improvement_ / (1 + stall * stall / 100) + 0.3 / ((stall + 1) * (stall + 1));
  }

 private:
  bool is_taken(const Places& places) const { return positions_.contains(places); }

  Tried& entry_of(const Places& places) {
    const auto [position, is_new] = positions_.try_emplace(places, tried_.size());
    return is_new ? tried_.emplace_back(Tried{places}) : tried_[position->second];
  }

  std::optional<Places> choose_by_model() {
    if (!model_ || tried_.size() >= next_reading_) read_priors();
    std::erase_if(random_points_, [&](const Places& places) { return is_taken(places); });
    draw_random_points();
    std::vector<Tried> ranked = tried_;
    std::ranges::stable_sort(ranked, {}, [](const Tried& tried) { return tried.seconds.value_or(HUGE_VAL); });
    const size_t step = steps_++;
    const bool is_informed = is_seeded_ || !model_->priors.empty();
    const size_t least = is_informed ? 1 : 3;
    if (ranked.size() < least || !ranked.front().seconds || model_->features.weights().empty())
      return initial_point();

    const Surrogate surrogate(*model_, ranked);
    std::optional<Places> chosen;
    if (const Tried& runner_up = distant_runner_up(ranked);
        stall_ >= stall_before_runner_up && step % steps_a_runner_up == 1) {
      chosen =
          best_neighbour(surrogate, runner_up.places, score_of(*runner_up.seconds, *ranked.front().seconds));
    } else if (is_local(step)) {
      chosen = best_neighbour(surrogate, ranked.front().places, surrogate.best());
    }
    const double exploration =
        (step % 2 == 0 ? high_exploration : low_exploration) * (is_seeded_    ? exploration_when_seeded
                                                                : is_informed ? exploration_with_priors
                                                                              : 1);
    return chosen ? chosen : best_anywhere(surrogate, ranked, exploration);
  }

  // A default is usually good already, so its neighbours come first. With priors, the first step follows
  // them.
  bool is_local(size_t step) const {
    if (is_seeded_) return step % 3 != (model_->priors.empty() ? 2 : 0);
    return step >= first_local_step && (step + 1) % steps_a_local == 0;
  }

  // What was learnt of the space is kept, unless there are now other priors.
  void read_priors() {
    next_reading_ = std::max<size_t>(16, 4 * tried_.size());
    SpaceModel latest(grid_, options_.records());
    if (model_ && model_->priors.size() == latest.priors.size())
      latest.hyperparameters = model_->hyperparameters;
    model_ = std::move(latest);
  }

  void draw_random_points() {
    for (size_t added = 0; added < sample_size && random_points_.size() < most_random_points; ++added) {
      std::optional<Places> places = grid_.draw(looks_a_step);
      if (!places) return;
      random_points_.push_back(std::move(*places));
    }
  }

  std::vector<Places> sample(size_t count) {
    if (random_points_.size() <= count) return random_points_;
    std::vector<Places> some(count);
    for (Places& places : some)
      places = random_points_[random_bits(options_.seed, draws_++) % random_points_.size()];
    return some;
  }

  // With too little to fit: the priors' favourite, or else the roundest of a few random points.
  std::optional<Places> initial_point() {
    const bool has_priors = !model_->priors.empty() && tried_.size() < 3;
    std::vector<Places> points = sample(tried_.size() < 3 ? 10 : 1);
    for (const Prior& prior : model_->priors) {
      if (has_priors) points.insert(points.end(), prior.best_points().begin(), prior.best_points().end());
    }
    std::erase_if(points,
                  [&](const Places& places) { return is_taken(places) || !grid_.worth_trying(places); });
    if (points.empty()) return std::nullopt;
    return std::ranges::max(points, {}, [&](const Places& places) {
      return has_priors ? model_->mean_prior(places) : -model_->features.odd_sizes(places);
    });
  }

  ScoredPoints empty_scoring(const Surrogate& surrogate, double best, double exploration) {
    return {grid_, surrogate, [this](const Places& places) { return is_taken(places); }, best, exploration};
  }

  std::optional<Places> best_neighbour(const Surrogate& surrogate, const Places& centre, double to_beat) {
    ScoredPoints scored = empty_scoring(surrogate, to_beat, low_exploration);
    scored.score(grid_.neighbours(centre));
    return take_best(scored, to_beat);
  }

  // A hurried trial learns nothing from the one before it, so those do not explore.
  std::optional<Places> take_best(const ScoredPoints& scored, double to_beat) {
    if (scored.sorted.empty()) return std::nullopt;
    std::vector<ScoredPoint> others = scored.sorted;
    for (ScoredPoint& point : others) point.improvement = expected_improvement(point.prediction, to_beat, 1);
    std::ranges::stable_sort(others, {}, &ScoredPoint::improvement);
    next_up_.clear();
    for (ScoredPoint& point : std::span(others).last(std::min(others.size(), shortlist_size)))
      next_up_.push_back(std::move(point.places));
    return scored.sorted.front().places;
  }

  std::optional<Places> best_anywhere(const Surrogate& surrogate, const std::vector<Tried>& ranked,
                                      double exploration) {
    ScoredPoints scored = empty_scoring(surrogate, surrogate.best(), exploration);
    for (size_t i = 0; i < std::min<size_t>(ranked.size(), 3); ++i)
      scored.score(grid_.neighbours(ranked[i].places));
    scored.score(sample(sample_size));
    scored.score(std::move(shortlist_));
    for (const Prior& prior : model_->priors) scored.score(prior.best_points());
    for (int climbs = 0; climbs < 3; ++climbs) scored.climb();

    shortlist_.clear();
    best_improvement_ = 0;
    for (size_t i = std::min(scored.sorted.size(), shortlist_size); i-- > 0;) {
      shortlist_.push_back(scored.sorted[i].places);
      best_improvement_ =
          std::max(best_improvement_,
                   expected_improvement(scored.sorted[i].prediction, surrogate.best(), 1) / score_exponent);
    }
    return take_best(scored, surrogate.best());
  }

  Grid grid_;
  SearchOptions options_;
  std::optional<SpaceModel> model_;

  size_t next_reading_ = 0;
  std::vector<Tried> tried_;
  std::unordered_map<Places, size_t, PlacesHash> positions_;
  std::vector<Places> random_points_;  // Random points that are worth trying.
  std::vector<Places> shortlist_;      // What the latest wide step liked, to be scored again.
  std::vector<Places> next_up_;        // For a hurry, with the best last.
  size_t steps_ = 0;
  bool is_seeded_ = false;  // It was told of a point that runs, and that it had not proposed.
  uint64_t draws_ = 0;
  double best_seconds_ = HUGE_VAL;
  int64_t stall_ = 0;  // Trials since one gained 1%.
  int64_t pending_ = 0;
  double best_improvement_ = 0.01;  // The most improvement that the latest step expected of a trial.
};

}  // namespace

std::unique_ptr<Search> make_model_search(const Space& space, const SearchOptions& options) {
  return std::make_unique<ModelSearch>(space, options);
}

}  // namespace temper::tuner
