// `temper bench`: checks and times what would run each workload, or a whole model.

#include "bench/runs/bench.h"
#include "cli/commands/commands.h"
#include "cli/print/bench_tables.h"

namespace temper::cli {
namespace {

void print_outcome(const bench::BenchRequest& request, const bench::BenchOutcome& outcome) {
  if (request.end_to_end) {
    for (const Json& profile : outcome.json.at("end_to_end")) print_profile(profile);
  } else if (request.peers && !outcome.shard_runs.empty()) {
    for (const auto& [number, run] : outcome.shard_runs) {
      fmt::print("shard {}\n", number);
      print_peers(run);
      fmt::print("\n");
    }
  } else {
    for (const tuner::BenchRun& run : outcome.runs) {
      if (!outcome.shard_runs.empty())
        fmt::print("{}{}\n", &run == &outcome.runs.front() ? "" : "\n", run.device);
      if (!run.results.empty()) request.peers ? print_peers(run) : print_times(run);
    }
  }
}

int call_bench(bench::BenchRequest& request, bool json) {
  // A launcher takes a second interrupt to mean that it should not wait for its shards.
  request.stop = &stop_on_interrupt(request.shards.launches() ? INT_MAX : 1);
  const bench::BenchOutcome outcome = bench::run_bench(request, ProgressLine());
  if (!outcome.runs.empty()) json ? print_json(outcome.json) : print_outcome(request, outcome);
  for (const tuner::BenchRun& run : outcome.runs) {
    for (const tuner::BenchResult& result : run.results) {
      if (result.failure.empty()) continue;
      fmt::print(stderr, "temper: {}{}: {}\n", result.label,
                 request.peers ? "/" + result.implementation() : "", result.failure);
    }
  }
  if (outcome.save_error) std::rethrow_exception(outcome.save_error);
  return exit_status(outcome.ending);
}

}  // namespace

void add_bench(Flags& parent, const Registry& registry) {
  auto [flags, request, json] = add_command(parent, "bench", "Check and time what would run each workload",
                                            bench::BenchRequest{registry}, call_bench);
  declare_sources(flags, request.sources);
  flags.flag("--peers", request.peers,
             "Race it against the libraries and the machine's ceilings, in interleaved rounds");
  flags.flag("--end-to-end", request.end_to_end,
             "Run a whole model, and time it and each node, with the table and without");
  declare_executor(flags, request.executor, "graph");
  flags.repeated("--input", "NAME=FILE", request.inputs,
                 "With --end-to-end, a .npy file in place of a made-up input");
  flags.text("--out", "FILE", request.record.out, "Also write Google Benchmark's JSON here");
  flags.text("--store", "FILE", request.record.store,
             "The store that keeps the results, or /dev/null; default: temper.db");
  flags.text("--commit", "NAME", request.record.commit,
             "What to keep them under; default: this folder's git HEAD");
  flags.number("--repetitions", request.repetitions, 1, 10'000, "Timings of each workload; default: 5");
  flags.duration("--min-time", request.min_seconds, "The length of each; default: 100ms");
  declare_selector(flags, request.selector);
  declare_seed(flags, request.seed);
  declare_scope(flags, request.scope, json);
  declare_shards(flags, request.shards);
}

}  // namespace temper::cli
