// A rotary position embedding: the elements of a row are taken in pairs, and each pair is turned by an angle.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace temper::inline kernels {

// A number for each of the three axes along which rows lie, outermost first.
using RowAxes = std::array<int64_t, 3>;

// A pair (a, b) becomes (a cos - b sin, b cos + a sin).
struct Rotation {
  int64_t size = 0;     // Of a row.
  int64_t rotated = 0;  // Its first elements, an even number. The others are copied.
  // A pair is two neighbours. Otherwise it is an element from each half of the rotated ones.
  bool interleaved = false;
  bool angle_per_element = false;  // Otherwise the two of a pair share their cosine and sine.

  int64_t angles() const { return angle_per_element ? rotated : rotated / 2; }
};

struct RotaryShape {
  RowAxes rows;  // Axes that every input walks through in one piece are merged into the later one.
  std::vector<RowAxes> strides;  // Of x, cos and sin.
  Rotation rotation;

  int64_t row_count() const { return rows[0] * rows[1] * rows[2]; }
};

}  // namespace temper::inline kernels
