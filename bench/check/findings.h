// What a check concludes, about each benchmark and as a whole.
#pragma once

#include <array>

#include "schedules/dispatch/ranking.h"

namespace temper::check {

// The most pressing first.
enum class Verdict : uint8_t { failed, slower, inconclusive, faster, unchanged, added, removed };

inline constexpr std::array all_verdicts{Verdict::failed, Verdict::slower,    Verdict::inconclusive,
                                         Verdict::faster, Verdict::unchanged, Verdict::added,
                                         Verdict::removed};

std::string_view name_of(Verdict verdict);

// For an interval of the new time over the base's. A threshold of 0.03 is 3%.
Verdict judge(const Interval& ratio, double threshold);

// The chance that a whole suite raises a false alarm is held to this.
constexpr double false_alarm_chance = 0.01;

// Of the base, and of the new side.
template <class T>
using Both = std::array<T, 2>;
constexpr size_t base_side = 0;
constexpr size_t new_side = 1;
constexpr Both<const char*> side_names{"base", "new"};

// What a temper binary runs a workload with.
struct Choice {
  std::string candidate;
  std::string source;  // table, nearest or plevel.
  std::string entry;   // The key of the entry that decided, if any did.

  std::string passed_over;  // Why a better entry did not.

  bool is_alike(const Choice& other) const {
    return candidate == other.candidate && source == other.source && entry == other.entry;
  }
};

struct Finding {
  std::string name;
  double threshold = 0;
  Verdict verdict = Verdict::inconclusive;
  std::optional<Interval> ratio;
  bool has_interval = false;  // Otherwise the samples were too few, and only the estimate means anything.
  bool is_suspect = false;    // Inconclusive, but too likely slower to be excused.
  Both<double> seconds{};     // Of one call, or 0.
  int64_t samples = 0;
  std::string note;
  Both<Choice> choices;

  // Gives the verdict if a side failed, or has no time and so lacks the benchmark. Otherwise it returns true:
  // the times are still to be compared.
  bool settle_presence(const Both<std::optional<std::string>>& failures);
};

enum class Result : uint8_t { pass, fail, inconclusive };

std::string_view name_of(Result result);

struct Findings {
  Both<std::string> sides;
  bool is_paired = true;
  bool compares_tables = false;
  std::vector<Finding> benchmarks;
  Names notes;
  double seconds = 0;

  int64_t count(Verdict verdict) const;
  int64_t count_choices(size_t side, std::string_view source) const;

  // Two tables that chose alike everywhere were not put to the test.
  bool is_moot() const;

  Result result() const;
  bool has_suspect() const;
};

}  // namespace temper::check
