// The first pass of dynamic quantisation: the least and the greatest of `count` floats and 0. A single block
// goes on to the scale and the zero point. Several each leave their two in the workspace, and the range of
// those is then found by this kernel again.
namespace temper {

struct Greatest {
  static DEVICE float join(float so_far, float x) { return reals::max(x, so_far); }
};

DEVICE float* block_ranges(const Arguments& arguments) {
  return static_cast<float*>(arguments.workspace) + arguments.ranges_start;
}

template <int N>
DEVICE void widen(const Arguments& arguments, Index at, float (&reach)[2]) {
  const auto values = reads_ranges ? load<N>(block_ranges(arguments) + at) : Before::of<N>(arguments, at, {});
  UNROLL for (const float value : values.at) {
    reach[0] = Greatest::join(reach[0], -value);
    reach[1] = Greatest::join(reach[1], value);
  }
}

DEVICE void run_block(const Arguments& arguments, Index block) {
  const Index packs = arguments.count / 4;
  float reach[2] = {};  // Below 0, and above it.
  wait_for_inputs();
  if (packs > 0) {
    // A thread past the end reads the last pack again, so that no load is behind a branch.
    ROLLED for (Index first = block * (threads * items); first < packs;
                first += arguments.blocks * (threads * items)) {
      UNROLL for (int i = 0; i < items; ++i) {
        widen<4>(arguments, 4 * smaller<Index>(first + i * threads + thread_index(), packs - 1), reach);
      }
    }
  }
  if (4 * packs + thread_index() < arguments.count) widen<1>(arguments, 4 * packs + thread_index(), reach);
  join_in_team<Greatest, false>(reach);
  if (thread_index() != 0) return;
  if constexpr (leaves_ranges) {
    store(block_ranges(arguments) + 2 * block, Pack<float, 2>{-reach[0], reach[1]});
  } else {
    const float span = reach[1] + reach[0];
    const float scale = span == 0 ? 1 : span / 255;
    const float zero_point = rounded_to<unsigned char>(reach[0] / scale, 0);
    store(found_scale(arguments), Pack<float, 1>{scale});
    store(found_zero_point(arguments), Pack<unsigned char, 1>{static_cast<unsigned char>(zero_point)});
  }
}

}  // namespace temper
