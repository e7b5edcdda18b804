#include "tuner/problems/kernel/tune_kernel_file.h"

#include "core/arithmetic.h"
#include "core/cache/compile_library.h"
#include "core/system/file_uses.h"
#include "measure/workers/worker_runner.h"
#include "tuner/problems/kernel/kernel_problem.h"
#include "tuner/problems/kernel/results.h"

namespace temper::tuner {
namespace {

// Of a large space, from a sample.
double valid_points(const Space& space) {
  const uint64_t looks = std::min<uint64_t>(space.size(), 100'000);
  double valid = 0;
  for (uint64_t i = 0; i < looks; ++i)
    valid += space.worth_trying(space.places(looks < space.size() ? scramble(i) % space.size() : i)) ? 1 : 0;
  return valid * static_cast<double>(space.size()) / static_cast<double>(looks);
}

double most_trials_of(const t1::KernelFile& file, const measure::Problem& problem) {
  const double most = file.most_trials.value_or(HUGE_VAL);
  if (!file.most_fraction) return most;
  return std::min(most, *file.most_fraction * valid_points(problem.variants().front().space));
}

struct KernelOutputs {
  std::string results;
  std::string header;
};

KernelOutputs checked_outputs(const TuneRequest& request, const t1::KernelFile& file) {
  if (!request.table.named.empty())
    reject("a kernel file's results go to --out and --header, and not into a --table");
  KernelOutputs outputs{request.kernel_results, request.kernel_header};
  if (outputs.results.empty()) outputs.results = file.path.stem().string() + ".results.json";
  if (outputs.header.empty()) outputs.header = file.path.stem().string() + ".tuned.h";
  claim_output("--store", request.store, FileKind::store);
  claim_output("--out", outputs.results);
  claim_output("--header", outputs.header);
  if (!request.record.empty()) claim_output("--record", request.record);
  return outputs;
}

// Without it no candidate could pass, so the budget is not spent on finding that out.
void try_default(measure::Runner& runner, const measure::Problem& problem, measure::Budget& budget) {
  const Candidate candidate = problem.variants().front().default_candidate();
  runner.seconds_left = [&] { return budget.left(); };
  std::string failure;
  try {
    if (const measure::Outcome outcome = runner.measure(problem, candidate, {.timed = false}); !outcome.ok())
      failure = outcome.text();
  } catch (const measure::SetUpFailed& error) {
    failure = error.what();
  } catch (const measure::OutOfTime&) {
    failure = "it did not finish within the --budget";
  }
  if (!failure.empty())
    fail("the default configuration, {}, is what the others are checked against, but it failed: {}",
         candidate.knobs.text(), failure);
}

void write_outputs(TuneRun& run, const KernelOutputs& outputs, const t1::KernelFile& file,
                   const TaskResult& found, const std::string& device) {
  Names& written = run.result.written;
  if (!found.kept_trials.empty()) {
    replace_file(written.emplace_back(outputs.results),
                 {t1::results_text(file, found.kept_trials, found.ranking, device)});
    if (!run.request.record.empty()) run.write_record(found.kept_trials);
  }
  if (found.ranking)
    replace_file(written.emplace_back(outputs.header),
                 {t1::header_text(file, found.ranking->winner.candidate.knobs, device)});
}

}  // namespace

void tune_kernel_file(TuneRun& run, const std::shared_ptr<const t1::KernelFile>& file) {
  const TuneRequest& request = run.request;
  const Scope scope = request.scope.resolve_for_timing(request.registry);
  auto problem = std::make_unique<t1::KernelProblem>(file, scope.target, scope.filter.knobs);
  const KernelOutputs outputs = checked_outputs(request, *file);

  measure::WorkerRunner runner(scope.target, request.seed, {}, run.progress);
  runner.compile_ahead();
  const std::string toolchain = scope.target.gpu ? scope.toolchain() : cxx_name();
  TrialStore store(request.store, join({build_fingerprint(), "kernel " + file->digest, toolchain}),
                   scope.conditions);
  run.result.checked_against = problem->standard();
  run.announce(file->name, run.budget.total(), scope);
  run.progress.message("checking against {}", run.result.checked_against);
  if (file->needs_default()) try_default(runner, *problem, run.budget);

  const double most_trials = most_trials_of(*file, *problem);
  const Task task{
      .problem = std::move(problem), .label = file->name, .fresh = request.fresh, .most_trials = most_trials};
  run.keeps_trials = true;
  const std::vector<TaskResult> results = run.run_tasks(scope, {&task, 1}, runner, store, run.budget);
  write_outputs(run, outputs, *file, results.front(), scope.conditions.device.text());
  if (!results.front().ranking) run.result.ending = Ending::failed;
}

}  // namespace temper::tuner
