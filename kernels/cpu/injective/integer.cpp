// Compiled with -fwrapv, so that a sum or product that overflows wraps.
#include "kernels/cpu/injective/integer.h"

#include <algorithm>
#include <array>
#include <limits>

#include "core/invariant.h"
#include "core/tensor/element.h"
#include "kernels/cpu/integer_types.h"

namespace temper::cpu {
namespace {

constexpr int64_t integer_chunk = 256;
using Chunk = std::array<int64_t, integer_chunk>;

using std::max;
using std::min;
int64_t truth(bool holds) { return holds ? 1 : 0; }
int64_t magnitude(int64_t x) { return x < 0 ? -x : x; }
int64_t greatest(int64_t x, int64_t y) { return max(x, y); }
int64_t least(int64_t x, int64_t y) { return min(x, y); }

// The two divisions that would trap are given values.
int64_t quotient(int64_t x, int64_t y) { return y == 0 || y == -1 ? x * y : x / y; }

int64_t limit(double attribute) {
  return attribute >= 0x1p63 ? std::numeric_limits<int64_t>::max()
                             : static_cast<int64_t>(round_to(DType::i64, attribute));
}

void apply_step(const Step& step, const std::array<const int64_t*, 3>& arguments,
                std::span<int64_t> results) {
  const int64_t alpha = limit(step.alpha);
  const int64_t beta = limit(step.beta);
  const auto each = [&](auto function) {
    for (size_t i = 0; i < results.size(); ++i)
      results[i] = function(arguments[0][i], arguments[1][i], arguments[2][i]);
  };
  switch (step.function) {
#define TEMPER_CASE(name, ...)                                                                      \
  case Function::name:                                                                              \
    return each([&](int64_t x, [[maybe_unused]] int64_t y, [[maybe_unused]] int64_t z) -> int64_t { \
      return __VA_ARGS__;                                                                           \
    });
    TEMPER_EXACT_FUNCTIONS(TEMPER_CASE)
#undef TEMPER_CASE
    default:
      broken_invariant("an op on integers uses only the exact functions");
  }
}

}  // namespace

IntegerElementwise::IntegerElementwise(Program program, Sharing sharing)
    : program_(std::move(program)), sharing_(sharing) {
  for (const TensorType& input : program_.inputs) {
    strides_.push_back(input.shape == program_.shape ? Shape()
                                                     : broadcast_strides(input.shape, program_.shape));
  }
}

void IntegerElementwise::fetch(const Tensors& tensors, int input, int64_t at,
                               std::span<int64_t> values) const {
  const Shape& strides = strides_[input];
  with_integer_type(program_.inputs[input].dtype, [&]<class Stored>(Stored) {
    const auto* data = static_cast<const Stored*>(tensors.inputs[input]);
    if (strides.empty()) return static_cast<void>(std::copy_n(data + at, values.size(), values.begin()));
    // The position is worked out once for each row of the last axis.
    const int64_t columns = program_.shape.back();
    for (int64_t i = 0; i < std::ssize(values);) {
      const int64_t end = std::min(std::ssize(values), i + columns - (at + i) % columns);
      for (int64_t from = offset_of(at + i, program_.shape, strides); i < end; from += strides.back())
        values[i++] = data[from];  // NOLINT(bugprone-signed-char-misuse): an i8 is a number.
    }
  });
}

void IntegerElementwise::operator()(const Tensors& tensors) const {
  const int64_t elements = tensors.extent(0, product(program_.shape));
  parallel_for(sharing_, ceil_div(elements, integer_chunk), [&](Range chunks) {
    std::array<Chunk, 3> fetched{};
    Chunk running{};
    for (int64_t at = chunks.begin * integer_chunk; at < std::min(elements, chunks.end * integer_chunk);
         at += integer_chunk) {
      const auto count = static_cast<size_t>(std::min(integer_chunk, elements - at));
      for (const Step& step : program_.steps) {
        std::array<const int64_t*, 3> arguments{running.data(), running.data(), running.data()};
        for (size_t i = 0; i < step.arguments.size(); ++i) {
          if (step.arguments[i] == running_value) continue;
          fetch(tensors, step.arguments[i], at, {fetched[i].data(), count});
          arguments[i] = fetched[i].data();
        }
        apply_step(step, arguments, {running.data(), count});
      }
      with_integer_type(program_.output, [&]<class Stored>(Stored) {
        std::transform(running.begin(), running.begin() + count, static_cast<Stored*>(tensors.y) + at,
                       [](int64_t value) { return static_cast<Stored>(value); });
      });
    }
  });
}

}  // namespace temper::cpu
