// The right output for one set of inputs, kept in a form that is quick to compare with many candidates.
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

// Which outputs to compare, in order: all of them, unless that would take too long. Then it is the first and
// last slice along every axis, which is where tiles are ragged, and an even random sample of the rest.
// With `thinning`, it may take only that many times less time.
std::vector<Stretch> choose_checked(const Shape& shape, double flops, uint64_t seed, int64_t thinning = 1);

class Expectation {
 public:
  Expectation(Oracle oracle, TensorType type, std::vector<Stretch> checked, int threads);

  // Describes the first wrong element. One that is not checked is still wrong if it is poison, or is not
  // finite when it should be.
  std::optional<std::string> find_mistake(const void* output) const;

 private:
  std::optional<std::string> find_mistake_in(const void* output, Stretch range) const;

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
class SpotCheck {
 public:
  // Errors may be `slack` times what the oracle allows.
  SpotCheck(const Oracle& oracle, TensorType type, std::span<const Stretch> checked, double slack,
            int threads);

  std::optional<std::string> find_mistake(const void* output) const;
  int64_t bytes() const { return static_cast<int64_t>(spots_.size() * sizeof(Spot)); }

 private:
  struct Spot {
    int64_t index;
    std::pair<double, double> limits;
  };

  TensorType type_;
  std::vector<Spot> spots_;
};

}  // namespace temper::measure
