#include "core/tensor/element.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "core/invariant.h"

namespace temper {
namespace {

// A binary format: the bits after the point, and the exponent of its smallest normal number.
struct Format {
  int fraction_bits;
  int least_exponent;
};

constexpr Format half{10, -14};
constexpr Format brain{7, -126};

double round_to_format(double value, Format format) {
  if (!std::isfinite(value) || value == 0) return value;
  const int step = std::max(std::ilogb(value), format.least_exponent) - format.fraction_bits;
  const double rounded = std::ldexp(std::nearbyint(std::ldexp(value, -step)), step);
  return std::abs(rounded) >= std::ldexp(1, 2 - format.least_exponent) ? std::copysign(HUGE_VAL, value)
                                                                       : rounded;
}

// Scaled by 2^-112, a half's exponent and fraction are the top bits of a float's, subnormals included.
double half_value(uint16_t bits) {
  const uint32_t magnitude = bits & 0x7fffU;
  const double size = magnitude >= 0x7c00 ? std::bit_cast<float>(0x7f800000 | magnitude << 13)
                                          : std::bit_cast<float>(magnitude << 13) * 0x1p112;
  return bits == magnitude ? size : -size;
}

uint16_t half_bits(double rounded) {
  if (std::isnan(rounded)) return 0x7e00;
  const uint32_t magnitude = std::bit_cast<uint32_t>(static_cast<float>(std::abs(rounded) * 0x1p-112)) >> 13;
  return static_cast<uint16_t>(std::min(magnitude, 0x7c00U) | (std::signbit(rounded) ? 0x8000U : 0U));
}

// Calls body(Stored{}) with the C++ type that holds one element.
template <class Body>
double with_stored_type(DType dtype, const Body& body) {
  switch (dtype) {
    case DType::f32:
      return body(float{});
    case DType::f64:
      return body(double{});
    case DType::f16:
    case DType::bf16:
      return body(uint16_t{});
    case DType::i8:
      return body(int8_t{});
    case DType::u8:
    case DType::boolean:
      return body(uint8_t{});
    case DType::i32:
      return body(int32_t{});
    case DType::i64:
      return body(int64_t{});
    case DType::u32:
      return body(uint32_t{});
    case DType::i4:
    case DType::u4:
      break;
  }
  broken_invariant("an element with a C++ type takes whole bytes");
}

// The 4-bit integer that has the low bits of `bits`.
double nibble_value(DType dtype, int64_t bits) {
  return static_cast<double>(dtype == DType::i4 ? ((bits & 15) ^ 8) - 8 : bits & 15);
}

}  // namespace

double read_element(const void* data, DType dtype, int64_t index) {
  if (bits_of(dtype) == 4)
    return nibble_value(dtype, static_cast<const uint8_t*>(data)[index / 2] >> (index % 2 * 4));
  if (dtype == DType::f16) return half_value(static_cast<const uint16_t*>(data)[index]);
  if (dtype == DType::bf16)
    return std::bit_cast<float>(uint32_t{static_cast<const uint16_t*>(data)[index]} << 16);
  return with_stored_type(dtype, [&]<class Stored>(Stored) {
    return static_cast<double>(static_cast<const Stored*>(data)[index]);
  });
}

void write_element(void* data, DType dtype, int64_t index, double value) {
  double stored = round_to(dtype, value);
  if (bits_of(dtype) == 4) {
    uint8_t& byte = static_cast<uint8_t*>(data)[index / 2];
    const int64_t shift = index % 2 * 4;
    byte = static_cast<uint8_t>((byte & ~(15 << shift)) | (static_cast<int>(stored) & 15) << shift);
    return;
  }
  if (dtype == DType::f16) stored = half_bits(stored);
  if (dtype == DType::bf16) stored = std::bit_cast<uint32_t>(static_cast<float>(stored)) >> 16;
  with_stored_type(dtype, [&]<class Stored>(Stored) {
    static_cast<Stored*>(data)[index] = static_cast<Stored>(stored);
    return stored;
  });
}

double round_to(DType dtype, double value) {
  if (dtype == DType::f32) return static_cast<float>(value);
  if (dtype == DType::f64) return value;
  if (is_float(dtype)) return round_to_format(value, dtype == DType::f16 ? half : brain);
  if (dtype == DType::boolean) return value != 0 ? 1 : 0;
  if (std::isnan(value)) return 0;
  if (dtype == DType::i4) return std::clamp(std::trunc(value), -8.0, 7.0);
  if (dtype == DType::u4) return std::clamp(std::trunc(value), 0.0, 15.0);
  return with_stored_type(dtype, [&]<class Stored>(Stored) {
    // The largest i64 is not a double, so the double below it stands in.
    const double most = std::min(static_cast<double>(std::numeric_limits<Stored>::max()), 0x1p63 - 1024);
    return std::clamp(std::trunc(value), static_cast<double>(std::numeric_limits<Stored>::lowest()), most);
  });
}

double wrap_to(DType dtype, double value) {
  const auto whole = static_cast<int64_t>(round_to(DType::i64, value));
  if (bits_of(dtype) == 4) return nibble_value(dtype, whole);
  return with_stored_type(
      dtype, [&]<class Stored>(Stored) { return static_cast<double>(static_cast<Stored>(whole)); });
}

}  // namespace temper
