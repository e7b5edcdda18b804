// Pooling: a window that slides along one to three spatial axes.
#pragma once

#include <array>
#include <cstdint>

namespace temper::inline kernels {

struct PoolAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;
};

// Whether a maximum also gives where it was found: at the first tap that holds it, or at -1 if the window is
// all padding. An index counts through the batch, then the channels, whatever the layout, and then the pixels
// in this order.
enum class PoolIndices : uint8_t { none, row_major, column_major };

// The input is [planes, depth, height, width, channels]; fewer dimensions leave the first axes at size 1.
// NCHW has N*C planes of one channel, and NHWC has N planes of C.
struct PoolShape {
  int64_t planes = 1;
  std::array<PoolAxis, 3> axes;
  int64_t channels = 1;
  bool average = false;
  bool count_padding = false;
  PoolIndices indices = PoolIndices::none;
};

}  // namespace temper::inline kernels
