// Changes that libFuzzer's own, which know only bytes, seldom make.
#pragma once

#include <random>

#include "core/function_ref.h"

namespace temper::fuzz {

// Replaces one run of digits, if there is any, by a number at which arithmetic may go wrong.
std::string mutate_number(std::string_view text, std::mt19937_64& random);

// Changes one field of a protobuf message, at any depth, and mends the lengths around it, so that it gets
// past the reader to folding and lowering. `mutate_bytes` is for names and raw data, and whatever else is not
// a message.
std::string mutate_message(std::string_view message, std::mt19937_64& random,
                           FunctionRef<std::string(std::string_view)> mutate_bytes);

}  // namespace temper::fuzz
