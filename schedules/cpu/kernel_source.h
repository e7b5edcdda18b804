// Writes a kernel's arguments as C++, so that an exported project can make the same kernel.
//
// The arguments are plain structs, whose fields are found by counting how many initialisers each takes. A new
// field or kernel therefore needs no line here.
#pragma once

#include <fmt/core.h>

#include <ranges>
#include <typeinfo>

#include "kernels/cpu/microkernels.h"
#include "schedules/dispatch/implementation.h"

namespace temper::inline schedules::spelling {

std::string type_name(const std::type_info& type);
std::string real(double number);

// The namespace of the microkernels with that many lanes.
std::string_view isa_of(int lanes);

template <class Value>
std::string spelt(const Value& value);

template <class... Values>
std::string listed(const Values&... values) {
  return join({spelt(values)...});
}

// It is converted from an rvalue, so that the constructors of an optional or a variant don't compete with it.
struct AnyField {
  template <class Field>
  operator Field() const&&;  // NOLINT(google-explicit-constructor)
};

template <class Struct, class... Fields>
constexpr size_t field_count() {
  if constexpr (requires { Struct{Fields()..., AnyField()}; }) {
    return field_count<Struct, Fields..., AnyField>();
  } else {
    return sizeof...(Fields);
  }
}

template <class Struct>
std::string fields_of(const Struct& value) {
  constexpr size_t count = field_count<Struct>();
  static_assert(count >= 1 && count <= 8, "a struct that a kernel is made from must have 1 to 8 fields");
#define TEMPER_FIELDS(number, ...)     \
  if constexpr (count == (number)) {   \
    const auto& [__VA_ARGS__] = value; \
    return listed(__VA_ARGS__);        \
  }
  TEMPER_FIELDS(1, a)
  TEMPER_FIELDS(2, a, b)
  TEMPER_FIELDS(3, a, b, c)
  TEMPER_FIELDS(4, a, b, c, d)
  TEMPER_FIELDS(5, a, b, c, d, e)
  TEMPER_FIELDS(6, a, b, c, d, e, f)
  TEMPER_FIELDS(7, a, b, c, d, e, f, g)
  TEMPER_FIELDS(8, a, b, c, d, e, f, g, h)
#undef TEMPER_FIELDS
}

template <class Value>
std::string spelt(const Value& value) {
  if constexpr (std::is_same_v<Value, cpu::Microkernels>) {
    return fmt::format("temper::cpu::{}::microkernels", isa_of(value.lanes));
  } else if constexpr (std::is_floating_point_v<Value>) {
    return real(value);
  } else if constexpr (std::is_integral_v<Value>) {
    return fmt::format("{}", value);
  } else if constexpr (std::is_enum_v<Value>) {
    return fmt::format("{}({})", type_name(typeid(Value)), static_cast<int>(value));
  } else if constexpr (std::ranges::range<Value>) {
    Names items;
    for (const auto& item : value) items.push_back(spelt(item));
    return "{" + join(items) + "}";
  } else if constexpr (requires { value.has_value(); }) {
    return value ? spelt(*value) : "std::nullopt";
  } else if constexpr (requires { value.valueless_by_exception(); }) {
    return std::visit([](const auto& held) { return spelt(held); }, value);
  } else if constexpr (!std::is_aggregate_v<Value>) {
    return "{" + listed(value.first, value.second) + "}";
  } else {
    return type_name(typeid(Value)) + "{" + fields_of(value) + "}";
  }
}

inline int lanes_of(const cpu::Microkernels& microkernels) { return microkernels.lanes; }
int lanes_of(const auto& /*other*/) { return 0; }

// Nothing is written until the source is asked for.
template <class Kernel, class... Arguments>
std::function<KernelSource()> source_of(const Arguments&... arguments) {
  return [arguments...] {
    return KernelSource{type_name(typeid(Kernel)), listed(arguments...), (lanes_of(arguments) + ...)};
  };
}

}  // namespace temper::inline schedules::spelling
