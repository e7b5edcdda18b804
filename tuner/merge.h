// Joins the tables and stores of separate tuning runs: `temper table merge`.
#pragma once

#include "tuner/scope.h"

namespace temper::tuner {

struct MergeRequest {
  const Registry& registry;
  Names files;           // Tables and stores, told apart by their contents.
  std::string out;       // The table to merge into, whose own entries take part.
  std::string store;     // The store to merge into.
  TargetOptions target;  // Its toolchain decides which entries are stale.
};

// With no `out`, gives the text of the merged table, if there are tables. Each conflict is a message.
std::string merge_files(const MergeRequest& request, const ProgressCallback& progress = {});

}  // namespace temper::tuner
