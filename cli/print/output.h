// Printing results.
#pragma once

#include "core/system/file.h"
#include "schedules/dispatch/table/ranking_json.h"
#include "schedules/ops/workload.h"

namespace temper::cli {

// Rows in aligned columns. `alignment` has an `l` or an `r` for each column.
class Columns {
 public:
  explicit Columns(std::string alignment, std::string indent = "")
      : alignment_(std::move(alignment)), indent_(std::move(indent)) {}

  void add(Names row) { rows_.push_back(std::move(row)); }
  void print() const;

 private:
  std::string alignment_;
  std::string indent_;
  std::vector<Names> rows_;
};

void print_json(const Json& json);

// Fails if what was printed can't be written.
void flush_results();

// In GFLOP/s if arithmetic sets the pace, and otherwise in GB/s.
std::string format_rate(const Cost& cost, double seconds);

double speed_up(const Ranking& ranking);

}  // namespace temper::cli
