// `temper verify`: checks every implementation against the reference.
#include <algorithm>

#include "bench/inspect/verify.h"
#include "cli/commands/commands.h"

namespace temper::cli {
namespace {

Json verified_json(const std::vector<bench::Verified>& rows) {
  Json list = Json::array();
  for (const bench::Verified& row : rows) {
    Json failures = Json::array();
    for (const measure::Trial& trial : row.failures) {
      failures.push_back({{"knobs", trial.candidate.knobs},
                          {"status", name_of(trial.outcome.status)},
                          {"detail", trial.outcome.detail}});
    }
    list.push_back({{"name", row.label},
                    {"workload", row.workload},
                    {"impl", row.impl},
                    {"checked", row.checked},
                    {"failures", failures}});
    for (const auto& [knobs, used] : row.kernels) {
      list.back()["kernels"].push_back({{"knobs", knobs},
                                        {"registers", used.registers},
                                        {"shared_bytes", used.shared_bytes},
                                        {"spilled_bytes", used.spilled_bytes},
                                        {"stack_bytes", used.stack_bytes}});
    }
  }
  return list;
}

void print_verified(const std::vector<bench::Verified>& rows) {
  Columns columns("llrl");
  columns.add({"workload", "implementation", "checked", "result"});
  for (const bench::Verified& row : rows) {
    columns.add({row.label, row.impl, std::to_string(row.checked), row.failures.empty() ? "ok" : "FAILED"});
  }
  print(columns);
}

void print_kernels(const std::vector<bench::Verified>& rows) {
  Columns columns("llrrrrl");
  columns.add(
      {"workload", "implementation", "registers", "shared bytes", "spilled bytes", "stack bytes", "knobs"});
  for (const bench::Verified& row : rows) {
    for (const auto& [knobs, used] : row.kernels) {
      columns.add({row.label, row.impl, std::to_string(used.registers), std::to_string(used.shared_bytes),
                   std::to_string(used.spilled_bytes), std::to_string(used.stack_bytes), knobs.text()});
    }
  }
  print(columns);
}

void print_failures(const std::vector<bench::Verified>& rows) {
  for (const bench::Verified& row : rows) {
    for (const measure::Trial& trial : row.failures) {
      Names flags;
      if (!row.has_own_kernel) flags.push_back("--impl " + row.impl);
      if (const std::string knobs = trial.candidate.knobs.text(); !knobs.empty() || flags.empty())
        flags.push_back("--knobs " + knobs);
      fmt::print("{}: {}\n", row.label,
                 row.impl.empty() ? trial.outcome.detail
                                  : fmt::format("{}: {}", join(flags, " "), trial.outcome.text()));
    }
  }
}

int run_verify(bench::VerifyRequest& request, bool json) {
  request.stop = &stop_on_interrupt(1);
  const auto [ending, rows, passed, failed] = bench::verify(request, ProgressLine());
  if (json) {
    print_json({{"passed", passed}, {"failed", failed}, {"results", verified_json(rows)}});
  } else {
    const bool has_kernels =
        std::ranges::any_of(rows, [](const bench::Verified& row) { return !row.kernels.empty(); });
    has_kernels ? print_kernels(rows) : print_verified(rows);
    print_failures(rows);
    fmt::print("{} {}, {} failed\n", passed, has_kernels ? "compiled" : "passed", failed);
  }
  return exit_status(ending);
}

}  // namespace

void add_verify(Flags& parent, const Registry& registry) {
  auto [flags, request, json] =
      add_command(parent, "verify", "Check every implementation, over sampled knobs, against the reference",
                  bench::VerifyRequest{registry}, run_verify);
  declare_sources(flags, request.sources);
  flags.number("--samples", request.samples, 0, 1'000'000,
               "Random knob settings to check beside the default; default: 8");
  flags.flag("--compile-only", request.compile_only,
             "Compile for a GPU without running, and print what each kernel takes");
  flags.flag("--no-hard-inputs", request.no_hard_inputs,
             "Check on ordinary inputs only, which is much quicker under a sanitizer");
  declare_seed(flags, request.seed);
  declare_scope(flags, request.scope, json);
}

}  // namespace temper::cli
