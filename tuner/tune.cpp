#include "tuner/tune.h"

#include "tuner/problems/kernel/kernel_source.h"
#include "tuner/problems/kernel/tune_kernel_file.h"
#include "tuner/shards/tune_in_shards.h"
#include "tuner/store/store_file.h"
#include "tuner/workloads/tune_workloads.h"

namespace temper::tuner {
namespace {

// A new kind of problem adds a branch here.
TuneResult tune_here(TuneRequest request, const ProgressCallback& progress) {
  if (const auto file = request.shards.as_shard.empty()
                            ? kernel_file_among(request.sources, request.scope, progress)
                            : nullptr) {
    request.shards.refuse("a kernel file is one search");
    if (request.budget_seconds == 0) request.budget_seconds = file->budget_seconds.value_or(0);
    TuneRun run(request, progress);
    tune_kernel_file(run, file);
    return run.finish();
  }
  if (!request.kernel_results.empty() || !request.kernel_header.empty())
    reject("--out and --header are for a kernel file; workloads go into the --table");
  if (!request.record.empty()) request.shards.refuse("--record writes the trials of one");
  request.fresh = request.fresh || request.refresh;
  request.sources.picks_sizes = true;
  TuneRun run(request, progress);
  run.result.table = request.table.path();
  if (request.refresh) {
    refresh_table(run);
  } else {
    Suite suite = request.shards.read_workloads(request.registry.ops(), request.sources,
                                                request.scope.target.device(), progress);
    request.shards.launches() ? tune_in_shards(run, suite) : tune_workloads(run, std::move(suite));
  }
  return run.finish();
}

}  // namespace

TuneResult tune(const TuneRequest& request, const ProgressCallback& progress) {
  request.shards.check();
  if (request.refresh) {
    if (!request.sources.empty())
      reject("a refresh takes its workloads from the table, and not from sources");
    request.shards.refuse("a refresh runs in one process");
  }
  make_search({}, {request.search});  // Rejects an unknown name.
  TuneRequest own = request;
  if (own.store.empty()) own.store = default_store;
  if (own.shards.as_shard.empty()) return tune_here(own, progress);
  return tune_as_shard(own, [&](const TuneRequest& part) { return tune_here(part, progress); });
}

}  // namespace temper::tuner
