#include "kernels/gpu/rotary/rotary.h"

#include <numeric>

namespace temper::gpu::inline codegen {

Source map_rotary(const Platform& platform, const Varying<RotaryShape>& shape, const Varying<Program>& after,
                  MapKnobs knobs) {
  const Rotation& rotation = shape.rotation;
  SourceWriter writer(platform, after);
  writer.index("row_size", rotation.size);
  writer.index("rotated", rotation.rotated);
  writer.flag("interleaved", rotation.interleaved);
  writer.flag("angle_per_element", rotation.angle_per_element);
  const std::array<std::string, 3> names{"X", "Cos", "Sin"};
  for (size_t i = 0; i < names.size(); ++i) {
    writer.type("Stored" + names[i], device_type(after.inputs[i].dtype));
    const Varying<ViewShape> rows = shape.map([&](const RotaryShape& call) {
      return ViewShape{{call.rows.begin(), call.rows.end()},
                       {call.strides[i].begin(), call.strides[i].end()}};
    });
    writer.layout(names[i] + "Rows", rows);
  }
  writer.include("rotary/rotary");
  int64_t run = std::gcd(rotation.size, rotation.interleaved ? rotation.rotated : rotation.rotated / 2);
  for (size_t axis = 0; axis < shape.rows.size(); ++axis) {
    const Size stride = shape.size_from([&](const RotaryShape& call) { return call.strides[0][axis]; });
    if (shape.rows[axis] > 1) run = std::gcd(run, stride.factor());
  }
  return finish_map(std::move(writer), after, knobs, run);
}

}  // namespace temper::gpu::inline codegen
