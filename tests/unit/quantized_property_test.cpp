// Random quantised ops, and chains of them, against the reference. Their inputs must fit each other in too
// many ways for property_test.cpp, which knows only the schemas, to reach most of their forms.
#include "core/arithmetic.h"
#include "core/tensor/layout.h"
#include "unit/support.h"

namespace temper::testing {
namespace {

// Each step is an op with everything that follows its first input. The schema may still reject it.
class QuantizedChains {
 public:
  explicit QuantizedChains(uint64_t seed) : random(seed) {}

  Workload chain(int stages) {
    for (;;) {
      try {
        Workload made = workload(first_stage());
        while (std::ssize(made.stages) < stages) {
          const auto [op, rest] = step(made.output());
          made = workload(fmt::format("{} then {} _ {}", made.text(), op, rest));
        }
        if (made.cost().flops < 5e5 / stages && made.tensor_bytes() < 5e4) return made;
      } catch (const InputError&) {
        continue;
      }
    }
  }

  std::mt19937_64 random;

 private:
  using Step = std::pair<std::string, std::string>;

  template <class Item>
  Item one_of(std::initializer_list<Item> items) {
    return items.begin()[random() % items.size()];
  }
  bool chance(uint64_t percent) { return random() % 100 < percent; }
  std::string maybe(const std::string& text) { return chance(50) ? text : ""; }
  int64_t any_size() {
    return chance(1) ? 0 : one_of<int64_t>({1, 2, 3, 4, 5, 8, 13, 16, 17, 32, 35, 64, 67, 130});
  }
  DType any_byte() { return one_of({DType::u8, DType::i8}); }
  static std::string tensor(Shape shape, DType dtype = DType::f32) {
    return " " + TensorType{std::move(shape), dtype}.text();
  }
  std::string per_column(int64_t columns, DType dtype) {
    return tensor(chance(50) ? Shape{} : Shape{columns}, dtype);
  }

  std::string first_stage() {
    if (chance(6)) {
      const Blocks table = blocks(any_size(), any_size(), true);
      return "gather_quantized" + table.integers + tensor({any_size()}, DType::i64) + table.rest;
    }
    TensorType x{{any_size(), any_size()}, chance(40) ? DType::f32 : any_byte()};
    if (chance(is_float(x.dtype) ? 20 : 60)) {
      x.shape = {one_of<int64_t>({1, 1, 2}), one_of<int64_t>({1, 4, 7, 18}), one_of<int64_t>({3, 6, 9})};
      if (chance(70)) x.shape.push_back(one_of<int64_t>({1, 3, 8, 20, 33}));
    }
    const auto [op, rest] = step(x);
    return fmt::format("{} {} {}", op, x.text(), rest);
  }

  Step step(const TensorType& x) {
    const Shape along_last = x.shape.empty() || chance(70) ? Shape{} : Shape{x.shape.back()};
    const auto parameters = [&](DType dtype) { return tensor(along_last) + tensor(along_last, dtype); };
    if (is_float(x.dtype)) {
      if (chance(25)) return {"quantize_linear", parameters(any_byte())};
      if (chance(25)) return dense(x);
      if (x.shape.size() == 2 && chance(50)) return nbits_dense(x);
      if (chance(20)) return {"dynamic_quantize_linear", ""};
      if (const DType dtype = any_byte(); chance(35))
        return {"add_quantized", tensor(x.shape, dtype) + parameters(dtype)};
      return {one_of({"relu", "gelu", "tanh", "softmax"}), ""};
    }
    if (x.dtype == DType::i32 || chance(25)) return {"dequantize_linear", parameters(x.dtype)};
    return x.shape.size() > 2 && chance(75) ? conv(x) : dense(x);
  }

  // The name of a product of that kind, and the inputs that follow its weights.
  Step product(const std::string& kind, DType x, DType w, int64_t columns) {
    const std::string w_zero_point = maybe(per_column(columns, w));
    const std::string of_weights = per_column(columns, DType::f32) + w_zero_point;
    if (is_float(x)) return {"dynamic_" + kind, of_weights + maybe(tensor({columns}))};
    if (chance(25)) return {"integer_" + kind, chance(80) ? tensor({}, x) + w_zero_point : ""};
    const std::string of_result = chance(65) ? tensor({}) + tensor({}, any_byte()) : "";
    const DType bias = of_result.empty() && chance(60) ? DType::f32 : DType::i32;
    return {"quantized_" + kind,
            tensor({}) + tensor({}, x) + of_weights + of_result + maybe(tensor({columns}, bias))};
  }

  Step dense(const TensorType& x) {
    const int64_t columns = any_size();
    const bool depth_last = chance(60);
    Shape w = x.shape;
    if (w.size() < 2 || chance(70)) w.resize(2);
    w.end()[depth_last ? -2 : -1] = columns;
    w.end()[depth_last ? -1 : -2] = x.shape.back();
    const DType dtype = any_byte();
    const auto [op, rest] = product("dense", x.dtype, dtype, columns);
    return {op, fmt::format("{}{} transpose_b={}{}", tensor(w, dtype), rest, depth_last,
                            maybe(" weights=dynamic"))};
  }

  Step conv(TensorType x) {
    if (x.layout == TensorLayout::plain && chance(60)) x.layout = TensorLayout::channels_last;
    const int64_t channels = image_of(x).channels();
    const auto groups = one_of<int64_t>({1, 1, 1, 2, std::max<int64_t>(channels, 1)});
    Shape w{groups * (groups > 2 ? one_of<int64_t>({1, 1, 2}) : any_size()), channels / groups};
    const size_t axes = x.shape.size() - 2;
    const bool is_pointwise = chance(25);
    while (w.size() < x.shape.size()) w.push_back(is_pointwise ? 1 : one_of<int64_t>({1, 2, 3, 3, 5}));
    const auto list = [&](const char* name, size_t count, std::initializer_list<int64_t> choices) {
      Integers numbers(count);
      for (int64_t& number : numbers) number = one_of(choices);
      return maybe(fmt::format(" {}={}", name, value_text(numbers)));
    };
    const DType dtype = any_byte();
    auto [op, rest] = product("conv", x.dtype, dtype, w[0]);
    rest += fmt::format(" group={} layout={}", groups, name_of(x.layout));
    rest += list("pads", 2 * axes, {0, 1, 1, 3});
    rest += list("strides", axes, {1, 2});
    rest += list("dilations", axes, {1, 1, 2});
    if (chance(20)) rest += one_of({" out_layout=NCHW", " out_layout=NHWC", " weights=dynamic"});
    return {op, tensor(w, dtype) + rest};
  }

  struct Blocks {
    std::string integers;
    std::string rest;  // The scales, any zero points, and the size of a block.
  };

  Blocks blocks(int64_t lines, int64_t depth, bool depth_last, const std::string& bias = "") {
    const auto block_size = one_of<int64_t>({1, 7, 16, 16, 32, 32, 64, 128});
    const auto matrix = [&](int64_t length, DType dtype) {
      return tensor(depth_last ? Shape{lines, length} : Shape{length, lines}, dtype);
    };
    const DType dtype = one_of({DType::u4, DType::u4, DType::i4, DType::u8, DType::i8});
    const int64_t count = ceil_div(depth, block_size);
    const std::string scales = matrix(count, chance(75) ? DType::f32 : DType::f16);
    const std::string zero_points = matrix(count, chance(80) ? dtype : DType::f32);
    return {matrix(depth, dtype),
            fmt::format("{}{}{} block_size={}", scales, maybe(zero_points), bias, block_size)};
  }

  Step nbits_dense(const TensorType& x) {
    const int64_t columns = any_size();
    const bool depth_last = chance(70);
    const Blocks w = blocks(columns, x.shape[1], depth_last, maybe(tensor({columns})));
    const std::string accuracy = maybe(" accuracy_level=4");
    return {"nbits_dense", fmt::format("{}{} transpose_b={}{}{}", w.integers, w.rest, depth_last, accuracy,
                                       chance(25) ? " weights=dynamic" : "")};
  }
};

class QuantizedProperty : public ::testing::TestWithParam<std::string> {};

TEST_P(QuantizedProperty, EveryChainIsRight) {
  QuantizedChains chains(std::hash<std::string>()(GetParam()) + chosen_seed());
  for (int i = 0; i < 60; ++i) {
    const Workload made = chains.chain(i % 2 == 0 ? 1 : 2 + i / 2 % 3);
    if (is_left_out(GetParam(), chains.random)) continue;
    EXPECT_EQ(first_failure(made, GetParam(), 1, chains.random), "");
    if (i % 3 == 0 && made.cost().flops < 2e4) {
      EXPECT_EQ(first_failure_on_hard_inputs(made, GetParam(), chains.random()), "");
    }
  }
}

// The forms that quantised models have, whose tails run in the epilogue of the product.
TEST_P(QuantizedProperty, FusedTailsAreRightOnHardInputs) {
  if (target_named(GetParam(), 1).gpu) GTEST_SKIP() << "these paths are the CPU kernels'";
  for (const char* text :
       {"quantized_dense 9x7:u8 6x7:i8 scalar scalar:u8 6 6:i32 then relu then quantize_linear scalar "
        "scalar:i8",
        "quantized_dense 9x7:u8 6x7:i8 scalar scalar:u8 6 6 then quantize_linear scalar scalar:i8 then "
        "dequantize_linear scalar scalar:i8 then add_quantized 9x6:u8 scalar scalar:u8 then quantize_linear "
        "scalar scalar:u8",
        "quantized_conv 1x3x3x4:u8 5x4x1x1:i8 scalar scalar:u8 5 scalar scalar:u8 5:i32 layout=NHWC then "
        "dequantize_linear scalar scalar:u8 then add_quantized 1x3x3x5:u8 scalar scalar:u8 then relu then "
        "quantize_linear scalar scalar:u8"})
    EXPECT_EQ(first_failure_on_hard_inputs(workload(text), GetParam(), chosen_seed()), "");
}

INSTANTIATE_TEST_SUITE_P(On, QuantizedProperty, ::testing::ValuesIn(runnable_targets()), name_of_test);
INSTANTIATE_TEST_SUITE_P(Emulated, QuantizedProperty, ::testing::ValuesIn(emulated_targets()), name_of_test);
INSTANTIATE_TEST_SUITE_P(Gpu, QuantizedProperty, ::testing::ValuesIn(real_gpus()), name_of_test);

}  // namespace
}  // namespace temper::testing
