// Timing that a kernel can't cheat.
//
// A batch calls a kernel many times on the same inputs, so one that keeps its last result, or leaves its work
// to a thread of its own, would look very fast. An audited batch first gets new contents at the same
// addresses. The first call on them is checked the moment that it returns, and so is the last timed one.
//
// A kernel may also notice that its inputs are unchanged, and be right to skip the work. Its users' inputs do
// change, so it is then timed on new ones in every call.
#pragma once

#include <array>
#include <cmath>

#include "measure/problem.h"

namespace temper::measure {

class AuditedRunnable : public Runnable {
 public:
  double time(int64_t calls) final;
  double time_and_check(int64_t calls) final;
  void distrust() final { is_distrusted_ = true; }
  bool gains_by_repeated_inputs() const final { return gains_by_repeats_; }

 protected:
  bool is_distrusted() const { return is_distrusted_; }

 private:
  // Seconds for each of that many calls in a row, on whatever the inputs hold.
  virtual double time_batch(int64_t calls) = 0;

  // Changes the inputs' contents, calls it, and says what it got wrong.
  std::optional<std::string> check_on_changed_inputs() override = 0;

  // What the latest batch's last call got wrong.
  virtual std::optional<std::string> check_latest_call() = 0;

  // Writes the contents that `number` names, even if they are there already, and times one call on them.
  virtual double time_after_writing(uint64_t number) = 0;

  void probe_repeats(double batch_seconds);
  bool is_slower_on_new_inputs(double batch_seconds);
  double time_on_new_inputs(int64_t calls);

  bool is_distrusted_ = false;
  bool gains_by_repeats_ = false;
  double fastest_probed_ = HUGE_VAL;  // A batch that is much faster than this is looked into as well.
  int64_t repeats_ = 0;               // Calls since the latest audit changed the inputs.
  int64_t audits_ = 0;
  double next_audit_ = 0;  // On the steady clock.
};

// Catches a kernel that returns while a thread of its own is still writing. It reads pieces from all over the
// outputs as the call returns, since reading them whole could take as long as that thread does.
class OutputSnapshot {
 public:
  OutputSnapshot() = default;  // Of nothing: a GPU's memory can't be read while a call is under way.
  explicit OutputSnapshot(std::vector<std::span<const std::byte>> outputs)
      : outputs_(std::move(outputs)), pieces_(outputs_.size()) {}

  void take();
  bool has_changed() const;

  static constexpr const char* complaint = "it was still writing its output after the call had returned";

 private:
  using Pieces = std::array<std::array<std::byte, 8>, 64>;

  static Pieces read(std::span<const std::byte> output);

  std::vector<std::span<const std::byte>> outputs_;
  std::vector<Pieces> pieces_;
};

}  // namespace temper::measure
