// Packing: a plan may rearrange its constant inputs once, as it is prepared, into the form that its kernel
// reads fastest. One pack can hold several inputs, such as weights with their scales and bias.
//
// Many plans are prepared for the same constants (one for each candidate in tuning, or for each size of a
// model), and most of them pack alike. So packs are made through `Constants`, which makes each only once.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/error.h"
#include "core/function_ref.h"
#include "core/system/memory.h"
#include "schedules/ops/workload.h"

namespace temper::inline schedules {

// The numbers of the inputs that must be constant: the weights of each op with weights=const.
std::vector<size_t> constant_inputs(const Workload& workload);

// Those, and the inputs that may be packed with them if they are constant too.
std::vector<size_t> packable_inputs(const Workload& workload);

// What a plan has packed. Its calls don't read the inputs that the pack has consumed, so those may be freed.
struct Pack {
  struct Part {
    size_t input;
    int64_t offset = 0;  // In bytes: the kernel gets this place in the pack, in place of the input.
  };

  std::shared_ptr<const HostMemory> memory;  // Null if nothing is packed, or if that is on a GPU.
  std::vector<Part> parts;

  const Part* part_for(size_t input) const;  // Null unless that input is consumed.
};

class TooManyForms : public RunError {
 public:
  TooManyForms() : RunError("the weights are already packed in as many layouts as they may be") {}
};

// A workload's constant inputs, and the packed forms that have been made of them. Plans prepared with the
// same object share a packed form when they pack alike, and keep it alive. Use it from one thread at a time.
class Constants {
 public:
  // One pointer for each input of the workload: null for one that may differ from call to call.
  explicit Constants(std::vector<const void*> inputs, size_t max_forms = SIZE_MAX)
      : inputs_(std::move(inputs)), max_forms_(max_forms) {}

  // With a loader, this loads them. So ask only as a form is being packed.
  std::span<const void* const> inputs() const;
  std::span<const void* const> identities() const { return inputs_; }  // As they were given.
  bool has(size_t input) const { return input < inputs_.size() && inputs_[input] != nullptr; }

  // The constants of a part of the workload, whose packed forms are kept here.
  Constants sharing_with(std::span<const void* const> inputs) const;

  // The same, where the pointers only stand for the inputs, and `load` gives the data for one.
  using Loader = std::function<const void*(const void* identity)>;
  Constants loaded_by(Loader load) const;

  // The same, with another limit on the forms.
  Constants limited_to(size_t max_forms) const;

  // The same, with only the inputs of these numbers constant.
  Constants only(std::span<const size_t> numbers) const;

  // The form of those inputs that `layout` names. `pack` fills it the first time. Throws TooManyForms.
  std::shared_ptr<const HostMemory> packed(const std::vector<size_t>& inputs, const std::string& layout,
                                           int64_t bytes, FunctionRef<void(std::byte*)> pack);

  // The same for a form whose size depends on the values, and which `pack` allocates too.
  std::shared_ptr<const HostMemory> packed(const std::vector<size_t>& inputs, const std::string& layout,
                                           FunctionRef<HostMemory()> pack);

  // The same for a form in a GPU's memory, which `pack` allocates too. No knob changes such a form, so there
  // are few, and they have no limit.
  std::shared_ptr<const std::byte> packed_on_device(size_t input, const std::string& layout, int64_t bytes,
                                                    FunctionRef<std::shared_ptr<std::byte>()> pack);

  int64_t packed_bytes() const;

  std::vector<const void*> packed_identities() const;  // Of the inputs in all the forms.

  // Those that some plan uses.
  std::vector<std::span<const std::byte>> forms_in_use() const;

  // Frees the forms that no plan uses.
  void release_unused();

 private:
  struct Form {
    std::shared_ptr<const void> owner;
    std::span<const std::byte> memory;
  };
  using Forms = std::map<std::pair<std::vector<const void*>, std::string>, Form>;

  std::vector<const void*> inputs_;
  size_t max_forms_;
  Loader load_;
  mutable std::vector<const void*> loaded_;
  std::shared_ptr<Forms> packed_ = std::make_shared<Forms>();
};

}  // namespace temper::inline schedules
