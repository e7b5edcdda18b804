// What `tune` prints at the end.
#pragma once

#include "tuner/tuner.h"

namespace temper::cli {

struct TuneReport {
  std::span<const Task> tasks;
  const TuneResult& result;
  Path table;
  double elapsed_seconds;
  bool interrupted;
};

void print_tune_text(const TuneReport& report);
void print_tune_json(const TuneReport& report);

}  // namespace temper::cli
