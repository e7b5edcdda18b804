#include "bench/results/record.h"

#include <fmt/chrono.h>
#include <unistd.h>

#include "core/system/file_uses.h"
#include "core/system/process.h"
#include "tuner/store/store_file.h"

namespace temper::bench {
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

void keep_in_store(const std::string& named, const tuner::BenchRun& run, const ProgressCallback& progress) {
  if (named == "/dev/null" || run.results.empty()) return;
  if (named.empty() && access(".", W_OK) != 0) {
    progress.message("note: this folder can't be written, so the run is in no store; --store names one");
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

void RecordOptions::claim_files() const {
  note_output("--store", store.empty() ? tuner::default_store : store, FileKind::store);
  if (!out.empty()) claim_output("--out", out);
}

tuner::BenchRun RecordOptions::start_run() const {
  constexpr std::string_view dirty = "-dirty";
  tuner::BenchRun run{.created = utc_now(), .commit = commit.empty() ? describe_git_head() : commit};
  run.is_dirty = run.commit.ends_with(dirty);
  if (run.is_dirty) run.commit.resize(run.commit.size() - dirty.size());
  return run;
}

void RecordOptions::save(const std::vector<tuner::BenchRun>& runs, const std::string& json,
                         const ProgressCallback& progress) const {
  std::exception_ptr store_error;
  try {
    for (const tuner::BenchRun& run : runs) keep_in_store(store, run, progress);
  } catch (const std::exception&) {
    store_error = std::current_exception();
  }
  if (!out.empty()) replace_file(out, {json});
  if (store_error) std::rethrow_exception(store_error);
}

}  // namespace temper::bench
