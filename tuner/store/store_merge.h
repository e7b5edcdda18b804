// Copying rows from one store to another. A row that is there already is left out, so to copy again adds
// nothing, and a copy that was cut short can be repeated.
#pragma once

#include "core/system/file.h"
#include "core/text.h"

namespace temper::tuner {

bool is_database(const Path& path);

// Its trials, finals and runs of bench.
void merge_store(const Path& from, const Path& into);

struct StorePart {
  Path path;
  Names workloads;
};

// Gives each part the trials and finals of its workloads.
void share_out_trials(const Path& from, const std::vector<StorePart>& parts);

}  // namespace temper::tuner
