#include "schedules/matmul/exact_narrowing.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/cpu/chain/microkernels.h"

namespace temper::inline schedules {
namespace {

// It stops at the first chunk that doesn't, which as a rule is the first.
bool survives_narrowing(std::span<const float> values, DType dtype, const cpu::ChainMicrokernels& convert) {
  constexpr size_t chunk = 2048;
  std::array<uint16_t, chunk> narrow;
  std::array<float, chunk> wide;
  for (size_t at = 0; at < values.size(); at += chunk) {
    const std::span<const float> part = values.subspan(at, std::min(chunk, values.size() - at));
    convert.narrow(dtype, part.data(), std::ssize(part), narrow.data());
    convert.widen(dtype, narrow.data(), std::ssize(part), wide.data());
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the bits must be the same.
    if (std::memcmp(wide.data(), part.data(), part.size_bytes()) != 0) return false;
  }
  return true;
}

}  // namespace

std::optional<DType> exact_narrow_dtype(std::span<const float> values,
                                        const cpu::Microkernels& microkernels) {
  if (std::ranges::all_of(values, [](float value) { return value == 0; })) return std::nullopt;
  for (const DType dtype : {DType::bf16, DType::f16}) {
    if (survives_narrowing(values, dtype, *microkernels.chain)) return dtype;
  }
  return std::nullopt;
}

}  // namespace temper::inline schedules
