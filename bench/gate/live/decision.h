// Which measurement a benchmark needs next, and its verdict from those that it has had.
//
// The cost to be judged is the mean over a normal-length run. Short turns compare two sides far more quickly,
// but see only a typical early iteration. So their verdict stands only if normal-length runs bear it out,
// which for a steady cost one run does. Otherwise the runs go on, and decide by themselves.
#pragma once

#include "bench/gate/mean_test.h"
#include "bench/gate/sequential_test.h"

namespace temper::gate {

// Google Benchmark's default --benchmark_min_time, and the timed part of a `temper bench`.
constexpr double normal_run_seconds = 0.5;

// What one pair of workers measured.
struct Sample {
  double ratio;
  Both<double> seconds;  // Of one call.
};

enum class Need : uint8_t { short_turns, normal_run, nothing };

class Decision {
 public:
  // `call_seconds` is from a single unpaired timing of each side.
  Decision(double threshold, int64_t suite_size, const Both<double>& call_seconds);

  Need need() const;

  // A sample of the kind that it needed, which took that long.
  void add(Need kind, const Sample& sample, double spent_seconds);

  int64_t count(Need kind) const { return std::ssize(record(kind).samples); }
  double spent_seconds() const { return records_[0].spent_seconds + records_[1].spent_seconds; }

  // It may be the regression, or only wants normal-length runs to bear its turns out.
  bool is_urgent() const;

  void conclude(Finding& finding) const;

 private:
  struct Record {
    std::vector<Sample> samples;
    double spent_seconds = 0;

    double median_ratio() const;
    double median_seconds(size_t side) const;
  };

  const Record& record(Need kind) const { return records_.at(static_cast<size_t>(kind)); }
  double time_gap() const;
  bool lacks_runs() const;
  bool runs_bear_out(const Finding& of_turns) const;
  bool is_suspect(const Finding& of_turns) const;
  Finding finding_of_turns() const;

  double threshold_;
  bool is_turn_a_run_;  // One call fills a normal-length run.
  SequentialTest turns_;
  MeanTest runs_;
  std::array<Record, 2> records_;  // By Need.
  Finding of_turns_;               // Their ratio so far, and their verdict once they are over.
};

}  // namespace temper::gate
