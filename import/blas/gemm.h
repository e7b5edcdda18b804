// Translates a BLAS GEMM call into a workload. The parsers of the BLAS libraries' logs all fill in this
// struct, in column-major terms as the logs do, and temper's products are row-major.
#pragma once

#include "import/common/workload_builder.h"

namespace temper::importer {

struct BlasMatrix {
  DType dtype = DType::f32;
  bool is_transposed = false;
  int64_t leading = 0;                  // The least is used in place of one that is too small.
  std::optional<int64_t> batch_stride;  // By default the matrices follow each other.
};

// A vector has an element for each row of op(A), or for each column of op(B).
enum class Scaling : uint8_t { none, scalar, vector, blocks };

// D[m,n] = activation(alpha * op(A)[m,k] * op(B)[k,n] + beta * C + bias[m]), with scales.
struct Gemm {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  std::optional<int64_t> batch;
  BlasMatrix a;
  BlasMatrix b;
  std::optional<DType> result;  // By default B's, or i32 for integers.
  double alpha = 1;
  double beta = 0;
  std::optional<DType> bias;
  Scaling a_scale = Scaling::none;
  Scaling b_scale = Scaling::none;
  Scaling d_scale = Scaling::none;
  bool has_alpha_vector = false;
  std::string activation;  // In temper's notation.

  DType result_dtype() const { return result.value_or(b.dtype == DType::i8 ? DType::i32 : b.dtype); }
};

std::string gemm_workload(const Gemm& gemm);

// N, T or C.
bool means_transposed(std::string_view letter);

// The libraries' gelu is this one.
constexpr const char* tanh_gelu = "gelu approximate=tanh";

}  // namespace temper::importer
