#include <cstdlib>

#include "cli/command_line.h"
#include "planted/planted.h"
#include "schedules/builtin.h"

// The plevel comes from the environment, because that is what workers inherit.
int main(int argc, char** argv) {
  temper::Registry registry;
  temper::add_builtins(registry);
  const char* plevel = std::getenv("PLANTED_PLEVEL");
  temper::testing::add_planted(
      registry, plevel != nullptr ? static_cast<int>(temper::to_integer(plevel).value_or(0)) : 0);
  return temper::cli::run_command_line(registry, argc, argv);
}
