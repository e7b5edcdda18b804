#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/function_ref.h"
#include "core/memory.h"

namespace temper {

// A workload's constant inputs, and the packed forms that have been made of them. Plans prepared with the
// same object share a packed form when they pack alike, and keep it alive. Use it from one thread at a time.
class Constants {
 public:
  // One pointer for each input of the workload; those of inputs that aren't constant are not read.
  explicit Constants(std::vector<const void*> inputs) : inputs_(std::move(inputs)) {}

  const void* input(size_t index) const { return inputs_.at(index); }

  // The form that `layout` names. `pack` fills it the first time.
  std::shared_ptr<const HostMemory> packed(const std::string& layout, int64_t bytes,
                                           FunctionRef<void(std::byte*)> pack);

  int64_t packed_bytes() const;

  // Frees the forms that no plan uses.
  void release_unused();

 private:
  std::vector<const void*> inputs_;
  std::map<std::string, std::shared_ptr<const HostMemory>> packed_;
};

}  // namespace temper
