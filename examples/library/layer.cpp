// One layer, with the kernel that `temper tune "dense 8x768 3072x768 3072 then gelu"` chose.
#include <temper/runtime.h>

#include <iostream>

int main() try {
  std::vector<float> x(8 * 768, 0.5), w(3072 * 768, 1.0 / 256), bias(3072, 0.5), y(8 * 3072);

  const temper::Table table("temper-table.json");
  const temper::Map weights{{"w", temper::Tensor(w.data(), {3072, 768})},
                            {"bias", temper::Tensor(bias.data(), {3072})}};
  const temper::Plan plan(table, "dense 8x768 3072x768 3072 then gelu", {{"weights", weights}});
  plan({temper::Tensor(x.data(), {8, 768})}, {temper::Tensor(y.data(), {8, 3072})});

  std::cout << y.back() << '\n' << plan.describe() << '\n';
} catch (const temper::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
