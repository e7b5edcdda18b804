// Results go to stdout, as text in columns or as JSON. Notes and progress go to stderr (progress.h).
#pragma once

#include "core/columns.h"
#include "measure/timing/rate.h"
#include "schedules/dispatch/table/ranking_json.h"

namespace temper::cli {

inline void print(const Columns& columns) { fmt::print("{}", columns.text()); }
inline void print_json(const Json& json) { fmt::print("{}\n", json_text(json, 2)); }

using measure::format_rate;
using measure::speed_up;

}  // namespace temper::cli
