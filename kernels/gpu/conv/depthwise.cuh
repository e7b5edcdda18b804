// A convolution in which each output channel reads one input channel. A thread makes `rows` x `columns`
// outputs of `width` channels, and reads each input under them once. Threads follow the order of the output
// in memory. The weights have been rearranged to [tap, channel].
namespace temper {

using Values = Pack<Sum, width>;

// Of the output channels from this one on.
template <int Number, class Stored>
DEVICE Values centered(const Arguments& arguments, const Pack<Stored, width>& stored, Index channel) {
  Values values = converted_pack<Sum>(stored);
  if constexpr (Factor<Number>::has_zero_point) {
    UNROLL for (int i = 0; i < width; ++i) values[i] -= Factor<Number>::zero_point(arguments, channel + i);
  }
  return values;
}

// A thread's outputs along one axis are a dilation apart, so that their windows overlap as if there were
// none.
template <class Axis, int Count>
struct Strip {
  static constexpr Index spacing = Count == 1 ? 1 : Axis::dilation;
  static constexpr Index interleaved = smaller(spacing, Axis::output);
  static constexpr Index strips = ceil_div(Axis::output, spacing* Count) * interleaved;
  static constexpr bool is_even = Axis::output % (spacing * Count) == 0;
  static constexpr int inputs = (Count - 1) * Axis::stride + Axis::kernel;

  Index first;

  DEVICE explicit Strip(Index number)
      : first(number / interleaved * (spacing * Count) + number % interleaved) {}

  DEVICE Index output(int i) const { return first + i * spacing; }
  DEVICE bool has_output(int i) const { return is_even || output(i) < Axis::output; }
  DEVICE Index input(int i) const { return first * Axis::stride - Axis::before + i * Axis::dilation; }
  DEVICE bool has_input(int i) const { return (is_even && !Axis::overhangs) || input(i) < Axis::input; }
};

struct Window {
  Index plane;  // It counts the images, and their blocks of channels.
  Index in_block;
  Strip<Width, columns> x;
  Strip<Height, rows> y;
  Strip<Depth, 1> z;

  DEVICE explicit Window(Index item)
      : plane(item),
        in_block(take<Y::block / width>(plane) * width),
        x(take<decltype(x)::strips>(plane)),
        y(take<decltype(y)::strips>(plane)),
        z(take<Depth::output>(plane)) {}

  DEVICE Index image() const { return plane / (Y::count / Y::block); }
  DEVICE Index channel() const { return plane % (Y::count / Y::block) * Y::block + in_block; }
};

// A row of taps is read for the first row of sums, and kept for the others.
using Taps = Values[rows == 1 ? 1 : Height::kernel][Width::kernel];

// Adds the window's input row `down`, in its layer `layer`, to each row of sums that has a tap on it.
DEVICE void add_row(const Arguments& arguments, const Window& at, int layer, int down, Taps& taps,
                    Values (&sums)[rows][columns]) {
  const Index start = X::pixel_offset(at.image(), at.z.input(layer), at.y.input(down), 0) +
                      X::channel_offset(at.channel() / group_outputs);
  const Reader<StoredX, 0> x(arguments, 0);
  Values inputs[decltype(at.x)::inputs];
  UNROLL for (int i = 0; i < decltype(at.x)::inputs; ++i) {
    Pack<StoredX, width> stored = x.read<width>({0, false});
    if (at.z.has_input(layer) && at.y.has_input(down) && at.x.has_input(i))
      stored = load<width>(static_cast<const StoredX*>(Factor<0>::data(arguments)) +
                           (start + at.x.input(i) * X::block));
    inputs[i] = centered<0>(arguments, stored, 0);
  }
  UNROLL for (int row = 0; row < rows; ++row) {
    const Index tap_row = down - row * Height::stride;
    if (tap_row >= Height::kernel) continue;
    UNROLL for (int tap = 0; tap < static_cast<int>(Width::kernel); ++tap) {
      const Index weight = ((layer * Height::kernel + tap_row) * Width::kernel + tap) * Y::count;
      Values& factors = taps[rows == 1 ? 0 : tap_row][tap];
      if (row == 0)
        factors = centered<1>(
            arguments,
            load<width>(static_cast<const StoredW*>(Factor<1>::data(arguments)) + at.channel() + weight),
            at.channel());
      UNROLL for (int i = 0; i < columns * width; ++i) {
        sums[row][i / width][i % width] +=
            inputs[i / width * Width::stride + tap][i % width] * factors[i % width];
      }
    }
    UNROLL for (int i = 0; i < columns * width; ++i) settle(sums[row][i / width][i % width]);
  }
}

DEVICE void write_row(const Arguments& arguments, const Window& at, int row, Values (&sums)[columns]) {
  const auto offset = [&](int column) {
    const Index x = at.x.has_output(column) ? at.x.output(column) : 0;
    return Y::pixel_offset(at.image(), at.z.first, at.y.output(row), x) + Y::channel_offset(at.channel());
  };
  Pack<After::Value, width> values[columns];
  UNROLL for (int column = 0; column < columns; ++column) {
    values[column] =
        After::of(arguments, offset(column),
                  converted_pack<After::Value>(completed(arguments, offset(column), sums[column])));
  }
  UNROLL for (int column = 0; column < columns; ++column) {
    if (at.x.has_output(column)) put(arguments, offset(column), values[column]);
  }
}

DEVICE void run_block(const Arguments& arguments, Index block) {
  const Window at(block * threads + thread_index());
  wait_for_inputs();
  if (at.image() >= arguments.images) return;

  Values sums[rows][columns] = {};
  constexpr int input_rows = decltype(at.y)::inputs;
  const auto add_layer = [&](int layer) INLINED {
    Taps taps;
    if constexpr (unrolls_rows) {
      UNROLL for (int down = 0; down < input_rows; ++down) add_row(arguments, at, layer, down, taps, sums);
    } else {
      ROLLED for (int down = 0; down < input_rows; ++down) add_row(arguments, at, layer, down, taps, sums);
    }
  };
  // NVRTC would hand the ROLLED of a loop with one turn on to the loop inside it.
  if constexpr (Depth::kernel == 1) {
    add_layer(0);
  } else {
    ROLLED for (int layer = 0; layer < static_cast<int>(Depth::kernel); ++layer) add_layer(layer);
  }
  UNROLL for (int row = 0; row < rows; ++row) {
    if (at.y.has_output(row)) write_row(arguments, at, row, sums[row]);
  }
}

}  // namespace temper
