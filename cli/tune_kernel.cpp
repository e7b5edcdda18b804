#include "cli/tune_kernel.h"

#include "cli/print/output.h"
#include "cli/commands/commands.h"
#include "core/arithmetic.h"
#include "core/system/file_uses.h"
#include "measure/workers/worker_runner.h"
#include "tuner/problems/kernel/program.h"
#include "tuner/problems/kernel/results.h"

namespace temper::cli {
namespace {

// Of a large space, from a sample.
double valid_points(const Space& space) {
  const uint64_t looks = std::min<uint64_t>(space.size(), 100'000);
  double valid = 0;
  for (uint64_t i = 0; i < looks; ++i)
    valid +=
        space.worth_trying(space.point(space.places(looks < space.size() ? scramble(i) % space.size() : i)))
            ? 1
            : 0;
  return valid * static_cast<double>(space.size()) / static_cast<double>(looks);
}

double most_trials_of(const tuner::t1::KernelFile& file, const measure::Problem& problem) {
  const double most = file.most_trials.value_or(HUGE_VAL);
  if (!file.most_fraction) return most;
  return std::min(most, *file.most_fraction * valid_points(problem.variants().front().space));
}

void settle_outputs(KernelOutputs& outputs, const tuner::t1::KernelFile& file, const TuningFlags& given) {
  if (!given.table.named.empty())
    reject("a kernel file's results go to --out and --header, and not into a --table");
  if (outputs.results.empty()) outputs.results = file.path.stem().string() + ".results.json";
  if (outputs.header.empty()) outputs.header = file.path.stem().string() + ".tuned.h";
  tuner::make_search({}, {given.search});
  claim_output("--store", given.store, FileKind::store);
  claim_output("--out", outputs.results);
  claim_output("--header", outputs.header);
  if (!outputs.record.empty()) claim_output("--record", outputs.record);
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

// Gives the files that it wrote.
Names write_outputs(const KernelOutputs& outputs, const tuner::t1::KernelFile& file,
                    const tuner::TaskResult& result, const std::string& device) {
  Names written;
  if (!result.kept_trials.empty()) {
    replace_file(written.emplace_back(outputs.results),
                 {tuner::t1::results_text(file, result.kept_trials, result.ranking, device)});
    if (!outputs.record.empty()) write_record(result.kept_trials, outputs.record);
  }
  if (result.ranking)
    replace_file(written.emplace_back(outputs.header),
                 {tuner::t1::header_text(file, result.ranking->winner.candidate.knobs, device)});
  return written;
}

}  // namespace

int tune_kernel(const Registry& registry, const std::shared_ptr<const tuner::t1::KernelFile>& file,
                TuningFlags given, KernelOutputs outputs) {
  if (given.budget_seconds == 0) given.budget_seconds = file->budget_seconds.value_or(0);
  measure::Budget budget = start_budget(given);
  given.keeps_trials = true;
  std::deque<TunePart> parts;
  TunePart& part = parts.emplace_back(given.scope.resolve_for_timing(registry));
  const Scope& scope = part.scope;
  auto problem = std::make_unique<tuner::t1::KernelProblem>(file, scope.target, scope.filter.knobs);
  settle_outputs(outputs, *file, given);

  measure::WorkerRunner runner(scope.target, given.seed);
  runner.compile_ahead();
  const std::string toolchain = scope.target.gpu ? scope.toolchain() : tuner::t1::compiler_name(scope.target);
  tuner::TrialStore store(
      given.store, join({tuner::build_fingerprint(), "kernel " + file->digest, toolchain}), scope.conditions);
  const std::string standard = problem->standard();
  fmt::print(stderr, "tuning {} for {:g} s on {}, {}\nchecking against {}\n", file->name, budget.total(),
             scope.conditions.device.text(), part.conditions_text(), standard);
  if (file->needs_default()) try_default(runner, *problem, budget);

  const double most_trials = most_trials_of(*file, *problem);
  part.tasks.push_back(
      {.problem = std::move(problem), .label = file->name, .fresh = given.fresh, .most_trials = most_trials});
  part.result = tune_with_progress(part.tasks, runner, store, budget, given);
  const tuner::TaskResult& result = part.result.tasks.front();
  const Names written = write_outputs(outputs, *file, result, scope.conditions.device.text());
  return report_tuning({parts, written, budget.elapsed(), budget.interrupted(), standard}, given,
                       !result.ranking);
}

}  // namespace temper::cli
