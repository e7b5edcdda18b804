#include "cli/bench_record.h"

#include <fmt/chrono.h>
#include <unistd.h>

#include "cli/print/output.h"
#include "core/system/file_uses.h"
#include "core/system/process.h"
#include "tuner/store/store_file.h"

namespace temper::cli {
namespace {

// "HASH" or "HASH-dirty". Empty outside a repository, before its first commit, or with no git installed.
std::string describe_git_head() {
  try {
    return trim(
        run_to_end({{"git", "describe", "--always", "--dirty", "--abbrev=64", "--exclude=*"}}).output);
  } catch (const std::system_error&) {
    return "";
  }
}

std::string utc_now() {
  using namespace std::chrono;
  const auto now = system_clock::now();
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(system_clock::to_time_t(now)),
                     duration_cast<milliseconds>(now.time_since_epoch()).count() % 1000);
}

void keep_in_store(const std::string& named, const tuner::BenchRun& run) {
  if (named == "/dev/null" || run.results.empty()) return;
  if (named.empty() && access(".", W_OK) != 0) {
    fmt::print(stderr, "note: this folder can't be written, so the run is in no store; --store names one\n");
    return;
  }
  const Path path = named.empty() ? tuner::default_store : named;
  rejecting_at("the run is not in the store", [&] {
    if (is_stream(path)) reject("{} is not a regular file", path.string());
    check_writable(path);
    tuner::add_bench_run(path, run);
  });
}

}  // namespace

void RecordFlags::declare(Flags& flags) {
  flags.text("--out", "FILE", out, "Also write Google Benchmark's JSON here");
  flags.text("--store", "FILE", store, "The store that keeps the results, or /dev/null; default: temper.db");
  flags.text("--commit", "NAME", commit, "What to keep them under; default: this folder's git HEAD");
}

void RecordFlags::check(const std::vector<Path>& inputs) const {
  for (const Path& input : inputs) note_input(input);
  note_output("--store", store.empty() ? tuner::default_store : store, FileKind::store);
  if (!out.empty()) claim_output("--out", out);
}

tuner::BenchRun RecordFlags::start_run() const {
  constexpr std::string_view dirty = "-dirty";
  tuner::BenchRun run{.created = utc_now(), .commit = commit.empty() ? describe_git_head() : commit};
  run.is_dirty = run.commit.ends_with(dirty);
  if (run.is_dirty) run.commit.resize(run.commit.size() - dirty.size());
  return run;
}

void RecordFlags::save(const std::vector<tuner::BenchRun>& runs, const std::string& json) const {
  std::exception_ptr store_error;
  try {
    for (const tuner::BenchRun& run : runs) keep_in_store(store, run);
  } catch (const std::exception&) {
    store_error = std::current_exception();
  }
  if (!out.empty()) replace_file(out, {json});
  if (store_error) std::rethrow_exception(store_error);
}

}  // namespace temper::cli
