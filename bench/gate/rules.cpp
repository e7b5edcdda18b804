#include "bench/gate/rules.h"

#include <fnmatch.h>

#include <algorithm>
#include <ranges>

#include "core/error.h"

namespace temper::gate {
namespace {

double parse_threshold(const std::string& text) {
  const bool has_sign = text.ends_with('%');
  const double percent = to_real(trim(text.substr(0, text.size() - (has_sign ? 1 : 0)))).value_or(0);
  const bool is_in_range = percent > 0 && percent <= 1000;
  if (!is_in_range)
    reject("--threshold: {} is not a percentage above 0 and up to 1000, such as 5% or PATTERN=5%",
           quote(text));
  if (!has_sign && percent < 1)
    reject("--threshold: {} could mean {:g}% or {:g}%; write which", quote(text), percent, 100 * percent);
  return percent / 100;
}

}  // namespace

bool matches(const std::string& pattern, const std::string& name) {
  return pattern == name || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

Rules::Rules(const Names& thresholds, Names only, Names skipped)
    : only_(std::move(only)), skipped_(std::move(skipped)) {
  for (const std::string& text : thresholds) {
    const size_t equals = text.rfind('=');
    if (equals == std::string::npos) {
      threshold_ = parse_threshold(trim(text));
    } else {
      thresholds_.emplace_back(trim(text.substr(0, equals)), parse_threshold(trim(text.substr(equals + 1))));
    }
  }
}

bool Rules::includes(const std::string& name) const {
  const auto is_match = [&](const std::string& pattern) { return matches(pattern, name); };
  return (only_.empty() || std::ranges::any_of(only_, is_match)) && std::ranges::none_of(skipped_, is_match);
}

double Rules::threshold_of(const std::string& name) const {
  for (const auto& [pattern, threshold] : std::views::reverse(thresholds_)) {
    if (matches(pattern, name)) return threshold;
  }
  return threshold_;
}

Names Rules::idle_patterns(const Names& names) const {
  Names patterns = only_;
  patterns.insert(patterns.end(), skipped_.begin(), skipped_.end());
  for (const auto& [pattern, threshold] : thresholds_) patterns.push_back(pattern);
  std::erase_if(patterns, [&](const std::string& pattern) {
    return std::ranges::any_of(names, [&](const std::string& name) { return matches(pattern, name); });
  });
  return patterns;
}

}  // namespace temper::gate
