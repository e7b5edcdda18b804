// `temper check`: the regression gate.
#include "bench/gate/check.h"
#include "bench/gate/output/documents.h"
#include "cli/commands/commands.h"

namespace temper::cli {
namespace {

void print_findings(const gate::Findings& findings) {
  Columns columns("llrrrrrrl");
  columns.add(gate::finding_headings());
  for (const gate::Finding& finding : findings.benchmarks) columns.add(gate::finding_cells(finding));
  if (!findings.benchmarks.empty()) print(columns);
  fmt::print("\n");
  for (const std::string& remark : gate::remarks_on(findings)) fmt::print("{}\n", remark);
  fmt::print("{}{}\n", gate::summary_of(findings),
             findings.is_paired ? ", in " + format_seconds(findings.seconds) : "");
}

int run_check(const gate::CheckRequest& request, bool json) {
  const gate::Findings findings = check(request, ProgressLine());
  json ? fmt::print("{}", findings_json(findings)) : print_findings(findings);
  (void)std::fflush(stdout);  // One of the files may be /dev/stdout.
  return exit_status(conclude(request, findings));
}

}  // namespace

void add_check(Flags& parent, const Registry& registry) {
  auto [flags, request, json] =
      add_command(parent, "check", "Fail if the new side is slower than the base, or wrong",
                  gate::CheckRequest{registry}, run_check);
  declare_sources(flags, request.sources);
  flags.text(
      "--base", "FILE", request.sides[gate::base_side],
      "A temper binary, a plugin, a schedule table, a program linked with temper::benchmark_main, or Google "
      "Benchmark's JSON");
  flags.text("--new", "FILE", request.sides[gate::new_side], "Another of the same kind");
  flags.repeated("--threshold", "[PATTERN=]N%", request.thresholds,
                 "How much slower a benchmark may get; default: 3%");
  flags.repeated("--filter", "PATTERN", request.only, "Check only the benchmarks that match, with * and ?");
  flags.repeated("--skip", "PATTERN", request.skipped, "Leave out those that match");
  flags.duration("--budget", request.budget_seconds,
                 "When to stop sampling; default: 2m, and 3s for each benchmark");
  flags.duration("--timeout", request.timeout_seconds, "When a silent worker counts as hung; default: 60s");
  flags.text("--inconclusive", "fail|pass", request.inconclusive,
             "Whether that exits with 3 or 0; default: fail");
  flags.flag("--allow-different-machines", request.allows_different_machines,
             "Compare stored runs wherever they are from");
  flags.repeated("--allow-shared-library", "PATTERN", request.allowed_libraries,
                 "A library that is not what is measured, which both sides may load from one place");
  flags.text("--out", "FILE", request.out, "Also write the JSON here");
  flags.text("--markdown", "FILE", request.markdown, "Write a summary for a pull request here");
  flags.text("--junit", "FILE", request.junit, "Write JUnit XML here");
  declare_table(flags, request.table);
  declare_seed(flags, request.seed);
  declare_scope(flags, request.scope, json);
}

}  // namespace temper::cli
