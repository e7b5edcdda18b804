// A process that answers a line with a line, over a socket, and may crash or hang instead.
#pragma once

#include <unistd.h>

#include <memory>

#include "core/system/process.h"
#include "measure/trial.h"

namespace temper::measure {

struct Launch {
  Path program;
  Names arguments;             // From the program's name on.
  int socket;                  // The descriptor on which it expects the socket.
  int output = STDERR_FILENO;  // For all that it prints, which must not mix with the results on stdout.
};

struct Response {
  Outcome outcome;  // Crashed or timed out, if there is no line.
  std::string line;
};

// It is killed, with its own children, when this object goes.
class ChildProcess {
 public:
  explicit ChildProcess(const Launch& launch);

  // After an outcome that is not ok, and after OutOfTime, the process is of no further use.
  Response ask(const std::string& line, double timeout_seconds, const std::function<double()>& seconds_left);

  // Tells it that no more will come, and waits for it to exit with status 0.
  Outcome finish(double timeout_seconds);

  void signal(int number) const { process_->signal(number); }

 private:
  Descriptor socket_;
  std::unique_ptr<Process> process_;
};

}  // namespace temper::measure
