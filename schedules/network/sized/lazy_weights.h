// The weights of a model whose kernels are prepared as calls need them.
//
// A weight is read from its file only if a kernel reads it as it is, or packs it in a new way. So a plan for
// a new size, which nearly always packs like an earlier one, touches no weight.
#pragma once

#include <deque>
#include <set>

#include "schedules/network/kernel_set.h"

namespace temper::inline schedules {

class LazyWeights {
 public:
  LazyWeights(const Registry& registry, const Target& target, bool are_fixed);

  // `all` starts with those that it has.
  void take_new(std::span<const NetworkConstant> all);

  // It stays loaded from now on.
  const std::byte* kept(size_t constant);

  // The numbers of the node's inputs that its kernel is offered to pack.
  std::vector<size_t> packed_inputs(const Workload& pass, std::span<const Slot> inputs) const;

  // If `candidate` would make too many packed copies of a weight, it is changed to one that makes none.
  Plan prepare(const Workload& pass, std::span<const Slot> inputs, Candidate& candidate, bool is_tuned);

  const Weights& weights() const { return weights_; }
  int64_t packed_bytes() const;

  // No plan from before may be called again.
  void replace(std::string_view name, const void* from);
  bool was_replaced(const std::string& name) const { return replaced_.contains(name); }

 private:
  // The packed copies of one weight.
  struct Copies {
    Constants forms{{}};
    std::vector<Candidate> makers;
  };

  Plan prepare_within(const Workload& pass, Candidate& candidate, const Copies& copies,
                      const Constants& constants) const;

  const Registry& registry_;
  Target target_;
  Weights weights_;
  std::deque<size_t> numbers_;  // Each constant's own. Its address stands for the constant, loaded or not.
  std::set<size_t> kept_;
  std::set<std::string> replaced_;
  std::map<size_t, Copies> copies_;
};

}  // namespace temper::inline schedules
