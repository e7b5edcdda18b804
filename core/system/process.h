// Other programs. They are spawned, not forked, because neither oneTBB's threads nor a GPU driver survive a
// fork. No shell sees their arguments.
#pragma once

#include <map>

#include <sys/types.h>
#include <optional>
#include "core/system/file.h"
#include "core/text.h"

namespace temper {

// Names the running binary, even after a rebuild has replaced its file.
constexpr const char* this_binary = "/proc/self/exe";

struct Command {
  Names arguments;  // From the program's name on.
  Path program;     // If it is empty, that name is looked for on the PATH.

  // Pairs of one of this process's and the number that it has there. Standard input is otherwise empty.
  std::vector<std::pair<int, int>> descriptors;

  // What differs from this process's environment. A variable with no value is removed.
  std::map<std::string, std::optional<std::string>> variables;

  // Then it doesn't get the terminal's Ctrl-C, and what is sent to it reaches its children too.
  bool has_own_group = true;
};

// It is killed when this object goes. A status is as `waitpid` gives it.
class Process {
 public:
  // Throws std::system_error if the program can't be started.
  explicit Process(Command command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() { stop(); }

  void signal(int number) const;
  bool has_ended() const;
  int wait();

  // Kills what still runs, and gives the status.
  int stop();

 private:
  int pid_ = 0;
  int status_ = 0;
  bool has_own_group_;
};

struct Finished {
  int status;
  std::string output;
  std::string errors;
};

Finished run_to_end(Command command, std::string_view input = "");

// "exit status 3", "signal 11 (Segmentation fault)".
std::string describe_status(int status);

// This process is killed when its parent ends, however that ends. Says whether the parent is still there.
bool end_with_parent(int64_t parent);

// A process that a signal or a debugger has suspended keeps its locks, so waiting for it may never end.
// False for a process that this one can't see, as in another container.
bool is_suspended(int process);

// The process of this machine that has an flock on the file with that inode, if it is suspended.
std::optional<int> suspended_lock_holder(ino_t inode);

}  // namespace temper
