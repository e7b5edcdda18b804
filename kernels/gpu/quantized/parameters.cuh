// What the kernels of a quantised op share. Where x `is_dynamic`, range.cuh has found its scale and zero
// point.
namespace temper {

// One of the call's inputs, or 0 if it has no such.
template <class T, int Input>
DEVICE T parameter(const Arguments& arguments, Index at = 0) {
  if constexpr (Input < 0) {
    return 0;
  } else {
    return load<1>(static_cast<const T*>(arguments.input[Input]) + at)[0];
  }
}

DEVICE ByteOfX zero_point_of_x(const Arguments& arguments) {
  return is_dynamic ? load<1>(found_zero_point(arguments))[0]
                    : parameter<ByteOfX, x_zero_point_input>(arguments);
}

// round(steps) + zero_point, within the range of a Byte. A NaN gives the least. Rounding by adding a power of
// two would not be exact here, since the compiler may fuse that with the product that made `steps`.
template <class Byte>
DEVICE float rounded_to(float steps, float zero_point) {
  constexpr float least = is_same<Byte, signed char> ? -128 : 0;
  return reals::min(reals::max(::rintf(steps) + zero_point, least), least + 255);
}

}  // namespace temper
