// Pooling with small windows. A thread makes `rows` x `columns` outputs of `width` channels, and reads each
// input under them once. With one channel, it reads `span` inputs of a row at a time, and writes `stored`.
namespace temper {

using Values = Pack<float, width>;

constexpr int reach_x = (columns - 1) * Width::stride + (Width::kernel - 1) * Width::dilation + 1;
constexpr int reach_y = (rows - 1) * Height::stride + (Height::kernel - 1) * Height::dilation + 1;

// Whether the input at `offset` from the tile's first is under the window of the tile's output `output`.
template <class Axis>
constexpr bool is_tap(int offset, int output) {
  const Offset from_start = offset - output * Axis::stride;
  return from_start >= 0 && from_start % Axis::dilation == 0 && from_start / Axis::dilation < Axis::kernel;
}

// A tile that hangs over the edge reads past what `is_inside` expects of real windows.
template <class Axis, int Count>
DEVICE bool is_readable(Offset at) {
  return Axis::output % Count == 0 ? is_inside<Axis>(at) : at >= 0 && at < Axis::input;
}

// Inputs that no window has are never used, so the compiler drops their loads.
DEVICE void read_row(const Arguments& arguments, Index row_start, Offset left, bool has_row,
                     Values (&inputs)[reach_x]) {
  UNROLL for (int i = 0; i < reach_x; ++i) {
    const int into_span = (i + span - Width::before % span) % span;
    const bool is_in_span = span > 1 && i >= into_span && i - into_span + span <= reach_x;
    const bool exists = has_row && is_readable<Width, columns>(left + i);
    const Index at = exists ? row_start + (left + i) * channels : 0;
    if (!is_in_span) {
      const Values x = Before::of<width>(arguments, at, {});
      UNROLL for (int c = 0; c < width; ++c) inputs[i][c] = exists ? x[c] : Reducer::none();
    } else if (into_span == 0) {
      const auto x = Before::of<span>(arguments, at, {});
      UNROLL for (int j = 0; j < span; ++j) inputs[i + j][0] = exists ? x[j] : Reducer::none();
    }
  }
}

DEVICE void add_row(const Values (&inputs)[reach_x], int y, Values (&totals)[rows][columns]) {
  UNROLL for (int column = 0; column < columns; ++column) {
    UNROLL for (int c = 0; c < width; ++c) {
      float total = inputs[column * Width::stride][c];
      UNROLL for (int tap = 1; tap < Width::kernel; ++tap) {
        total = Reducer::join(total, inputs[column * Width::stride + tap * Width::dilation][c]);
      }
      UNROLL for (int row = 0; row < rows; ++row) {
        float& so_far = totals[row][column][c];
        if (is_tap<Height>(y, row)) so_far = Reducer::join(so_far, total);
      }
    }
  }
}

DEVICE void write_row(const Arguments& arguments, const Geometry::Window& first, Index y,
                      const Values (&totals)[columns]) {
  const float taps = taps_counted<Depth>(first.z) * taps_counted<Height>(y);
  const Index row = (first.plane * Depth::output + first.z) * Height::output + y;
  UNROLL for (int column = 0; column < columns; column += stored) {
    Pack<float, stored * width> results;
    UNROLL for (int i = 0; i < stored * width; ++i) {
      results[i] = Reducer::result(totals[column + i / width][i % width],
                                   taps * taps_counted<Width>(first.x + column + i / width));
    }
    const Index at = (row * Width::output + first.x + column) * channels + first.channel;
    if (Width::output % columns == 0 || first.x + column < Width::output)
      put(arguments, at, After::of(arguments, at, results));
  }
}

DEVICE void run_block(const Arguments& arguments, Index block) {
  constexpr Index packs = channels / width;
  constexpr Index across = ceil_div<Index>(Width::output, columns);
  constexpr Index down = ceil_div<Index>(Height::output, rows);
  const Index item = block * threads + thread_index();
  const Index layer = item / packs / across / down;
  const Geometry::Window first{item % packs * width, item / packs % across * columns,
                               item / packs / across % down * rows, static_cast<Index>(layer % Depth::output),
                               static_cast<Index>(layer / Depth::output)};
  wait_for_inputs();
  if (first.plane >= arguments.planes) return;

  Values totals[rows][columns];
  UNROLL for (int i = 0; i < rows * columns * width; ++i) {
    totals[i / width / columns][i / width % columns][i % width] = Reducer::none();
  }
  ROLLED for (Offset tap = 0; tap < Depth::kernel; ++tap) {
    const Offset z = window_start<Depth>(first.z) + tap * Depth::dilation;
    UNROLL for (int i = 0; i < reach_y; ++i) {
      const Offset y = window_start<Height>(first.y) + i;
      Values inputs[reach_x];
      read_row(arguments, input_at(first.plane, z, y, 0, first.channel), window_start<Width>(first.x),
               is_inside<Depth>(z) && is_readable<Height, rows>(y), inputs);
      add_row(inputs, i, totals);
    }
  }
  UNROLL for (int row = 0; row < rows; ++row) {
    if (Height::output % rows == 0 || first.y + row < Height::output)
      write_row(arguments, first, first.y + row, totals[row]);
  }
}

}  // namespace temper
