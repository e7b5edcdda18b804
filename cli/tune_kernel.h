// `tune` on a kernel file, whose results go into T4 and a header instead of a table.
#pragma once

#include "cli/kernel_source.h"
#include "cli/tuning.h"

namespace temper::cli {

struct KernelOutputs {
  std::string results;
  std::string header;
  std::string record;
};

// Gives the exit status.
int tune_kernel(const Registry& registry, const std::shared_ptr<const tuner::t1::KernelFile>& file,
                TuningFlags given, KernelOutputs outputs);

}  // namespace temper::cli
