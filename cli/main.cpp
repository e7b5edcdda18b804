#include "cli/command_line.h"
#include "schedules/builtin.h"

int main(int argc, char** argv) {
  temper::Registry registry;
  temper::add_builtins(registry);
  return temper::cli::run_command_line(registry, argc, argv);
}
