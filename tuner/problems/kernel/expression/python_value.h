// The values of a kernel file's expressions, with Python's arithmetic. Integers have 64 bits, and what would
// pass that is an error. A truth value is the integer 0 or 1.
#pragma once

#include <memory>
#include <span>
#include <variant>

#include "core/error.h"
#include "core/text.h"

namespace temper::tuner::t1 {

constexpr int64_t max_list_items = 100'000;

struct PythonValue;
using List = std::vector<PythonValue>;

struct PythonValue {
  std::variant<int64_t, double, std::string, std::shared_ptr<const List>> held;

  static PythonValue of(List items);  // Rejects a long list.

  // These reject another kind of value. A real number that is whole will do for an integer.
  int64_t integer() const;
  double real() const;
  const List& list() const;

  bool is_true() const;
  int64_t weight() const;    // About how much work it is to read all of it.
  std::string text() const;  // As C would spell a number. A string is bare.
};

PythonValue apply_operator(std::string_view symbol, const PythonValue& left, const PythonValue& right);

Names function_names();
PythonValue call_function(std::string_view name, std::span<const PythonValue> arguments);

}  // namespace temper::tuner::t1
