// Chooses which kind of sample a benchmark gets next, and gives its verdict from those that it has had.
//
// The cost to be judged is the mean over a normal-length run. Short slices compare two sides far more
// quickly, but see only a typical early iteration. So each kind has a sequential test of its own, and the
// slices' verdict stands only if the runs agree with it, which for a steady cost one run does. Otherwise the
// runs go on, and decide by themselves.
#pragma once

#include "bench/gate/findings.h"

namespace temper::gate {

// Google Benchmark's default --benchmark_min_time, and the timed part of a `temper bench`.
constexpr double normal_run_seconds = 0.5;

// What one pair of workers measured.
struct Sample {
  double ratio;          // The new side's time over the base's.
  Both<double> seconds;  // Of one call.
};

enum class SampleKind : uint8_t { short_slices, normal_run };

class Decision {
 public:
  // `call_seconds` is from a single unpaired timing of each side.
  Decision(double threshold, int64_t suite_size, const Both<double>& call_seconds);

  // Nothing once it has all the samples that it wants.
  std::optional<SampleKind> next_sample() const;

  // `spent_seconds` is how long the sample took.
  void add(SampleKind kind, const Sample& sample, double spent_seconds);

  int64_t samples_of_slices() const { return slices_.count(); }
  double spent_seconds() const { return slices_.spent_seconds + runs_.spent_seconds; }

  // Whether it may be the regression, or only lacks the runs that would confirm its slices' verdict.
  bool is_urgent() const;

  // Fills in the verdict, even if it still wants samples.
  void conclude(Finding& finding) const;

 private:
  // All the samples of one kind.
  struct Series {
    measure::SequentialTest test;
    std::vector<double> ratios;
    Both<std::vector<double>> seconds;
    double spent_seconds = 0;
    Verdict verdict = Verdict::inconclusive;  // Until the test is finished.

    int64_t count() const { return std::ssize(ratios); }
    bool is_open() const { return !test.is_finished(); }
    bool is_decided() const { return verdict != Verdict::inconclusive; }
    const char* why_undecided() const;
    void report(Finding& finding) const;
  };

  double time_gap() const;
  bool lacks_runs() const;
  bool runs_agree_with(const Finding& of_slices) const;
  bool slices_look_slower() const;
  bool runs_look_slower() const;
  bool is_suspect(const Finding& of_slices) const;
  std::string why_runs_are_undecided() const;
  void conclude_from_slices(Finding& finding) const;

  double threshold_;
  double first_ratio_;
  bool is_slice_a_run_;  // One call fills a normal-length run.
  Series slices_;
  Series runs_;
  Finding of_slices_;  // Their ratio so far, and their verdict once their test is finished.
};

}  // namespace temper::gate
