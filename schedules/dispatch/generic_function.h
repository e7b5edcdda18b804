// Dispatch by target. Each op family has one generic function, which gives the strategy for the most specific
// of a target's keys (x86, then cpu) that has one.
#pragma once

#include <functional>
#include <mutex>
#include <shared_mutex>

#include "core/error.h"
#include "device/target.h"

namespace temper::inline schedules {

enum class Replace : uint8_t { no, yes };

// A function with a default body, and overrides by target key. Safe to call while another thread adds to it.
// A body takes no arguments, so it is run once, as it is added.
template <class Result>
class GenericFunction {
 public:
  using Body = std::function<Result()>;

  explicit GenericFunction(std::string name) : name_(std::move(name)) {}

  GenericFunction& set_default(const Body& body, Replace replace = Replace::no) {
    return on("", body, replace);
  }

  GenericFunction& on(const std::string& key, const Body& body, Replace replace = Replace::no) {
    Result result = body();
    const std::unique_lock lock(mutex_);
    if (replace == Replace::no && results_.contains(key)) {
      reject("{} already has {}", name_, key.empty() ? "a default" : "an override for " + key);
    }
    results_[key] = std::move(result);
    return *this;
  }

  // The result of every body, by key. The default's key is empty.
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
