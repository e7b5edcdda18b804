// A network's constants in a device's memory: the weights as they were given, and the values that are worked
// out from them. When a weight is replaced, those are worked out again, in the same places.
//
// Most weights are only ever read in a packed form, and holding their originals too would double a model's
// memory. So each constant is loaded only when it is asked for, and freed as soon as nothing holds it. An
// original stays if it is small, or if replacing another weight would need it and it can't be loaded again.
#pragma once

#include "schedules/dispatch/registry.h"
#include "schedules/network/network.h"

namespace temper::inline schedules {

class Weights {
 public:
  // If they are fixed, none will be replaced.
  Weights(const Registry& registry, Target target, std::vector<NetworkConstant> constants, bool are_fixed);

  // With none yet. Each that is added may be freed while nothing holds it, and is loaded again at any time.
  Weights(const Registry& registry, Target target, bool are_fixed);
  void add(NetworkConstant constant);

  bool are_fixed() const { return are_fixed_; }
  const std::vector<NetworkConstant>& constants() const { return constants_; }

  // Null unless it is loaded.
  const std::byte* data(size_t constant) const { return data_[constant].get(); }
  std::span<const std::shared_ptr<std::byte>> all() const { return data_; }
  int64_t bytes() const;

  // Loads it or works it out, unless it is there.
  const std::byte* load(size_t constant);

  // Each reader holds it, before anything is loaded, and lets go if it comes to need it no longer.
  void hold(size_t constant) { ++uses_[constant].holders; }
  void let_go(size_t constant);

  // Says, before anything is loaded, that replacing some other weight will need this constant.
  void need_again(size_t constant);

  // Frees what nothing holds.
  void release_unheld();

  // Rejects a name that is not a replaceable weight's, and any if they are fixed.
  size_t replaceable(std::string_view name) const;

  // Says of each constant whether it changes with that one.
  std::vector<bool> dependents(size_t constant) const;

  // `from` is on the host or on the device. If it is rejected, nothing has changed.
  void replace(size_t constant, const void* from);

 private:
  struct Use {
    int64_t holders = 0;
    bool is_needed_again = false;
    bool was_added = false;
    bool holds_inputs = false;  // Its recipe's, until it is first worked out.
  };

  void make(size_t constant);
  void work_out(size_t constant);
  void release_if_unheld(size_t constant);

  const Registry& registry_;
  Target target_;
  bool are_fixed_;
  std::vector<NetworkConstant> constants_;
  std::vector<Use> uses_;
  std::vector<std::shared_ptr<std::byte>> data_;
};

[[noreturn]] void reject_built_in(std::string_view name);

}  // namespace temper::inline schedules
