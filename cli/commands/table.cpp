#include "cli/table_verbs.h"
#include "cli/commands/commands.h"

namespace temper::cli {

std::string conditions_heading(const Conditions& conditions) {
  return fmt::format("{}, {}, {} cache", conditions.device.text(), counted(conditions.threads, "thread"),
                     conditions.cache);
}

void add_table(Flags& parent, const Registry& registry) {
  Flags& flags = parent.command("table", "Work on schedule tables");
  for (const auto add : {add_table_show, add_table_diff, add_table_merge, add_table_refresh})
    add(flags, registry);
}

}  // namespace temper::cli
