// Results go to stdout, as text in columns or as JSON. Notes and progress go to stderr (progress.h).
#pragma once

#include "core/columns.h"
#include "measure/timing/rate.h"
#include "schedules/dispatch/table/ranking_json.h"

namespace temper::cli {

void print(const Columns& columns);
void print_json(const Json& json);

// Fails if what was printed can't be written.
void flush_results();

using measure::format_rate;
using measure::speed_up;

}  // namespace temper::cli
