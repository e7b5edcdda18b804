// Pad's `source` for map.cuh. `for_padded_axes` visits the fields of each PadAxis, the innermost first.
namespace temper {

// The position among the kept elements that one outside them repeats.
DEVICE long long repeated_position(long long position, long long kept) {
  if (repeats_edge || kept <= 1) return position < 0 ? 0 : kept - 1;
  const long long period = wraps ? kept : 2 * (kept - 1);
  const long long phase = (position % period + period) % period;
  return wraps ? phase : smaller(phase, period - phase);
}

template <int N>
DEVICE Pack<After::Value, N> source(const Arguments& arguments, Index at) {
  Index rest = at / arguments.inner;
  Index offset = at % arguments.inner;
  Index stride = arguments.inner;
  bool is_border = false;
  for_padded_axes(arguments,
                  [&](Index input, long long skipped, long long kept, long long before, auto output) {
                    long long position = static_cast<long long>(rest % output) - before;
                    if (position < 0 || position >= kept) {
                      is_border = true;
                      position = repeated_position(position, kept);
                    }
                    offset += stride * static_cast<Index>(skipped + position);
                    stride *= input;
                    rest /= output;
                  });
  if (!fills || !is_border)
    return converted_pack<After::Value>(load<N>(static_cast<const Stored*>(arguments.input[0]) + offset));
  Pack<After::Value, N> values;
  UNROLL for (int i = 0; i < N; ++i) values[i] = border_value();
  return values;
}

}  // namespace temper
