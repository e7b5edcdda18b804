// What Winograd's convolution (winograd.h) hands to its microkernels: a block of tiles, and a panel of output
// channels to compute for them.
#pragma once

#include "kernels/cpu/conv/microkernels.h"

namespace temper::cpu {

constexpr int max_winograd_channels = 512;  // Of the input, in a block.
constexpr int max_winograd_vectors = 4;

// Transformed inputs are kept in cache lines of this many channels, and summed this many channels at a time.
constexpr int winograd_line = 16;
constexpr int winograd_round = 4;

// So few tiles that their sums for a whole row of positions fit in 32 registers, and their slots.
constexpr int fused_winograd_tiles = 4;
constexpr int fused_winograd_slots = 5;

// The first position along an axis serves only a tile's first output, and the last only its last. So a tile
// that hangs over the image's edge does without them: 14 pixels take 5 + 6 + 6 + 5 positions, and not 24.
enum PositionKind : uint8_t { first_position, inner_position, last_position, position_kinds };

// [begin, end) along one axis of a tile.
struct TileSpan {
  int begin;
  int end;
};

struct WinogradTile {
  int64_t x;  // The first pixel of its window, and of its outputs. Either may be outside the image.
  int64_t y;
  TileSpan inputs[2];  // The rows and the columns that are inside.
  TileSpan outputs[2];
  // Its place among the tiles that need a position of those kinds, or else the block's spare slot.
  int slots[position_kinds][position_kinds];
};

// Some tiles, and some input channels of them.
struct WinogradBlock {
  const WinogradTile* tiles;
  int64_t tile_count;
  int counts[position_kinds][position_kinds];  // Of the tiles that need such a position.
  int64_t slots;                               // More than there are tiles. The last is the spare one.
  const float* x;
  int64_t x_stride;  // In floats, from a pixel to the next.
  int64_t x_row;     // In pixels.
  int64_t channels;
  float* inputs;  // Transformed: [channels / winograd_line][positions][slots][winograd_line]
};

// Memory that later work needs: `count` pieces of `bytes`, which start `stride` bytes apart.
struct PrefetchRegion {
  uintptr_t start;
  int64_t bytes;
  int64_t stride;
  int64_t count;
};

struct WinogradPanel {
  const float* filters;      // [channels][vectors][9][lanes]
  const float* transformed;  // [positions][channels][vectors][lanes], if that was done when they were packed.
  float* staged;             // Otherwise room for a row of positions, of `stage` channels and one more.
  int64_t stage;
  int64_t columns;
  float* sums;  // [positions][slots][vectors][lanes]
  const PrefetchRegion* ahead;
  int64_t regions_ahead;
  bool by_definition;  // Every tile is computed as one that is not finite would be.
};

struct WinogradOutput {
  float* y;
  int64_t stride;    // In floats, from a pixel to the next.
  int64_t row;       // In pixels.
  bool accumulates;  // Adds to what y holds.
  Epilogue epilogue;
};

// F(outputs, 3) along both axes.
struct WinogradForm {
  int outputs;
  int positions;
  // From [vectors][9][lanes] to [positions][vectors][lanes].
  void (*transform_filters)(const float* filters, int64_t vectors, float* transformed);
  void (*transform_inputs)(const WinogradBlock&);
  void (*multiply)(const WinogradBlock&, const WinogradPanel&);
  void (*transform_sums)(const WinogradBlock&, const WinogradPanel&, const WinogradOutput&);
};

struct WinogradMicrokernels {
  int max_vectors;  // In a panel.
  WinogradForm f2;
  WinogradForm f4;
  // For up to `fused_winograd_tiles`, and filters that are packed as they are. It is `f4` again where there
  // are too few registers.
  WinogradForm fused_f4;
};

}  // namespace temper::cpu
