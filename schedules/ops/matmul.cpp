#include "core/error.h"
#include "schedules/ops/builtin_ops.h"

namespace temper {
namespace {

// One input, split into its batch and its matrix.
struct Side {
  Shape batch;
  int64_t lines;
  int64_t depth;
  bool depth_last;

  Side(const Shape& shape, bool is_depth_last)
      : batch(shape.begin(), shape.end() - 2),
        lines(shape[shape.size() - (is_depth_last ? 2 : 1)]),
        depth(shape[shape.size() - (is_depth_last ? 1 : 2)]),
        depth_last(is_depth_last) {}

  MatmulOperand operand(const Shape& whole_batch) const {
    Shape strides = broadcast_strides(batch, whole_batch);
    for (int64_t& stride : strides) stride *= lines * depth;
    return {.line_stride = depth_last ? depth : 1,
            .depth_stride = depth_last ? 1 : lines,
            .batch_strides = strides};
  }
};

Side left_side(const Stage& stage) {
  return {stage.inputs[0].shape,
          !stage.attributes.has("transpose_a") || !stage.attributes.flag("transpose_a")};
}

Side right_side(const Stage& stage) { return {stage.inputs[1].shape, stage.attributes.flag("transpose_b")}; }

[[noreturn]] void reject_pair(const Stage& stage, size_t first, size_t second, std::string_view rule) {
  reject("{} is {} but {} is {}; {}", stage.op->inputs[first].name, stage.inputs[first].text(),
         stage.op->inputs[second].name, stage.inputs[second].text(), rule);
}

Shape infer_product(const Stage& stage) {
  const Side a = left_side(stage);
  const Side b = right_side(stage);
  if (a.depth != b.depth) {
    reject_pair(stage, 0, 1,
                a.depth_last && b.depth_last
                    ? "their last sizes must match"
                    : fmt::format("with these transposes their K sizes are {} and {}, and must match",
                                  a.depth, b.depth));
  }
  std::optional<Shape> output = broadcast(a.batch, b.batch);
  if (!output) reject_pair(stage, 0, 1, "their batch sizes must match or be 1");
  output->insert(output->end(), {a.lines, b.lines});
  return *output;
}

Shape infer_dense(const Stage& stage) {
  for (const size_t i : {0, 1}) {
    const TensorType& input = stage.inputs[i];
    if (input.shape.size() != 2)
      reject("{} is {}, but must have 2 axes", stage.op->inputs[i].name, input.text());
  }
  Shape output = infer_product(stage);
  if (stage.inputs.size() == 3 && stage.inputs[2].shape != Shape{output[1]}) {
    reject_pair(stage, 1, 2, fmt::format("bias must be {}, one value for each output column", output[1]));
  }
  return output;
}

Shape infer_batch_matmul(const Stage& stage) {
  for (const size_t i : {0, 1}) {
    const TensorType& input = stage.inputs[i];
    if (input.shape.size() < 2) {
      reject("{} is {}, but must have at least 2 axes", stage.op->inputs[i].name, input.text());
    }
  }
  return infer_product(stage);
}

double matmul_flops(const Stage& stage) {
  return 2 * static_cast<double>(stage.output.elements()) * static_cast<double>(left_side(stage).depth);
}

reference::Reference matmul_reference(const Stage& stage, InputData inputs) {
  return reference::matmul(matmul_shape(stage), inputs[0], inputs[1],
                           inputs.size() == 3 ? inputs[2] : nullptr);
}

OpSchema dense_schema() {
  return {.name = "dense",
          .family = "dense",
          .summary = "Y[M,N] = X[M,K] * W[N,K]^T + bias[N]",
          .example = "128x768 3072x768 3072",
          .inputs = {{"x", "T"}, {"w", "W"}, {"bias", "T", Arity::optional}},
          .outputs = {{"y", "T"}},
          .types = {{"T", floats()}, {"W", floats()}},
          .attributes = {choice("weights", {"const", "dynamic"},
                                "const weights are packed once, before any call"),
                         flag("transpose_b", true, "false if W is [K,N]")},
          .infer = infer_dense,
          .flops = matmul_flops,
          .reference = matmul_reference,
          .tolerance = {.on_integers = 0}};
}

OpSchema batch_matmul_schema() {
  return {.name = "batch_matmul",
          .family = "batch_matmul",
          .summary = "Y[...,M,N] = A[...,M,K] * B[...,N,K]^T; the batches broadcast",
          .example = "12x128x64 12x197x64",
          .inputs = {{"a", "T"}, {"b", "T"}},
          .outputs = {{"y", "T"}},
          .types = {{"T", floats()}},
          .attributes = {flag("transpose_a", false, "true if A is [...,K,M]"),
                         flag("transpose_b", true, "false if B is [...,K,N]")},
          .infer = infer_batch_matmul,
          .flops = matmul_flops,
          .reference = matmul_reference,
          .tolerance = {.on_integers = 0}};
}

}  // namespace

void add_matmul_ops(OpTable& ops) {
  ops.add(dense_schema());
  ops.add(batch_matmul_schema());
}

MatmulShape matmul_shape(const Stage& stage) {
  const Side a = left_side(stage);
  const Side b = right_side(stage);
  const Shape batch = Side(stage.output.shape, true).batch;
  return {
      .batch = batch, .m = a.lines, .n = b.lines, .k = a.depth, .a = a.operand(batch), .b = b.operand(batch)};
}

bool has_constant_weights(const Stage& stage) {
  return stage.attributes.has("weights") && stage.attributes.word("weights") == "const";
}

}  // namespace temper
