#include "tuner/measure/test_inputs.h"

#include "core/arithmetic.h"
#include "kernels/cpu/parallel.h"

namespace temper {
namespace {

// Each 64 random bits make two elements.
template <class FromBits>
void fill(std::span<float> data, uint64_t seed, int threads, FromBits from_bits) {
  constexpr int64_t least_shared = 1 << 16;
  const int64_t count = std::ssize(data);
  cpu::parallel_for({count < least_shared ? 1 : threads}, count / 2, [=](cpu::Range pairs) {
    for (int64_t pair = pairs.begin; pair < pairs.end; ++pair) {
      const uint64_t bits = random_bits(seed, pair);
      data[2 * pair] = from_bits(static_cast<uint32_t>(bits));
      data[2 * pair + 1] = from_bits(static_cast<uint32_t>(bits >> 32));
    }
  });
  if (count % 2 != 0) data.back() = from_bits(static_cast<uint32_t>(random_bits(seed, count / 2)));
}

void fill(std::span<float> data, InputKind kind, TestInputs limits, uint64_t seed, int threads) {
  if (kind == InputKind::random) {
    fill(data, seed, threads, [scale = limits.range * 0x1p-31F](uint32_t bits) {
      return static_cast<float>(static_cast<int32_t>(bits)) * scale;
    });
    return;
  }
  fill(data, seed, threads, [most = limits.max_integer](uint32_t bits) {
    const int pick = static_cast<int>((uint64_t{bits} * 2 * most) >> 32) - most;
    return static_cast<float>(pick + static_cast<int>(pick >= 0));
  });
}

}  // namespace

TestBuffers::TestBuffers(Device& device, const Workload& workload, InputKind kind, uint64_t seed,
                         int threads) {
  const Placement placement = kind == InputKind::random ? Placement::aligned : Placement::tight;
  for (const TensorType& type : workload.inputs()) {
    Buffer& buffer = *inputs_.emplace_back(device.allocate(type.bytes(), placement));
    const std::span data(reinterpret_cast<float*>(buffer.host()), type.elements());
    fill(data, kind, workload.head().op->test_inputs,
         random_bits(seed + static_cast<uint64_t>(kind), inputs_.size()), threads);
    buffer.upload();
    buffer.make_read_only();
    input_addresses_.push_back(buffer.address());
    host_inputs_.push_back(data.data());
  }
  output_ = device.allocate(workload.output().bytes(), placement);
}

}  // namespace temper
