// `temper replay`: scores a search on a recorded space.
#include "tuner/problems/recorded/replay.h"

#include "cli/commands/commands.h"
#include "cli/flags/selection.h"
#include "cli/print/progress.h"

namespace temper::cli {
namespace {

int run_replay(const tuner::ReplayRequest& request, bool json) {
  const tuner::ReplayResult result = tuner::replay_space(request, ProgressLine());
  fmt::print("{}", json ? report_json(result) : report_text(result));
  return exit_fine;
}

}  // namespace

void add_replay(Flags& parent, const Registry& /*registry*/) {
  auto [flags, request, json] =
      add_command(parent, "replay", "Run the search on a recorded space, and score it beside random search",
                  tuner::ReplayRequest(), run_replay);
  flags.text("SPACE", "", request.space,
             "A CSV: a column for each knob, and time_ms, which is empty for a failure");
  flags.number("--trials", request.trials, 1, tuner::max_recorded_rows,
               "Rows to try in each run; default: 100");
  flags.number("--repeats", request.repeats, 1, 10'000, "Runs, each with a seed of its own; default: 20");
  flags.repeated("--prior", "CSV", request.priors, "The same knobs, recorded on another device or shape");
  flags.text("--search", join(tuner::search_names(), "|"), request.search,
             "Which search to score; default: " + request.search);
  declare_seed(flags, request.seed);
  flags.flag("--json", json, "Print JSON");
}

}  // namespace temper::cli
