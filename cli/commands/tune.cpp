// `tune`, and `table refresh`, which is the same call with the table's stale entries for its workloads.
#include "tuner/tune.h"

#include "cli/commands/commands.h"

namespace temper::cli {
namespace {

int run_tune(tuner::TuneRequest& request, bool json) {
  request.stop = &stop_on_interrupt();
  const tuner::TuneResult result = tuner::tune(request, ProgressLine());
  if (request.refresh && !json && result.problems.empty() && result.unreached.empty()) {
    fmt::print("nothing in {} to refresh here\n", result.table);
  } else if (request.shards.as_shard.empty()) {
    fmt::print("{}", json ? report_json(result) : report_text(result));
  }
  return exit_status(result.ending);
}

void declare_tuning(Flags& flags, tuner::TuneRequest& request, bool& json) {
  flags.duration("--budget", request.budget_seconds,
                 "The most wall-clock time for the whole run, such as 30s or 5m; default: 60s");
  declare_table(flags, request.table, request.refresh);
  flags.text("--store", "FILE", request.store,
             "The trial store, which a run resumes and learns from; default: temper.db");
  flags.text("--search", join(tuner::search_names(), "|"), request.search,
             "How knobs are chosen; default: " + request.search);
  declare_seed(flags, request.seed);
  declare_scope(flags, request.scope, json);
}

}  // namespace

void add_tune(Flags& parent, const Registry& registry) {
  auto [flags, request, json] =
      add_command(parent, "tune", "Search for the fastest correct kernels, and write them into the table",
                  tuner::TuneRequest{registry}, run_tune);
  declare_sources(flags, request.sources);
  flags.flag("--fresh", request.fresh, "Measure everything again, whatever the store holds");
  flags.text("--record", "FILE", request.record, "Write one workload's trials as a CSV, for replay");
  flags.text("--out", "FILE", request.kernel_results,
             "For a kernel file, its T4 results; default: NAME.results.json");
  flags.text("--header", "FILE", request.kernel_header,
             "For a kernel file, the winning defines; default: NAME.tuned.h");
  declare_tuning(flags, request, json);
  declare_shards(flags, request.shards);
}

void add_table_refresh(Flags& parent, const Registry& registry) {
  auto [flags, request, json] =
      add_command(parent, "refresh", "Race this device's stale entries again, from their old winners",
                  tuner::TuneRequest{.registry = registry, .refresh = true}, run_tune);
  declare_tuning(flags, request, json);
}

}  // namespace temper::cli
