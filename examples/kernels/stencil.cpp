// A 5 x 5 stencil. `temper tune stencil.json` chooses these defines.
#ifndef LANES
#define LANES 4     // Floats in a vector.
#define VECTORS 1   // Across a block of the output, which stays in registers.
#define ROWS 1      // Down that block.
#define STRIP 512   // The image is swept in strips this wide.
#define UNROLL 1    // Of the loop over the stencil's columns.
#define PREFETCH 0  // How many rows ahead, if at all.
#endif

using Vector = float __attribute__((vector_size(4 * LANES), aligned(4)));

constexpr int taps = 5;
constexpr int unroll = UNROLL;

static void block(float* out, const float* in, const float* weights, long width) {
  const long stride = width + taps - 1;
  Vector sums[ROWS][VECTORS] = {};
#pragma GCC unroll unroll
  for (int column = 0; column < taps; ++column) {
#pragma GCC unroll 16
    for (int y = 0; y < ROWS + taps - 1; ++y) {
#pragma GCC unroll 8
      for (int v = 0; v < VECTORS; ++v) {
        const Vector x = *reinterpret_cast<const Vector*>(in + y * stride + v * LANES + column);
#pragma GCC unroll 8
        for (int row = 0; row < ROWS; ++row) {
          if (y >= row && y < row + taps) sums[row][v] += x * weights[(y - row) * taps + column];
        }
      }
    }
  }
#pragma GCC unroll 8
  for (int row = 0; row < ROWS; ++row) {
    if (PREFETCH > 0) __builtin_prefetch(in + (row + taps - 1 + PREFETCH) * stride);
#pragma GCC unroll 8
    for (int v = 0; v < VECTORS; ++v)
      *reinterpret_cast<Vector*>(out + row * width + v * LANES) = sums[row][v];
  }
}

// The input has a border of two on each side.
void stencil(float* out, const float* in, const float* weights, int width, int height) {
  for (long left = 0; left < width; left += STRIP) {
    for (long y = 0; y < height; y += ROWS) {
      for (long x = left; x < left + STRIP; x += LANES * VECTORS)
        block(out + y * width + x, in + y * (width + taps - 1) + x, weights, width);
    }
  }
}
