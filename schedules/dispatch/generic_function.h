// Dispatch by target. Each op family has one generic function, which gives the strategy for the most specific
// of a target's keys (x86, then cpu) that has one.
#pragma once

#include <mutex>
#include <shared_mutex>

#include "core/error.h"
#include "device/target.h"

namespace temper::inline schedules {

enum class Replace : uint8_t { no, yes };

// A function of the target: a default result, and overrides by target key. Safe to call while another thread
// adds to it.
template <class Result>
class GenericFunction {
 public:
  explicit GenericFunction(std::string name) : name_(std::move(name)) {}

  void set_default(Result result, Replace replace = Replace::no) { on("", std::move(result), replace); }

  void on(const std::string& key, Result result, Replace replace = Replace::no) {
    const std::unique_lock lock(mutex_);
    if (replace == Replace::no && results_.contains(key)) {
      reject("{} already has {}", name_, key.empty() ? "a default" : "an override for " + key);
    }
    results_[key] = std::move(result);
  }

  // Every result, by key. The default's key is empty.
  std::map<std::string, Result> all() const {
    const std::shared_lock lock(mutex_);
    return results_;
  }

  // The result of the override for the target's first key that has one, or else of the default.
  Result operator()(const Target& target) const {
    const std::shared_lock lock(mutex_);
    for (const std::string& key : target.keys) {
      if (results_.contains(key)) return results_.at(key);
    }
    if (results_.contains("")) return results_.at("");
    reject("{} has no default, and no override for target {} (keys: {})", name_, target.kind,
           join(target.keys));
  }

 private:
  std::string name_;
  mutable std::shared_mutex mutex_;
  std::map<std::string, Result> results_;
};

}  // namespace temper::inline schedules
