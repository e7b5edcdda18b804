// The tiles of f32.
#include "kernels/cpu/matmul/simd/tile.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

// A panel that few tiles share has to come in at their own pace. One that many share comes a line a round.
constexpr int paces = 4;

constexpr int lines_at(int pace, int64_t vectors) {
  const auto all = static_cast<int>(tile_round * vectors * lanes / line_floats);
  return pace == 0 ? 1 : ((all << pace) + 7) / 8;
}

struct TileTable {
  TileMicrokernel microkernels[max_tile_vectors + 1][max_tile_rows(1) + 1][paces] = {};

  template <int Rows = 1, int Vectors = 1>
  constexpr TileTable& fill() {
    microkernels[Vectors][Rows][0] = panel_tiles<FloatProducts, Rows, Vectors, lines_at(0, Vectors)>;
    microkernels[Vectors][Rows][1] = panel_tiles<FloatProducts, Rows, Vectors, lines_at(1, Vectors)>;
    microkernels[Vectors][Rows][2] = panel_tiles<FloatProducts, Rows, Vectors, lines_at(2, Vectors)>;
    microkernels[Vectors][Rows][3] = panel_tiles<FloatProducts, Rows, Vectors, lines_at(3, Vectors)>;
    if constexpr (Rows < max_tile_rows(Vectors)) {
      fill<Rows + 1, Vectors>();
    } else if constexpr (Vectors < max_tile_vectors) {
      fill<1, Vectors + 1>();
    }
    return *this;
  }
};

constexpr TileTable tile_table = TileTable().fill();

TileMicrokernel find_float_tiles(int64_t rows, int64_t vectors, int64_t round_step) {
  int pace = 0;
  while (pace + 1 < paces && lines_at(pace, vectors) * line_floats < round_step) ++pace;
  return tile_table.microkernels[vectors][rows][pace];
}

}  // namespace

extern constinit const MatmulTiles float_tiles{
    {0, max_tile_rows(1), max_tile_rows(2), max_tile_rows(3), max_tile_rows(4)}, find_float_tiles};

}  // namespace temper::cpu::TEMPER_ISA
