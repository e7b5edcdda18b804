#include <algorithm>

#include "cli/sources.h"
#include "cli/tune_fleet.h"
#include "cli/tune_kernel.h"
#include "cli/tune_shortlist.h"
#include "cli/commands/commands.h"
#include "core/system/file_uses.h"

namespace temper::cli {
namespace {

struct TuneFlags : TuningFlags {
  Sources sources;
  FleetFlags sharing;
  std::string record;
  std::string out;
  std::string header;
};

// A part for each thread count and cache mode, since table entries and trials are kept apart by those.
std::deque<TunePart> make_parts(const Registry& registry, Suite workloads, const TuneFlags& given) {
  const std::vector<Scope> scopes = given.scopes(registry);
  for (SuiteItem& item : workloads) item.cache = scopes.front().with(item.cache).target.cache;
  workloads = merge_duplicates(std::move(workloads));
  std::deque<TunePart> parts;
  for (const Scope& scope : scopes) {
    Suite warm = &scope == &scopes.back() ? std::exchange(workloads, {}) : workloads;
    // A long one is fitted as its shortlist is drawn up.
    if (warm.size() <= least_shortlist)
      warm = fit_to_scope(scope, std::move(warm), given.sharing.is_partial());
    Suite cold;
    std::ranges::copy_if(warm, std::back_inserter(cold),
                         [](const SuiteItem& item) { return item.cache == Cache::cold; });
    std::erase_if(warm, [](const SuiteItem& item) { return item.cache == Cache::cold; });
    if (!warm.empty()) parts.push_back({scope.with(Cache::warm), std::move(warm)});
    if (!cold.empty()) parts.push_back({scope.with(Cache::cold), std::move(cold)});
  }
  return parts;
}

void check_record(const std::deque<TunePart>& parts, const TuneFlags& given) {
  if (parts.size() > 1 || parts.front().suite.size() > 1)
    reject("--record writes one space, so it needs one workload and one thread count");
  claim_output("--record", given.record);
}

int tune(const Registry& registry, TuneFlags given) {
  given.sharing.check();
  std::optional<ShardRun> run;
  if (!given.sharing.as_shard.empty()) {
    enter_tuning_shard(run.emplace(given.sharing, registry).shard(), given);
    given.on_report = [&](int status, const Json& document) {
      run->shard().write_result({status, document});
    };
  } else if (const auto file = kernel_file_among(given.sources, given.scope)) {
    given.sharing.refuse("a kernel file is one search");
    return tune_kernel(registry, file, given, {given.out, given.header, given.record});
  }
  if (!given.out.empty() || !given.header.empty())
    reject("--out and --header are for a kernel file; workloads go into the --table");
  if (!given.record.empty()) given.sharing.refuse("--record writes the trials of one");
  measure::Budget budget = start_budget(given);
  Suite workloads = given.sharing.read_workloads(registry.ops(), given.sources);
  if (given.sharing.launches()) return tune_fleet(registry, workloads, given, given.sharing);
  std::deque<TunePart> parts = make_parts(registry, std::move(workloads), given);
  given.keeps_trials = !given.record.empty();
  if (given.keeps_trials) check_record(parts, given);
  const int status = tune_parts(parts, budget, given);
  if (given.keeps_trials) {
    const tuner::TaskResult& result = parts.front().result.tasks.front();
    write_record(result.kept_trials, given.record);
    if (!result.is_finished || given.search == tuner::SearchOptions().name)
      fmt::print(
          stderr,
          "note: that may not be the whole space; go on with --search exhaustive, until it ends early\n");
  }
  return status;
}

}  // namespace

void add_tune(Flags& parent, const Registry& registry) {
  Flags& flags = parent.command("tune", "Search for the fastest correct kernels, and write them into the table");
  const auto given = std::make_shared<TuneFlags>();
  declare_sources(flags, given->sources);
  flags.flag("--fresh", given->fresh, "Measure everything again, whatever the store holds");
  flags.text("--record", "FILE", given->record, "Write one workload's trials as a CSV, for replay");
  flags.text("--out", "FILE", given->out, "For a kernel file, its T4 results; default: NAME.results.json");
  flags.text("--header", "FILE", given->header,
             "For a kernel file, the winning defines; default: NAME.tuned.h");
  given->declare(flags);
  given->sharing.declare(flags);
  flags.on_run([given, &registry] { return tune(registry, *given); });
}

}  // namespace temper::cli
