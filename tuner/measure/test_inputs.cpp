#include "tuner/measure/test_inputs.h"

#include <array>
#include <limits>

#include "core/arithmetic.h"
#include "kernels/cpu/parallel.h"

namespace temper {
namespace {

// Each 64 random bits make two elements.
template <class Stored, class FromBits>
void fill(void* to, int64_t count, uint64_t seed, int threads, FromBits from_bits) {
  constexpr int64_t least_shared = 1 << 16;
  auto* const data = static_cast<Stored*>(to);
  cpu::parallel_for({count < least_shared ? 1 : threads}, count / 2, [=](cpu::Range pairs) {
    for (int64_t pair = pairs.begin; pair < pairs.end; ++pair) {
      const uint64_t bits = random_bits(seed, pair);
      data[2 * pair] = static_cast<Stored>(from_bits(static_cast<uint32_t>(bits)));
      data[2 * pair + 1] = static_cast<Stored>(from_bits(static_cast<uint32_t>(bits >> 32)));
    }
  });
  if (count % 2 != 0)
    data[count - 1] = static_cast<Stored>(from_bits(static_cast<uint32_t>(random_bits(seed, count / 2))));
}

TestInputs for_dtype(TestInputs limits, DType dtype, InputKind kind) {
  if (limits.are_indices) return limits;
  if (dtype == DType::boolean) return {.least = 0, .most = 1, .with_zero = true};
  if (dtype == DType::u32)
    return {.least = 0, .most = std::numeric_limits<uint32_t>::max(), .with_zero = true};
  if (!is_integer(dtype) || kind == InputKind::integers) return limits;
  // Wide integers are kept small enough that their products are exact in the reference's doubles.
  const auto bound = [&](double value) { return static_cast<int64_t>(round_to(dtype, value)); };
  return {.least = bound(-30'000), .most = bound(30'000), .with_zero = true};
}

void fill(void* data, const TensorType& type, InputKind kind, TestInputs given, uint64_t seed, int threads) {
  const TestInputs limits = for_dtype(given, type.dtype, kind);
  const int64_t skipped = !limits.with_zero && limits.least <= 0 && limits.most >= 0 ? 1 : 0;
  const auto integer = [=](uint32_t bits) {
    const int64_t pick =
        limits.least +
        static_cast<int64_t>((uint64_t{bits} * (limits.most - limits.least + 1 - skipped)) >> 32);
    return pick + (pick >= 0 ? skipped : 0);
  };
  const auto real = [middle = static_cast<float>(limits.low + limits.high) / 2,
                     scale = static_cast<float>(limits.high - limits.low) * 0x1p-32F](uint32_t bits) {
    return middle + static_cast<float>(static_cast<int32_t>(bits)) * scale;
  };
  const bool is_real = is_float(type.dtype) && kind == InputKind::random;
  const int64_t count = type.stored_elements();
  if (size_of(type.dtype) > 2) {
    if (is_real) return fill<float>(data, count, seed, threads, real);
    if (type.dtype == DType::f32) return fill<float>(data, count, seed, threads, integer);
    return type.dtype == DType::i64 ? fill<int64_t>(data, count, seed, threads, integer)
                                    : fill<uint32_t>(data, count, seed, threads, integer);
  }

  // Rounding to a narrow dtype is slow, so elements are drawn from a table.
  constexpr uint32_t table_size = 1024;
  std::array<uint16_t, table_size> table{};
  for (uint32_t i = 0; i < table_size; ++i) {
    const auto bits = static_cast<uint32_t>(random_bits(~seed, i));
    write_element(&table[i], type.dtype, 0, is_real ? real(bits) : static_cast<double>(integer(bits)));
  }
  const auto drawn = [&table](uint32_t bits) { return table[bits % table_size]; };
  size_of(type.dtype) == 2 ? fill<uint16_t>(data, count, seed, threads, drawn)
                           : fill<uint8_t>(data, count, seed, threads, drawn);
}

}  // namespace

TestBuffers::TestBuffers(Device& device, const Workload& workload, InputKind kind, uint64_t seed,
                         int threads) {
  const Placement placement = kind == InputKind::random ? Placement::aligned : Placement::tight;
  for (const Stage& stage : workload.stages) {
    for (size_t i = 0; i < stage.inputs.size(); ++i) {
      if (stage.previous == i) continue;
      Buffer& buffer = *inputs_.emplace_back(device.allocate(stage.inputs[i].bytes(), placement));
      fill(buffer.host(), stage.inputs[i], kind, stage.op->test_inputs(stage, i),
           random_bits(seed + static_cast<uint64_t>(kind), inputs_.size()), threads);
      buffer.upload();
      buffer.make_read_only();
      input_addresses_.push_back(buffer.address());
      host_inputs_.push_back({buffer.host(), stage.inputs[i].dtype});
    }
  }
  output_ = device.allocate(workload.output().bytes(), placement);
}

}  // namespace temper
