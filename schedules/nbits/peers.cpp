// nbits_dense is compared with oneDNN 3's matmul, which turns the weights into floats as it goes. It
// has no reorder that packs 4-bit weights, so it reads them as they are stored.
#include "schedules/nbits/peers.h"

#include "core/tensor/element.h"
#include "schedules/nbits/schemas.h"
#include "schedules/ops/fusion.h"
#include "schedules/ops/schema_parts.h"
#include "schedules/peers/onednn.h"

namespace temper::inline schedules {
namespace {

constexpr int scales_of_weights = onednn::scales_of + onednn::weights;
constexpr int zero_points_of_weights = onednn::zero_points_of + onednn::weights;

OnednnTail nbits_tail(const Workload& workload, const onednn::Library& dnnl) {
  const auto arrange = [&](const TensorType& type) { return dnnl.plain(type.shape, type.dtype); };
  return OnednnTail::of(fusion_of(workload).after, 0, arrange).value();
}

bool needs_zero_points(const BlockedMatrix& w) {
  return w.has_zero_points || w.dtype == DType::u4 || w.dtype == DType::u8;
}

onednn::Primitive describe_nbits(const Workload& workload, const onednn::Library& dnnl) {
  constexpr int both_axes = 3;
  const NbitsShape shape = nbits_shape(workload.anchor());
  const BlockedMatrix& w = shape.w;
  onednn::Product product{
      .x = dnnl.plain({shape.m, shape.k}, shape.x),
      .w = dnnl.strided({shape.k, w.lines}, w.depth_last ? Shape{1, w.depth} : Shape{w.lines, 1}, w.dtype),
      .y = dnnl.plain({shape.m, w.lines}, workload.output().dtype),
      .after = nbits_tail(workload, dnnl).ops,
      .parameters = {{scales_of_weights, both_axes, {w.block_size, 1}, w.scale_dtype}},
      .dequantizes_weights = true};
  if (w.has_zero_points) {
    product.parameters.push_back({zero_points_of_weights, both_axes, {w.block_size, 1}, w.zero_point_dtype});
  } else if (needs_zero_points(w)) {
    product.parameters.push_back({zero_points_of_weights});
  }
  return onednn::matmul(product);
}

Plan prepare_nbits_peer(const Workload& workload, onednn::Sequence sequence, Constants& constants) {
  const onednn::Library& dnnl = sequence.library();
  const BlockedMatrix w = nbits_shape(workload.anchor()).w;
  const onednn::Primitive primitive = describe_nbits(workload, dnnl);
  const int64_t blocks = w.depth / w.block_size;
  // oneDNN wants a row for each block.
  const auto by_block = [&](size_t input, DType dtype) {
    const std::string purpose = fmt::format("input {} by block", input);
    return derived_constant(dnnl.plain({blocks, w.lines}, dtype), purpose, constants, [&](std::byte* to) {
      for (int64_t i = 0; i < blocks * w.lines; ++i) {
        const int64_t from = w.depth_last ? i % w.lines * blocks + i / w.lines : i;
        write_element(to, dtype, i, read_element(constants.inputs()[input], dtype, from));
      }
    });
  };
  std::map<int, onednn::Place> places{{onednn::weights, onednn::Place::input(1)},
                                      {scales_of_weights, by_block(2, w.scale_dtype)}};
  if (w.has_zero_points) {
    places[zero_points_of_weights] = by_block(3, w.zero_point_dtype);
  } else if (needs_zero_points(w)) {
    places[zero_points_of_weights] = derived_constant(
        dnnl.plain({1}, DType::i32), "the middle", constants,
        [&](std::byte* to) { write_element(to, DType::i32, 0, w.dtype == DType::u4 ? 8 : 128); });
  }
  nbits_tail(workload, dnnl).add_places(primitive, places);
  add_direct(sequence, primitive, places);
  return onednn_plan(std::move(sequence));
}

bool has_fast_nbits(const Workload& workload, const onednn::Library& dnnl) {
  try {
    return dnnl.is_version_3() && !describe_nbits(workload, dnnl).is_reference();
  } catch (const RunError&) {
    return false;
  }
}

void add_nbits_peers(PeerList& list) {
  using enum DType;
  const Workload& workload = list.workload;
  const NbitsShape shape = nbits_shape(workload.anchor());
  if (list.target.gpu || !suits_libraries(workload, std::array{f32, u4, i4, u8, i8}) ||
      !has_constant_weights(workload.anchor()) || shape.k % shape.w.block_size != 0 ||
      !OnednnTail::exists(fusion_of(workload).after, 0))
    return;
  const auto prepare = [&workload](onednn::Sequence sequence, const Knobs&, Constants& constants) {
    return prepare_nbits_peer(workload, std::move(sequence), constants);
  };
  for (const onednn::Library* library : onednn::libraries()) {
    if (has_fast_nbits(workload, *library))
      list.peers.push_back(onednn_peer(list, *library, "matmul", {{}}, prepare));
  }
}

}  // namespace

Family with_nbits_libraries(Family family) {
  if (family.name == "nbits_dense") family.add_peers = add_nbits_peers;
  return family;
}

}  // namespace temper::inline schedules
