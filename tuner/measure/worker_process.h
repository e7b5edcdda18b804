#pragma once

#include "core/file.h"
#include "tuner/measure/protocol.h"

namespace temper {

// The detail of a crash that may have nothing to do with the candidate.
constexpr std::string_view killed_from_outside = "the worker was killed, perhaps for lack of memory";

// This binary, started again as a worker. It is spawned, not forked, because neither oneTBB's threads nor a
// GPU driver survive a fork. It is killed when this object goes.
class WorkerProcess {
 public:
  WorkerProcess();
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess();

  // Sends a line and waits for the reply. The worker's death or silence is a reply too. After a reply that is
  // not ok, and after OutOfTime, the worker is of no further use.
  Reply ask(const std::string& line, double timeout_seconds, const std::function<double()>& seconds_left);

 private:
  // Kills it if it still runs, and gives its wait status.
  int stop();

  int pid_ = 0;
  Descriptor socket_;
};

}  // namespace temper
