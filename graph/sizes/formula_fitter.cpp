#include "graph/sizes/formula_fitter.h"

#include <algorithm>
#include <numeric>

namespace temper::graph {
namespace {

// As in batch * length * (past + length).
constexpr int most_factors = 3;

// Past this a number is no size, but a stand-in for infinity, and sums of it could overflow.
constexpr int64_t largest_fitted = int64_t{1} << 50;

}  // namespace

FormulaFitter::FormulaFitter(SamplePoints samples, std::vector<SizeSum> known_sums)
    : samples_(std::move(samples)), sums_(std::move(known_sums)) {
  for (size_t dimension = 0; dimension < samples_.points.front().size(); ++dimension) {
    Integers values;
    for (const Integers& point : samples_.points) values.push_back(point[dimension]);
    fit(values);
  }
}

std::optional<SizeFormula> FormulaFitter::fit_sum(std::span<const int64_t> values) const {
  const Integers& own = samples_.points.front();
  SizeSum sum{values[0]};
  for (size_t i = 0; i < samples_.moved.size(); ++i) {
    const size_t dimension = samples_.moved[i];
    // Each moves by one, up or down.
    const int64_t multiple =
        (values[i + 1] - values[0]) * (samples_.points[i + 1][dimension] - own[dimension]);
    if (multiple == 0) continue;
    if (std::abs(multiple) > largest_fitted / own[dimension]) return std::nullopt;
    sum.terms.push_back({dimension, multiple});
    sum.constant -= multiple * own[dimension];
  }
  if (sum.at(samples_.points.back()) != values.back()) return std::nullopt;
  if (sum.terms.empty()) return SizeFormula{sum.constant};
  int64_t divisor = sum.constant;
  for (const SizeSum::Term& term : sum.terms) divisor = std::gcd(divisor, term.multiple);
  if (sum.terms.front().multiple < 0) divisor = -divisor;
  sum.constant /= divisor;
  for (SizeSum::Term& term : sum.terms) term.multiple /= divisor;
  return SizeFormula{divisor, {std::move(sum)}};
}

std::optional<SizeFormula> FormulaFitter::fit_product(std::span<const int64_t> values, int factors) const {
  if (factors == 1) return fit_sum(values);
  Integers quotients;
  for (const SizeSum& sum : sums_) {
    quotients.clear();
    for (const Integers& point : samples_.points) {
      const int64_t factor = sum.at(point);
      if (factor == 0 || values[quotients.size()] % factor != 0) break;
      quotients.push_back(values[quotients.size()] / factor);
    }
    if (quotients.size() < values.size()) continue;
    if (std::optional<SizeFormula> rest = fit_product(quotients, factors - 1);
        rest && std::ssize(rest->factors) == factors - 1) {
      rest->factors.push_back(sum);
      std::ranges::sort(rest->factors);
      return rest;
    }
  }
  return std::nullopt;
}

std::optional<SizeFormula> FormulaFitter::fit(std::span<const int64_t> values) {
  if (moves_in(values) == 0) return SizeFormula{values[0]};
  if (std::ranges::any_of(values, [](int64_t own) { return own > largest_fitted || own < -largest_fitted; }))
    return std::nullopt;
  for (int factors = 1; factors <= most_factors; ++factors) {
    std::optional<SizeFormula> formula = fit_product(values, factors);
    if (!formula) continue;
    // Its terms may still cancel. The samples then can't tell which of the two it is.
    if (factors < most_factors && fit_product(values, factors + 1)) return std::nullopt;
    if (factors == 1 && std::ranges::count(sums_, formula->factors[0]) == 0)
      sums_.push_back(formula->factors[0]);
    return formula;
  }
  return std::nullopt;
}

SizeFormula FormulaFitter::fit_or_throw(std::span<const int64_t> values) {
  std::optional<SizeFormula> formula = fit(values);
  if (!formula) throw Unfit{moves_in(values)};
  return std::move(*formula);
}

Moves FormulaFitter::moves_in(std::span<const int64_t> values) const {
  Moves moves = 0;
  for (size_t i = 0; i < samples_.moved.size(); ++i)
    moves |= Moves{values[i + 1] != values[0]} << std::min<size_t>(i, 63);
  return moves == 0 && values.back() != values[0] ? all_moves() : moves;
}

Moves FormulaFitter::moves_in(const SizeFormula& formula) const {
  Moves moves = 0;
  for (const SizeSum& sum : formula.factors) {
    for (const SizeSum::Term& term : sum.terms)
      moves |= Moves{1} << (std::ranges::find(samples_.moved, term.dimension) - samples_.moved.begin());
  }
  return moves;
}

std::optional<SizeGuard> FormulaFitter::order_of(const SizeFormula& left, const SizeFormula& right) const {
  for (const SizeGuard& guard :
       {SizeGuard{left, right}, SizeGuard{right, left}, SizeGuard{left, right, true}}) {
    if (std::ranges::all_of(samples_.points, [&](const Integers& point) { return guard.holds(point); }))
      return guard;
  }
  return std::nullopt;
}

}  // namespace temper::graph
