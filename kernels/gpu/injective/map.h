// Writes the source of the kernels in which each output is worked out on its own. map.cuh is the loop, and
// each op gives it a function, `source`, that fetches the inputs of a few outputs.
#pragma once

#include "kernels/gpu/source_writer.h"
#include "kernels/shapes/axis.h"
#include "kernels/shapes/injective.h"

namespace temper::gpu::inline codegen {

struct MapKnobs {
  int64_t threads = 256;
  int64_t width = 4;  // The most elements in an access. A source may need fewer.
  int64_t items = 1;
};

// Declares `source`, with that body.
void write_map_source(SourceWriter& writer, const std::string& body);

// Declares `gathered_offset`, of gather.cuh.
void write_gathered_offset(SourceWriter& writer, const Varying<GatherShape>& gather);

enum class MapInto : uint8_t { output, workspace };

// Completes a writer that has been given a `source`, whose packs must lie within runs of `run` outputs.
Source finish_map(SourceWriter writer, const Varying<Program>& after, MapKnobs knobs, Size run,
                  MapInto into = MapInto::output);

Source map_program(const Platform& platform, const Varying<Program>& program, MapKnobs knobs);
// The program, on values of that dtype which a library has left at the start of the workspace.
Source map_workspace(const Platform& platform, DType dtype, const Varying<Program>& program);
Source map_movement(const Platform& platform, const Varying<MovementShape>& shape,
                    const Varying<Program>& after, MapKnobs knobs);
// A view of an input of that dtype, cast to another. One of the two has 4 bits, which no program can take.
Source map_nibbles(const Platform& platform, const Varying<ViewShape>& view, DType from, DType to,
                   MapKnobs knobs);
Source map_resize(const Platform& platform, const ResizeShape& shape, const Varying<Fusion>& fusion,
                  MapKnobs knobs);
Source map_binarize(const Platform& platform, const AxisShape& axis, const Varying<Fusion>& fusion,
                    MapKnobs knobs);

}  // namespace temper::gpu::inline codegen
