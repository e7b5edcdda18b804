// The two inputs that a product or a convolution multiplies, where each element stands for itself. Factor 0
// is x, and 1 the weights. quantized/sums.cuh declares the same for integers that have zero points.
namespace temper {

template <int Number>
struct Factor {
  static constexpr bool is_signed = true;
  static constexpr bool has_zero_point = false;
  static constexpr bool has_filler = false;
  static constexpr int ones = 1;

  static DEVICE const void* data(const Arguments& arguments) { return arguments.input[Number]; }
  static DEVICE unsigned filler(const Arguments& /*arguments*/) { return 0; }
  static DEVICE int zero_point(const Arguments& /*arguments*/, Index /*channel*/) { return 0; }
};

}  // namespace temper
