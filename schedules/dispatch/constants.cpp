#include "schedules/dispatch/constants.h"

#include <algorithm>

#include "schedules/ops/schema_parts.h"

namespace temper::inline schedules {
namespace {

std::vector<size_t> inputs_to_pack(const Workload& workload, bool only_weights) {
  std::vector<size_t> found;
  size_t input = 0;
  for (const Stage& stage : workload.stages) {
    const bool packs = has_constant_weights(stage);
    for (size_t i = 0; i < stage.inputs.size(); ++i) {
      if (stage.previous == i) continue;
      const Packing packing = packs ? stage.operand(i).packing : Packing::never;
      if (only_weights ? packing == Packing::weights : packing != Packing::never) found.push_back(input);
      ++input;
    }
  }
  return found;
}

}  // namespace

std::vector<size_t> constant_inputs(const Workload& workload) { return inputs_to_pack(workload, true); }
std::vector<size_t> packable_inputs(const Workload& workload) { return inputs_to_pack(workload, false); }

const Pack::Part* Pack::part_for(size_t input) const {
  const auto found = std::ranges::find(parts, input, &Part::input);
  return found == parts.end() ? nullptr : &*found;
}

Constants Constants::only(std::span<const size_t> numbers) const {
  std::vector<const void*> constant(inputs_.size());
  for (const size_t input : numbers) constant[input] = inputs_[input];
  return sharing_with(constant);
}

Constants Constants::sharing_with(std::span<const void* const> inputs) const {
  Constants part({inputs.begin(), inputs.end()}, max_forms_);
  part.packed_ = packed_;
  part.load_ = load_;
  return part;
}

Constants Constants::loaded_by(Loader load) const {
  Constants lazy = sharing_with(inputs_);
  lazy.load_ = std::move(load);
  return lazy;
}

Constants Constants::limited_to(size_t max_forms) const {
  Constants limited = sharing_with(inputs_);
  limited.max_forms_ = max_forms;
  return limited;
}

std::span<const void* const> Constants::inputs() const {
  if (!load_) return inputs_;
  for (const void* identity : std::span(inputs_).subspan(loaded_.size()))
    loaded_.push_back(identity == nullptr ? nullptr : load_(identity));
  return loaded_;
}

std::vector<const void*> Constants::packed_identities() const {
  std::vector<const void*> all;
  for (const auto& [key, form] : *packed_) all.insert(all.end(), key.first.begin(), key.first.end());
  return all;
}

std::shared_ptr<const HostMemory> Constants::packed(const std::vector<size_t>& inputs,
                                                    const std::string& layout, int64_t bytes,
                                                    FunctionRef<void(std::byte*)> pack) {
  return packed(inputs, layout, [&] {
    HostMemory memory = HostMemory::lasting(bytes);
    pack(memory.data());
    return memory;
  });
}

std::shared_ptr<const HostMemory> Constants::packed(const std::vector<size_t>& inputs,
                                                    const std::string& layout,
                                                    FunctionRef<HostMemory()> pack) {
  Forms::key_type key{std::vector<const void*>(inputs.size()), layout};
  for (size_t i = 0; i < inputs.size(); ++i) key.first[i] = inputs_.at(inputs[i]);
  if (const auto found = packed_->find(key); found != packed_->end())
    return std::static_pointer_cast<const HostMemory>(found->second.owner);
  if (packed_->size() >= max_forms_) throw TooManyForms();
  auto memory = std::make_shared<const HostMemory>(pack());
  (*packed_)[key] = {memory, {memory->data(), static_cast<size_t>(memory->bytes())}};
  return memory;
}

std::shared_ptr<const std::byte> Constants::packed_on_device(size_t input, const std::string& layout,
                                                             int64_t bytes,
                                                             FunctionRef<std::shared_ptr<std::byte>()> pack) {
  const Forms::key_type key{{inputs_.at(input)}, layout};
  if (!packed_->contains(key)) {
    const std::shared_ptr<std::byte> memory = pack();
    (*packed_)[key] = {memory, {memory.get(), static_cast<size_t>(bytes)}};
  }
  return std::static_pointer_cast<const std::byte>(packed_->at(key).owner);
}

int64_t Constants::packed_bytes() const {
  int64_t bytes = 0;
  for (const auto& [layout, form] : *packed_) bytes += std::ssize(form.memory);
  return bytes;
}

std::vector<std::span<const std::byte>> Constants::forms_in_use() const {
  std::vector<std::span<const std::byte>> forms;
  for (const auto& [layout, form] : *packed_) {
    if (form.owner.use_count() > 1) forms.push_back(form.memory);
  }
  return forms;
}

void Constants::release_unused() {
  std::erase_if(*packed_, [](const auto& form) { return form.second.owner.use_count() == 1; });
}

}  // namespace temper::inline schedules
