#include "cli/print/output.h"

#include <fmt/format.h>

#include "core/error.h"

namespace temper::cli {

void print(const Columns& columns) { fmt::print("{}", columns.text()); }

void print_json(const Json& json) { fmt::print("{}\n", json_text(json, 2)); }

void flush_results() {
  if (std::fflush(stdout) != 0) fail("can't write the results: {}", system_error_text());
}

}  // namespace temper::cli
