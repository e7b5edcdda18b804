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
constexpr double sober = 1.95;
constexpr double bold = 4.3;
constexpr double boldness_with_priors = 0.8;
constexpr double boldness_when_seeded = 0.5;
constexpr size_t first_local_turn = 12;
constexpr size_t turns_a_local = 4;
constexpr size_t turns_a_rival = 11;
constexpr int64_t stall_before_rival = 8;

constexpr size_t sample_size = 150;
constexpr size_t pool_size = 1500;
constexpr size_t shortlist_size = 40;
constexpr uint64_t looks_a_turn = 2000;  // For valid points, to fill the pool.
constexpr uint64_t looks_at_most =
    200'000;  // If it is empty. With none in that many, the space counts as tried.

struct Lead {
  Places places;
  Prediction prediction;
  double worth;
};

// The points that one turn has weighed.
class Leads {
 public:
  Leads(Grid& grid, const Surrogate& surrogate, const std::function<bool(const Places&)>& is_taken,
        double best, double boldness)
      : grid_(grid), surrogate_(surrogate), is_taken_(is_taken), best_(best), boldness_(boldness) {}

  void weigh(std::vector<Places> points) {
    std::erase_if(points, [&](const Places& p) {
      return !seen_.insert(p).second || is_taken_(p) || !grid_.worth_trying(p);
    });
    const std::vector<Prediction> predictions = surrogate_.predict(points);
    for (size_t i = 0; i < points.size(); ++i)
      sorted.push_back(
          {std::move(points[i]), predictions[i], expected_improvement(predictions[i], best_, boldness_)});
    std::ranges::stable_sort(sorted, std::greater<>(), &Lead::worth);
  }

  // Weighs the neighbours of the best lead that has not had that done.
  void climb() {
    const auto top =
        std::ranges::find_if(sorted, [&](const Lead& lead) { return climbed_.insert(lead.places).second; });
    if (top != sorted.end()) weigh(grid_.neighbours(top->places));
  }

  std::vector<Lead> sorted;

 private:
  Grid& grid_;
  const Surrogate& surrogate_;
  std::function<bool(const Places&)> is_taken_;
  double best_;
  double boldness_;
  PlacesSet seen_;
  PlacesSet climbed_;
};

// The fastest that differs from the best in half of the knobs, or else the best.
const Tried& rival_among(const std::vector<Tried>& ranked) {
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
    std::optional<Places> chosen = effort == Effort::full ? think() : std::nullopt;
    for (std::vector<Places>* list : {&next_up_, &pool_}) {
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

  // The surrogate's hope fades as trials pass with no gain, since noise keeps it from ever reaching 0. The
  // second term is for what it can't foresee.
  std::optional<double> promise() const override {
    const auto stall = static_cast<double>(stall_ + pending_);
    return hope_ / (1 + stall * stall / 100) + 0.3 / ((stall + 1) * (stall + 1));
  }

 private:
  bool is_taken(const Places& places) const { return positions_.contains(places); }

  Tried& entry_of(const Places& places) {
    const auto [position, is_new] = positions_.try_emplace(places, tried_.size());
    return is_new ? tried_.emplace_back(Tried{places}) : tried_[position->second];
  }

  std::optional<Places> think() {
    if (!knowledge_ || tried_.size() >= next_reading_) read_priors();
    std::erase_if(pool_, [&](const Places& places) { return is_taken(places); });
    fill_pool();
    std::vector<Tried> ranked = tried_;
    std::ranges::stable_sort(ranked, {}, [](const Tried& tried) { return tried.seconds.value_or(HUGE_VAL); });
    const size_t turn = turns_++;
    const bool is_informed = is_seeded_ || !knowledge_->priors.empty();
    const size_t least = is_informed ? 1 : 3;
    if (ranked.size() < least || !ranked.front().seconds || knowledge_->features.weights().empty())
      return opening();

    const Surrogate surrogate(*knowledge_, ranked);
    std::optional<Places> chosen;
    if (const Tried& rival = rival_among(ranked); stall_ >= stall_before_rival && turn % turns_a_rival == 1) {
      chosen = best_neighbour(surrogate, rival.places, score_of(*rival.seconds, *ranked.front().seconds));
    } else if (is_local(turn)) {
      chosen = best_neighbour(surrogate, ranked.front().places, surrogate.best());
    }
    const double boldness = (turn % 2 == 0 ? bold : sober) * (is_seeded_    ? boldness_when_seeded
                                                              : is_informed ? boldness_with_priors
                                                                            : 1);
    return chosen ? chosen : best_anywhere(surrogate, ranked, boldness);
  }

  // A default is usually good already, so its neighbours come first. Priors get the first word.
  bool is_local(size_t turn) const {
    if (is_seeded_) return turn % 3 != (knowledge_->priors.empty() ? 2 : 0);
    return turn >= first_local_turn && (turn + 1) % turns_a_local == 0;
  }

  // What was learnt of the space is kept, unless there are now other priors.
  void read_priors() {
    next_reading_ = std::max<size_t>(16, 4 * tried_.size());
    Knowledge latest(grid_, options_.records());
    if (knowledge_ && knowledge_->priors.size() == latest.priors.size())
      latest.hyperparameters = knowledge_->hyperparameters;
    knowledge_ = std::move(latest);
  }

  void fill_pool() {
    for (size_t added = 0; added < sample_size && pool_.size() < pool_size; ++added) {
      std::optional<Places> places = grid_.draw(looks_a_turn);
      if (!places) return;
      pool_.push_back(std::move(*places));
    }
  }

  std::vector<Places> sample(size_t count) {
    if (pool_.size() <= count) return pool_;
    std::vector<Places> some(count);
    for (Places& places : some) places = pool_[random_bits(options_.seed, draws_++) % pool_.size()];
    return some;
  }

  // With too little to fit: the priors' favourite, or else the roundest of a few random points.
  std::optional<Places> opening() {
    const bool has_priors = !knowledge_->priors.empty() && tried_.size() < 3;
    std::vector<Places> points = sample(tried_.size() < 3 ? 10 : 1);
    for (const Prior& prior : knowledge_->priors) {
      if (has_priors) points.insert(points.end(), prior.leaders().begin(), prior.leaders().end());
    }
    std::erase_if(points,
                  [&](const Places& places) { return is_taken(places) || !grid_.worth_trying(places); });
    if (points.empty()) return std::nullopt;
    return std::ranges::max(points, {}, [&](const Places& places) {
      return has_priors ? knowledge_->mean_prior(places) : -knowledge_->features.odd_sizes(places);
    });
  }

  Leads no_leads(const Surrogate& surrogate, double best, double boldness) {
    return {grid_, surrogate, [this](const Places& places) { return is_taken(places); }, best, boldness};
  }

  std::optional<Places> best_neighbour(const Surrogate& surrogate, const Places& centre, double to_beat) {
    Leads leads = no_leads(surrogate, to_beat, sober);
    leads.weigh(grid_.neighbours(centre));
    return conclude(leads, to_beat);
  }

  // A hurried trial learns nothing from the one before it, so those are not bold.
  std::optional<Places> conclude(const Leads& leads, double to_beat) {
    if (leads.sorted.empty()) return std::nullopt;
    std::vector<Lead> others = leads.sorted;
    for (Lead& lead : others) lead.worth = expected_improvement(lead.prediction, to_beat, 1);
    std::ranges::stable_sort(others, {}, &Lead::worth);
    next_up_.clear();
    for (Lead& lead : std::span(others).last(std::min(others.size(), shortlist_size)))
      next_up_.push_back(std::move(lead.places));
    return leads.sorted.front().places;
  }

  std::optional<Places> best_anywhere(const Surrogate& surrogate, const std::vector<Tried>& ranked,
                                      double boldness) {
    Leads leads = no_leads(surrogate, surrogate.best(), boldness);
    for (size_t i = 0; i < std::min<size_t>(ranked.size(), 3); ++i)
      leads.weigh(grid_.neighbours(ranked[i].places));
    leads.weigh(sample(sample_size));
    leads.weigh(std::move(shortlist_));
    for (const Prior& prior : knowledge_->priors) leads.weigh(prior.leaders());
    for (int step = 0; step < 3; ++step) leads.climb();

    shortlist_.clear();
    hope_ = 0;
    for (size_t i = std::min(leads.sorted.size(), shortlist_size); i-- > 0;) {
      shortlist_.push_back(leads.sorted[i].places);
      hope_ = std::max(
          hope_, expected_improvement(leads.sorted[i].prediction, surrogate.best(), 1) / score_exponent);
    }
    return conclude(leads, surrogate.best());
  }

  Grid grid_;
  SearchOptions options_;
  std::optional<Knowledge> knowledge_;

  size_t next_reading_ = 0;
  std::vector<Tried> tried_;
  std::unordered_map<Places, size_t, PlacesHash> positions_;
  std::vector<Places> pool_;       // Random points that are worth trying.
  std::vector<Places> shortlist_;  // What the latest wide turn liked, to be weighed again.
  std::vector<Places> next_up_;    // For a hurry, with the best last.
  size_t turns_ = 0;
  bool is_seeded_ = false;  // It was told of a point that runs, and that it had not proposed.
  uint64_t draws_ = 0;
  double best_seconds_ = HUGE_VAL;
  int64_t stall_ = 0;  // Trials since one gained 1%.
  int64_t pending_ = 0;
  double hope_ = 0.01;  // The most improvement that the latest turn expected of a trial.
};

}  // namespace

std::unique_ptr<Search> make_model_search(const Space& space, const SearchOptions& options) {
  return std::make_unique<ModelSearch>(space, options);
}

}  // namespace temper::tuner
