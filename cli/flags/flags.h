// The command-line parser: declares commands and their arguments, and runs the chosen one. It wraps CLI11, to
// keep that slow header to one file, and to word its errors as the rest of temper does.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <span>

#include "core/text.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace temper::cli {

// A name without dashes is a positional argument. The variables must live until the command has run.
class Flags {
 public:
  Flags(const std::string& program, const std::string& summary, const std::string& version);
  explicit Flags(CLI::App* app);
  Flags(const Flags&) = delete;
  Flags& operator=(const Flags&) = delete;
  ~Flags();

  Flags& command(const std::string& name, const std::string& summary);
  void on_run(std::function<int()> run) { run_ = std::move(run); }

  // Called once the arguments are parsed, before any command below this one runs.
  void before_run(std::function<void()> hook) { before_run_ = std::move(hook); }

  // The commands below this one that have none of their own, or else this one.
  std::vector<Flags*> leaf_commands();

  void flag(const std::string& name, bool& value, const std::string& help);
  void text(const std::string& name, const std::string& placeholder, std::string& value,
            const std::string& help);

  // Its value may be empty.
  void optional_text(const std::string& name, const std::string& placeholder,
                     std::optional<std::string>& value, const std::string& help);

  // For temper's own use: neither help nor suggestions show it.
  void hidden(const std::string& name, std::string& value);

  void number(const std::string& name, int64_t& value, int64_t least, int64_t most, const std::string& help);
  void duration(const std::string& name, double& seconds, const std::string& help);

  // Takes every word up to the next option.
  void texts(const std::string& name, const std::string& placeholder, Names& values, const std::string& help);

  // Takes one word each time that it is given.
  void repeated(const std::string& name, const std::string& placeholder, Names& values,
                const std::string& help);

  // May be repeated, or list several with commas.
  void names(const std::string& name, Names& values, const std::string& help);

  // Gives the exit status.
  int parse_and_run(std::span<char*> arguments);

 private:
  int run_chosen() const;

  std::unique_ptr<CLI::App> owned_;
  CLI::App* app_;
  std::list<Flags> commands_;
  std::function<void()> before_run_;
  std::function<int()> run_;
};

}  // namespace temper::cli
