#include "import/blas/gemm.h"

#include "import/common/call_counter.h"

namespace temper::importer {
namespace {

TensorType row_major_side(const Gemm& gemm, const BlasMatrix& matrix, int64_t rows, int64_t columns) {
  const int64_t lines = matrix.is_transposed ? columns : rows;
  const int64_t leading = std::max(matrix.leading, matrix.is_transposed ? rows : columns);
  check_size({{lines, leading}});
  TensorType type{
      {rows, columns}, matrix.dtype, matrix.is_transposed ? Shape{1, leading} : Shape{leading, 1}};
  if (gemm.batch) {
    type.shape.insert(type.shape.begin(), *gemm.batch);
    type.strides.insert(type.strides.begin(), matrix.batch_stride.value_or(lines * leading));
  }
  return type;
}

std::vector<Shape> scale_shapes(const Gemm& gemm) {
  std::vector<Shape> shapes;
  for (const auto& [scaling, vector] :
       {std::pair{gemm.a_scale, Shape{gemm.m}}, {gemm.b_scale, {gemm.n, 1}}, {gemm.d_scale, {gemm.m}}}) {
    if (scaling == Scaling::blocks) reject("temper has no scales by block");
    if (scaling != Scaling::none) shapes.push_back(scaling == Scaling::vector ? vector : Shape{});
  }
  if (gemm.has_alpha_vector) shapes.push_back({gemm.m});
  return shapes;
}

}  // namespace

std::string gemm_workload(const Gemm& gemm) {
  // Read in row-major order, the same memory holds D^T = op(B)^T * op(A)^T.
  MatrixProduct product{.a = row_major_side(gemm, gemm.b, gemm.n, gemm.k),
                        .b = row_major_side(gemm, gemm.a, gemm.k, gemm.m),
                        .alpha = gemm.alpha};
  const DType result = gemm.result_dtype();
  const bool is_integer_product = gemm.b.dtype == DType::i8;
  if (!is_integer_product) product.output = result;
  const std::vector<Shape> scales = scale_shapes(gemm);

  // An integer product is exact, and whatever scales or shifts it works on floats.
  const bool goes_on_in_floats =
      is_integer_product && (!scales.empty() || (gemm.bias && is_float(*gemm.bias)));
  const bool scales_c = gemm.beta != 0 && gemm.beta != 1;
  const bool takes_bias = gemm.bias && !scales_c && !goes_on_in_floats;
  if (scales_c) {
    product.others = {{WorkloadBuilder(product).shape, result}};
    product.beta = gemm.beta;
  } else if (takes_bias) {
    product.others = {{{gemm.m}, *gemm.bias}};
  }
  WorkloadBuilder builder(product);
  if (goes_on_in_floats) builder.cast(DType::f32);
  if (gemm.bias && !takes_bias) builder.combine("add", {gemm.m});
  if (gemm.beta == 1) builder.combine("add", Shape(builder.shape));
  for (const Shape& scale : scales) builder.combine("mul", scale);
  if (!gemm.activation.empty()) builder.then(gemm.activation);
  return builder.cast(result).text();
}

bool means_transposed(std::string_view letter) {
  const std::string name = lower(letter);
  if (name != "n" && name != "t" && name != "c") malformed("{} is not N, T or C", quote(letter));
  return name != "n";
}

}  // namespace temper::importer
