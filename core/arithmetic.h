// Integer helpers: rounding, cutting work into parts, and random numbers that depend only on a seed and an
// index.
#pragma once

#include <cstdint>

namespace temper {

struct Division {
  int64_t quotient;
  int64_t remainder;
};

// Before Ice Lake, Intel's cores take 40 to 90 cycles to divide in 64 bits, and 10 to 26 in 32. A small
// kernel would spend more time finding its place than working.
constexpr Division divide(int64_t count, int64_t step) {
  if (step == 1) return {count, 0};
  if ((count | step) >> 32 != 0) return {count / step, count % step};
  if (count < step) return {0, count};
  const int64_t quotient = static_cast<uint32_t>(count) / static_cast<uint32_t>(step);
  return {quotient, count - quotient * step};
}

constexpr int64_t ceil_div(int64_t count, int64_t step) { return divide(count + step - 1, step).quotient; }
constexpr int64_t round_up(int64_t count, int64_t step) { return ceil_div(count, step) * step; }

// Where part `index` starts when `count` items are cut into `parts` whose sizes differ by at most one. The
// first is among the longer ones, and those are spread out, so that threads which take runs of parts get even
// shares.
constexpr int64_t part_start(int64_t count, int64_t parts, int64_t index) {
  const auto [shorter, longer] = divide(count, parts);
  return index * shorter + ceil_div(index * longer, parts);
}

// The finaliser of SplitMix64 (Steele, Lea and Flood, 2014): a bijection whose output bits look independent.
// Hashing a counter gives random numbers that are the same in any order, thread and standard library.
constexpr uint64_t scramble(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

// Number `index` of the random sequence that `seed` names.
constexpr uint64_t random_bits(uint64_t seed, uint64_t index) {
  return scramble(scramble(seed) + (index + 1) * 0x9e3779b97f4a7c15);
}

}  // namespace temper
