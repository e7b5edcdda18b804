// Compares what a kernel wrote with what the oracle allows. The right values for a set of inputs are worked
// out once, and kept in a form that is quick to compare with many candidates.
#pragma once

#include "schedules/ops/oracle.h"

namespace temper::measure {

// Repeated, it is a NaN of every float dtype that no arithmetic produces, so an element that is never written
// shows.
constexpr uint16_t poison = 0x7fe5;

// Elements [begin, end) in row-major order.
struct Stretch {
  int64_t begin;
  int64_t end;
};

// Which elements to compare, in order: all of them, unless that would take too long. Then it is the first and
// last slice along every axis, which is where tiles are ragged, and an even random sample of the rest.
// With `thinning`, it may take only that many times less time.
std::vector<Stretch> choose_checked(const Shape& shape, double flops, uint64_t seed, int64_t thinning = 1);

// What one output must hold.
class OutputCheck {
 public:
  virtual ~OutputCheck() = default;

  // Describes the first wrong element.
  virtual std::optional<std::string> find_mistake(const void* output) const = 0;

  virtual int64_t bytes() const = 0;  // That it keeps.
};

// One for each output of a workload.
using OutputChecks = std::vector<std::unique_ptr<const OutputCheck>>;

// The first in any of the outputs, which are in the host's memory.
std::optional<std::string> find_mistake(const OutputChecks& checks, std::span<void* const> outputs);

// The full check. An element that is not among those `checked` is still wrong if it is poison, or is not
// finite when it should be.
class Expectation final : public OutputCheck {
 public:
  // `name` is what messages call the output.
  Expectation(Oracle oracle, TensorType type, std::vector<Stretch> checked, int threads, std::string name);

  std::optional<std::string> find_mistake(const void* output) const override;
  int64_t bytes() const override { return static_cast<int64_t>(2 * lows_.size() * sizeof(float)); }

 private:
  std::optional<std::string> find_mistake_in(const void* output, Stretch range) const;

  std::string name_;
  Oracle oracle_;
  TensorType type_;
  std::vector<Stretch> checked_;
  std::vector<int64_t> starts_{0};  // Of each stretch, in the bounds.
  int threads_;
  // Floats, for a quick test. An integer that a float can't hold has bounds that nothing passes, and is
  // judged slowly.
  std::vector<float> lows_;
  std::vector<float> highs_;
};

// The right values of a few elements of an output. It keeps no oracle, so the inputs may change afterwards.
class SpotCheck final : public OutputCheck {
 public:
  // Errors may be `slack` times what the oracle allows.
  SpotCheck(const Oracle& oracle, TensorType type, std::span<const Stretch> checked, double slack,
            int threads, std::string name);

  std::optional<std::string> find_mistake(const void* output) const override;
  int64_t bytes() const override { return static_cast<int64_t>(spots_.size() * sizeof(Spot)); }

 private:
  struct Spot {
    int64_t index;
    std::pair<double, double> limits;
  };

  std::string name_;
  TensorType type_;
  std::vector<Spot> spots_;
};

}  // namespace temper::measure
