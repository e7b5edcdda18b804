// `temper check` on two programs that it can run. It checks each benchmark once on both sides, and then goes
// over the undecided ones again and again, each time with a new pair of workers, until the budget ends.
#pragma once

#include "bench/gate/live/worker_pair.h"
#include "bench/gate/rules.h"
#include "core/progress.h"
#include "measure/budget.h"

namespace temper::gate {

// A benchmark to compare, as a worker is asked for it.
struct Subject {
  std::string name;
  Message request;  // That opens it.
  Both<bool> is_listed{true, true};
};

// The programs' own benchmarks, or nothing if they are temper binaries. Rejects one of each.
std::optional<std::vector<Subject>> list_benchmarks(const PairOptions& options);

struct PairedOptions {
  PairOptions pair;
  uint64_t seed = 0;
  Names allowed_libraries;  // Patterns for those that either side may load from anywhere.
  ProgressCallback progress;
};

// Adds a finding for each subject that either side has. The budget bounds the sampling, but never cuts the
// checking short, or a wrong result could pass for an inconclusive one. Rejects sides whose
// libraries are mixed up.
void compare_paired(Findings& findings, std::span<const Subject> subjects, const Rules& rules,
                    const PairedOptions& options, measure::Budget& budget);

}  // namespace temper::gate
