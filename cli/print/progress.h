// Shows a library call's progress on stderr.
#pragma once

#include "core/progress.h"

namespace temper::cli {

// A bar that is redrawn in place on a terminal, and otherwise a plain line now and then. Pass a temporary to
// a call, as in `tune(request, ProgressLine())`, and the bar is gone by the next statement.
class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { clear(); }

  operator ProgressCallback();  // It refers to this object.

 private:
  void show(double fraction, const std::string& text);
  void note(const std::string& text);
  void clear();

  bool on_terminal_;
  bool drawn_ = false;
  double next_seconds_ = 0;
};

}  // namespace temper::cli
