// A source for map.cuh: an image in any layout, as [image, pixel, group, channel of the group]. Its zero
// point fills up each group to `padded_inputs`.
namespace temper {

template <int N>
DEVICE Pack<float, N> source(const Arguments& arguments, Index at) {
  constexpr int run = width_dividing(channel_run, N);
  const Index pixel = at / arguments.padded_inputs / groups;
  Pack<float, N> values;
  UNROLL for (int first = 0; first < N; first += run) {
    const Index in_group = at % arguments.padded_inputs + first;
    const Index channel = at / arguments.padded_inputs % groups * arguments.group_inputs +
                          smaller<Index>(in_group, arguments.group_inputs - run);
    const Index plane = pixel / pixels * (groups * arguments.group_inputs / arguments.channel_block) +
                        channel / arguments.channel_block;
    const auto bytes = bytes_at<run>(arguments, (plane * pixels + pixel % pixels) * arguments.channel_block +
                                                    channel % arguments.channel_block);
    UNROLL for (int i = 0; i < run; ++i) {
      values[first + i] = in_group < arguments.group_inputs ? bytes[i] : zero_point_of_x(arguments);
    }
  }
  return values;
}

}  // namespace temper
