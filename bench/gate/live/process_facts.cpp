#include "bench/gate/live/process_facts.h"

#include <fmt/core.h>

#include <ctime>
#include <fstream>

#include "core/text.h"

namespace temper::gate {
namespace {

bool is_distributions(std::string_view library) {
  if (library.starts_with("/usr/")) library.remove_prefix(std::size("/usr") - 1);
  return library.starts_with("/lib/") || library.starts_with("/lib64/");
}

}  // namespace

Usage usage_of(int64_t process) {
  Usage usage;
  clockid_t clock{};
  timespec time{};
  if (clock_getcpuclockid(static_cast<pid_t>(process), &clock) == 0 && clock_gettime(clock, &time) == 0)
    usage.cpu_seconds = static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
  std::ifstream(fmt::format("/proc/{}/schedstat", process)) >> usage.main_thread_seconds;
  usage.main_thread_seconds *= 1e-9;
  std::ifstream status(fmt::format("/proc/{}/status", process));
  for (std::string word; status >> word;) {
    if (word == "voluntary_ctxt_switches:") status >> usage.waits;
  }
  return usage;
}

MappedFiles files_mapped_by(int64_t process) {
  std::error_code ignored;
  MappedFiles files{.program = std::filesystem::read_symlink(fmt::format("/proc/{}/exe", process), ignored)};
  std::ifstream maps(fmt::format("/proc/{}/maps", process));
  for (std::string line; std::getline(maps, line);) {
    const std::string path = line.substr(std::min(line.find('/'), line.size()));
    if (!std::filesystem::exists(path, ignored)) continue;
    files.has_device = files.has_device || std::filesystem::is_character_file(path, ignored);
    const bool is_code = words(line).at(1).find('x') != std::string::npos;
    if (is_code && path != files.program && !is_distributions(path)) files.libraries.insert(path);
  }
  return files;
}

}  // namespace temper::gate
