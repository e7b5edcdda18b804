#include "cli/print/output.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/error.h"

namespace temper::cli {
namespace {

// A core does about this many FLOPs in the time that it reads a byte from its outer caches.
constexpr double balanced_flops_a_byte = 3;

size_t code_points(const std::string& text) {
  return std::ranges::count_if(text, [](unsigned char c) { return (c & 0xc0) != 0x80; });
}

}  // namespace

void Columns::print() const {
  std::vector<size_t> widths(alignment_.size());
  for (const Names& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) widths.at(i) = std::max(widths.at(i), code_points(row[i]));
  }
  for (const Names& row : rows_) {
    std::string line = indent_;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - code_points(row[i]), ' ');
      line += (alignment_[i] == 'r' ? padding + row[i] : row[i] + padding) + "  ";
    }
    fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

void print_json(const Json& json) {
  fmt::print("{}\n", json.dump(2, ' ', false, Json::error_handler_t::replace));
}

void flush_results() {
  if (std::fflush(stdout) != 0) fail("can't write the results: {}", system_error_text());
}

std::string format_rate(const Cost& cost, double seconds) {
  if (cost.flops > balanced_flops_a_byte * cost.bytes)
    return fmt::format("{:.1f} GFLOP/s", cost.flops / seconds / 1e9);
  return fmt::format("{:.1f} GB/s   ", cost.bytes / seconds / 1e9);
}

double speed_up(const Ranking& ranking) {
  return ranking.baseline.seconds.estimate / ranking.winner.seconds.estimate;
}

}  // namespace temper::cli
