// What the generated code of an exported project calls.
#pragma once

#include <cstring>
#include <initializer_list>

#include "core/system/processor.h"
#include "kernels/cpu/tensors.h"

namespace temper::aot {

// `packed` is for a product whose weights are.
template <class Kernel>
void call(const Kernel& kernel, std::initializer_list<const void*> inputs, void* y, void* scratch,
          [[maybe_unused]] const void* packed = nullptr) {
  const cpu::Tensors tensors{{inputs.begin(), inputs.size()}, y, scratch};
  if constexpr (requires { kernel(tensors); }) {
    kernel(tensors);
  } else {
    kernel(tensors, static_cast<const float*>(packed));
  }
}

inline bool starts_on(const void* address, uintptr_t alignment) {
  return address != nullptr && reinterpret_cast<uintptr_t>(address) % alignment == 0;
}

// The workspace has room for this.
inline std::byte* next_cache_line(void* address) {
  return static_cast<std::byte*>(address) + -reinterpret_cast<uintptr_t>(address) % cache_line_bytes;
}

}  // namespace temper::aot
