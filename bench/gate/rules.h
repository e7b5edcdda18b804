// Which benchmarks a check looks at, and how much slower each may get. Patterns are the shell's: *, ? and [].
#pragma once

#include "core/text.h"

namespace temper::gate {

// A name matches itself, even if it has brackets in it.
bool matches(const std::string& pattern, const std::string& name);

class Rules {
 public:
  // A threshold is "5%", or "PATTERN=5%". The last pattern that matches decides.
  Rules(const Names& thresholds, Names only, Names skipped);

  bool includes(const std::string& name) const;
  double threshold_of(const std::string& name) const;

  // Those that match none of the names, and so are probably mistyped.
  Names idle_patterns(const Names& names) const;

 private:
  double threshold_ = 0.03;
  std::vector<std::pair<std::string, double>> thresholds_;
  Names only_;
  Names skipped_;
};

}  // namespace temper::gate
