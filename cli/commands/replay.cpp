#include "tuner/problems/recorded/replay.h"

#include "cli/commands/commands.h"
#include "cli/flags/selection.h"
#include "cli/print/progress.h"

namespace temper::cli {

void add_replay(Flags& parent, const Registry& /*registry*/) {
  Flags& flags =
      parent.command("replay", "Run the search on a recorded space, and score it beside random search");
  const auto given = std::make_shared<tuner::ReplayRequest>();
  const auto json = std::make_shared<bool>();
  flags.text("SPACE", "", given->space,
             "A CSV: a column for each knob, and time_ms, which is empty for a failure");
  flags.number("--trials", given->trials, 1, tuner::max_recorded_rows,
               "Rows to try in each run; default: 100");
  flags.number("--repeats", given->repeats, 1, 10'000, "Runs, each with a seed of its own; default: 20");
  flags.repeated("--prior", "CSV", given->priors, "The same knobs, recorded on another device or shape");
  flags.text("--search", join(tuner::search_names(), "|"), given->search,
             "Which search to score; default: " + given->search);
  declare_seed(flags, given->seed);
  flags.flag("--json", *json, "Print JSON");
  flags.on_run([given, json] {
    const tuner::ReplayResult result = tuner::replay_space(*given, ProgressLine());
    fmt::print("{}", *json ? report_json(result) : report_text(result));
    return exit_fine;
  });
}

}  // namespace temper::cli
