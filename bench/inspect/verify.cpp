#include "bench/inspect/verify.h"

#include <deque>

#include "core/arithmetic.h"
#include "device/gpu/gpu.h"
#include "measure/workers/worker_runner.h"
#include "tuner/problems/kernel/kernel_source.h"
#include "tuner/problems/op_problem.h"
#include "tuner/search/search.h"

namespace temper::bench {
namespace {

// How many of a built-in implementation's candidates are checked on the hard inputs too. All of a user's are.
constexpr int64_t built_ins_on_hard_inputs = 3;

// The defaults, and then random points. One that is slow on this shape may be the best on a larger one.
std::vector<Candidate> sample_candidates(measure::Variant variant, int64_t samples, uint64_t seed) {
  variant.space.cost = nullptr;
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
class CandidateChecker {
 public:
  CandidateChecker(const tuner::Scope& scope, const VerifyRequest& request)
      : has_hard_inputs_(!request.no_hard_inputs),
        seconds_left_([stop = request.stop] { return stop->is_requested() ? 0 : HUGE_VAL; }) {
    if (request.compile_only) {
      pool_.emplace(scope.target, scope.registry.plugins());
    } else {
      runner_.emplace(scope.target, request.seed, scope.registry.plugins());
      runner_->seconds_left = seconds_left_;
    }
  }

  void announce(const measure::Problem& problem, const Candidate& candidate) {
    pool_ ? pool_->announce(problem, candidate) : runner_->announce(problem, candidate);
  }

  void check(const measure::Problem& problem, std::span<const Candidate> candidates, Verified& row) {
    for (const Candidate& candidate : candidates) {
      measure::MeasureOptions checks =
          row.checked < built_ins_on_hard_inputs ? measure::check_fully : measure::check_only;
      if (!has_hard_inputs_) checks.hard_inputs = measure::HardInputCheck::never;
      const measure::Built built = pool_ ? pool_->build(problem, candidate, seconds_left_)
                                         : measure::Built{runner_->measure(problem, candidate, checks)};
      ++row.checked;
      for (const gpu::Resources& used : built.kernels) row.kernels.push_back({candidate.knobs, used});
      if (!built.outcome.ok()) row.failures.push_back({.candidate = candidate, .outcome = built.outcome});
      if (built.outcome.status == measure::Status::timed_out)
        break;  // Once is proof enough, and each costs seconds.
    }
  }

 private:
  bool has_hard_inputs_;
  std::function<double()> seconds_left_;
  std::optional<measure::BuildPool> pool_;
  std::optional<measure::WorkerRunner> runner_;
};

// A problem's candidates, for each implementation.
struct SampledProblem {
  std::unique_ptr<measure::Problem> problem;
  Verified blank;
  std::vector<std::vector<Candidate>> candidates;
};

// An interrupt ends it, with the rows so far.
std::vector<Verified> verify_all(const tuner::Scope& scope, size_t count,
                                 FunctionRef<SampledProblem(size_t)> problem_at, const VerifyRequest& request,
                                 const ProgressCallback& progress) {
  CandidateChecker checker(scope, request);
  request.stop->on_watched();
  std::vector<Verified> rows;
  std::deque<SampledProblem> ahead;  // So that kernels are compiled before their turn.
  for (size_t i = 0; i < count; ++i, ahead.pop_front()) {
    for (size_t next = i + ahead.size(); next < std::min(count, i + 1 + scope.target.threads); ++next) {
      SampledProblem& sampled = ahead.emplace_back(problem_at(next));
      for (const measure::Variant& variant : sampled.problem->variants()) {
        sampled.candidates.push_back(
            sample_candidates(variant, request.samples, random_bits(request.seed, next)));
        for (const Candidate& candidate : sampled.candidates.back())
          checker.announce(*sampled.problem, candidate);
      }
    }
    const Verified& blank = ahead.front().blank;
    progress.status(static_cast<double>(i) / static_cast<double>(count),
                    fmt::format("verifying {} of {}: {}", i + 1, count, blank.label));
    Verified row;
    try {
      for (const std::vector<Candidate>& candidates : ahead.front().candidates) {
        row = blank;
        row.impl = candidates.front().impl;
        checker.check(*ahead.front().problem, candidates, row);
        rows.push_back(row);
      }
    } catch (const measure::SetUpFailed& error) {
      rows.emplace_back(blank).failures = {
          {.outcome = {.status = measure::Status::rejected, .detail = error.what()}}};
    } catch (const measure::OutOfTime&) {
      progress.message("interrupted at {} of {}: {}, with {}", i + 1, count, blank.label, row.impl);
      if (row.checked > 0) rows.push_back(std::move(row));
      break;
    }
  }
  return rows;
}

}  // namespace

VerifyResult verify(VerifyRequest request, const ProgressCallback& progress) {
  const auto file = kernel_file_among(request.sources, request.scope, progress);
  tuner::Scope scope = request.scope.resolve(request.registry);
  if (request.compile_only) {
    if (!scope.target.gpu)
      reject("--compile-only is for a GPU target, such as --target \"cuda -arch=sm_90\"");
    if (request.scope.emulate)
      reject("--compile-only uses the vendor's compiler and runs nothing, so it can't go with --emulate");
    scope.target = gpu::without_device(scope.target);
  }
  const Suite suite = file ? Suite() : merge_duplicates(load_sources(scope, request.sources, progress));
  const auto problem_at = [&](size_t i) -> SampledProblem {
    if (!file) {
      return {
          std::make_unique<tuner::OpProblem>(scope.registry, suite[i].workload, scope.target, scope.filter),
          {suite[i].label, suite[i].workload.text()}};
    }
    auto problem = std::make_unique<tuner::t1::KernelProblem>(file, scope.target, scope.filter.knobs);
    if (!request.compile_only) progress.message("checking against {}", problem->standard());
    Verified blank{.label = file->path.filename(), .workload = problem->key(), .has_own_kernel = true};
    return {std::move(problem), std::move(blank)};
  };
  VerifyResult result{.rows = verify_all(scope, file ? 1 : suite.size(), problem_at, request, progress)};
  for (const Verified& row : result.rows) {
    result.passed += std::max<int64_t>(0, row.checked - std::ssize(row.failures));
    result.failed += std::ssize(row.failures);
  }
  if (result.failed > 0) result.ending = Ending::failed;
  if (request.stop->is_requested()) result.ending = Ending::interrupted;
  return result;
}

}  // namespace temper::bench
