#include "bench/report/report.h"

#include "bench/report/sections.h"
#include "bench/results/bench_file.h"
#include "core/system/file_uses.h"
#include "tuner/store/store_file.h"

namespace temper::bench {
namespace {

Path store_path(const ReportRequest& request) {
  return request.store.empty() ? tuner::default_store : request.store;
}

// A file goes by its name, unless another has the same.
std::vector<NamedRun> read_named_runs(const Names& files) {
  std::vector<NamedRun> runs;
  for (const std::string& file : files) {
    const Path name = Path(file).filename();
    const bool is_shared =
        std::ranges::count(files, name, [](const Path& path) { return path.filename(); }) > 1;
    runs.push_back({is_shared ? file : name.string(), read_bench_file(file)});
  }
  return runs;
}

// Says whether it held anything. A missing default is empty.
bool gather_store(const ReportRequest& request, Evidence& evidence) {
  if (std::error_code ignored; request.store.empty() && !exists(store_path(request), ignored)) return false;
  const tuner::Database store = tuner::open_store_to_read(store_path(request));
  bool has_any = false;
  const auto add = [&](const auto& item) {
    evidence.add(item);
    has_any = true;
  };
  tuner::for_each_latest_search(store, add);
  tuner::for_each_bench_run(store, add);
  return has_any;
}

}  // namespace

Names write_report(const ReportRequest& request) {
  note_input(store_path(request), FileKind::store);
  claim_output("--out", request.out);

  Evidence evidence(request.registry.ops());
  Names sources;
  if (gather_store(request, evidence)) sources.push_back(store_path(request).filename());
  const Table table = request.table.read(request.registry.ops());
  for (const TableEntry* entry : table.entries()) evidence.add(*entry);
  if (!table.entries().empty()) sources.push_back(request.table.path().filename());
  const std::vector<NamedRun> runs = read_named_runs(request.files);
  for (const NamedRun& named : runs) {
    evidence.add(named.run);
    sources.push_back(named.name);
  }
  if (sources.empty()) {
    reject(
        "there is nothing to report in {} or {}; run tune or bench first, or name the files of bench --out",
        store_path(request).string(), request.table.path().string());
  }
  replace_file(request.out, {report_page(evidence, runs, sources)});
  return sources;
}

}  // namespace temper::bench
