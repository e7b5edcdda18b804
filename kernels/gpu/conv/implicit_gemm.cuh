// A convolution as a batch of matrix products, for matmul/tiles.cuh. One operand has a line for each output
// pixel, and gathers the inputs under its window as it is read. The other has a line for each output channel.
// K runs through the taps, and within a tap through the group's channels.
//
// In a transpose with a stride, only some taps reach each output. The outputs that are whole strides apart
// have the same ones, and are called a phase. Each phase of each group is a product of its own, over just its
// taps. Any other convolution has one phase.
namespace temper {

// Along one axis, a phase's outputs are `spacing` apart, and its taps are `period` apart. Its tap t joins its
// output o to the input o * scale + t * step + shift.
template <class Axis>
struct AxisPhase {
  static constexpr bool is_even = Axis::period == Axis::spacing && Axis::kernel % Axis::period == 0;

  Index first_output;
  Index first_tap = 0;
  Index taps = Axis::most_taps;
  Index shift;

  DEVICE explicit AxisPhase(Index number) : first_output(number) {
    const Index reached = (first_output + Axis::before) % Axis::spacing;
    if constexpr (Axis::dilation == 1 || Axis::spacing == 1) {
      first_tap = reached;
    } else {
      while (first_tap < Axis::kernel && first_tap * Axis::dilation % Axis::spacing != reached) ++first_tap;
    }
    if constexpr (!is_even) taps = ceil_div(Axis::kernel - smaller(first_tap, Axis::kernel), Axis::period);
    shift = transposed
                ? (first_output + Axis::before) / Axis::spacing - first_tap * Axis::dilation / Axis::spacing
                : 0 - Axis::before;
  }

  // As `take`. Phases with any taps differ by at most one, so both divisions are by constants.
  DEVICE Index take_tap(Index& number) const {
    constexpr Index most = Axis::most_taps;
    return is_even || most == 1 || taps == most ? take<most>(number)
                                                : take<larger<Index>(most - 1, 1)>(number);
  }

  DEVICE Index start(Index position) const { return position * Axis::scale + shift; }
  DEVICE bool has_input(Index position, Index tap) const {
    return !Axis::overhangs || start(position) + tap * Axis::step < Axis::input;
  }
  DEVICE Index weight(Index tap) const { return first_tap + tap * Axis::period; }
  DEVICE Index output(Index position) const { return first_output + position * Axis::spacing; }
  DEVICE bool has_output(Index position) const {
    return Axis::output % Axis::spacing == 0 || output(position) < Axis::output;
  }
};

// A line's place among the outputs of its phase.
struct Pixel {
  Index image, x, y, z;

  DEVICE explicit Pixel(Index line)
      : image(line),
        x(take<Width::positions>(image)),
        y(take<Height::positions>(image)),
        z(take<Depth::positions>(image)) {}
};

// A place along K.
struct Term {
  Index channel, x, y, z;
  bool exists;
};

struct Phase {
  static constexpr bool is_even =
      AxisPhase<Width>::is_even && AxisPhase<Height>::is_even && AxisPhase<Depth>::is_even;

  Index group;
  AxisPhase<Width> x;
  AxisPhase<Height> y;
  AxisPhase<Depth> z;

  DEVICE explicit Phase(const Tile& tile)
      : group(tile.batch),
        x(take<Width::phases>(group)),
        y(take<Height::phases>(group)),
        z(take<Depth::phases>(group)) {}

  DEVICE Index terms() const { return x.taps * y.taps * z.taps * group_inputs; }

  // Where no step straddles two taps, all that depends on the tap is worked out once a step.
  DEVICE Term term(Index start, int depth) const {
    constexpr Index channels = larger<Index>(group_inputs, 1);
    constexpr bool has_one_tap = channels % tile_k == 0;
    Index tap = has_one_tap ? start : start + depth;
    const bool exists = (is_even && k_is_even) || tap < terms();
    const Index channel = take<channels>(tap) + (has_one_tap ? depth : 0);
    const Index across = x.take_tap(tap);
    const Index down = y.take_tap(tap);
    return {channel, across, down, z.take_tap(tap), exists};
  }
};

struct Patches : Reader<StoredX, 0> {
  using Stored = StoredX;
  using Loader = Patches;
  static constexpr int input = 0, aligned = patches_aligned;
  static constexpr bool depth_major = patches_depth_major;

  Phase phase;
  Index lines;

  DEVICE Patches(const Arguments& arguments, const Tile& tile)
      : Reader(arguments, 0), phase(tile), lines(pixels_are_rows ? Index{arguments.m} : Index{arguments.n}) {}

  // The offset is the sum of a part for the line, which the compiler keeps from step to step, and one for K.
  template <int N>
  DEVICE Place place(Index line, Index start, int depth) const {
    const Pixel at(smaller<Index>(line, lines - (depth_major ? 1 : N)));
    const Term term = phase.term(start, depth);
    const Index corner =
        X::pixel_offset(at.image, phase.z.start(at.z), phase.y.start(at.y), phase.x.start(at.x));
    const Index within =
        X::pixel_offset(0, term.z * Depth::step, term.y * Height::step, term.x * Width::step) +
        X::channel_offset(phase.group * group_inputs + term.channel);
    return {corner + within, term.exists && phase.x.has_input(at.x, term.x) &&
                                 phase.y.has_input(at.y, term.y) && phase.z.has_input(at.z, term.z)};
  }
};

// The weights have been rearranged to [output channel, tap, input channel of the group].
struct Filters : Reader<StoredW, 1> {
  using Stored = StoredW;
  using Loader = Filters;
  static constexpr int input = 1, aligned = filters_aligned;
  static constexpr bool depth_major = true;

  Phase phase;

  DEVICE Filters(const Arguments& arguments, const Tile& tile) : Reader(arguments, 0), phase(tile) {}

  template <int N>
  DEVICE Place place(Index line, Index start, int depth) const {
    constexpr Index length = Depth::kernel * Height::kernel * Width::kernel * group_inputs;
    const Index filter = (phase.group * group_outputs + smaller(line, group_outputs - 1)) * length;
    const Term term = phase.term(start, depth);
    if constexpr (Depth::period == 1 && Height::period == 1 && Width::period == 1) {
      return {filter + start + depth, term.exists};
    } else {
      const Index tap = (phase.z.weight(term.z) * Height::kernel + phase.y.weight(term.y)) * Width::kernel +
                        phase.x.weight(term.x);
      return {filter + tap * group_inputs + term.channel, term.exists};
    }
  }
};

// A part of K that lies past the phase's last tap takes one step, over zeros.
DEVICE Index steps_of(const Arguments& arguments, const Tile& tile) {
  if constexpr (Phase::is_even) return arguments.steps;
  const Index terms = larger(Phase(tile).terms(), tile.depth + 1) - tile.depth;
  return smaller<Index>(ceil_div<Index>(terms, tile_k), arguments.steps);
}

DEVICE Index channel_of(const Tile& tile, Index line) { return Phase(tile).group * group_outputs + line; }

DEVICE Place output_place(const Arguments& /*arguments*/, const Tile& tile, Index row, Index column) {
  const Phase phase(tile);
  const Pixel at(pixels_are_rows ? row : column);
  const Index channel = channel_of(tile, pixels_are_rows ? column : row);
  return {Y::pixel_offset(at.image, phase.z.output(at.z), phase.y.output(at.y), phase.x.output(at.x)) +
              Y::channel_offset(channel),
          phase.x.has_output(at.x) && phase.y.has_output(at.y) && phase.z.has_output(at.z)};
}

}  // namespace temper
