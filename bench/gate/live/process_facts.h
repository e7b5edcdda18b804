// What Linux says of a running process. All is empty or 0 for one that can't be seen, as in a container.
#pragma once

#include <set>

#include "core/system/file.h"

namespace temper::gate {

struct Usage {
  double cpu_seconds = 0;  // Of all its threads, those that have ended too.
  double main_thread_seconds = 0;
  int64_t waits = 0;  // How often its main thread has gone to sleep.
};

Usage usage_of(int64_t process);

struct MappedFiles {
  Path program;
  std::set<Path> libraries;  // Apart from the distribution's, in /lib and /usr/lib.
  bool has_device = false;   // Such as a GPU.
};

MappedFiles files_mapped_by(int64_t process);

}  // namespace temper::gate
