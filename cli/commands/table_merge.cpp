// `temper table merge`: joins the tables and stores of separate runs.
#include "cli/commands/commands.h"
#include "tuner/merge.h"

namespace temper::cli {
namespace {

int run_merge(const tuner::MergeRequest& request, bool /*json*/) {
  fmt::print("{}", merge_files(request, ProgressLine()));
  return exit_fine;
}

}  // namespace

void add_table_merge(Flags& parent, const Registry& registry) {
  auto [flags, request, json] =
      add_command(parent, "merge",
                  "Join tables. Of two entries for one key, one that is not stale wins, and then the faster",
                  tuner::MergeRequest{registry}, run_merge);
  flags.texts("FILE", "", request.files, "The tables, and any stores");
  flags.text("--store", "FILE", request.store, "The store to merge those stores into");
  flags.text("--out", "FILE", request.out,
             "The table to merge them into, whose entries take part; default: print the result");
  flags.text("--target", "TARGET", request.target.target,
             "The device whose toolchain is current; default: this processor");
}

}  // namespace temper::cli
