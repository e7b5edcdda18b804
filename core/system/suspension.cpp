#include "core/system/suspension.h"

#include <fstream>

#include "core/error.h"
#include "core/text.h"

namespace temper {

// In proc(5)'s stat, the state follows the command's name in brackets.
bool is_suspended(int process) {
  std::string stat;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", process)), stat, '\0');
  const std::string after_name = stat.substr(stat.rfind(')') + 1);
  return after_name.starts_with(" T") || after_name.starts_with(" t");
}

// A holder's line is "1: FLOCK ADVISORY WRITE PROCESS MAJOR:MINOR:INODE 0 EOF". The device there is not
// always the one that stat gives, so it is not compared.
std::optional<int> suspended_lock_holder(ino_t inode) {
  std::ifstream locks("/proc/locks");
  for (std::string line; std::getline(locks, line);) {
    const Names fields = words(line);
    if (fields.size() < 6 || fields[1] != "FLOCK" || !fields[5].ends_with(fmt::format(":{}", inode)))
      continue;
    if (const auto process = static_cast<int>(to_integer(fields[4]).value_or(0)); is_suspended(process))
      return process;
  }
  return std::nullopt;
}

}  // namespace temper
