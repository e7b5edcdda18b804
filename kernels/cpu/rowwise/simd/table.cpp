#include "kernels/cpu/rowwise/microkernels.h"

namespace temper::cpu::TEMPER_ISA {

LineMicrokernels softmax_microkernels(bool logarithm);
LineMicrokernels normalization_microkernels(bool centred);
void lrn_columns(const LineBlock& given);
LineMicrokernels index_microkernels(LineOp op);

namespace {

LineMicrokernels line_microkernels(LineOp op) {
  if (op == LineOp::softmax || op == LineOp::log_softmax)
    return softmax_microkernels(op == LineOp::log_softmax);
  if (op == LineOp::layer_norm || op == LineOp::rms_norm)
    return normalization_microkernels(op == LineOp::layer_norm);
  if (op == LineOp::lrn) return {.columns = lrn_columns};
  return index_microkernels(op);
}

}  // namespace

constexpr RowwiseMicrokernels rowwise_microkernels{line_microkernels};
extern constinit const FamilyTable rowwise_table(rowwise_microkernels);

}  // namespace temper::cpu::TEMPER_ISA
