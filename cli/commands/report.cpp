#include "bench/report/page.h"
#include "bench/results/bench_file.h"
#include "cli/commands/commands.h"
#include "cli/flags/selection.h"
#include "cli/print/output.h"
#include "core/system/file_uses.h"
#include "tuner/store/store_file.h"

namespace temper::cli {
namespace {

struct ReportFlags {
  Names files;
  std::string out = "report.html";
  std::string store;
  tuner::TableOption table;

  Path store_path() const { return store.empty() ? tuner::default_store : store; }
};

// A file goes by its name, unless another has the same.
std::vector<bench::NamedRun> read_named_runs(const Names& files) {
  std::vector<bench::NamedRun> runs;
  for (const std::string& file : files) {
    const Path name = Path(file).filename();
    const bool is_shared =
        std::ranges::count(files, name, [](const Path& path) { return path.filename(); }) > 1;
    runs.push_back({is_shared ? file : name.string(), bench::read_bench_file(file)});
  }
  return runs;
}

// Says whether it held anything. A missing default is empty.
bool gather_store(const ReportFlags& given, bench::Evidence& evidence) {
  if (std::error_code ignored; given.store.empty() && !exists(given.store_path(), ignored)) return false;
  const tuner::Database store = tuner::open_store_to_read(given.store_path());
  bool has_any = false;
  const auto add = [&](const auto& item) {
    evidence.add(item);
    has_any = true;
  };
  tuner::for_each_latest_search(store, add);
  tuner::for_each_bench_run(store, add);
  return has_any;
}

int write_report(const Registry& registry, const ReportFlags& given) {
  note_input(given.store_path(), FileKind::store);
  claim_output("--out", given.out);

  bench::Evidence evidence(registry.ops());
  Names sources;
  if (gather_store(given, evidence)) sources.push_back(given.store_path().filename());
  const Table table = given.table.read(registry.ops());
  for (const TableEntry* entry : table.entries()) evidence.add(*entry);
  if (!table.entries().empty()) sources.push_back(given.table.path().filename());
  const std::vector<bench::NamedRun> runs = read_named_runs(given.files);
  for (const bench::NamedRun& named : runs) {
    evidence.add(named.run);
    sources.push_back(named.name);
  }
  if (sources.empty()) {
    reject(
        "there is nothing to report in {} or {}; run tune or bench first, or name the files of bench --out",
        given.store_path().string(), given.table.path().string());
  }
  replace_file(given.out, {bench::report_page(evidence, runs, sources)});
  fmt::print(stderr, "wrote {}, from {}\n", given.out, join(sources));
  return exit_fine;
}

}  // namespace

void add_report(Flags& parent, const Registry& registry) {
  Flags& flags =
      parent.command("report", "Write one HTML page from the store, the table and any files of bench");
  const auto given = std::make_shared<ReportFlags>();
  flags.texts("FILE", "", given->files,
              "Google Benchmark's JSON, as from bench --out; each is compared with the first");
  flags.text("--out", "FILE", given->out, "The page; default: " + given->out);
  flags.text("--store", "FILE", given->store, "The store of trials and bench results; default: temper.db");
  declare_table(flags, given->table);
  flags.on_run([given, &registry] { return write_report(registry, *given); });
}

}  // namespace temper::cli
