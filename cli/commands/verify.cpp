#include <deque>

#include "cli/commands/commands.h"
#include "cli/flags/selection.h"
#include "cli/interrupts.h"
#include "cli/print/progress.h"
#include "cli/verify_report.h"
#include "core/arithmetic.h"
#include "device/gpu/gpu.h"
#include "measure/budget.h"
#include "measure/workers/worker_runner.h"
#include "tuner/problems/kernel/kernel_source.h"
#include "tuner/problems/op_problem.h"
#include "tuner/search/search.h"

namespace temper::cli {
namespace {

// Of one implementation's candidates. All of a user's get the battery.
constexpr int64_t built_ins_on_hard_inputs = 3;

struct VerifyFlags {
  Sources sources;
  int64_t samples = 8;
  int64_t seed = 0;
  bool compile_only = false;
  bool no_hard_inputs = false;
  ScopeFlags scope;
};

// The defaults, and then random points. One that is slow on this shape may be the best on a larger one.
std::vector<Candidate> sample_candidates(measure::Variant variant, int64_t samples, uint64_t seed) {
  variant.space.unpromising = nullptr;
  std::vector<Candidate> candidates;
  const std::unique_ptr<tuner::Search> search = tuner::make_search(variant.space, {"random", seed});
  search->observe({variant.default_knobs});
  for (std::optional knobs = variant.default_knobs; knobs;
       knobs = std::ssize(candidates) <= samples ? search->propose(tuner::Effort::full) : std::nullopt) {
    candidates.push_back({variant.name, *knobs});
  }
  return candidates;
}

// Checks candidates, or only compiles them.
class Checker {
 public:
  Checker(const Scope& scope, const VerifyFlags& given) : has_battery_(!given.no_hard_inputs) {
    if (given.compile_only) {
      pool_.emplace(scope.target, scope.registry.plugins());
    } else {
      runner_.emplace(scope.target, given.seed, scope.registry.plugins());
      runner_->seconds_left = until_interrupted;
    }
  }

  void announce(const measure::Problem& problem, const Candidate& candidate) {
    pool_ ? pool_->announce(problem, candidate) : runner_->announce(problem, candidate);
  }

  void check(const measure::Problem& problem, std::span<const Candidate> candidates, Verdict& verdict) {
    for (const Candidate& candidate : candidates) {
      measure::MeasureOptions checks =
          verdict.checked < built_ins_on_hard_inputs ? measure::check_fully : measure::check_only;
      if (!has_battery_) checks.hard_inputs = measure::HardInputCheck::never;
      const measure::Built built = pool_ ? pool_->build(problem, candidate, until_interrupted)
                                         : measure::Built{runner_->measure(problem, candidate, checks)};
      ++verdict.checked;
      for (const gpu::Resources& used : built.kernels) verdict.kernels.push_back({candidate.knobs, used});
      if (!built.outcome.ok()) verdict.failures.push_back({.candidate = candidate, .outcome = built.outcome});
      if (built.outcome.status == measure::Status::timed_out)
        break;  // Once is proof enough, and each costs seconds.
    }
  }

 private:
  bool has_battery_;
  std::optional<measure::BuildPool> pool_;
  std::optional<measure::WorkerRunner> runner_;
};

// A problem's candidates, for each implementation.
struct Sampled {
  std::unique_ptr<measure::Problem> problem;
  Verdict blank;
  std::vector<std::vector<Candidate>> candidates;
};

// An interrupt ends it, with the verdicts so far.
std::vector<Verdict> verify_all(const Scope& scope, size_t count, FunctionRef<Sampled(size_t)> problem_at,
                                const VerifyFlags& given) {
  Checker checker(scope, given);
  catch_interrupts(1);
  ProgressLine progress;
  std::vector<Verdict> verdicts;
  std::deque<Sampled> ahead;  // So that kernels are compiled before their turn.
  for (size_t i = 0; i < count; ++i, ahead.pop_front()) {
    for (size_t next = i + ahead.size(); next < std::min(count, i + 1 + scope.target.threads); ++next) {
      Sampled& sampled = ahead.emplace_back(problem_at(next));
      for (const measure::Variant& variant : sampled.problem->variants()) {
        sampled.candidates.push_back(
            sample_candidates(variant, given.samples, random_bits(given.seed, next)));
        for (const Candidate& candidate : sampled.candidates.back())
          checker.announce(*sampled.problem, candidate);
      }
    }
    const Verdict& blank = ahead.front().blank;
    progress.show(static_cast<double>(i) / static_cast<double>(count),
                  fmt::format("verifying {} of {}: {}", i + 1, count, blank.label));
    Verdict verdict;
    try {
      for (const std::vector<Candidate>& candidates : ahead.front().candidates) {
        verdict = blank;
        verdict.impl = candidates.front().impl;
        checker.check(*ahead.front().problem, candidates, verdict);
        verdicts.push_back(verdict);
      }
    } catch (const measure::SetUpFailed& error) {
      verdicts.emplace_back(blank).failures = {
          {.outcome = {.status = measure::Status::rejected, .detail = error.what()}}};
    } catch (const measure::OutOfTime&) {
      progress.note(
          fmt::format("interrupted at {} of {}: {}, with {}", i + 1, count, blank.label, verdict.impl));
      if (verdict.checked > 0) verdicts.push_back(std::move(verdict));
      break;
    }
  }
  return verdicts;
}

std::vector<Verdict> verify_suite(const Scope& scope, const VerifyFlags& given) {
  const Suite suite = merge_duplicates(load_sources(scope, given.sources, ProgressLine()));
  const auto problem_at = [&](size_t i) -> Sampled {
    return {std::make_unique<tuner::OpProblem>(scope.registry, suite[i].workload, scope.target, scope.filter),
            {suite[i].label, suite[i].workload.text()}};
  };
  return verify_all(scope, suite.size(), problem_at, given);
}

std::vector<Verdict> verify_kernel(const Scope& scope,
                                   const std::shared_ptr<const tuner::t1::KernelFile>& file,
                                   const VerifyFlags& given) {
  const auto problem_at = [&](size_t) -> Sampled {
    auto problem = std::make_unique<tuner::t1::KernelProblem>(file, scope.target, scope.filter.knobs);
    if (!given.compile_only) fmt::print(stderr, "checking against {}\n", problem->standard());
    Verdict blank{.label = file->path.filename(), .workload = problem->key(), .has_own_kernel = true};
    return {std::move(problem), std::move(blank)};
  };
  return verify_all(scope, 1, problem_at, given);
}

int verify(const Registry& registry, VerifyFlags given) {
  const auto file = kernel_file_among(given.sources, given.scope, ProgressLine());
  Scope scope = given.scope.resolve(registry);
  if (given.compile_only) {
    if (!scope.target.gpu)
      reject("--compile-only is for a GPU target, such as --target \"cuda -arch=sm_90\"");
    if (given.scope.emulate)
      reject("--compile-only uses the vendor's compiler and runs nothing, so it can't go with --emulate");
    scope.target = gpu::without_device(scope.target);
  }
  const std::vector<Verdict> verdicts = file ? verify_kernel(scope, file, given) : verify_suite(scope, given);
  const int status = report_verdicts(verdicts, given.scope.json) == 0 ? exit_fine : exit_failed;
  return interrupts() > 0 ? interrupted_status() : status;
}

}  // namespace

void add_verify(Flags& parent, const Registry& registry) {
  Flags& flags =
      parent.command("verify", "Check every implementation, over sampled knobs, against the reference");
  const auto given = std::make_shared<VerifyFlags>();
  declare_sources(flags, given->sources);
  flags.number("--samples", given->samples, 0, 1'000'000,
               "Random knob settings to check beside the default; default: 8");
  flags.flag("--compile-only", given->compile_only,
             "Compile for a GPU without running, and print what each kernel takes");
  flags.flag("--no-hard-inputs", given->no_hard_inputs,
             "Check on ordinary inputs only, which is much quicker under a sanitizer");
  declare_seed(flags, given->seed);
  given->scope.declare(flags);
  flags.on_run([given, &registry] { return verify(registry, *given); });
}

}  // namespace temper::cli
