// A network's constants in a device's memory.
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

// Rejects values that the pass can't take, such as an index out of range. They must be on the host.
void check_values(const NetworkNode& node, std::span<const void* const> inputs);

}  // namespace temper::inline schedules
