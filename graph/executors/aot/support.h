// The few helpers that an exported project's generated code calls. This file is copied into the project.
#pragma once

#include <cmath>  // Constants may be NAN or HUGE_VAL.
#include <cstring>
#include <initializer_list>
#include <vector>

#include "core/system/processor.h"
#include "core/tensor/element.h"
#include "kernels/cpu/tensors.h"

namespace temper::aot {

template <class Kernel>
void call(const Kernel& kernel, std::initializer_list<const void*> inputs,
          std::initializer_list<void*> outputs, void* scratch) {
  kernel(cpu::Tensors{.inputs = {inputs.begin(), inputs.size()},
                      .y = *outputs.begin(),
                      .workspace = scratch,
                      .further_outputs = {outputs.begin() + 1, outputs.end()}});
}

// For the calls of a run that has several parallel kernels. They give its status.
template <class Calls>
int as_team(const Calls& calls) {
  int status = 0;
  cpu::with_team([&] { status = calls(); });
  return status;
}

// A quantised kernel packs from all its constant inputs, a product of floats from its weights in their own
// dtype, and a convolution from f32.
template <class Kernel>
void pack_weights(const Kernel& kernel, std::initializer_list<const void*> constants, const void* weights,
                  const TensorType& type, void* memory) {
  const cpu::Inputs inputs(constants.begin(), constants.size());
  auto* const packed = static_cast<float*>(memory);
  if constexpr (requires { kernel.pack(inputs, static_cast<std::byte*>(memory)); }) {
    kernel.pack(inputs, static_cast<std::byte*>(memory));
  } else if constexpr (requires { kernel.pack_b(weights, packed); }) {
    kernel.pack_b(weights, packed);
  } else {
    std::vector<float> wide(type.elements());
    for (int64_t i = 0; i < std::ssize(wide); ++i)
      wide[i] = static_cast<float>(read_element(weights, type.dtype, i));
    kernel.pack(wide.data(), packed);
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
