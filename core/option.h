// The declaration of a named value that a user may set. Op attributes and target options are both these, so
// both are parsed, checked and listed the same way.
#pragma once

#include <limits>
#include <optional>
#include <span>

#include "core/text.h"
#include "core/value.h"

namespace temper {

struct Option {
  enum class Kind : uint8_t { integer, integers, real, reals, flag, word, dtype };

  std::string name;
  Kind kind = Kind::integer;
  std::optional<Value> fallback;  // Without one, the option is required.
  std::string help;
  Names choices;  // For a word or a dtype; any will do if there are none.
  int64_t least = std::numeric_limits<int32_t>::min();
  int64_t most = std::numeric_limits<int32_t>::max();

  // What a value must look like: "const|dynamic", "integers >= 1".
  std::string type_text() const;
};

// One of some words; the first is the default.
Option choice(std::string name, Names choices, std::string help);

// true or false.
Option flag(std::string name, bool fallback, std::string help);

// 0 or 1, which is how ONNX spells a flag.
Option zero_or_one(std::string name, int64_t fallback, std::string help);

Option real(std::string name, double fallback, std::string help);

// Without a default it is required. The empty list can stand for one that depends on the inputs.
Option integer_list(std::string name, std::optional<Value> fallback, std::string help,
                    int64_t least = std::numeric_limits<int32_t>::min());

// A NAME=VALUE as it was typed.
struct Setting {
  std::string name;
  std::string value;
};

Setting parse_setting(std::string_view text);

// Words such as `-isa=avx2`, as a target or an executor takes them. A flag's name alone turns it on.
Values parse_dashed_options(std::span<const Option> options, std::span<const std::string> words);

// A value for every option, from the settings or the defaults. `what` is "attribute" or "option", for
// messages.
Values parse_options(std::string_view what, std::span<const Option> options,
                     std::span<const Setting> settings);

}  // namespace temper
