#include "measure/checker/test_inputs.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "core/arithmetic.h"
#include "kernels/cpu/parallel.h"
#include "schedules/dispatch/constants.h"
#include "schedules/network/network.h"

namespace temper::measure {
namespace {

// Rounding it as a number carries into the sign.
constexpr auto nan_of_all_ones = std::bit_cast<double>(~uint64_t{0} >> 1);

// Where functions bend or jump, where rounding ties, and where f16, bf16, i8, i32 and whole f32s end.
constexpr std::array special_values{0.0,
                                    -0.0,
                                    1.0,
                                    -1.0,
                                    0.5,
                                    -0.5,
                                    1.5,
                                    -1.5,
                                    2.5,
                                    -2.5,
                                    2.0,
                                    3.0,
                                    -3.0,
                                    6.0,
                                    127.0,
                                    -128.0,
                                    255.0,
                                    257.0,
                                    2049.0,
                                    65504.0,
                                    65520.0,
                                    8388609.0,
                                    -8388609.0,
                                    3e9,
                                    -3e9,
                                    0x1p-20,
                                    0x1.8p-24,
                                    0x1.fffffep-2,
                                    1e30,
                                    HUGE_VAL,
                                    -HUGE_VAL,
                                    double{NAN},
                                    0x1p24,
                                    0x1p24 + 1,
                                    0x1p31 - 1,
                                    -0x1p31,
                                    nan_of_all_ones};

// Each 64 random bits make two elements.
template <class Stored, class FromBits>
void fill_from_bits(void* to, int64_t count, uint64_t seed, int threads, FromBits from_bits) {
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

// Turns 32 random bits into an element of one input under one pattern.
class Distribution {
 public:
  Distribution(const TestInput& input, const Pattern& pattern, MatrixUnits units)
      : pattern_(pattern),
        dtype_(input.type.dtype),
        range_(input.range),
        avoids_subnormals_(units.flush_subnormals && input.stage->op->tolerance.may_use_matrix_units &&
                           dtype_ == DType::f16) {
    if (range_.are_indices) return;
    if (dtype_ == DType::boolean) range_ = {.least = 0, .most = 1, .with_zero = true};
    if (dtype_ == DType::u32)
      range_ = {.least = 0, .most = std::numeric_limits<uint32_t>::max(), .with_zero = true};
    if (is_opaque() || !is_integer(dtype_) || pattern.kind == Pattern::Kind::integers) return;
    if (range_.is_parameter()) {
      range_.least = static_cast<int64_t>(range_.low);
      range_.most = static_cast<int64_t>(range_.high);
      return;
    }
    // Wide integers are kept small enough that their products are exact in the reference's doubles.
    const auto bound = [&](double value) { return static_cast<int64_t>(round_to(dtype_, value)); };
    range_ = {.least = bound(-30'000), .most = bound(30'000), .with_zero = true};
  }

  // Its elements are indices or bits, for which only the range matters.
  bool is_opaque() const { return range_.are_indices || dtype_ == DType::boolean || dtype_ == DType::u32; }

  int64_t integer(uint32_t bits) const {
    const int64_t skipped = !range_.with_zero && range_.least <= 0 && range_.most >= 0 ? 1 : 0;
    const int64_t pick =
        range_.least +
        static_cast<int64_t>((uint64_t{bits} * (range_.most - range_.least + 1 - skipped)) >> 32);
    return pick + (pick >= 0 ? skipped : 0);
  }

  // Random floats, in a form that the compiler vectorises.
  auto real() const {
    return
        [middle = static_cast<float>((range_.low + range_.high) / 2 * pattern_.value),
         scale = static_cast<float>((range_.high - range_.low) * pattern_.value) * 0x1p-32F,
         kept = pattern_.sign == 0 ? ~0U : ~0U >> 1, set = pattern_.sign < 0 ? 1U << 31 : 0U](uint32_t bits) {
          const float value = middle + static_cast<float>(static_cast<int32_t>(bits)) * scale;
          return std::bit_cast<float>((std::bit_cast<uint32_t>(value) & kept) | set);
        };
  }

  double operator()(uint32_t bits) const {
    if (is_opaque() && pattern_.kind != Pattern::Kind::constant) return static_cast<double>(integer(bits));
    const double value = unsigned_draw(bits);
    return admitted(pattern_.sign == 0 ? value : std::copysign(value, pattern_.sign));
  }

  // The nearest value that the input may hold. Only a special value may be too large for a float dtype.
  double admitted(double value) const {
    if (is_opaque())
      return std::isnan(value) ? 0 : std::max<double>(range_.least, std::min<double>(value, range_.most));
    if (is_integer(dtype_)) return std::clamp(value, -0x1p50, 0x1p50);
    return avoids_subnormals_ && std::abs(value) < 0x1p-14 && value != 0 ? std::copysign(0x1p-14, value)
                                                                         : value;
  }

 private:
  double unsigned_draw(uint32_t bits) const {
    switch (pattern_.kind) {
      case Pattern::Kind::random:
        return is_float(dtype_) ? real()(bits) : static_cast<double>(integer(bits)) * pattern_.value;
      case Pattern::Kind::integers:
        return static_cast<double>(integer(bits)) * pattern_.value;
      case Pattern::Kind::ties:
        return static_cast<double>(bits % 3) - 1;
      case Pattern::Kind::magnitudes:
        return (bits % 2 == 0 ? 1 : -1) * pattern_.value *
               std::pow(pattern_.most / pattern_.value, bits * 0x1p-32);
      case Pattern::Kind::special: {
        const double value =
            special_values[(bits + static_cast<uint64_t>(pattern_.value)) % special_values.size()];
        return is_float(dtype_) ? value : std::fmin(std::fmax(value, -pattern_.most), pattern_.most);
      }
      case Pattern::Kind::constant:
        break;
    }
    return pattern_.value;
  }

  const Pattern& pattern_;
  DType dtype_;
  TestInputs range_;
  bool avoids_subnormals_;
};

// Most ways to make an element are slow, so elements are drawn from a table.
template <class Stored>
void fill_from_table(void* data, const TensorType& type, const Distribution& distribution, uint64_t seed,
                     int threads) {
  const int64_t count = type.bytes() / static_cast<int64_t>(sizeof(Stored));
  const uint64_t size =
      std::bit_ceil<uint64_t>(std::min<int64_t>(4 * count, sizeof(Stored) > 2 ? 4096 : 1024));
  std::vector<Stored> table(size);
  for (uint64_t i = 0; i < size * 8 * sizeof(Stored) / bits_of(type.dtype); ++i)
    write_element(table.data(), type.dtype, i, distribution(static_cast<uint32_t>(random_bits(~seed, i))));
  fill_from_bits<Stored>(data, count, seed, threads,
                         [from = table.data(), size](uint32_t bits) { return from[bits & (size - 1)]; });
}

void fill_input(void* data, const TestInput& input, const Pattern& pattern, MatrixUnits units, int threads) {
  const TensorType& type = input.type;
  const Distribution distribution(input, pattern, units);
  const int64_t count = type.stored_elements();
  const int64_t size = size_of(type.dtype);
  const auto integer = [distribution](uint32_t bits) { return distribution.integer(bits); };
  const bool is_plain = pattern.value == 1 && (pattern.kind == Pattern::Kind::integers ||
                                               (pattern.kind == Pattern::Kind::random && pattern.sign == 0));
  if (type.dtype == DType::f32 && pattern.kind == Pattern::Kind::random && !distribution.is_opaque()) {
    fill_from_bits<float>(data, count, pattern.seed, threads, distribution.real());
  } else if (size > 2 && is_plain) {
    if (type.dtype == DType::f32) fill_from_bits<float>(data, count, pattern.seed, threads, integer);
    if (type.dtype == DType::i64) fill_from_bits<int64_t>(data, count, pattern.seed, threads, integer);
    if (size == 4 && !is_float(type.dtype))
      fill_from_bits<uint32_t>(data, count, pattern.seed, threads, integer);
  } else {
    const auto fill = size <= 1                  ? fill_from_table<uint8_t>
                      : size == 2                ? fill_from_table<uint16_t>
                      : type.dtype == DType::f32 ? fill_from_table<float>
                      : size == 4                ? fill_from_table<uint32_t>
                                                 : fill_from_table<int64_t>;
    fill(data, type, distribution, pattern.seed, threads);
  }
  for (const auto& [offset, value] : pattern.planted)
    write_element(data, type.dtype, offset, distribution.admitted(value));
}

}  // namespace

std::vector<TestInput> test_inputs_of(const Workload& workload) {
  std::vector<TestInput> inputs;
  for (const Stage& stage : workload.stages) {
    for (size_t i = 0; i < stage.inputs.size(); ++i) {
      if (stage.previous != i)
        inputs.push_back({&stage, stage.inputs[i], stage.op->test_inputs(stage, i), false});
    }
  }
  for (const size_t input : constant_inputs(workload)) inputs[input].is_constant = true;
  return inputs;
}

Patterns patterns_of(const Workload& workload, Pattern::Kind kind, uint64_t seed) {
  Patterns patterns(workload.inputs().size());
  for (size_t i = 0; i < patterns.size(); ++i)
    patterns[i] = {.kind = kind, .seed = random_bits(seed + static_cast<uint64_t>(kind), i + 1)};
  return patterns;
}

TestBuffers::TestBuffers(Device& device, const Workload& workload, const Patterns& patterns,
                         Placement placement, int threads, MatrixUnits units)
    : inputs_(test_inputs_of(workload)), threads_(threads), units_(units), loaded_(inputs_.size()) {
  for (const TestInput& input : inputs_)
    input_addresses_.push_back(
        buffers_.emplace_back(device.allocate(input.type.bytes(), placement))->address());
  load(patterns);
  for (const std::unique_ptr<Buffer>& buffer : buffers_) buffer->make_read_only();
  const Names names = output_names(workload);
  for (const TensorType& type : workload.outputs()) {
    outputs_.push_back({outputs_.empty() ? "output" : "output " + names[outputs_.size()], type,
                        device.allocate(type.bytes(), placement)});
    output_addresses_.push_back(outputs_.back().buffer->address());
  }
}

std::vector<std::span<const std::byte>> TestBuffers::output_memory(std::span<void* const> addresses) const {
  std::vector<std::span<const std::byte>> memory(outputs_.size());
  for (size_t i = 0; i < memory.size(); ++i)
    memory[i] = {static_cast<const std::byte*>(addresses[i]), static_cast<size_t>(outputs_[i].type.bytes())};
  return memory;
}

std::vector<void*> TestBuffers::download_outputs() const {
  std::vector<void*> addresses(outputs_.size());
  for (size_t i = 0; i < addresses.size(); ++i) {
    outputs_[i].buffer->download();
    addresses[i] = outputs_[i].buffer->host();
  }
  return addresses;
}

bool TestBuffers::load(const Patterns& patterns) {
  bool changed_constant = false;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (loaded_[i] == patterns[i]) continue;
    loaded_[i].reset();
    buffers_[i]->rewrite(
        [&](std::byte* data) { fill_input(data, inputs_[i], patterns[i], units_, threads_); });
    loaded_[i] = patterns[i];
    changed_constant = changed_constant || inputs_[i].is_constant;
  }
  return changed_constant;
}

void TestBuffers::forget_contents() {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!inputs_[i].is_constant) loaded_[i].reset();
  }
}

std::vector<Oracle> TestBuffers::oracles(const Workload& standard) const {
  std::vector<reference::Input> held(inputs_.size());
  for (size_t i = 0; i < held.size(); ++i) held[i] = {buffers_[i]->host(), inputs_[i].type.dtype};
  bool integers = true;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const Pattern& pattern = loaded_[i].value();
    const bool is_whole_parameter = inputs_[i].range.is_parameter() &&
                                    pattern.kind == Pattern::Kind::constant &&
                                    pattern.value == std::trunc(pattern.value);
    integers = integers && (pattern.kind == Pattern::Kind::integers || is_whole_parameter);
  }
  return make_oracles(standard, held, integers, units_);
}

}  // namespace temper::measure
