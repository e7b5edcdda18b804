// Fills a kernel's arguments with the data that its file describes, and compares its results with the
// expected ones.
#pragma once

#include "tuner/problems/kernel/file/kernel_file.h"

namespace temper::tuner::t1 {

// Each parameter stands for the list of its values, since the data is the same for every candidate.
Bindings shared_bindings(const KernelFile& file);

// Rejects a size that makes no sense, and a file of data that is of another.
int64_t bytes_of(const Argument& argument, Bindings bindings);

void fill(std::span<std::byte> data, const LaneType& type, const Filling& filling, Bindings bindings,
          uint64_t seed);

// The results that an argument should hold.
class Expected {
 public:
  Expected(const Argument& argument, std::vector<std::byte> data);

  // Describes the first wrong element.
  std::optional<std::string> find_mistake(const std::byte* got) const;

  // Compares results for other contents with what the default configuration gave for them. Its rounding
  // errors are unknown, so only a gross difference counts: one far beyond how much its results move to
  // `nearby`, which it gave for slightly other contents. Where it gave no finite number, anything is right.
  std::optional<std::string> find_gross_mistake(
      const std::byte* got, std::span<const std::byte> right,
      std::span<const std::span<const std::byte>> nearby = {}) const;

  // Whether a kernel has to write some finite number for those contents to pass.
  bool is_telling(const std::byte* before) const;

  // Sets all the bits of each element that a kernel has to change, which makes a float NaN.
  void spoil(std::byte* before) const;

 private:
  const Argument& argument_;
  std::vector<std::byte> data_;
  double scale_ = 0;  // The lower quartile of the magnitudes above 0, which no mask or sentinel can raise.
};

}  // namespace temper::tuner::t1
