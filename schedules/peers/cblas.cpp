#include <algorithm>

#include "kernels/cpu/reduce/reduce.h"
#include "kernels/extern/blas/sgemm.h"
#include "schedules/cpu/common.h"
#include "schedules/matmul/matmul.h"
#include "schedules/peers/peers.h"
#include "schedules/reduce/reduce.h"

namespace temper::inline schedules {
namespace {

constexpr const char* cblas_pool = "cblas";

Plan whole_product(const Stage& stage, int threads) {
  const MatmulShape s = matmul_shape(stage);
  const auto call = [s, threads, bias = plain_bias(stage)](const Call& given) {
    auto* y = static_cast<float*>(given.outputs.front());
    for (int64_t matrix = 0; matrix < product(s.batch); ++matrix, y += s.m * s.n) {
      const auto operand = [&](size_t input, const MatmulOperand& layout) {
        return cpu::StridedMatrix{
            static_cast<const float*>(given.inputs[input]) + offset_of(matrix, s.batch, layout.batch_strides),
            layout.line_stride, layout.depth_stride};
      };
      for (int64_t row = 0; bias && row < s.m; ++row)
        std::copy_n(static_cast<const float*>(given.inputs[*bias]), s.n, y + row * s.n);
      blas::cblas_product({.a = operand(0, s.a),
                           .b = operand(1, s.b),
                           .y = y,
                           .y_stride = s.n,
                           .rows = s.m,
                           .columns = s.n,
                           .depth = s.k,
                           .accumulate = bias.has_value()},
                          threads);
    }
  };
  return {.call = call, .thread_pool = cblas_pool};
}

// A sum along one axis is a product with a row of ones.
Plan sum_by_product(const AxisShape& axis, bool mean, int threads) {
  const std::vector<float> ones(axis.length, 1);
  const auto call = [axis, ones, mean, threads](const Call& given) {
    const bool by_rows = axis.inner == 1;
    const int64_t lines = by_rows ? axis.outer : axis.inner;
    for (int64_t outer = 0; outer < (by_rows ? 1 : axis.outer); ++outer) {
      const float* const x = static_cast<const float*>(given.inputs[0]) + outer * axis.length * lines;
      blas::cblas_product({.a = {ones.data(), axis.length, 1},
                           .b = {x, by_rows ? axis.length : 1, axis.inner},
                           .y = static_cast<float*>(given.outputs.front()) + outer * lines,
                           .y_stride = lines,
                           .rows = 1,
                           .columns = lines,
                           .depth = axis.length},
                          threads);
    }
    if (mean)
      blas::cblas_scale(static_cast<float*>(given.outputs.front()), axis.outer * axis.inner,
                        1 / static_cast<float>(axis.length));
  };
  return {.call = call, .thread_pool = cblas_pool};
}

}  // namespace

void add_cblas_peers(Peers& peers, const Workload& workload, const Target& target) {
  const Stage& stage = workload.anchor();
  const std::string& name = stage.op->name;
  if (!fusion_of(workload).after.steps.empty() || workload.cost().bytes > 0x1p32) return;
  const auto add = [&](const std::string& routine, const std::function<Plan(int)>& prepare) {
    if (blas::cblas().whole == nullptr) return;
    peers.push_back({"cblas:" + routine, Role::library, on_one_and_all(target),
                     [prepare](const Knobs& knobs, Constants&) {
                       return prepare(static_cast<int>(knobs.integer(threads_knob)));
                     }});
  };
  if (name == "dense" || name == "batch_matmul") {
    add(matmul_shape(stage).m == 1 ? "sgemv" : "sgemm",
        [&stage](int threads) { return whole_product(stage, threads); });
  } else if (name == "reduce_sum" || name == "reduce_mean" || name == "global_average_pool") {
    const ReduceShape shape = reduce_shape(stage);
    const std::vector<AxisShape> passes = cpu::reduce_passes(shape);
    if (passes.size() == 1)
      add("sgemv", [=](int threads) { return sum_by_product(passes.front(), shape.mean, threads); });
  }
}

}  // namespace temper::inline schedules
