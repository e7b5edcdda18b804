#include "schedules/matmul/onednn.h"

#include <algorithm>

#include "schedules/cpu/common.h"
#include "schedules/matmul/cpu_common.h"
#include "schedules/matmul/matmul.h"
#include "schedules/ops/schema_parts.h"

namespace temper::inline schedules {
namespace {

using onednn::Layout;
using onednn::Library;
using onednn::Place;

// Rows are the pixels of an NHWC image, and columns its channels.
Layout as_image(const Library& dnnl, const Shape& matrix, DType dtype) {
  const int64_t whole = matrix[0] * matrix[1];
  return dnnl.strided({1, matrix[1], 1, matrix[0]}, {whole, 1, whole, matrix[1]}, dtype);
}

// An operand of matmul, which takes a batch of 1 as broadcast.
Layout batched(const Library& dnnl, const MatmulShape& shape, const MatmulOperand& operand,
               const Shape& sizes, const Shape& strides) {
  Shape all_sizes = sizes;
  Shape all_strides = strides;
  int64_t span = std::max(sizes[0] * strides[0], sizes[1] * strides[1]);
  for (size_t axis = shape.batch.size(); axis-- > 0;) {
    const int64_t stride = operand.batch_strides[axis];
    all_sizes.insert(all_sizes.begin(), stride == 0 ? 1 : shape.batch[axis]);
    all_strides.insert(all_strides.begin(), stride == 0 ? span : stride);
    span = std::max(span, all_sizes.front() * stride);
  }
  return dnnl.strided(all_sizes, all_strides, operand.dtype);
}

// oneDNN's relu, max and min drop a NaN, and its other functions are looser than temper's.
bool has_exact_post_ops(const Workload& workload) {
  return std::ranges::all_of(steps_after_bias(workload).steps, [](const Step& step) {
    return (step.function == Function::add || step.function == Function::mul) &&
           step.arguments.front() == running_value && step.arguments.back() != running_value;
  });
}

Space primitive_space(const Workload& workload, const Target& target) {
  const Names kinds = onednn_product_kinds(workload);
  return {.knobs = {thread_counts(target), {"kind", {kinds.begin(), kinds.end()}, "which primitive"}}};
}

Plan prepare_primitive_extern(const Workload& workload, const Target& target, const Knobs& knobs,
                              Constants& constants) {
  const auto prepare = [&](const Workload& part) {
    return prepare_onednn_product(part, knobs.word("kind"), sequence_for(onednn::library(), knobs),
                                  constants);
  };
  return has_exact_post_ops(workload) ? prepare(workload) : prepare_with_own_tail(workload, target, prepare);
}

}  // namespace

OnednnOperands onednn_product_operands(const Library& dnnl, const MatmulShape& shape, DType result,
                                       const std::string& kind) {
  const auto [m, n, k] = std::array{shape.m, shape.n, shape.k};
  const MatmulOperand& b = shape.b;
  if (kind == "conv") {
    return {{.x = as_image(dnnl, {m, k}, shape.a.dtype),
             .w = dnnl.strided({n, k, 1, 1}, {b.line_stride, b.depth_stride, 1, 1}, b.dtype),
             .y = as_image(dnnl, {m, n}, result)},
            {n, k, 1, 1}};
  }
  Shape sizes = shape.batch;
  sizes.insert(sizes.end(), {m, n});
  const Layout x = batched(dnnl, shape, shape.a, {m, k}, {shape.a.line_stride, shape.a.depth_stride});
  const Layout y = dnnl.plain(sizes, result);
  if (kind == "matmul")
    return {{.x = x, .w = batched(dnnl, shape, b, {k, n}, {b.depth_stride, b.line_stride}), .y = y}, {k, n}};
  return {{.x = x, .w = dnnl.strided({n, k}, {b.line_stride, b.depth_stride}, b.dtype), .y = y}, {n, k}};
}

onednn::Primitive onednn_product(const std::string& kind, const onednn::Product& product) {
  if (kind == "conv") return onednn::pointwise_convolution(product);
  return kind == "matmul" ? onednn::matmul(product) : onednn::inner_product(product);
}

Names onednn_product_kinds(const Workload& workload) {
  const Stage& stage = workload.anchor();
  const MatmulShape shape = matmul_shape(stage);
  if (!shape.batch.empty() || shape.a.depth_stride != 1 || shape.a.line_stride != shape.k) return {"matmul"};
  // oneDNN 2.6's convolution takes a post-op's operand that has a value for each pixel, and misreads it.
  const Program after = fusion_of(workload).after;
  const bool scales_rows = std::ranges::any_of(after.steps, [&](const Step& step) {
    const int input = step.arguments.back();
    return input != running_value && shape.n > 1 && after.inputs[input].elements() > 1 &&
           shape_in(after, input).back() == 1;
  });
  if (scales_rows || !has_constant_weights(stage)) return {"matmul", "inner_product"};
  return {"conv", "matmul", "inner_product"};
}

Plan prepare_onednn_product(const Workload& workload, const std::string& kind, onednn::Sequence sequence,
                            Constants& constants) {
  const Stage& stage = workload.anchor();
  const Library& dnnl = sequence.library();
  auto [product, weight_sizes] =
      onednn_product_operands(dnnl, matmul_shape(stage), workload.output().dtype, kind);
  const bool has_bias = only_adds_column_bias(stage);
  const size_t bias = input_named(stage, "bias").value_or(0);
  if (has_bias) {
    Shape sizes(kind == "matmul" ? stage.output().shape.size() : 1, 1);
    sizes.back() = stage.output().shape.back();
    product.bias = dnnl.plain(sizes, stage.inputs[bias].dtype);
  }
  const auto tail = OnednnTail::of(steps_after_bias(workload), 0, [&](const TensorType& type) {
    return kind == "conv" ? as_image(dnnl, type.shape, type.dtype) : dnnl.plain(type.shape, type.dtype);
  });
  if (!tail) fail("oneDNN has no post-ops for this");
  product.after = tail->ops;
  const Layout stored = product.w;
  if (has_constant_weights(stage)) product.w = dnnl.any(weight_sizes, stage.inputs[1].dtype);

  const onednn::Primitive primitive = onednn_product(kind, product);
  std::map<int, Place> places{
      {onednn::source, Place::input(0)}, {onednn::weights, Place::input(1)}, {onednn::destination, {}}};
  if (has_constant_weights(stage)) {
    places[onednn::weights] = reordered_constant(
        sequence, 1, stored, primitive.layout_of(onednn::weights),
        fmt::format("{} of {} in {}", kind, workload.text(), name_of(workload.output().dtype)), constants);
  }
  if (has_bias) places[onednn::bias] = Place::input(static_cast<int64_t>(bias));
  tail->add_places(primitive, places);
  sequence.add(primitive, places);
  Plan plan = onednn_plan(sequence);
  if (has_constant_weights(stage)) plan.pack = {places.at(onednn::weights).kept, {{1}}};
  return plan;
}

// In f32 the extern `onednn` takes any other chain. In bf16 this is the only way to AMX.
Obstacle suits_onednn_primitive(const Workload& workload, const Target& /*target*/) {
  const int64_t depth = matmul_shape(workload.anchor()).k;
  // Its AVX2 kernels keep one running sum, which loses too much of longer ones.
  if (depth > 32768) return "needs a K of at most 32,768";
  if (Obstacle obstacle = suits_onednn_extern(workload, depth)) return obstacle;
  if (has_exact_post_ops(is_bf16_product(workload) ? Workload{{workload.anchor()}} : workload))
    return std::nullopt;
  return "can be followed only by add and mul";
}

Implementation onednn_primitive() {
  return {.name = onednn_primitive_name,
          .summary = "a primitive with prepacked weights, on oneDNN's own threads",
          .is_extern = true,
          .library = [] { return onednn::library().file_name(); },
          .space = primitive_space,
          .default_knobs =
              [](const Workload& workload, const Target& target) {
                return Knobs{{threads_knob, shared_defaults(workload, target, 80).at(threads_knob)},
                             {"kind", onednn_product_kinds(workload).front()}};
              },
          .prepare = prepare_primitive_extern};
}

}  // namespace temper::inline schedules
