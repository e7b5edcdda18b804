// Reads `OP SHAPE[:DTYPE]... [ATTR=VALUE]... [then OP ...]`, as people type it.
#pragma once

#include "schedules/ops/op_table.h"
#include "schedules/ops/workload.h"

namespace temper::inline schedules {

constexpr size_t max_stages = 16;

// Splits at white space, except inside double quotes and where the pieces plainly belong together, as in
// `axis = 1`, `pads=[1, 1]` and `128 x 768`.
Names tokenize(std::string_view text);

Workload parse_workload(const OpTable& ops, std::span<const std::string> tokens);

inline Workload parse_workload(const OpTable& ops, std::string_view text) {
  return parse_workload(ops, tokenize(text));
}

}  // namespace temper::inline schedules
