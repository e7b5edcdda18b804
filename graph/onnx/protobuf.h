// Reads the fields of a protobuf message in place, from its wire format.
//
// ONNX's generated classes would copy every weight, miss the fields that are newer than the packaged library,
// and have each worker load libprotobuf as it starts.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/error.h"
#include "core/function_ref.h"
#include "core/value.h"

namespace temper::graph {

class BrokenMessage : public InputError {
 public:
  BrokenMessage(const std::string& what, const char* end) : InputError(what), overrun_end(end) {}

  const char* overrun_end;  // The end of the message, if a field runs past it.
};

// Each accessor throws BrokenMessage if the field is of another kind.
struct Field {
  enum class Kind : uint8_t { varint, fixed, delimited };

  uint32_t number = 0;
  Kind kind = Kind::varint;
  int64_t varint = 0;
  std::string_view contents;

  int64_t integer() const;
  std::string_view bytes() const;
  std::string text() const { return std::string(bytes()); }

  // For repeated fields, which may or may not be packed.
  void append_to(Integers& integers) const;
  std::string_view fixed_bytes() const;
};

void for_each_field(std::string_view message, FunctionRef<void(const Field&)> visit);

}  // namespace temper::graph
