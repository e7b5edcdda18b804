// How a long library call, such as tune(), talks to its caller while it runs. The library prints nothing and
// handles no signals, so that the command line, Python or any other front end can each do those in its own
// way.
#pragma once

#include <fmt/core.h>

#include <atomic>
#include <functional>
#include <optional>
#include <string>

namespace temper {

// One line for the user.
struct Progress {
  std::string text;
  // With the fraction of the work that is done, it is a status, which the next status replaces. Statuses may
  // come thousands of times a second. Without, it is a message that should stay, such as "note: ..." or
  // "warning: ...".
  std::optional<double> fraction;
};

// It is called on the caller's thread. The default one ignores everything.
struct ProgressCallback {
  std::function<void(const Progress&)> report = [](const Progress&) {};

  template <class... Args>
  void message(fmt::format_string<Args...> format, Args&&... args) const {
    report({fmt::format(format, std::forward<Args>(args)...), std::nullopt});
  }
  void status(double fraction, std::string text) const { report({std::move(text), fraction}); }
};

// Asks a call to stop early. After one request it finishes what is quick, saves its results and returns;
// after two, it only saves.
struct StopToken {
  std::atomic<int> requests = 0;  // Any thread, or a signal handler, may add to it.
  // The call invokes this when it starts to look at `requests`. Until then it has nothing to lose, so a
  // program may as well let Ctrl-C end it.
  std::function<void()> on_watched = [] {};

  bool is_requested() const { return requests > 0; }
};

// For a call that is to run to its end.
inline const StopToken never_stop;

// How a call that returned a result ended, from best to worst.
enum class Ending : uint8_t {
  fine,
  inconclusive,  // It needs more time.
  failed,        // Some of the work failed. The result says which.
  interrupted,   // By its StopToken.
};

}  // namespace temper
