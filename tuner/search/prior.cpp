#include "tuner/search/prior.h"

#include <algorithm>
#include <cmath>

namespace temper::tuner {
namespace {

constexpr size_t max_leaders = 100;
constexpr int fitting_passes = 3;
constexpr float doubt = 2;  // An effect is shrunk as if this many more rows had shown none.

struct ScoredRow {
  Places places;
  float score;
  float residual;
};

// Makes one knob's effects explain what the others leave.
void refit(std::vector<float>& effects, size_t knob, std::vector<ScoredRow>& rows) {
  std::vector<float> sums(effects.size());
  std::vector<float> counts(effects.size(), doubt);
  for (ScoredRow& row : rows) {
    const uint32_t place = row.places[knob];
    if (place == Grid::nowhere) continue;
    sums[place] += row.residual += effects[place];
    ++counts[place];
  }
  std::ranges::transform(sums, counts, effects.begin(), std::divides<>());
  for (ScoredRow& row : rows) {
    if (row.places[knob] != Grid::nowhere) row.residual -= effects[row.places[knob]];
  }
}

}  // namespace

double score_of(double seconds, double best_seconds) {
  return std::pow(best_seconds / seconds, score_exponent);
}

Prior::Prior(const Grid& grid, const Record& record) {
  double best = HUGE_VAL;
  for (const Observation& seen : record) best = std::min(best, seen.seconds.value_or(HUGE_VAL));
  std::vector<ScoredRow> rows;
  rows.reserve(record.size());
  for (const auto& [point, seconds] : record) {
    rows.push_back({grid.locate(point), seconds ? static_cast<float>(score_of(*seconds, best)) : 0});
    mean_ += rows.back().score / static_cast<float>(record.size());
  }
  std::ranges::stable_sort(rows, std::greater<>(), &ScoredRow::score);
  for (ScoredRow& row : rows) {
    row.residual = row.score - mean_;
    const bool is_here = std::ranges::count(row.places, Grid::nowhere) == 0;
    if (is_here && scores_.emplace(row.places, row.score).second && best_points_.size() < max_leaders)
      best_points_.push_back(row.places);
  }

  for (const Knob& knob : grid.space().knobs) effects_.emplace_back(knob.values.size());
  for (int pass = 0; pass < fitting_passes; ++pass) {
    for (size_t knob = 0; knob < effects_.size(); ++knob) refit(effects_[knob], knob, rows);
  }
}

float Prior::score(const Places& places) const {
  if (const auto known = scores_.find(places); known != scores_.end()) return known->second;
  float sum = mean_;
  for (size_t knob = 0; knob < places.size(); ++knob) sum += effects_[knob][places[knob]];
  constexpr float best_unseen = 0.95;  // What won there is tried before what might have.
  return std::clamp(sum, 0.0F, best_unseen);
}

}  // namespace temper::tuner
