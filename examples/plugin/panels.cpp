// dense, as a plugin: Y[M,N] = X[M,K] * W[N,K]^T + bias[N]. The weights are packed into panels of a few
// columns, and a tile of a few rows of one panel is summed in registers.
#include <temper/plugin.h>

#include <algorithm>

namespace {

using temper::plugin::Call;
using temper::plugin::data;
using temper::plugin::Plan;

constexpr int64_t lanes = 8;
using Vector = float __attribute__((vector_size(lanes * sizeof(float))));

// Rows past the last are computed as copies of it, and not stored.
template <int Rows, int Vectors>
void multiply_panel(const Call& call, const Vector* panel, int64_t first_column) {
  const int64_t m = call.output().shape[0];
  const int64_t n = call.output().shape[1];
  const int64_t k = call.input(0).shape[1];
  const float* x = data<float>(call.input(0));
  const float* bias = call.input_count() > 2 ? data<float>(call.input(2)) + first_column : nullptr;
  for (int64_t row = 0; row < m; row += Rows) {
    Vector sums[Rows][Vectors] = {};
    for (int64_t depth = 0; depth < k; ++depth) {
      for (int r = 0; r < Rows; ++r) {
        const float value = x[std::min(row + r, m - 1) * k + depth];
        for (int v = 0; v < Vectors; ++v) sums[r][v] += value * panel[depth * Vectors + v];
      }
    }
    for (int64_t r = 0; r < std::min<int64_t>(Rows, m - row); ++r) {
      float* y = data<float>(call.output()) + (row + r) * n + first_column;
      for (int64_t c = 0; c < std::min(Vectors * lanes, n - first_column); ++c)
        y[c] = sums[r][c / lanes][c % lanes] + (bias != nullptr ? bias[c] : 0);
    }
  }
}

template <int Rows>
auto kernel_for(int64_t vectors) {
  return vectors == 1   ? multiply_panel<Rows, 1>
         : vectors == 2 ? multiply_panel<Rows, 2>
                        : multiply_panel<Rows, 3>;
}

Plan prepare(const Call& call) {
  const int64_t rows = call.knob("rows");
  const int64_t vectors = call.knob("vectors");
  const int64_t width = vectors * lanes;
  const int64_t n = call.input(1).shape[0];
  const int64_t k = call.input(1).shape[1];
  const int64_t panels = (n + width - 1) / width;

  const auto* packed = call.pack<Vector>(1, std::to_string(width), panels * k * vectors, [&](Vector* to) {
    const float* w = data<float>(call.input(1));
    for (int64_t column = 0; column < panels * width; ++column) {
      Vector* top = to + column / width * k * vectors + column % width / lanes;
      for (int64_t depth = 0; depth < k; ++depth)
        top[depth * vectors][column % lanes] = column < n ? w[column * k + depth] : 0;
    }
  });
  const auto kernel = rows == 1   ? kernel_for<1>(vectors)
                      : rows == 4 ? kernel_for<4>(vectors)
                                  : kernel_for<6>(vectors);
  return {[=](const Call& now) {
    now.parallel_for(panels, [&](int64_t begin, int64_t end, int64_t /*slot*/) {
      for (int64_t panel = begin; panel < end; ++panel)
        kernel(now, packed + panel * k * vectors, panel * width);
    });
  }};
}

std::string condition(const Call& call) {
  if (!call.is_all(kDLFloat, 32)) return "needs f32";
  if (call.input_count() < 3) return "";
  const DLTensor& bias = call.input(2);
  return bias.ndim == 1 && bias.shape[0] == call.output().shape[1] ? "" : "needs a bias for each column";
}

std::map<std::string, int64_t> defaults(const Call& call) {
  if (call.output().shape[0] == 1) return {{"rows", 1}, {"vectors", 3}};
  return {};
}

temper::plugin::Implementation panels() {
  return {.name = "example.panels",
          .op = "dense",
          .summary = "register tiles over packed panels",
          .plevel = 12,
          .is_parallel = true,
          .knobs = {{"rows", {1, 4, 6}, 4, "rows in a tile"},
                    {"vectors", {1, 2, 3}, 2, "vectors of 8 columns in a tile"}},
          .rules = {{"a tile has at most 12 sums",
                     [](const Call& call) { return call.knob("rows") * call.knob("vectors") <= 12; }}},
          .condition = condition,
          .defaults = defaults,
          .prepare = prepare};
}

}  // namespace

TEMPER_PLUGIN(panels())
