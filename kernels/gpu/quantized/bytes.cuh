// The bytes of x, for a kernel that makes them before a product reads them.
namespace temper {

template <int N>
DEVICE Pack<float, N> bytes_at(const Arguments& arguments, Index at) {
  Pack<float, N> values = Before::of<N>(arguments, at, {});
  if constexpr (is_dynamic) {
    const float scale = load<1>(found_scale(arguments))[0];
    const float zero_point = load<1>(found_zero_point(arguments))[0];
    UNROLL for (float& value : values.at) value = rounded_to<unsigned char>(value / scale, zero_point);
  }
  return values;
}

}  // namespace temper
