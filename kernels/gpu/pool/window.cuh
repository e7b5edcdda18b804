// Pooling windows, over the axes Depth, Height and Width. It is also a geometry for lines.cuh, in which each
// output's window is a line.
namespace temper {

template <class Axis>
DEVICE Offset window_start(Index output) {
  return static_cast<Offset>(output) * Axis::stride - Axis::before;
}

template <class Axis>
DEVICE bool is_inside(Offset at) {
  constexpr Offset reach = (Axis::output - 1) * Axis::stride + (Axis::kernel - 1) * Axis::dilation;
  return (Axis::before == 0 || at >= 0) && (reach - Axis::before < Axis::input || at < Axis::input);
}

// The taps that an average counts. ceil_mode can push a window past the padding, and those never count.
template <class Axis>
DEVICE float taps_counted(Index output) {
  constexpr Offset low = counts_padding ? -Axis::before : 0;
  constexpr Offset high = Axis::input + (counts_padding ? Axis::after : 0);
  constexpr Offset last =
      (Axis::output - 1) * Axis::stride - Axis::before + (Axis::kernel - 1) * Axis::dilation;
  if constexpr (low == -Axis::before && last < high) return Axis::kernel;
  const Offset start = window_start<Axis>(output);
  const auto taps_before = [&](Offset bound) {
    return smaller(Axis::kernel, ceil_div(larger<Offset>(bound - start, 0), Axis::dilation));
  };
  return static_cast<float>(taps_before(high) - taps_before(low));
}

DEVICE Index input_at(Index plane, Offset z, Offset y, Offset x, Index channel) {
  return (((plane * Depth::input + z) * Height::input + y) * Width::input + x) * channels + channel;
}

struct Geometry {
  struct Window {
    Index channel, x, y, z, plane;
  };
  struct Tap {
    Offset x, y, z;
  };

  static DEVICE Window window(Index line) {
    const Index pixel = line / channels;
    const Index row = pixel / Width::output;
    const Index layer = row / Height::output;
    return {line % channels, static_cast<Index>(pixel % Width::output),
            static_cast<Index>(row % Height::output), static_cast<Index>(layer % Depth::output),
            static_cast<Index>(layer / Depth::output)};
  }

  static DEVICE Tap tap(const Window& w, Index position) {
    const Index row = position / Width::kernel;
    return {window_start<Width>(w.x) + static_cast<Offset>(position % Width::kernel) * Width::dilation,
            window_start<Height>(w.y) + static_cast<Offset>(row % Height::kernel) * Height::dilation,
            window_start<Depth>(w.z) + static_cast<Offset>(row / Height::kernel) * Depth::dilation};
  }

  static DEVICE bool has(Index line, Index position) {
    const Tap t = tap(window(line), position);
    return is_inside<Width>(t.x) && is_inside<Height>(t.y) && is_inside<Depth>(t.z);
  }

  static DEVICE Index at(const Arguments& /*arguments*/, Index line, Index position) {
    const Window w = window(line);
    const Tap t = tap(w, position);
    return input_at(w.plane, t.z, t.y, t.x, w.channel);
  }

  // As MaxPool's Indices has it.
  static DEVICE long long index(Index line, Index position) {
    const Window w = window(line);
    const Tap t = tap(w, position);
    const long long image = w.plane * channels + w.channel;
    return counts_by_columns ? ((image * Width::input + t.x) * Height::input + t.y) * Depth::input + t.z
                             : ((image * Depth::input + t.z) * Height::input + t.y) * Width::input + t.x;
  }

  static DEVICE float count(const Arguments& /*arguments*/, Index line) {
    const Window w = window(line);
    return taps_counted<Width>(w.x) * taps_counted<Height>(w.y) * taps_counted<Depth>(w.z);
  }
};

}  // namespace temper
