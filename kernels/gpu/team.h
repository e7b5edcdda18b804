// The host's side of device/team.cuh, in which a team of threads shares one line: how a block is cut into
// teams.
#pragma once

#include <algorithm>

#include "kernels/gpu/source_writer.h"

namespace temper::gpu::inline codegen {

struct Team {
  int64_t threads;
  int64_t lanes;
  bool across;

  int64_t count() const { return threads / lanes; }

  int64_t warps(const Traits& traits) const {
    return lanes / std::clamp<int64_t>(traits.warp / (across ? count() : 1), 1, lanes);
  }

  void write(SourceWriter& writer, const Traits& traits) const {
    writer.number("lanes", lanes);
    writer.number("warps_a_team", warps(traits));
    writer.flag("across", across);
    writer.include("device/team");
  }
};

}  // namespace temper::gpu::inline codegen
