// The types of a kernel's arguments.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace temper::tuner::t1 {

// It holds every float and every 64-bit integer.
using Number = long double;

// One lane of an element: a float4 has four.
struct LaneType {
  const char* name;
  int64_t bytes;
  double tolerance;  // Of results, where the file sets none. It is 0 for all but floats.
  Number (*read)(const std::byte*);
  void (*write)(std::byte*, Number);  // Rejects what an integer can't hold.

  bool is_real() const { return tolerance > 0; }
};

struct ElementType {
  const LaneType* lane = nullptr;
  int64_t lanes = 1;

  int64_t bytes() const { return lane->bytes * lanes; }
};

// A custom type is that many bytes.
ElementType element_type(const std::string& name, int64_t custom_bytes);

}  // namespace temper::tuner::t1
