#include "schedules/dispatch/constants.h"

namespace temper {

std::shared_ptr<const HostMemory> Constants::packed(const std::string& layout, int64_t bytes,
                                                    FunctionRef<void(std::byte*)> pack) {
  if (const auto found = packed_.find(layout); found != packed_.end()) return found->second;
  auto memory = std::make_shared<const HostMemory>(bytes);
  pack(memory->data());
  return packed_[layout] = std::move(memory);
}

int64_t Constants::packed_bytes() const {
  int64_t bytes = 0;
  for (const auto& [layout, memory] : packed_) bytes += memory->bytes();
  return bytes;
}

void Constants::release_unused() {
  std::erase_if(packed_, [](const auto& form) { return form.second.use_count() == 1; });
}

}  // namespace temper
