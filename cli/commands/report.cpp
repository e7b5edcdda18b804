// `temper report`: one HTML page of everything that has been measured.
#include "bench/report/report.h"
#include "cli/commands/commands.h"

namespace temper::cli {
namespace {

int run_report(const bench::ReportRequest& request, bool /*json*/) {
  fmt::print(stderr, "wrote {}, from {}\n", request.out, join(write_report(request)));
  return exit_fine;
}

}  // namespace

void add_report(Flags& parent, const Registry& registry) {
  auto [flags, request, json] =
      add_command(parent, "report", "Write one HTML page from the store, the table and any files of bench",
                  bench::ReportRequest{registry}, run_report);
  flags.texts("FILE", "", request.files,
              "Google Benchmark's JSON, as from bench --out; each is compared with the first");
  flags.text("--out", "FILE", request.out, "The page; default: " + request.out);
  flags.text("--store", "FILE", request.store, "The store of trials and bench results; default: temper.db");
  declare_table(flags, request.table);
}

}  // namespace temper::cli
