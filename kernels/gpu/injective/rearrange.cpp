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

bool moves_in_call(const Rearrangement& how) {
  const ViewShape& view = how.view;
  const Shape dense = TensorType{view.output}.element_strides();
  bool moves = how.zeros > 0;
  for (size_t axis = 0; axis < dense.size(); ++axis)
    moves = moves || (view.output[axis] > 1 && view.strides[axis] != dense[axis]);
  return moves && product(view.output) > 0;
}

}  // namespace

bool moves_elements(const Varying<Rearrangement>& how) {
  return moves_in_call(how) || (product(how.view.output) > 0 && moves_in_call(how.other_or_now()));
}

int64_t rearranged_bytes(const Rearrangement& how) { return rearranged_type(how).bytes(); }

Source rearrange(const Platform& platform, const Varying<Rearrangement>& how) {
  const Varying<ViewShape> view = how.map(&Rearrangement::view);
  if (bits_of(how.dtype) == 4) return map_nibbles(platform, view, how.dtype, how.dtype, {});
  const Varying<Program> copy = how.map([](const Rearrangement& call) {
    return Program{.shape = rearranged_type(call).shape,
                   .inputs = {{call.view.output, call.dtype}},
                   .output = call.dtype};
  });
  if (how.size_from(&Rearrangement::zeros).is(0)) {
    if (transposed_axes(view)) return transpose(platform, view, copy, {.threads = 128, .tile = 32});
    return map_movement(platform, view.map([](const ViewShape& call) { return MovementShape(call); }), copy,
                        {});
  }
  const Size padded_length = copy.sizes_from(&Program::shape).back();
  SourceWriter writer(platform, copy);
  writer.size("length", view.sizes_from(&ViewShape::output).back());
  writer.size("padded_length", padded_length);
  writer.layout("Viewed", view);
  writer.include("injective/rearrange");
  return finish_map(std::move(writer), copy, {}, padded_length);
}

}  // namespace temper::gpu::inline codegen
