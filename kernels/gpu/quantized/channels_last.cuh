// A source for map.cuh: an image in any layout, as [image, pixel, group, channel of the group]. Its zero
// point fills up each group to `padded_inputs`.
namespace temper {

template <int N>
DEVICE Pack<float, N> source(const Arguments& arguments, Index at) {
  constexpr int run = width_dividing(group_inputs, width_dividing(channel_block, N));
  const Index pixel = at / padded_inputs / groups;
  Pack<float, N> values;
  UNROLL for (int first = 0; first < N; first += run) {
    const Index in_group = at % padded_inputs + first;
    const Index channel =
        at / padded_inputs % groups * group_inputs + smaller<Index>(in_group, group_inputs - run);
    const Index plane = pixel / pixels * (groups * group_inputs / channel_block) + channel / channel_block;
    const auto bytes =
        bytes_at<run>(arguments, (plane * pixels + pixel % pixels) * channel_block + channel % channel_block);
    UNROLL for (int i = 0; i < run; ++i) {
      values[first + i] = in_group < group_inputs ? bytes[i] : zero_point_of_x(arguments);
    }
  }
  return values;
}

}  // namespace temper
