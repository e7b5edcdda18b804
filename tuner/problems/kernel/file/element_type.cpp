#include "tuner/problems/kernel/file/element_type.h"

#include <array>
#include <cstring>
#include <limits>

#include "core/error.h"
#include "core/tensor/element.h"
#include "core/text.h"

namespace temper::tuner::t1 {
namespace {

template <class T>
constexpr LaneType lane_of(const char* name, double tolerance = 0) {
  return {name, sizeof(T), tolerance,
          [](const std::byte* from) {
            T value{};
            std::memcpy(&value, from, sizeof value);
            return static_cast<Number>(value);
          },
          [](std::byte* to, Number number) {
            using Limits = std::numeric_limits<T>;
            if (Limits::is_integer && (number < Limits::min() || number > Limits::max()))
              reject("{} does not fit in its type", static_cast<double>(number));
            const auto value = static_cast<T>(number);
            std::memcpy(to, &value, sizeof value);
          }};
}

// The tolerances leave room for long sums that are taken in another order.
constexpr std::array lane_types{
    lane_of<uint8_t>("bool"),
    lane_of<int8_t>("int8"),
    lane_of<uint8_t>("uint8"),
    lane_of<int16_t>("int16"),
    lane_of<uint16_t>("uint16"),
    lane_of<int32_t>("int32"),
    lane_of<uint32_t>("uint32"),
    lane_of<int64_t>("int64"),
    lane_of<uint64_t>("uint64"),
    lane_of<float>("float", 1e-4),
    lane_of<double>("double", 1e-11),
    LaneType{"half", 2, 1e-2,
             [](const std::byte* from) -> Number { return read_element(from, DType::f16, 0); },
             [](std::byte* to, Number x) { write_element(to, DType::f16, 0, static_cast<double>(x)); }}};

}  // namespace

ElementType element_type(const std::string& name, int64_t custom_bytes) {
  if (name == "custom") {
    if (custom_bytes < 1 || custom_bytes > 1 << 20)
      reject("a custom Type needs a TypeSize of 1 to 2^20 bytes");
    return {element_type("uint8", 0).lane, custom_bytes};
  }
  for (const LaneType& lane : lane_types) {
    if (name == lane.name) return {&lane};
    for (const int lanes : {2, 4, 8, 16}) {
      if (lane.is_real() && name == lane.name + std::to_string(lanes)) return {&lane, lanes};
    }
  }
  reject("{}", unknown_name("Type", name, names_of(lane_types)));
}

}  // namespace temper::tuner::t1
