#include "import/onnx_picked.h"

#include <algorithm>
#include <cmath>

#include "schedules/ops/suite.h"

namespace temper::importer {
namespace {

constexpr float alike_distance = 0.25;  // A size that is larger by a fifth.

// In the time of one operation. A byte from memory takes about three, and a call's overhead 100 ns.
double guessed_time(const Workload& workload) {
  const Cost cost = workload.cost();
  return 1e4 + cost.flops + 3 * cost.bytes;
}

}  // namespace

size_t PickedCalls::place_of(const graph::FusionGroup& group, const std::string& listed) {
  const std::string key = group.workload.key();
  if (const auto known = places_.find(key); known != places_.end()) return known->second;
  NearIndex& kept = kept_[{listed, group.first->node.name}];
  if (const std::vector<Near> near = kept.nearest(key, 1);
      !near.empty() && near[0].distance <= alike_distance)
    return places_.at(near[0].key);
  kept.add(key);
  calls_.push_back({group.workload.text(), group.first->node.name});
  rates_.push_back(0);
  return places_[key] = calls_.size() - 1;
}

void PickedCalls::add_run(std::span<const graph::FusionGroup> groups, const graph::Dimensions& listed) {
  double time = 0;
  for (const graph::FusionGroup& group : groups) time += guessed_time(group.workload);
  longest_run_ = std::max(longest_run_, time);
  const std::string listed_text = graph::dimensions_text(listed);
  std::map<std::string, size_t> in_this_run;  // A model's layers repeat their workloads.
  for (const graph::FusionGroup& group : groups) {
    const auto [place, is_new] = in_this_run.try_emplace(group.workload.key());
    if (is_new) place->second = place_of(group, listed_text);
    rates_[place->second] += 1 / time;
  }
}

std::vector<ImportedCall> PickedCalls::finish() && {
  for (size_t i = 0; i < calls_.size(); ++i)
    calls_[i].count = std::llround(std::min<double>(rates_[i] * longest_run_, max_count));
  return std::move(calls_);
}

}  // namespace temper::importer
