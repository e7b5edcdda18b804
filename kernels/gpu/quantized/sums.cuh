// What device/factors.cuh and matmul/sums.cuh are to other products, for those of kernels/shapes/quantized.h.
// To the matrix products, an element is a word of four bytes that lie together along K.
namespace temper {

template <int Number>
struct Factor {
  static constexpr bool is_x = Number == 0;
  static constexpr bool is_stored_signed =
      is_x ? is_same<ByteOfX, signed char> : is_same<ByteOfW, signed char>;
  // Where only signed bytes can be multiplied, the others and their zero point are taken as 128 less.
  static constexpr bool is_lowered = needs_signed_bytes && !is_stored_signed;
  static constexpr int flipped_bits = is_lowered ? static_cast<int>(0x80808080) : 0;
  static constexpr bool is_signed = is_stored_signed || is_lowered;
  static constexpr int ones = 0x01010101 ^ flipped_bits;

  // Where x has no element, it has its zero point. What the weights have there then makes no difference.
  static constexpr bool has_filler = is_x && (is_dynamic || x_zero_point_input >= 0);
  static constexpr bool has_zero_point = is_lowered || (is_x ? has_filler : w_zero_point_input >= 0);

  static DEVICE const void* data(const Arguments& arguments) {
    return is_x && is_staged ? arguments.workspace : arguments.input[is_x ? 0 : w_input];
  }

  static DEVICE unsigned filler(const Arguments& arguments) {
    return is_x ? static_cast<unsigned char>(zero_point_of_x(arguments)) * 0x01010101U : 0;
  }

  static DEVICE int zero_point(const Arguments& arguments, Index channel) {
    const int stored =
        is_x ? zero_point_of_x(arguments)
             : parameter<ByteOfW, w_zero_point_input>(arguments, zero_point_per_column ? channel : 0);
    return stored - (is_lowered ? 128 : 0);
  }
};

template <class OfA = Factor<x_is_b ? 1 : 0>, class OfB = Factor<x_is_b ? 0 : 1>>
DEVICE Sum multiply_add(Sum a, Sum b, Sum sum) {
  return dot_of_bytes<OfA::is_signed, OfB::is_signed>(a ^ OfA::flipped_bits, b ^ OfB::flipped_bits, sum);
}

// The values of the outputs whose sums these are, before the program that follows.
template <int N>
DEVICE auto completed(const Arguments& arguments, Index at, Pack<Sum, N> sums) {
  if constexpr (bias_input >= 0 && is_same<Bias, int>) {
    const auto bias = fetch<unsigned, unsigned, Channels, N>(arguments, larger(bias_input, 0), at);
    UNROLL for (int i = 0; i < N; ++i) sums[i] += bias[i];
  }
  if constexpr (is_same<Result, int>) {
    return sums;
  } else {
    const float x_scale =
        is_dynamic ? load<1>(found_scale(arguments))[0] : parameter<float, x_scale_input>(arguments);
    const auto w_scales = fetch<float, float, Scales, N>(arguments, larger(w_scale_input, 0), at);
    Pack<float, N> values = converted_pack<float>(sums);
    if constexpr (is_same<Result, float>) {
      Pack<float, N> bias{};
      if constexpr (bias_input >= 0 && is_same<Bias, float>)
        bias = fetch<float, float, Channels, N>(arguments, larger(bias_input, 0), at);
      UNROLL for (int i = 0; i < N; ++i) values[i] = values[i] * (x_scale * w_scales[i]) + bias[i];
    } else {
      const float y_scale = parameter<float, y_scale_input>(arguments);
      const float zero_point = parameter<Result, y_zero_point_input>(arguments);
      UNROLL for (int i = 0; i < N; ++i) {
        values[i] = rounded_to<Result>(values[i] * (x_scale * w_scales[i] / y_scale), zero_point);
      }
    }
    return values;
  }
}

}  // namespace temper
