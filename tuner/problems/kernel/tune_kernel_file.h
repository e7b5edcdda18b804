// tune() on a user's kernel file, whose results go into a T4 file and a header instead of a table.
#pragma once

#include "tuner/problems/kernel/file/kernel_file.h"
#include "tuner/tune_run.h"

namespace temper::tuner {

void tune_kernel_file(TuneRun& run, const std::shared_ptr<const t1::KernelFile>& file);

}  // namespace temper::tuner
