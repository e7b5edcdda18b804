// How the workloads of a model are gathered when `tune` has picked some sizes from ranges.
#pragma once

#include "graph/onnx/dimensions.h"
#include "graph/rewrite/fusion.h"
#include "import/import.h"
#include "schedules/dispatch/table/near_index.h"

namespace temper::importer {

// A run at the largest sizes may take a thousand times as long as one at the least, and plain counts would
// give it all the budget. So they are scaled, as if the same time were spent at each combination of sizes.
// Sums also make sizes that hardly differ, such as 512 + 1 and 512 + 4. The first stands for the others.
class PickedCalls {
 public:
  // `listed` has those of the run's sizes that were asked for by themselves. Runs that differ in them never
  // stand for each other.
  void add_run(std::span<const graph::FusionGroup> groups, const graph::Dimensions& listed);

  std::vector<ImportedCall> finish() &&;

 private:
  size_t place_of(const graph::FusionGroup& group, const std::string& listed);

  std::vector<ImportedCall> calls_;
  std::vector<double> rates_;             // Of each, the calls in a unit of time, summed over the runs.
  std::map<std::string, size_t> places_;  // By key.
  std::map<std::pair<std::string, std::string>, NearIndex> kept_;  // By the listed sizes, and the node.
  double longest_run_ = 0;
};

}  // namespace temper::importer
