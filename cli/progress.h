#pragma once

#include <string>

namespace temper::cli {

// Progress on stderr: a bar that is redrawn in place on a terminal, and otherwise a plain line now and then.
class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { clear(); }

  // Whether it is time for `show`.
  bool is_due() const;
  void show(double fraction, const std::string& text);

  // A line that stays.
  void note(const std::string& text);

 private:
  void clear();

  bool on_terminal_;
  bool drawn_ = false;
  double next_seconds_ = 0;
};

}  // namespace temper::cli
