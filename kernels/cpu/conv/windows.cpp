#include "kernels/cpu/conv/windows.h"

#include <algorithm>

namespace temper::cpu {
namespace {

// With more channels, a tap is long enough to be a segment, and the input need not be copied to pad it.
constexpr int64_t few_channels = 16;
// Tiles of fewer pixels lose more than skipping the padding gains.
constexpr int64_t shortest_line = 4;

bool should_join_taps(const ConvShape& shape, bool reads_in_place) {
  const PoolAxis& width = shape.axes[2];
  if (shape.transposed || shape.groups > 1 || width.dilation > 1 || width.kernel == 1) return false;
  return !reads_padding(width) || (std::max(width.pad_before, width.pad_after) <= width.kernel &&
                                   (!reads_in_place || shape.x.count <= few_channels));
}

struct AxisTap {
  int64_t tap;
  int64_t shift;
};

std::vector<AxisTap> taps_of_phase(const PoolAxis& axis, bool transposed, int64_t first) {
  std::vector<AxisTap> taps;
  for (int64_t tap = 0; tap < axis.kernel; ++tap) {
    const int64_t spread = (first + axis.pad_before) % axis.stride - tap * axis.dilation;
    if (!transposed) taps.push_back({tap, tap * axis.dilation});
    if (transposed && spread % axis.stride == 0) taps.push_back({tap, spread / axis.stride});
  }
  return taps;
}

}  // namespace

bool reads_padding(const PoolAxis& axis) {
  return axis.pad_before > 0 || reach_of(axis, axis.output) > axis.input;
}

Bands::Bands(const ConvShape& shape, const BandLimits& limits) : count_(shape.batch) {
  const int64_t threads = limits.sharing.threads;
  const int64_t for_threads = ceil_div(limits.sharing.total_tasks(), shape.batch * limits.chunks);
  int64_t pixels =
      std::max(std::min(limits.pixels, ceil_div(shape.output_pixels(), for_threads)), limits.least_pixels);
  for (int axis = 2; axis >= 0; --axis) {
    const int64_t size = outputs_[axis] = shape.axes[axis].output;
    int64_t& parts = parts_[axis] = ceil_div(size, std::clamp<int64_t>(pixels, 1, size));
    if (parts > 1 && count_ * limits.chunks % threads != 0) parts = std::min(size, round_up(parts, threads));
    pixels /= size;
    count_ *= parts;
  }
}

Band Bands::operator[](int64_t index) const {
  Band band{};
  for (int axis = 2; axis >= 0; --axis) {
    const auto [rest, part] = divide(index, parts_[axis]);
    band.first[axis] = part_start(outputs_[axis], parts_[axis], part);
    band.sizes[axis] = part_start(outputs_[axis], parts_[axis], part + 1) - band.first[axis];
    index = rest;
  }
  band.image = index;
  return band;
}

// The pixels of a phase in a band, along each axis.
struct Windows::Walk {
  Coordinates counts;
  Coordinates output;  // Of the first, in the band.
  Coordinates output_step;
  Coordinates origin;  // Of the first's window, in the box.
  Coordinates origin_step;
  // The windows of the pixels from `inner_begin` to `inner_end` lie wholly in the box.
  Coordinates inner_begin;
  Coordinates inner_end;

  Coordinates coordinates(int64_t pixel) const {
    const auto [row, w] = divide(pixel, counts[2]);
    const auto [d, h] = divide(row, counts[1]);
    return {d, h, w};
  }

  void advance(Coordinates& at, int64_t pixels) const {
    for (at[2] += pixels; at[2] >= counts[2]; at[2] -= counts[2]) {
      if (++at[1] == counts[1]) at = {at[0] + 1, 0, at[2]};
    }
  }

  // Whether that holds for so many pixels from `at` on.
  bool are_inner(Coordinates at, int64_t pixels) const {
    while (pixels > 0) {
      const int64_t in_row = std::min(pixels, counts[2] - at[2]);
      for (int axis = 0; axis < 3; ++axis) {
        if (at[axis] < inner_begin[axis] || at[axis] + (axis == 2 ? in_row : 1) > inner_end[axis])
          return false;
      }
      advance(at, in_row);
      pixels -= in_row;
    }
    return true;
  }
};

Windows::Windows(const ConvShape& shape, bool reads_in_place, int64_t longest)
    : shape_(shape), reads_in_place_(reads_in_place), joins_taps_(should_join_taps(shape, reads_in_place)) {
  const auto phases = [&](int axis) {
    return shape.transposed ? std::min(shape.axes[axis].stride, shape.axes[axis].output) : 1;
  };
  for (int64_t d = 0; d < phases(0); ++d) {
    for (int64_t h = 0; h < phases(1); ++h) {
      for (int64_t w = 0; w < phases(2); ++w) add_phase({d, h, w}, longest);
    }
  }
  zeros_.resize(shape.x.count * (joins_taps_ ? shape.axes[2].kernel : 1));
}

void Windows::add_phase(const Coordinates& first, int64_t longest) {
  Phase phase{
      .first = first,
      .taps_before = phases_.empty() ? 0 : phases_.back().taps_before + std::ssize(phases_.back().taps)};
  std::array<std::vector<AxisTap>, 3> taps;
  for (int axis = 0; axis < 3; ++axis) {
    taps[axis] = taps_of_phase(shape_.axes[axis], shape_.transposed, first[axis]);
    if (taps[axis].empty()) continue;
    phase.least_shift[axis] = std::min(taps[axis].front().shift, taps[axis].back().shift);
    phase.most_shift[axis] = std::max(taps[axis].front().shift, taps[axis].back().shift);
  }
  const int64_t length = shape_.group_inputs() * (joins_taps_ ? shape_.axes[2].kernel : 1);
  const int64_t piece = length == 0 ? 1 : round_up(ceil_div(length, ceil_div(length, longest)), direct_round);
  for (const AxisTap& d : taps[0]) {
    for (const AxisTap& h : taps[1]) {
      for (const AxisTap& w : taps[2]) {
        phase.taps.push_back((d.tap * shape_.axes[1].kernel + h.tap) * shape_.axes[2].kernel + w.tap);
        for (int64_t at = 0; at < length && (!joins_taps_ || w.tap == 0); at += piece)
          phase.segments.push_back({{d.shift, h.shift, w.shift}, at, std::min(piece, length - at)});
      }
    }
  }
  most_segments_ = std::max(most_segments_, std::ssize(phase.segments));
  phases_.push_back(std::move(phase));
}

PixelBox Windows::input_of(const Band& band) const {
  PixelBox box{.image = band.image, .channel = 0, .channels = shape_.x.count};
  for (int i = 0; i < 3; ++i) {
    const PoolAxis& axis = shape_.axes[i];
    int64_t begin = band.first[i] * axis.stride - axis.pad_before;
    int64_t end = begin + reach_of(axis, band.sizes[i]);
    if (shape_.transposed) {
      begin = (band.first[i] + axis.pad_before - (axis.kernel - 1) * axis.dilation) / axis.stride;
      end = (band.first[i] + band.sizes[i] - 1 + axis.pad_before) / axis.stride + 1;
    }
    if (i < 2 || !joins_taps_) {
      begin = std::clamp<int64_t>(begin, 0, axis.input);
      end = std::clamp(end, begin, axis.input);
    }
    box.first[i] = begin;
    box.sizes[i] = end - begin;
  }
  return box;
}

int64_t Windows::copied_pixels(const Coordinates& band) const {
  if (reads_in_place_ && !(joins_taps_ && reads_padding(shape_.axes[2]))) return 0;
  int64_t pixels = 1;
  for (int i = 0; i < 3; ++i) {
    const PoolAxis& axis = shape_.axes[i];
    const int64_t reach = shape_.transposed ? (band[i] + (axis.kernel - 1) * axis.dilation) / axis.stride + 2
                                            : reach_of(axis, band[i]);
    pixels *= i == 2 && joins_taps_ ? reach : std::min(reach, axis.input);
  }
  return pixels;
}

int64_t Windows::table_floats(int64_t band_pixels) const {
  const auto bytes = most_segments_ * sizeof(WindowSegment) + (band_pixels + 1) * sizeof(PixelTile) +
                     band_pixels * (most_segments_ + 1) * sizeof(uintptr_t);
  return static_cast<int64_t>(bytes / sizeof(float));
}

Windows::Walk Windows::walk_of(const Phase& phase, const Band& band, const PixelBox& box) const {
  Walk walk;
  for (int i = 0; i < 3; ++i) {
    const PoolAxis& axis = shape_.axes[i];
    const int64_t step = walk.output_step[i] = shape_.transposed ? std::min(axis.stride, axis.output) : 1;
    walk.output[i] = divide(phase.first[i] + step - divide(band.first[i], step).remainder, step).remainder;
    walk.counts[i] = ceil_div(std::max<int64_t>(band.sizes[i] - walk.output[i], 0), step);
    const int64_t first = band.first[i] + walk.output[i];
    const int64_t origin =
        shape_.transposed ? (first + axis.pad_before) / axis.stride : first * axis.stride - axis.pad_before;
    walk.origin[i] = origin - box.first[i];
    walk.origin_step[i] = shape_.transposed ? 1 : axis.stride;
    const auto pixels_below = [&](int64_t limit) {
      return ceil_div(std::max<int64_t>(limit - walk.origin[i], 0), walk.origin_step[i]);
    };
    walk.inner_begin[i] = pixels_below(-phase.least_shift[i]);
    walk.inner_end[i] = pixels_below(box.sizes[i] - phase.most_shift[i]);
  }
  return walk;
}

void Windows::fill_border(const Phase& phase, const Walk& walk, const PixelBox& box,
                          const WindowSource& input, const WindowSegment* segments, int64_t pixel,
                          const PixelTile& tile, uintptr_t* to) const {
  Coordinates at = walk.coordinates(pixel);
  for (int64_t row = 0; row < tile.rows; ++row, walk.advance(at, tile.pitch)) {
    Coordinates origin;
    for (int i = 0; i < 3; ++i) origin[i] = walk.origin[i] + at[i] * walk.origin_step[i];
    for (int64_t i = 0; i < std::ssize(phase.segments); ++i) {
      const auto is_inside = [&](int axis) {
        return static_cast<uint64_t>(origin[axis] + phase.segments[i].shift[axis]) <
               static_cast<uint64_t>(box.sizes[axis]);
      };
      to[i * tile.rows + row] =
          is_inside(0) && is_inside(1) && is_inside(2)
              ? tile.windows[row * tile.pitch]
              : reinterpret_cast<uintptr_t>(input.padding) - segments[i].offset * input.element_bytes;
    }
  }
}

WindowTable Windows::table(const Phase& phase, const Band& band, const PixelBox& box,
                           const WindowSource& input, int64_t rows, int64_t y_stride, float* scratch) const {
  auto* const segments = reinterpret_cast<WindowSegment*>(scratch);
  auto* const tiles = reinterpret_cast<PixelTile*>(segments + most_segments_);
  auto* const origins = reinterpret_cast<uintptr_t*>(tiles + band.pixels() + 1);
  // Unsigned, since a window in a very wide padding may lie further away than any address.
  const auto distance = [&](const Coordinates& pixel) {
    uintptr_t elements = 0;
    for (int i = 0; i < 3; ++i) elements += static_cast<uintptr_t>(pixel[i]) * input.strides[i];
    return elements;
  };
  for (size_t i = 0; i < phase.segments.size(); ++i) {
    const TapSegment& segment = phase.segments[i];
    segments[i] = {static_cast<int64_t>(distance(segment.shift) + segment.channel), segment.length};
  }
  const Walk walk = walk_of(phase, band, box);
  const auto [depth, height, width] = walk.counts;
  const auto element_bytes = static_cast<uintptr_t>(input.element_bytes);
  uintptr_t* next = origins;
  for (int64_t d = 0; d < depth; ++d) {
    for (int64_t h = 0; h < height; ++h) {
      uintptr_t address =
          reinterpret_cast<uintptr_t>(input.data) +
          element_bytes * distance({walk.origin[0] + d * walk.origin_step[0],
                                    walk.origin[1] + h * walk.origin_step[1], walk.origin[2]});
      const uintptr_t step = element_bytes * walk.origin_step[2] * input.strides[2];
      for (int64_t w = 0; w < width; ++w, address += step) *next++ = address;
    }
  }

  const int64_t pixels = depth * height * width;
  const bool all_inner = walk.are_inner({}, pixels);
  PixelTile* tile = tiles;
  const auto cut_line = [&](int64_t pixel, int64_t length, int64_t pitch) {
    Coordinates at = walk.coordinates(pixel);
    int64_t output = 0;
    for (int i = 0; i < 3; ++i)
      output = output * band.sizes[i] + walk.output[i] + at[i] * walk.output_step[i];
    const int64_t count = ceil_div(length, rows);
    const auto [shorter, longer] = divide(length, count);
    for (int64_t i = 0; i < count; ++i, ++tile) {
      *tile = {origins + pixel, 0, output * y_stride, shorter + (i < longer ? 1 : 0), pitch};
      if (!all_inner && (pitch > 1 || !walk.are_inner(at, tile->rows))) {
        fill_border(phase, walk, box, input, segments, pixel, *tile, next);
        tile->windows = next;
        tile->step = tile->rows;
        next += tile->rows * std::ssize(phase.segments);
      }
      if (!all_inner) walk.advance(at, tile->rows * pitch);
      pixel += tile->rows * pitch;
      output += tile->rows * pitch * walk.output_step[2];
    }
  };
  const int64_t left = std::min(walk.inner_begin[2], width);
  const int64_t inner = std::min(walk.inner_end[2], width) - left;
  if (input.skips_padding && inner < width && std::min(inner, depth * height) >= shortest_line) {
    for (int64_t pixel = left; pixel < pixels; pixel += width) cut_line(pixel, inner, 1);
    for (int64_t w = 0; w < width - inner; ++w) cut_line(w < left ? w : w + inner, depth * height, width);
  } else {
    // The outputs of a tile are equally far apart, so the tiles of a transpose end with their row.
    const int64_t line = phases_.size() > 1 ? width : pixels;
    for (int64_t pixel = 0; pixel < pixels; pixel += line) cut_line(pixel, line, 1);
  }
  tile->rows = 0;
  return {segments, tiles, tile - tiles, y_stride * walk.output_step[2]};
}

}  // namespace temper::cpu
