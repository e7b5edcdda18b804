#include "kernels/gpu/rotary/rotary.h"

#include <numeric>

namespace temper::gpu::inline codegen {

Source map_rotary(const Platform& platform, const RotaryShape& shape, const Program& after, MapKnobs knobs) {
  const Rotation& rotation = shape.rotation;
  SourceWriter writer(platform, after);
  writer.index("row_size", rotation.size);
  writer.index("rotated", rotation.rotated);
  writer.flag("interleaved", rotation.interleaved);
  writer.flag("angle_per_element", rotation.angle_per_element);
  const std::array<std::string, 3> names{"X", "Cos", "Sin"};
  for (size_t i = 0; i < names.size(); ++i) {
    writer.type("Stored" + names[i], device_type(after.inputs[i].dtype));
    writer.layout(names[i] + "Rows", {shape.rows.begin(), shape.rows.end()},
                  {{shape.strides[i].begin(), shape.strides[i].end()}});
  }
  writer.include("rotary/rotary");
  int64_t run = std::gcd(rotation.size, rotation.interleaved ? rotation.rotated : rotation.rotated / 2);
  for (const int64_t stride : shape.strides[0]) run = std::gcd(run, stride);
  return finish_map(std::move(writer), after, knobs, run);
}

}  // namespace temper::gpu::inline codegen
