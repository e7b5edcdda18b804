// temper-fuzz-replay PARSER FILE...: gives each file to a fuzz target, with no libFuzzer, and prints a line
// for it.
#include "fuzz/targets.h"

int main(int count, char** arguments) {
  using namespace temper;
  try {
    const fuzz::FuzzTarget target = fuzz::find_target(count > 1 ? arguments[1] : "");
    for (const char* path : std::span(arguments, count).subspan(2)) {
      const std::string bytes = read_file(path, INT32_MAX);
      try {
        target(bytes);
        fmt::print("accepted\n");
      } catch (const InputError& error) {
        fmt::print("refused: {}\n", printable(error.what()));
      }
    }
  } catch (const InputError& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 2;
  }
}
