// The results of `temper check`: a verdict for each benchmark, and pass or fail for the whole.
#pragma once

#include <array>

#include "measure/sampling/sequential_test.h"

namespace temper::gate {

// The most pressing first.
enum class Verdict : uint8_t { failed, slower, inconclusive, faster, unchanged, added, removed, skipped };

inline constexpr std::array all_verdicts{Verdict::failed,  Verdict::slower,    Verdict::inconclusive,
                                         Verdict::faster,  Verdict::unchanged, Verdict::added,
                                         Verdict::removed, Verdict::skipped};

std::string_view name_of(Verdict verdict);

Verdict verdict_of(measure::Conclusion conclusion);

// For the new time over the base's. A threshold of 0.03 is 3%. The margin is for what pairing can't cancel,
// such as where each binary's code happens to lie.
inline measure::Thresholds thresholds_for(double threshold) {
  return {.change = threshold, .margin = threshold / 3, .unchanged = threshold};
}

// The chance that a whole suite raises a false alarm is held to this.
constexpr double false_alarm_chance = 0.01;

// That a set of samples passes a benchmark that is right at its threshold. It is not divided among the suite:
// a run has many chances to raise a false alarm, but only one to miss a given regression.
constexpr double miss_chance = 0.025;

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

// Why a side has no time for a benchmark.
struct Failure {
  // Before Google Benchmark 1.8, to report an error is the only way to skip. A fault is a crash, or a result
  // that temper found to be wrong.
  enum class Cause : uint8_t { reported, fault, hang };

  std::string text;
  Cause cause = Cause::fault;
};

// Of an error that a benchmark gave. For temper's own workloads, the text says whether it is a fault.
Failure reported_failure(const std::string& text, bool is_workload);

struct Finding {
  std::string name;
  double threshold = 0;
  Verdict verdict = Verdict::inconclusive;
  std::optional<Interval> ratio;
  bool has_interval = false;  // Otherwise the samples were too few, and only the estimate means anything.
  bool is_suspect = false;    // Inconclusive, but too likely slower to be excused.
  Both<double> seconds{};     // Of one call, or 0.
  int64_t samples = 0;
  int64_t normal_runs = 0;  // On each side.
  std::string note;
  Both<Choice> choices;

  // Gives the verdict if a side failed, or has no time and so lacks the benchmark. Otherwise it returns true:
  // the times are still to be compared.
  bool settle_presence(const Both<std::optional<Failure>>& failures);

  // Makes it inconclusive, and a suspect if it looks slower.
  void leave_open(const std::string& reason, bool looks_slower);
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

}  // namespace temper::gate
