#include "cli/flags/flags.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "core/error.h"

namespace temper::cli {
namespace {

// An empty value is usually a shell variable that was never set, and must not pass for the default.
CLI::Option* add_value(CLI::App& app, const std::string& name, const std::string& placeholder,
                       const std::string& help, const std::function<void(const std::string&)>& take) {
  const auto checked = [=](const std::string& value) {
    if (value.empty()) reject("{} is empty", name);
    rejecting_at(name, [&] { take(value); });
  };
  return app.add_option_function<std::string>(name, checked, help)->type_name(placeholder)->take_last();
}

}  // namespace

Flags::Flags(const std::string& program, const std::string& summary, const std::string& version)
    : owned_(std::make_unique<CLI::App>(summary, program)), app_(owned_.get()) {
  app_->set_version_flag("--version", program + " " + version);
  app_->allow_extras();  // They are rejected later, with a suggestion.
}

Flags::Flags(CLI::App* app) : app_(app) {}

Flags::~Flags() = default;

Flags& Flags::command(const std::string& name, const std::string& summary) {
  app_->require_subcommand(0, 1);
  return commands_.emplace_back(app_->add_subcommand(name, summary));
}

std::vector<Flags*> Flags::leaf_commands() {
  if (commands_.empty()) return {this};
  std::vector<Flags*> found;
  for (Flags& each : commands_) {
    for (Flags* command : each.leaf_commands()) found.push_back(command);
  }
  return found;
}

void Flags::flag(const std::string& name, bool& value, const std::string& help) {
  app_->add_flag(name, value, help);
}

void Flags::text(const std::string& name, const std::string& placeholder, std::string& value,
                 const std::string& help) {
  add_value(*app_, name, placeholder, help, [&value](const std::string& given) { value = given; });
}

void Flags::optional_text(const std::string& name, const std::string& placeholder,
                          std::optional<std::string>& value, const std::string& help) {
  const auto take = [&value](const std::string& given) { value = given; };
  app_->add_option_function<std::string>(name, take, help)->type_name(placeholder)->take_last();
}

void Flags::hidden(const std::string& name, std::string& value) {
  add_value(*app_, name, "", "", [&value](const std::string& given) { value = given; })->group("");
}

void Flags::number(const std::string& name, int64_t& value, int64_t least, int64_t most,
                   const std::string& help) {
  add_value(*app_, name, "N", help, [&value, least, most](const std::string& given) {
    const auto parsed = to_integer(given);
    if (!parsed || *parsed < least || *parsed > most)
      reject("{} is not a whole number from {} to {}", quote(given), least, most);
    value = *parsed;
  });
}

void Flags::duration(const std::string& name, double& seconds, const std::string& help) {
  add_value(*app_, name, "TIME", help,
            [&seconds](const std::string& given) { seconds = parse_seconds(given); });
}

void Flags::texts(const std::string& name, const std::string& placeholder, Names& values,
                  const std::string& help) {
  app_->add_option(name, values, help)->type_name(placeholder);
}

void Flags::repeated(const std::string& name, const std::string& placeholder, Names& values,
                     const std::string& help) {
  app_->add_option(name, values, help)->type_name(placeholder)->allow_extra_args(false);
}

void Flags::names(const std::string& name, Names& values, const std::string& help) {
  app_->add_option(name, values, help)->type_name("NAME")->allow_extra_args(false)->delimiter(',');
}

int Flags::parse_and_run(std::span<char*> arguments) {
  try {
    app_->parse(static_cast<int>(arguments.size()), arguments.data());
  } catch (const CLI::Success& request) {
    return app_->exit(request);
  } catch (const CLI::ParseError& error) {
    reject("{}", error.what());
  }
  return run_chosen();
}

int Flags::run_chosen() const {
  Names commands;
  for (const Flags& each : commands_) commands.push_back(each.app_->get_name());
  for (const std::string& extra : app_->remaining()) {
    if (extra == "--") continue;
    if (!extra.starts_with('-')) {
      reject("{}", commands.empty() ? "unexpected argument " + quote(extra)
                                    : unknown_name("command", extra, commands));
    }
    Names options;
    for (const CLI::Option* option : app_->get_options()) {
      if (option->get_group().empty()) continue;
      for (const std::string& name : option->get_lnames()) options.push_back("--" + name);
    }
    reject("{}", unknown_name("option", extra.substr(0, extra.find('=')), options));
  }
  if (before_run_) before_run_();
  for (const Flags& each : commands_) {
    if (each.app_->parsed()) return each.run_chosen();
  }
  if (!run_) reject("{} needs a command: {}; --help says more", app_->get_name(), join(commands));
  return run_();
}

}  // namespace temper::cli
