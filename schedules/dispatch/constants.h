#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/error.h"
#include "core/function_ref.h"
#include "core/system/memory.h"

namespace temper::inline schedules {

class TooManyForms : public RunError {
 public:
  TooManyForms() : RunError("the weights are already packed in as many layouts as they may be") {}
};

// A workload's constant inputs, and the packed forms that have been made of them. Plans prepared with the
// same object share a packed form when they pack alike, and keep it alive. Use it from one thread at a time.
class Constants {
 public:
  // One pointer for each input of the workload; those of inputs that aren't constant are not read.
  explicit Constants(std::vector<const void*> inputs, size_t max_forms = SIZE_MAX)
      : inputs_(std::move(inputs)), max_forms_(max_forms) {}

  std::span<const void* const> inputs() const { return inputs_; }

  // The constants of a part of the workload, whose packed forms are kept here.
  Constants sharing_with(std::span<const void* const> inputs) const;

  // The form of an input that `layout` names. `pack` fills it the first time. Throws TooManyForms.
  std::shared_ptr<const HostMemory> packed(size_t input, const std::string& layout, int64_t bytes,
                                           FunctionRef<void(std::byte*)> pack);

  int64_t packed_bytes() const;

  // Those that some plan uses.
  std::vector<std::span<const std::byte>> forms_in_use() const;

  // Frees the forms that no plan uses.
  void release_unused();

 private:
  using Forms = std::map<std::pair<const void*, std::string>, std::shared_ptr<const HostMemory>>;

  std::vector<const void*> inputs_;
  size_t max_forms_;
  std::shared_ptr<Forms> packed_ = std::make_shared<Forms>();
};

}  // namespace temper::inline schedules
