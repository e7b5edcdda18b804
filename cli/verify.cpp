#include <nlohmann/json.hpp>

#include "cli/output.h"
#include "cli/progress.h"
#include "cli/sources.h"
#include "cli/verbs.h"
#include "core/arithmetic.h"
#include "tuner/measure/op_problem.h"
#include "tuner/measure/worker_runner.h"
#include "tuner/search/search.h"

namespace temper::cli {
namespace {

struct VerifyFlags {
  Names sources;
  int64_t samples = 8;
  int64_t seed = 0;
  ScopeFlags scope;
};

// One implementation on one workload.
struct Verdict {
  std::string label;
  std::string workload;
  std::string impl;  // Empty if the workload could not be set up.
  int64_t checked = 0;
  std::vector<Trial> failures;
};

Verdict verify_variant(Runner& runner, const Problem& problem, const Variant& variant, int64_t samples,
                       uint64_t seed) {
  Verdict verdict{.impl = variant.name};
  const std::unique_ptr<Search> search = make_search("random", variant.space, seed);
  search->observe(variant.default_knobs, std::nullopt);
  for (std::optional knobs = variant.default_knobs; knobs && verdict.checked <= samples;
       knobs = search->propose()) {
    const Candidate candidate{variant.name, *knobs};
    const Outcome outcome = runner.measure(problem, candidate, check_only);
    ++verdict.checked;
    if (!outcome.ok()) verdict.failures.push_back({.candidate = candidate, .outcome = outcome});
    if (outcome.status == Status::timed_out) break;  // Once is proof enough, and each costs seconds.
  }
  return verdict;
}

std::vector<Verdict> verify_suite(const Scope& scope, const Suite& suite, const VerifyFlags& given) {
  WorkerRunner runner(scope.target, given.seed);
  ProgressLine progress;
  std::vector<Verdict> verdicts;
  for (size_t i = 0; i < suite.size(); ++i) {
    progress.show(static_cast<double>(i) / static_cast<double>(suite.size()),
                  fmt::format("verifying {} of {}: {}", i + 1, suite.size(), suite[i].label));
    const OpProblem problem(scope.registry, suite[i].workload, scope.target, scope.filter);
    const auto add = [&](Verdict verdict) {
      verdict.label = suite[i].label;
      verdict.workload = suite[i].workload.text();
      verdicts.push_back(std::move(verdict));
    };
    try {
      for (const Variant& variant : problem.variants()) {
        add(verify_variant(runner, problem, variant, given.samples, random_bits(given.seed, i)));
      }
    } catch (const SetUpFailed& error) {
      add({.failures = {{.outcome = {.status = Status::rejected, .detail = error.what()}}}});
    }
  }
  return verdicts;
}

Json verdicts_json(const std::vector<Verdict>& verdicts) {
  Json list = Json::array();
  for (const Verdict& verdict : verdicts) {
    Json failures = Json::array();
    for (const Trial& trial : verdict.failures) {
      failures.push_back({{"knobs", trial.candidate.knobs},
                          {"status", name_of(trial.outcome.status)},
                          {"detail", trial.outcome.detail}});
    }
    list.push_back({{"name", verdict.label},
                    {"workload", verdict.workload},
                    {"impl", verdict.impl},
                    {"checked", verdict.checked},
                    {"failures", failures}});
  }
  return list;
}

void print_verdicts(const std::vector<Verdict>& verdicts) {
  Columns columns("llrl");
  columns.add({"workload", "implementation", "checked", "result"});
  for (const Verdict& verdict : verdicts) {
    columns.add({verdict.label, verdict.impl, std::to_string(verdict.checked),
                 verdict.failures.empty() ? "ok" : "FAILED"});
  }
  columns.print();
  for (const Verdict& verdict : verdicts) {
    for (const Trial& trial : verdict.failures) {
      fmt::print("{}: {}\n", verdict.label,
                 verdict.impl.empty() ? trial.outcome.detail
                                      : fmt::format("--impl {} --knobs {}: {}", verdict.impl,
                                                    trial.candidate.knobs.text(), trial.outcome.text()));
    }
  }
}

int verify(const Registry& registry, const VerifyFlags& given) {
  const Scope scope = given.scope.resolve(registry);
  const std::vector<Verdict> verdicts =
      verify_suite(scope, merge_duplicates(load_sources(scope, given.sources)), given);
  int64_t passed = 0;
  int64_t failed = 0;
  for (const Verdict& verdict : verdicts) {
    passed += std::max<int64_t>(0, verdict.checked - std::ssize(verdict.failures));
    failed += std::ssize(verdict.failures);
  }
  if (given.scope.json) {
    print_json({{"passed", passed}, {"failed", failed}, {"results", verdicts_json(verdicts)}});
  } else {
    print_verdicts(verdicts);
    fmt::print("{} passed, {} failed\n", passed, failed);
  }
  return failed == 0 ? exit_fine : exit_failed;
}

}  // namespace

void add_verify(Flags& parent, const Registry& registry) {
  Flags& flags =
      parent.verb("verify", "Check every implementation, over sampled knobs, against the reference");
  const auto given = std::make_shared<VerifyFlags>();
  declare_sources(flags, given->sources);
  flags.number("--samples", given->samples, 0, 1'000'000,
               "Random knob settings to check beside the default; default: 8");
  declare_seed(flags, given->seed);
  given->scope.declare(flags);
  flags.on_run([given, &registry] { return verify(registry, *given); });
}

}  // namespace temper::cli
