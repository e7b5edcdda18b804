// Other contents for a kernel file's arguments than the file gives them. They show a kernel that keeps an
// earlier result, and bugs that the file's own numbers miss.
//
// temper can't know what an argument means, so the changes are mild. Only Random arguments, which can have no
// structure, get hard contents.
#pragma once

#include "measure/problem.h"
#include "tuner/problems/kernel/file/kernel_file.h"

namespace temper::tuner::t1 {

struct HardContents {
  enum class Kind : uint8_t { ordinary, negative, positive, ties, zeros, greatest, least };

  Kind kind;
  // Chooses where the greatest or least element is: last, first, and then elsewhere. With ordinary contents,
  // the arguments before this one have their other ones.
  int64_t round = 0;
  bool is_large = false;

  auto operator<=>(const HardContents&) const = default;

  std::string name() const;
};

// All that apply to the file, with that many positions of each deciding element.
std::vector<HardContents> hard_contents_for(const KernelFile& file, measure::InputRange range,
                                            int64_t rounds);

// The contents that one argument takes.
class Variations {
 public:
  Variations(const KernelFile& file, const Argument& argument, std::span<const std::byte> given,
             uint64_t seed);

  bool exist() const { return !other_.empty(); }

  // 0 is the file's own. Each later number is unlike the others, as far as the argument's size allows.
  void write(std::byte* to, uint64_t number) const;

  // Floats are then changed by a little, up or down as `nudge` is 1 or -1. Equal ones stay equal.
  void write(std::byte* to, HardContents hard, int nudge) const;

 private:
  const Argument* argument_;
  int64_t position_;  // Among the file's arguments.
  std::vector<std::byte> given_;
  std::vector<std::byte> other_;
};

}  // namespace temper::tuner::t1
