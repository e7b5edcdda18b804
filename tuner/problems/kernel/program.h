// Compiles one point of a kernel file, for a GPU or for the host, and calls it.
#pragma once

#include <functional>

#include "device/gpu/gpu.h"
#include "tuner/problems/kernel/points.h"

namespace temper::tuner::t1 {

struct Program {
  // It takes the address of each Vector, in the order of the arguments.
  std::function<void(std::span<const void* const>, Stream)> call;
  std::vector<std::span<std::byte>> variables;  // For each argument that fills a symbol.
  std::string_view thread_pool;
};

// Into the cache. On a GPU without a device, `load` does the same.
std::vector<gpu::Resources> compile(const KernelFile& file, const Dimensions& dimensions, const Knobs& point,
                                    const Target& target);

// On the host, programs of one point share their static variables, unless they are loaded apart.
enum class Statics : uint8_t { shared, own };

Program load(const KernelFile& file, const Dimensions& dimensions, const Knobs& point, const Target& target,
             Statics statics = Statics::shared);

}  // namespace temper::tuner::t1
