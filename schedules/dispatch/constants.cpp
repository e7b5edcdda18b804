#include "schedules/dispatch/constants.h"

namespace temper::inline schedules {

Constants Constants::sharing_with(std::span<const void* const> inputs) const {
  Constants part({inputs.begin(), inputs.end()}, max_forms_);
  part.packed_ = packed_;
  return part;
}

std::shared_ptr<const HostMemory> Constants::packed(size_t input, const std::string& layout, int64_t bytes,
                                                    FunctionRef<void(std::byte*)> pack) {
  const Forms::key_type key{inputs_.at(input), layout};
  if (const auto found = packed_->find(key); found != packed_->end()) return found->second;
  if (packed_->size() >= max_forms_) throw TooManyForms();
  auto memory = std::make_shared<const HostMemory>(bytes);
  pack(memory->data());
  return (*packed_)[key] = std::move(memory);
}

int64_t Constants::packed_bytes() const {
  int64_t bytes = 0;
  for (const auto& [layout, memory] : *packed_) bytes += memory->bytes();
  return bytes;
}

std::vector<std::span<const std::byte>> Constants::forms_in_use() const {
  std::vector<std::span<const std::byte>> forms;
  for (const auto& [layout, memory] : *packed_) {
    if (memory.use_count() > 1) forms.emplace_back(memory->data(), memory->bytes());
  }
  return forms;
}

void Constants::release_unused() {
  std::erase_if(*packed_, [](const auto& form) { return form.second.use_count() == 1; });
}

}  // namespace temper::inline schedules
