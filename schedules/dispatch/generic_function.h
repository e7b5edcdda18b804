#pragma once

#include <functional>
#include <mutex>
#include <shared_mutex>

#include "core/error.h"
#include "core/target.h"

namespace temper {

enum class Replace : uint8_t { no, yes };

// A function with a default body, and overrides by target key. Safe to call while another thread adds to it.
template <class Result>
class GenericFunction {
 public:
  using Body = std::function<Result()>;

  explicit GenericFunction(std::string name) : name_(std::move(name)) {}

  GenericFunction& set_default(Body body, Replace replace = Replace::no) {
    return on("", std::move(body), replace);
  }

  GenericFunction& on(const std::string& key, Body body, Replace replace = Replace::no) {
    const std::unique_lock lock(mutex_);
    if (replace == Replace::no && bodies_.contains(key)) {
      reject("{} already has {}", name_, key.empty() ? "a default" : "an override for " + key);
    }
    bodies_[key] = std::move(body);
    return *this;
  }

  // Runs the override for the target's first key that has one, or else the default.
  Result operator()(const Target& target) const { return body_for(target)(); }

  // The result of every body, by key. The default's key is empty.
  std::map<std::string, Result> all() const {
    std::shared_lock lock(mutex_);
    const auto bodies = bodies_;
    lock.unlock();
    std::map<std::string, Result> results;
    for (const auto& [key, body] : bodies) results.emplace(key, body());
    return results;
  }

 private:
  Body body_for(const Target& target) const {
    const std::shared_lock lock(mutex_);
    for (const std::string& key : target.keys) {
      if (bodies_.contains(key)) return bodies_.at(key);
    }
    if (bodies_.contains("")) return bodies_.at("");
    reject("{} has no default, and no override for target {} (keys: {})", name_, target.kind,
           join(target.keys));
  }

  std::string name_;
  mutable std::shared_mutex mutex_;
  std::map<std::string, Body> bodies_;
};

}  // namespace temper
