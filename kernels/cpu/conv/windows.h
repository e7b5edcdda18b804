// Where the windows of a convolution lie: the geometry behind the direct kernel's tables of addresses.
//
// The transpose is the same sum with other geometry. Output pixels that lie a whole number of strides apart
// are a phase. They use the same few taps, on neighbouring input pixels, so each phase is an ordinary
// convolution. An ordinary convolution has just one.
#pragma once

#include "kernels/cpu/conv/direct_microkernels.h"
#include "kernels/cpu/conv/image_reader.h"

namespace temper::cpu {

using Coordinates = std::array<int64_t, 3>;  // Depth, height and width.

// Output pixels that follow each other in memory: a piece of a row, whole rows, or whole planes.
struct Band {
  int64_t image;
  Coordinates first;
  Coordinates sizes;

  int64_t pixels() const { return sizes[0] * sizes[1] * sizes[2]; }
};

// What bounds a band, and how many pieces of work the threads want.
struct BandLimits {
  int64_t pixels;
  int64_t least_pixels;  // Those of a register tile.
  int64_t chunks;        // Each band is that many pieces of work.
  Sharing sharing;
};

// The output of a whole batch, cut into bands of nearly equal sizes. The first is the largest.
class Bands {
 public:
  Bands() = default;
  Bands(const ConvShape& shape, const BandLimits& limits);

  int64_t count() const { return count_; }
  Band operator[](int64_t index) const;
  int64_t first_pixel(const Band& band) const {
    return (band.first[0] * outputs_[1] + band.first[1]) * outputs_[2] + band.first[2];
  }

 private:
  Coordinates outputs_{};
  Coordinates parts_{};
  int64_t count_ = 0;
};

// A stretch of a window that lies in one piece in memory.
struct TapSegment {
  Coordinates shift;  // From the window's origin, in input pixels.
  int64_t channel;
  int64_t length;
};

// The input pixels, padding included, under that many outputs in a row.
inline int64_t reach_of(const PoolAxis& axis, int64_t outputs) {
  return (outputs - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1;
}

bool reads_padding(const PoolAxis& axis);

struct Phase {
  Coordinates first;          // Its first output pixel.
  std::vector<int64_t> taps;  // Their places in a filter, in the order of the sum.
  int64_t taps_before;        // Of all the phases before it.
  std::vector<TapSegment> segments;
  Coordinates least_shift;
  Coordinates most_shift;
};

// The tiles of one phase of a band.
struct WindowTable {
  const WindowSegment* segments;
  const PixelTile* tiles;
  int64_t tile_count;
  int64_t y_stride;
};

// The pixels of a box, in elements of any size.
struct WindowSource {
  const void* data;
  Coordinates strides;
  int64_t element_bytes;
  const void* padding;  // What a segment outside the box reads.
  // The tiles skip a segment that is padding for all their pixels, so those at the sides run down the image.
  bool skips_padding = false;
};

class Windows {
 public:
  // No segment is longer than `longest`.
  Windows(const ConvShape& shape, bool reads_in_place, int64_t longest);

  const std::vector<Phase>& phases() const { return phases_; }
  int64_t most_segments() const { return most_segments_; }

  // The input that a band reads. It has no padding, except beside rows whose taps are joined.
  PixelBox input_of(const Band& band) const;

  // The most pixels in that, for a band of these sizes; 0 if it is always read in place.
  int64_t copied_pixels(const Coordinates& band) const;

  // The elements that `WindowSource::padding` must have.
  int64_t padding_elements() const { return std::ssize(zeros_); }

  int64_t table_floats(int64_t band_pixels) const;

  // Cuts the phase's pixels into tiles of at most `rows`. `y_stride` leads from a pixel of the band to the
  // next.
  WindowTable table(const Phase& phase, const Band& band, const PixelBox& box, const BoxPixels& input,
                    int64_t rows, int64_t y_stride, float* scratch) const {
    return table(phase, band, box, {input.data, input.strides, float_bytes, zeros_.data()}, rows, y_stride,
                 scratch);
  }
  WindowTable table(const Phase& phase, const Band& band, const PixelBox& box, const WindowSource& input,
                    int64_t rows, int64_t y_stride, float* scratch) const;

 private:
  struct Walk;

  void add_phase(const Coordinates& first, int64_t longest);
  Walk walk_of(const Phase& phase, const Band& band, const PixelBox& box) const;
  void fill_border(const Phase& phase, const Walk& walk, const PixelBox& box, const WindowSource& input,
                   const WindowSegment* segments, int64_t pixel, const PixelTile& tile, uintptr_t* to) const;

  ConvShape shape_;
  bool reads_in_place_;
  bool joins_taps_;  // A row of a window is one segment, which pays where there are few channels.
  std::vector<Phase> phases_;
  int64_t most_segments_ = 0;
  std::vector<float> zeros_;
};

}  // namespace temper::cpu
