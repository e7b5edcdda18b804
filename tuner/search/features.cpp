#include "tuner/search/features.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace temper::tuner {
namespace {

constexpr double position_weight = 1;
constexpr double identity_weight = 0.033;
constexpr double roundness_weight = 0.05;
constexpr double choice_weight = 0.18;  // Of a knob of words, or of two values.
constexpr double products_weight = 5;   // Of all that one size takes part in.
constexpr size_t most_multiplied = 10;  // The number of products is about half its square.

using Column = std::vector<float>;

template <class Function>
Column mapped(Column column, Function function) {
  std::ranges::transform(column, column.begin(), function);
  return column;
}

float range_of(const Column& column) { return std::ranges::max(column) - std::ranges::min(column); }

// Empty unless they all are.
Column numbers_of(const Knob& knob) {
  Column numbers;
  for (const Value& value : knob.values) {
    if (const auto* whole = std::get_if<int64_t>(&value)) numbers.push_back(static_cast<float>(*whole));
    if (const auto* real = std::get_if<double>(&value)) numbers.push_back(static_cast<float>(*real));
  }
  return numbers.size() == knob.values.size() ? numbers : Column();
}

// Each number's rank, on a scale of 1. For sizes it is blended with the logarithm.
Column positions_of(const Column& numbers, const Column& logarithms) {
  Column sorted = numbers;
  std::ranges::sort(sorted);
  const float by_logarithm = logarithms.empty() ? 0 : 0.7F;
  Column positions = mapped(numbers, [&](float number) {
    const auto rank = static_cast<float>(std::ranges::lower_bound(sorted, number) - sorted.begin());
    return (1 - by_logarithm) * rank / static_cast<float>(sorted.size() - 1);
  });
  const float range = logarithms.empty() ? 1 : range_of(logarithms);
  for (size_t i = 0; i < logarithms.size(); ++i) positions[i] += by_logarithm * logarithms[i] / range;
  return positions;
}

}  // namespace

Features::Features(const Space& space) {
  std::vector<Term> sizes;
  double varied = 0;
  for (size_t knob = 0; knob < space.knobs.size(); ++knob) {
    Column identity(space.knobs[knob].values.size());
    if (identity.size() < 2) continue;
    ++varied;
    std::iota(identity.begin(), identity.end(), 0);
    const Column numbers = numbers_of(space.knobs[knob]);
    const bool is_size = !numbers.empty() && std::ranges::min(numbers) > 0 &&
                         std::ranges::max(numbers) > 1.001F * std::ranges::min(numbers);
    const Column logarithms =
        is_size ? mapped(numbers, [](float number) { return std::log2(number); }) : Column();
    if (is_size) sizes.push_back({knob, logarithms});
    if (numbers.size() <= 2) {
      add(choice_weight, {{knob, identity}});
      continue;
    }
    add(position_weight, {{knob, positions_of(numbers, logarithms)}});
    add(identity_weight, {{knob, identity}});
    const Column odd = mapped(numbers, [](float number) {
      return number > 2 && std::exp2(std::round(std::log2(number))) != number ? 1.0F : 0.0F;
    });
    if (range_of(odd) == 0 || !is_size) continue;
    add(roundness_weight, {odd_.emplace_back(Term{knob, odd})});
  }
  std::ranges::stable_sort(sizes, std::greater<>(), [](const Term& size) { return size.by_place.size(); });
  sizes.resize(std::min(sizes.size(), most_multiplied));
  add_products(sizes);
  // The more knobs there are, the less any one is likely to matter.
  for (double& weight : weights_) weight *= std::pow(7 / varied, 0.4);
}

void Features::add(double weight, std::vector<Term> terms) {
  weights_.push_back(weight);
  features_.push_back(std::move(terms));
}

void Features::add_products(const std::vector<Term>& logarithms) {
  for (size_t i = 0; i < logarithms.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      std::vector<Term> terms{logarithms[i], logarithms[j]};
      const float range = range_of(terms[0].by_place) + range_of(terms[1].by_place);
      for (Term& term : terms) term.by_place = mapped(term.by_place, [&](float x) { return x / range; });
      add(products_weight / static_cast<double>(logarithms.size()), std::move(terms));
    }
  }
}

std::vector<float> Features::of(const Places& places) const {
  std::vector<float> values(features_.size());
  for (size_t i = 0; i < values.size(); ++i) {
    for (const Term& term : features_[i]) values[i] += term.by_place[places[term.knob]];
  }
  return values;
}

float Features::odd_sizes(const Places& places) const {
  float count = 0;
  for (const Term& term : odd_) count += term.by_place[places[term.knob]];
  return count;
}

}  // namespace temper::tuner
