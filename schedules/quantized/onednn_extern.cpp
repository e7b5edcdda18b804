// The extern `onednn`, through which AMX competes: oneDNN's matmul gives the sums, and temper does the rest.
#include "kernels/cpu/quantized/byte_library.h"
#include "schedules/conv/onednn.h"
#include "schedules/matmul/matmul.h"
#include "schedules/quantized/cpu_common.h"
#include "schedules/quantized/onednn.h"

namespace temper::inline schedules {
namespace {

cpu::ByteLibraryShape byte_library_shape(const Stage& stage) {
  if (stage.op->family == "quantized_conv") {
    const ConvShape conv = quantized_conv_shape(stage);
    return {conv, conv.taps() * conv.x.count, conv.taps()};
  }
  const MatmulShape shape = quantized_dense_shape(stage);
  ConvShape conv{.x = {shape.k, shape.k}, .y = {shape.n, shape.n}};
  conv.axes[2].input = conv.axes[2].output = product(shape.batch) * shape.m;
  return {conv, shape.b.line_stride, shape.b.depth_stride};
}

cpu::ByteBlockProduct onednn_block_product(cpu::ByteBlock block) {
  const onednn::Library& dnnl = onednn::library();
  const auto [rows, columns, depth] = block;
  onednn::Sequence multiply(dnnl, 1);
  const onednn::Primitive primitive = onednn::matmul({.x = dnnl.plain({rows, depth}, DType::u8),
                                                      .w = dnnl.any({depth, columns}, DType::i8),
                                                      .y = dnnl.plain({rows, columns}, DType::i32)});
  add_direct(multiply, primitive, {{onednn::weights, onednn::Place::input(1)}});
  const onednn::Layout form = primitive.layout_of(onednn::weights);
  return {.packed_bytes = form.bytes(),
          .workspace_bytes = multiply.workspace_bytes(),
          .pack =
              [form, stored = dnnl.strided({depth, columns}, {1, depth}, DType::i8)](const int8_t* w,
                                                                                     std::byte* packed) {
                onednn::Sequence reorder(*form.library, 1);
                add_direct(reorder, onednn::reorder(stored, form));
                const HostMemory workspace(reorder.workspace_bytes());
                reorder({std::array<const void*, 1>{w}, packed, workspace.data()});
              },
          .multiply =
              [multiply](const uint8_t* x, const std::byte* packed, uint32_t* sums, void* workspace) {
                multiply({std::array<const void*, 2>{x, packed}, sums, workspace});
              }};
}

Plan prepare_onednn_bytes(const Workload& workload, const Target& target, const Knobs& knobs,
                          Constants& constants) {
  const cpu::ByteProduct product = byte_product_of(workload, quantized_product(workload), knobs);
  const cpu::ByteLibraryShape shape = byte_library_shape(workload.anchor());
  cpu::ByteLibraryConv kernel(
      product, shape, knobs.integer("mc"), knobs.integer("nc"),
      [](cpu::ByteBlock block) { return onednn_block_product(block); }, own_microkernels(target));
  const auto input = static_cast<size_t>(product.operands.inputs.w);
  const auto [rows, columns, depth] = kernel.block();
  const std::string form =
      fmt::format("{} as columns {} apart, for oneDNN's {}x{}x{}", workload.anchor().inputs[1].text(),
                  shape.w_column_stride, rows, columns, depth);
  const Pack pack{constants.packed({input}, form, kernel.packed_bytes(),
                                   [&](std::byte* memory) { kernel.pack(constants.inputs(), memory); }),
                  {{input}}};
  return plan_on_pack(std::move(kernel), pack);
}

// Of the sizes that hold everything, only the first is kept.
Knob block_knob(std::string name, int64_t whole, std::string help) {
  Knob knob{.name = std::move(name), .help = std::move(help)};
  for (int64_t size = 64; size <= 1024 && (knob.values.empty() || size / 2 < whole); size *= 2)
    knob.values.emplace_back(size);
  return knob;
}

std::vector<Knob> block_knobs(const Workload& workload) {
  const ConvShape shape = byte_library_shape(workload.anchor()).conv;
  return {block_knob("mc", shape.output_pixels(), "the most rows or output pixels in a block"),
          block_knob("nc", shape.y.count, "the most columns or output channels in a block")};
}

}  // namespace

Obstacle suits_onednn_bytes(const Workload& workload, const Target& /*target*/) {
  const Stage& stage = workload.anchor();
  if (stage.inputs[0].elements() == 0 || workload.output().elements() == 0)
    return "needs tensors that are not empty";
  if (!has_constant_weights(stage)) return "needs constant weights";
  const ConvShape shape = byte_library_shape(stage).conv;
  if (shape.groups > 1 || !stage.inputs[0].strides.empty() ||
      stage.inputs[1].elements() != shape.taps() * shape.x.count * shape.y.count)
    return "needs one matrix of weights, with no groups or batch, and an x that is no view";
  if (Obstacle obstacle = fits_onednn(workload, shape)) return obstacle;
  if (Obstacle missing = is_installed(onednn::library())) return missing;
  if (!onednn::library().uses_vnni())
    return "needs oneDNN to use VNNI or AMX, without which its sums saturate";
  return std::nullopt;
}

Implementation onednn_bytes() {
  constexpr double flops_a_ns = 1500;
  constexpr int64_t usual_block = 256;
  return {.name = "onednn",
          .summary = "the library's sums of a block for each task, which temper's microkernels finish",
          .is_extern = true,
          .library = [] { return onednn::library().file_name(); },
          .space = [](const Workload& workload,
                      const Target& target) { return shared_space(target, block_knobs(workload)); },
          .default_knobs =
              [](const Workload& workload, const Target& target) {
                Knobs knobs = shared_defaults(workload, target, flops_a_ns);
                for (const Knob& knob : block_knobs(workload))
                  knobs.set(knob.name, value_at_most(knob, usual_block));
                knobs.set("tasks", 1);
                return knobs;
              },
          .prepare = prepare_onednn_bytes};
}

}  // namespace temper::inline schedules
