#include "kernels/gpu/injective/rearrange.h"

#include "kernels/gpu/injective/map.h"
#include "kernels/gpu/injective/transpose.h"

namespace temper::gpu::inline codegen {
namespace {

TensorType rearranged_type(const Rearrangement& how) {
  TensorType type{how.view.output, how.dtype};
  type.shape.back() += how.zeros;
  return type;
}

}  // namespace

bool moves_elements(const Rearrangement& how) {
  const ViewShape& view = how.view;
  const Shape dense = TensorType{view.output}.element_strides();
  bool moves = how.zeros > 0;
  for (size_t axis = 0; axis < dense.size(); ++axis)
    moves = moves || (view.output[axis] > 1 && view.strides[axis] != dense[axis]);
  return moves && product(view.output) > 0;
}

int64_t rearranged_bytes(const Rearrangement& how) { return rearranged_type(how).bytes(); }

Source rearrange(const Platform& platform, const Rearrangement& how) {
  const ViewShape& view = how.view;
  if (bits_of(how.dtype) == 4) return map_nibbles(platform, view, how.dtype, how.dtype, {});
  const Program copy{
      .shape = rearranged_type(how).shape, .inputs = {{view.output, how.dtype}}, .output = how.dtype};
  if (how.zeros == 0) {
    return transposed_axes(view) ? transpose(platform, view, copy, {.threads = 128, .tile = 32})
                                 : map_movement(platform, view, copy, {});
  }
  SourceWriter writer(platform, copy);
  writer.index("length", view.output.back());
  writer.index("padded_length", copy.shape.back());
  writer.layout("Viewed", copy.shape, {view.strides, view.offset});
  writer.include("injective/rearrange");
  return finish_map(std::move(writer), copy, {}, copy.shape.back());
}

}  // namespace temper::gpu::inline codegen
