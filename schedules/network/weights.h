// A network's constants in a device's memory: the weights as they were given, and the values that are worked
// out from them. When a weight is replaced, those are worked out again, in the same places.
#pragma once

#include "schedules/dispatch/registry.h"
#include "schedules/network/network.h"

namespace temper::inline schedules {

class Weights {
 public:
  // Loads them, and works out those that have a recipe.
  Weights(const Registry& registry, Target target, std::vector<NetworkConstant> constants);

  const std::vector<NetworkConstant>& constants() const { return constants_; }

  // Null once it is released.
  const std::byte* data(size_t constant) const { return data_[constant].get(); }
  std::span<const std::shared_ptr<std::byte>> all() const { return data_; }
  void release(size_t constant) { data_[constant].reset(); }
  int64_t bytes() const;

  // Rejects a name that is not a replaceable weight's.
  size_t replaceable(std::string_view name) const;

  // Says of each constant whether it has changed. `from` is on the host or on the device. If it is rejected,
  // none has.
  std::vector<bool> replace(size_t constant, const void* from);

 private:
  void work_out(size_t constant);
  std::vector<bool> overwrite(size_t constant, const void* from);

  const Registry& registry_;
  Target target_;
  std::vector<NetworkConstant> constants_;
  std::vector<std::shared_ptr<std::byte>> data_;
};

}  // namespace temper::inline schedules
