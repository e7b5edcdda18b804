#include "cli/verify_report.h"

#include <nlohmann/json.hpp>

#include "cli/print/output.h"
#include "core/error.h"

namespace temper::cli {
namespace {

Json verdicts_json(const std::vector<Verdict>& verdicts) {
  Json list = Json::array();
  for (const Verdict& verdict : verdicts) {
    Json failures = Json::array();
    for (const measure::Trial& trial : verdict.failures) {
      failures.push_back({{"knobs", trial.candidate.knobs},
                          {"status", name_of(trial.outcome.status)},
                          {"detail", trial.outcome.detail}});
    }
    list.push_back({{"name", verdict.label},
                    {"workload", verdict.workload},
                    {"impl", verdict.impl},
                    {"checked", verdict.checked},
                    {"failures", failures}});
    for (const auto& [knobs, used] : verdict.kernels) {
      list.back()["kernels"].push_back({{"knobs", knobs},
                                        {"registers", used.registers},
                                        {"shared_bytes", used.shared_bytes},
                                        {"spilled_bytes", used.spilled_bytes},
                                        {"stack_bytes", used.stack_bytes}});
    }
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
  fmt::print("{}", columns.text());
}

void print_kernels(const std::vector<Verdict>& verdicts) {
  Columns columns("llrrrrl");
  columns.add(
      {"workload", "implementation", "registers", "shared bytes", "spilled bytes", "stack bytes", "knobs"});
  for (const Verdict& verdict : verdicts) {
    for (const auto& [knobs, used] : verdict.kernels) {
      columns.add({verdict.label, verdict.impl, std::to_string(used.registers),
                   std::to_string(used.shared_bytes), std::to_string(used.spilled_bytes),
                   std::to_string(used.stack_bytes), knobs.text()});
    }
  }
  fmt::print("{}", columns.text());
}

void print_failures(const std::vector<Verdict>& verdicts) {
  for (const Verdict& verdict : verdicts) {
    for (const measure::Trial& trial : verdict.failures) {
      Names flags;
      if (!verdict.has_own_kernel) flags.push_back("--impl " + verdict.impl);
      if (const std::string knobs = trial.candidate.knobs.text(); !knobs.empty() || flags.empty())
        flags.push_back("--knobs " + knobs);
      fmt::print("{}: {}\n", verdict.label,
                 verdict.impl.empty() ? trial.outcome.detail
                                      : fmt::format("{}: {}", join(flags, " "), trial.outcome.text()));
    }
  }
}

}  // namespace

int64_t report_verdicts(const std::vector<Verdict>& verdicts, bool as_json) {
  int64_t passed = 0;
  int64_t failed = 0;
  bool has_kernels = false;
  for (const Verdict& verdict : verdicts) {
    passed += std::max<int64_t>(0, verdict.checked - std::ssize(verdict.failures));
    failed += std::ssize(verdict.failures);
    has_kernels = has_kernels || !verdict.kernels.empty();
  }
  if (as_json) {
    print_json({{"passed", passed}, {"failed", failed}, {"results", verdicts_json(verdicts)}});
  } else {
    has_kernels ? print_kernels(verdicts) : print_verdicts(verdicts);
    print_failures(verdicts);
    fmt::print("{} {}, {} failed\n", passed, has_kernels ? "compiled" : "passed", failed);
  }
  return failed;
}

}  // namespace temper::cli
