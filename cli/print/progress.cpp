#include "cli/print/progress.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "measure/budget.h"

namespace temper::cli {
namespace {

constexpr double bar_period_seconds = 0.1;
constexpr double line_period_seconds = 3;
constexpr size_t bar_width = 24;

bool can_redraw() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

// A line that wrapped could not be redrawn.
std::string fitted(std::string line) {
  winsize size{};
  size_t width = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col - 1 : 79;
  if (line.size() <= width) return line;
  while (width > 0 && (line[width] & 0xc0) == 0x80) --width;
  return line.substr(0, width);
}

// Progress that can't be shown is no reason to stop, so errors are ignored.
void emit(const std::string& text) { (void)std::fputs(text.c_str(), stderr); }

}  // namespace

ProgressLine::ProgressLine() : on_terminal_(can_redraw()) {}

ProgressLine::operator ProgressCallback() {
  return {[this](const Progress& progress) {
    progress.fraction ? show(*progress.fraction, progress.text) : note(progress.text);
  }};
}

void ProgressLine::show(double fraction, const std::string& text) {
  if (measure::steady_seconds() < next_seconds_) return;
  next_seconds_ = measure::steady_seconds() + (on_terminal_ ? bar_period_seconds : line_period_seconds);
  if (!on_terminal_) {
    emit(text + "\n");
    return;
  }
  const auto filled = static_cast<size_t>(std::clamp(fraction, 0.0, 1.0) * bar_width);
  emit(
      "\r" +
      fitted(fmt::format("[{}{}] {}", std::string(filled, '#'), std::string(bar_width - filled, '-'), text)) +
      "\033[K");
  drawn_ = true;
}

void ProgressLine::note(const std::string& text) {
  clear();
  emit(text + "\n");
}

void ProgressLine::clear() {
  if (drawn_) emit("\r\033[K");
  drawn_ = false;
}

}  // namespace temper::cli
