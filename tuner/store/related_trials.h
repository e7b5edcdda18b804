// Finds stored trials of similar shapes, other builds and other devices. Their times don't count here, but
// they give a search its priors.
#pragma once

#include "schedules/dispatch/table/near_index.h"
#include "tuner/search/search.h"
#include "tuner/store/trial_store.h"

namespace temper::tuner {

class RelatedTrials {
 public:
  explicit RelatedTrials(const TrialStore& store) : store_(store) {}

  // Says that the store now has trials of this problem, in its own context.
  void note(const std::string& problem);

  // One implementation's trials in the few most similar settings: near shapes, other builds and other
  // devices.
  std::vector<Record> records(const std::string& problem, const std::string& impl);

 private:
  void read_once();
  void add(const std::string& problem, const StoredContext& context);

  const TrialStore& store_;
  bool is_read_ = false;
  NearIndex index_;
  // Of each problem, with their distances.
  std::unordered_map<std::string, std::map<int64_t, float>> contexts_;
};

}  // namespace temper::tuner
