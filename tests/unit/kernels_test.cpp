// Walks the registry: implementation x knobs x awkward shapes, against the reference.
#include <random>

#include "device/device_memory.h"
#include "import/suites/builtin_suites.h"
#include "schedules/dispatch/prepare.h"
#include "schedules/dispatch/select.h"
#include "schedules/ops/suite.h"
#include "unit/support.h"

namespace temper::testing {
namespace {

class Kernels : public ::testing::TestWithParam<std::string> {
 protected:
  void check(const std::string& lines, int samples = 2) {
    const SuiteText text{"test", lines};
    for (const SuiteItem& item : parse_suite(registry().ops(), {&text, 1})) {
      if (is_left_out(GetParam(), random_)) continue;
      const bool is_gpu = target_named(GetParam(), 1).gpu != nullptr;
      ASSERT_EQ(first_failure(item.workload, GetParam(), is_gpu ? 1 : samples, random_), "");
    }
  }

  std::mt19937_64 random_{std::hash<std::string>()(GetParam()) + chosen_seed()};
};

TEST_P(Kernels, Dense) {
  check(R"(dense {0,1,2,3,4,5,7,13}x{k=0,1,3,17} {n=0,1,7,33,65}x{k} {n}
           dense {1,4,6,25}x{k=1,8,37} {k}x{1,15,16,49} transpose_b=false weights=dynamic
           dense {1,3}x{k=4096} 19x{k}
           dense 5x37 37x50 50 transpose_b=false)");
  check("dense 53x261 101x261 101\n dense 29x131 100x131 weights=dynamic\n dense 2x700 41x700", 30);
  check("dense 1x1030 270x1030 270 then relu\n dense 2x9 270x9:bf16", 2);
}

TEST_P(Kernels, BatchMatmul) {
  check(R"(batch_matmul {b=0,1,5}x{1,3,14}x{k=1,19} {b}x{1,18}x{k}
           batch_matmul 2x1x{k=2,21}x{1,4,27} 3x{k}x{1,35} transpose_a=true transpose_b=false
           batch_matmul 3x{k=0,9}x{1,13} 17x{k} transpose_a=true
           batch_matmul {1,2,9}x130 4x130x{3,70} transpose_b=false)",
        4);
}

// Each line reaches a way of its own: relu in the tiles, few columns, a B that is a panel already, operands
// that are widened in several blocks, and outputs that wait for a chain in whole rows or in squares.
TEST_P(Kernels, ProductsByTheBlock) {
  check(R"(dense {1,19}x{k=0,3,150} {n=5,70}x{k} {n} then relu
           dense 19x150 70x150 then relu then add 70
           dense {5,11}x{k=16,83} {n=1,3,4}x{k} {n}
           batch_matmul 3x{9,30}x{k=5,140} 3x{k}x{8,16,32,64} transpose_b=false
           dense 500x5 100x5 then tanh
           dense {m=5,40}x32 48x32 then mul {m}x1
           dense 210x400 200x400 then add 200)",
        6);
  if (!target_named(GetParam(), 1).gpu)
    check("dense 30x2101:bf16 70x2101:f16 weights=dynamic\n dense 30x2101:i8 70x2101:i8 weights=dynamic", 8);
}

TEST_P(Kernels, Conv) {
  check(R"(conv 1x{c=3,18}x7x{1,13} {m=1,35}x{c}x3x3 {m} pads=1,1,1,1
           conv 2x6x9x{c=1,17} 9x{c}x3x2 strides=2,{1,3} dilations=1,2 pads=0,3,2,1 layout=NHWC
           conv 1x5x7x33 21x33x1x1 21 strides={s=1,2},{s} layout=NHWC then relu
           conv 1x6x8x7 {6,12}x1x3x3 group=6 pads=1,1,1,1
           conv 1x6x5x6 34x3x2x3 34 group=2 layout=NHWC
           conv 2x5x23:f16 7x5x4:f16 7:f16 strides=2 auto_pad=SAME_LOWER
           conv 1x3x4x5x6 5x3x2x3x3 pads=1,0,1,0,2,1 strides=1,2,1
           conv_transpose 2x5x4x{1,7} 5x19x{k=1,3}x{k} 19 strides=2,2
           conv_transpose 1x3x5x6 6x2x4x3 4 group=2 strides=2,3 pads=1,0,1,2 layout=NHWC)");
}

// Each line reaches a way of its own: sliding windows, their phases, permuted lanes, any other window,
// planes, and a separable block with and without each of its 1x1 convs.
TEST_P(Kernels, NarrowGroups) {
  if (target_named(GetParam(), 1).gpu) GTEST_SKIP() << "these paths are the CPU kernels'";
  check(R"(conv 2x9x13x19 19x1x{k=3,7}x{k} 19 group=19 strides={s=1,2},{s} pads=3,0,1,4 layout=NHWC
           conv 1x9x7x17 17x1x3x3 group=17 dilations=2,3 pads=2,3,2,3 layout=NHWC then add 1x9x7x17 then relu
           conv 1x5x6x22 22x2x3x3 22 group=11 pads=1,1,1,1 layout=NHWC
           conv 1x5x6x24 24x8x3x3 24 group=3 strides=2,2 pads=1,1,1,1 layout=NHWC
           conv 1x4x11x21 {14,21}x3x3x3 group=7 layout=NHWC
           conv 1x18x5x5 54x1x3x3 54 group=18 pads=1,1,1,1
           conv 1x17x45:f16 17x1x31:f16 group=17 pads=15,15 weights=dynamic
           conv 1x3x4x5x17 17x1x3x3x3 17 group=17 pads=1,1,1,1,1,1 layout=NHWC
           conv 2x3x17x{18,37} 3x1x{k=3,5}x{k} 3 group=3 strides={s=1,2},{s} auto_pad=SAME_UPPER then relu
           conv 1x2x9x11:bf16 2x1x7x2 group=2 dilations=1,3 pads=3,2,2,1 then mul 2x1x1:bf16)",
        1);
  check(
      R"(conv 2x7x3x5 17x5x1x1 17 layout=NHWC then relu then conv 17x1x3x3 group=17 pads=1,1,1,1 layout=NHWC then conv 5x17x1x1 5 layout=NHWC then add 2x7x3x5
           conv 1x3x11x4 18x3x1x1 then swish then conv 18x1x5x5 18 group=18 strides=2,2 pads=2,2,2,2
           conv 1x6x3x16 16x1x3x3 group=16 layout=NHWC then prelu 16 then conv 9x16x1x1 layout=NHWC out_layout=NCHW)");
}

// A GPU has few of these paths, and each case would cost it a compilation.
TEST_P(Kernels, ConvAtItsEdges) {
  if (target_named(GetParam(), 1).gpu) GTEST_SKIP() << "these paths are the CPU kernels'";
  check(R"(conv {0,1}x{c=0,2}x{0,3}x4 {m=0,3}x{c}x2x2 {m} pads=1,0,1,0
           conv_transpose {0,1}x{c=0,2}x{0,3} {c}x{m=0,3}x4 {m} strides=2
           conv 1x2x2x2 3x2x2x2 3 pads=5,4,3,6 dilations=3,1
           conv 1x3x{h=4,13}x{h} 17x3x4x4 strides=4,4 out_layout=NHWC
           conv 1x3x19x21 16x3x7x7 16 strides=2,2 pads=3,3,3,3 out_layout=NHWC then relu
           conv 1x9x7x20 12x20x{k=1,3}x{k} auto_pad=SAME_UPPER layout=NHWC out_layout=NCHW then add 1x12x9x7
           conv 1x2x5x6x4 12x8x3x3 12 pads=1,1,1,1 layout=NCHWc
           conv 1x9x10x{c=16,37} {c}x1x{k=3,5}x{k} {c} group={c} strides={s=1,2},{s} auto_pad=SAME_UPPER layout=NHWC then clip min=0 max=1
           conv 2x3x17x{16,35} 3x1x{k=3,5}x{k} 3 group=3 strides={s=1,2},{s} auto_pad=SAME_LOWER then relu
           conv 1x7x6x5 19x5x1x1 19 layout=NHWC then relu then conv 19x1x3x3 group=19 strides={s=1,2},{s} pads=1,0,1,1 layout=NHWC then conv 6x19x1x1 6 layout=NHWC
           conv 1x5x6x32 32x4x3x3 group=8 pads=1,1,1,1 layout=NHWC then swish
           conv 1x7x5x9:bf16 6x7x3x3:f16 6 weights=dynamic then mul 6x1x1:bf16
           conv_transpose 1x{1,5}x{1,4}x3 3x5x1x1 strides={1,3},{1,2} layout=NHWC
           conv_transpose 1x2x5x1 2x3x1x1 strides=1,2
           conv_transpose 1x3x4x5 3x4x3x2 4 strides=2,4 dilations=2,2 pads=3,0,1,0 output_padding=0,3
           conv_transpose 1x4x9:f16 4x1x5 group=4 strides=3 output_shape=26 weights=dynamic
           conv_transpose 1x2x3x2x4 2x3x2x3x2 strides=2,1,2 out_layout=NHWC then tanh)",
        1);
  check(R"(conv 1x13x11x37 70x37x3x3 70 pads=1,1,1,1 layout=NHWC then add 1x13x11x70 then relu
           conv 2x21x9x10 18x21x3x3 18 then gelu
           conv_transpose 1x6x7x40 40x18x4x4 18 strides=2,2 pads=1,1,1,1 layout=NHWC then add 1x12x14x18)",
        8);
}

TEST_P(Kernels, WorkspacesStayWithinAFewMegabytesAThread) {
  const Target target = target_named(GetParam(), 1);
  if (target.gpu) GTEST_SKIP() << "that limit is for CPUs";
  for (const char* text : {"batch_matmul 1x1x65536:f16 1x65536x128:f16 transpose_b=false",
                           "dense 4096x65536:bf16 4096x65536:bf16 weights=dynamic then gelu",
                           "batch_matmul 2x8192x8192 2x8192x8192 transpose_a=true",
                           "dense 100000x64:i8 64x64:i8 weights=dynamic", "lrn 8x1024x224x224:f16 size=5"}) {
    const Workload large = workload(text);
    for (const Alternative& alternative : find_alternatives(registry(), large, target, {.no_extern = true})) {
      if (alternative.obstacle) continue;
      const std::vector<const void*> nothing(large.inputs().size());
      Constants constants(nothing);
      EXPECT_LE(prepare(registry(), large, target, {alternative.name(), alternative.default_knobs}, constants)
                    .workspace_bytes,
                4 << 20)
          << text;
    }
  }
}

TEST_P(Kernels, Normalisations) {
  check(R"(layer_normalization {1,9,35}x{c=1,7,96,2100} {c} {c}
           layer_normalization 5x{c=3,40} {c}
           layer_normalization 6x6 6x1 6x1
           layer_normalization 4x3x20 3x{1,20} axis=1
           layer_normalization 4x3x20 20 axis=1
           layer_normalization 4x20 20 then add 4x20
           lrn {1,2}x{1,7}x{1,9,31}x29 size={1,4,5} alpha=0.3
           lrn 1x7x9x29 size=3 beta=0.5)");
}

TEST_P(Kernels, Softmax) {
  check(R"(softmax {0,1,19}x{0,1,2,7,8,9,15,16,17,63,65,197}
           softmax {1,3}x{1,5,70}x{2,15,17,131} axis=1
           softmax 1x50257
           softmax 3000x3 axis=0)");
}

TEST_P(Kernels, Reduce) {
  check(R"(reduce_sum {0,1,9}x{0,1,7,17,49,130} axes={0,1}
           reduce_mean {0,2,5}x{1,3,11}x{1,6,35} axes={0,1},2 keepdims=0
           reduce_mean 3x4x5x6x7 axes=0,2,{3,4}
           reduce_sum scalar
           global_average_pool {1,2}x{1,19}x{1,7}x7
           reduce_max {16,37}x{3,49,600} axes=1
           reduce_sum {16,37}x{49,600} axes=1
           global_average_pool 2x5x7x{1,3,70} layout=NHWC)");
  check(
      "reduce_sum {1,2}x70001 axes=1\n reduce_mean 4500x{3,37} axes=0\n reduce_sum 2x9x2101 axes=1\n "
      "reduce_mean 90x5x300 axes=0,2",
      8);
}

TEST_P(Kernels, Pool) {
  for (const char* op : {"max_pool", "average_pool", "average_pool count_include_pad=1"}) {
    check(replace_all(R"(OP 1x2x6x{3,8,17,35} kernel_shape={k=1,2,3},{k} strides={s=1,2,3},{s} ceil_mode=1
      OP 2x2x7x{5,16,33} kernel_shape=3,{3,5} strides=1,{1,2} pads=1,2,0,1 dilations={1,2},1 ceil_mode={0,1}
      OP 2x5x6x{1,3,16,71} kernel_shape=3,2 strides={1,2},2 pads=1,0,2,1 dilations=1,{1,2} layout=NHWC
      OP {0,2}x3x{1,40} kernel_shape=4 strides=3 auto_pad=SAME_LOWER
      OP 1x2x3 kernel_shape=2 dilations=4 pads=4,4
      OP 1x2x4x5x19 kernel_shape=2,3,3 strides=1,2,2 pads=1,1,1,0,1,1
      OP 1x4x5x6x9 kernel_shape=3,2,2 pads=1,0,1,1,1,0 layout=NHWC)",
                      "OP", op),
          1);
  }
  check(R"(max_pool 2x9x9x{17,70}:i8 kernel_shape=3,2 strides=2,1 pads=1,0,1,1 dilations=1,2 layout=NHWC
           max_pool 2x9x9x{17,70}:u8 kernel_shape=3,2 strides=2,1 pads=1,0,1,1 dilations=1,2 layout=NHWC)",
        1);
}

// The windows that slide in registers, at every width from one vector to more than are unrolled.
TEST_P(Kernels, PoolWithSmallWindows) {
  for (const char* op : {"max_pool", "average_pool"}) {
    check(replace_all(
              R"(OP 1x3x9x{4,8,15,16,17,32,33,49,64,70} kernel_shape={k=2,3},{k} strides=2,2 ceil_mode={0,1}
      OP 1x3x9x{1,7,16,17,32,47,64,65} kernel_shape=3,3 strides={s=1,2},{s} pads=1,1,1,1
      OP 1x2x9x{2,13,20,40} kernel_shape=5,5 pads=2,2,2,2
      OP 1x2x8x{14,33} kernel_shape={1,4},3 pads=0,1,0,{0,2} dilations=2,1
      OP 2x5x{3,4,9}x{5,70} kernel_shape=3,3 strides={s=1,2},{s} pads=1,{0,1,2},1,{0,2} ceil_mode=1 layout=NHWC)",
              "OP", op),
          1);
  }
}

TEST_P(Kernels, SeveralOutputs) {
  check(R"(split {0,5}x12x{1,8} axis=1 split=0,3,7,0,2
           split 3x{7,40000}:f16 axis=1 num_outputs=3
           split 7x2:i64 num_outputs={1,7}
           top_k {0,3}x{5,33,700} k={0,1,5} largest={0,1}
           top_k 2x40x3:bf16 k=40 axis=1
           top_k 3x90:i8 k=7 largest=0
           top_k 3x90:i64 k=7
           max_pool 2x3x7x{5,33} kernel_shape=3,2 strides=2,1 pads=1,0,1,1 storage_order={0,1} outputs=2
           max_pool 2x4x5x6x3:u8 kernel_shape=2,3,2 dilations=2,1,2 layout=NHWC storage_order={0,1} outputs=2
           max_pool 1x2x5x6x4 kernel_shape=3,3 strides=1,2 ceil_mode=1 layout=NCHWc outputs=2
           max_pool 1x2x3 kernel_shape=2 dilations=4 pads=4,4 outputs=2
           layer_normalization {1,35}x{c=1,96,17000} {c} outputs={2,3}
           layer_normalization 4x3x20:f16 axis=1 outputs=3)");
}

// A chain continues from the first output, and the others keep their own dtypes.
TEST_P(Kernels, ChainsWithSeveralOutputs) {
  check(R"(split 6x24:f16 axis=1 split=8,16 then add 8:f16 then softmax
           softmax 5x60:f16 then top_k k=4 then mul 4:f16 then split num_outputs=2
           top_k 2x30x3 k=4 axis=1 then tanh
           abs 1x3x40x130 then max_pool kernel_shape=3,3 strides=2,2 outputs=2 then neg
           add 9x40 40 then layer_normalization 40 outputs=3 then relu then top_k k=2)",
        1);
}

TEST_P(Kernels, RotaryEmbedding) {
  check(R"(rotary_embedding 2x3x5x64 2x1x5x{a=32,64} 1x1x5x{a} interleaved={0,1} x_strides=1000,64,200,1
           rotary_embedding 2x5x3x46:f16 1x5x1x{a=19,38} 1x5x1x{a} interleaved={0,1} rotary_embedding_dim=38
           rotary_embedding 1x2x70x40:bf16 1x1x70x20:bf16 1x1x70x20:bf16 then add 40:bf16)",
        1);
}

TEST_P(Kernels, Append) {
  check(R"(append 3x2x9x{d=5,8}:f16 3x2x{0,4,9}x{d}:f16 {1,3}:i32 mode=circular
           append 3x2x9x8 3x2x{0,2}x8 3:i64 1:i64
           append 3x2x9x8:i64 3x2x4x8:i64 3:i64 new_strides=96,8,24,1
           relu 2x9x8:f16 then append 2x3x8:f16 2:i64 then neg)",
        1);
}

TEST_P(Kernels, AppendWorksInPlaceAndStaysInsideTheCache) {
  const Workload work = workload("append 2x4x2:i32 2x2x2:i32 2:i32");
  const Target target = target_named(GetParam(), 1);
  const std::unique_ptr<Device> device = open_device(target);
  const std::vector<const void*> unknown(3);
  Constants constants(unknown);
  const Plan plan = prepare(registry(), work, target, untuned_choice(registry(), work, target), constants);
  const auto holding = [&](const std::vector<int32_t>& numbers) {
    auto buffer = device->allocate(std::ssize(numbers) * size_of(DType::i32), Placement::tight);
    buffer->rewrite([&](std::byte* to) { std::ranges::copy(std::as_bytes(std::span(numbers)), to); });
    return buffer;
  };
  const auto cache = holding(std::vector(16, -1));
  const auto added = holding({1, 2, 3, 4, 5, 6, 7, 8});
  const auto append_at = [&](const std::vector<int32_t>& numbers) {
    const auto positions = holding(numbers);
    const std::array<const void*, 3> inputs{cache->address(), added->address(), positions->address()};
    const std::array outputs{cache->address()};
    return rejection(
        [&] { run_on(target, [&](Stream stream) { plan.call({inputs, outputs, nullptr, stream}); }); });
  };
  EXPECT_EQ(append_at({2, 1}), "accepted");
  cache->download();
  EXPECT_THAT(std::span(reinterpret_cast<const int32_t*>(cache->host()), 16),
              ElementsAre(-1, -1, -1, -1, 1, 2, 3, 4, -1, -1, 5, 6, 7, 8, -1, -1));

  // On a CPU, positions are checked before the kernel is called.
  EXPECT_THAT(append_at({0, 3}), HasSubstr(target.gpu ? "it is 3, but must be from 0 to 2" : "accepted"));
  EXPECT_THAT(append_at({-1, 0}), HasSubstr(target.gpu ? "it is -1, but must be from 0 to 2" : "accepted"));
  EXPECT_EQ(cache->damage(), std::nullopt);
}

TEST_P(Kernels, LightSteps) {
  check(R"(mul {r=1,2,7}x{c=5,48,197,1024} {c} then add {r}x1 then relu
           add 9x640 9x640 then sub 640 _ then mul scalar then max 9x640 then clip min=-1 max=2 then add 640 then relu
           add 3x300:f16 300:f16 then mul 3x1:f16 then tanh then mul 300:f16 then relu
           relu 9000)",
        8);
}

TEST_P(Kernels, Injective) {
  check(R"(relu {0,1,7,16,67,1000}
           gelu {1,17,5000}
           gelu {1,17,5000} approximate=tanh
           add {r=1,5}x{c=1,3,33,200} {r}x{c}
           add 7x{c=1,9,130} {c}
           mul {r=2,70}x1 {r}x{1,37}
           mul 5x1x19 4x1
           add 2x3x1x5 3x4x5
           add scalar scalar
           mul scalar 301
           add 0x3 3)",
        5);
}

TEST_P(Kernels, Chains) {
  check(R"(dense 9x33 21x33 21 then add 9x21 then relu
           dense 1x33 21x33 then gelu then mul 4x1x21 _
           reduce_mean 5x70 axes=1 then add 5x3 then mul 2x1x1
           softmax 4x9 then mul scalar
           dense {1,200}x33:i8 210x33:i8 210:i32 then cast to=f32
           dense 5x33:i8 21x33:i8 then cast to=f16 then mul 21:f16
           add 9x1x{w=1,37}:f16 5x{w}:f16 then transpose perm=2,0,1 then slice starts=7 ends=0 steps=-2 axes=1 then mul 5:f16
           slice 40x70 starts=3,5 ends=39,60 then transpose then reduce_l1 axes={0,1}
           transpose 6x7x40 perm=1,0,2 then slice starts=1 ends=33 axes=2
           abs 1x60x60x{1,19} then average_pool kernel_shape=60,59 layout=NHWC)");
}

TEST_P(Kernels, ProductsOfOtherDtypes) {
  check(R"(dense {1,3,9}x{k=0,5,70}:f16 {1,35}x{k}:f16
           dense {1,4,7}x{k=67,300} 21x{k}:bf16 21
           dense {2,7}x131:bf16 37x131:i8 37 37:f16 out_dtype=f32
           dense {1,5}x{k=0,1,4097}:i8 {n=3,33}x{k}:i8 {n}:i32
           binary_dense {1,5}x{k=0,1,31,32,300}:u32 {3,33}x{k}:u32
           batch_matmul 2x{1,5}x8:f16 2x9x8:f16 a_strides=8,16,1 b_strides=400,24,1
           dense 200x9 410x9 200x1 alpha=0.5 beta=-2 then gelu)");
}

// Pairs of bf16 along K, and weights that stay narrow in their packs.
TEST_P(Kernels, NarrowProducts) {
  if (target_named(GetParam(), 1).gpu) GTEST_SKIP() << "these paths are the CPU kernels'";
  check(R"(dense 13x{k=1,37,1101}:bf16 35x{k}:bf16 35:bf16 then relu
           dense 13x{k=0,38,2202}:bf16 80x{k}:bf16 80:bf16 then relu
           batch_matmul 2x7x9:bf16 2x32x9:bf16
           dense {1,30}x70 50x70:f16 50:f16 then relu
           dense 9x33:bf16 33x50:bf16 transpose_b=false weights=dynamic
           batch_matmul 2x21x14:bf16 2x21x19:bf16 transpose_a=true transpose_b=false
           dense {1,7,30}x70 50x70:f16
           dense {1,7,30}x70 50x70:bf16
           dense {1,7,30}x70 50x70:i8 50
           conv 1x6x7x9:bf16 19x6x3x3:bf16 19:bf16 pads=1,1,1,1
           conv 1x5x6x12:bf16 34x6x3x2:bf16 group=2 strides=2,1 layout=NHWC then relu
           conv 2x5x6x8:bf16 48x8x3x3:bf16 48:bf16 pads=1,1,1,1 layout=NHWC then add 2x5x6x48:bf16 then relu
           conv 1x3x3x8:bf16 32x4x1x1:bf16 group=2 layout=NHWC then add 1x3x3x32:bf16 then relu then tanh
           conv_transpose 1x3x4x6:bf16 6x16x3x3:bf16 strides=2,2 layout=NHWC then clip min=0 max=1
           conv_transpose 1x4x5x6:bf16 6x17x3x3:bf16 strides=2,2 layout=NHWC)",
        1);
  const Workload stored_by_tiles =
      workload("conv 1x3x3x4:bf16 16x4x1x1:bf16 16:bf16 layout=NHWC then add 1x3x3x16:bf16 then relu");
  EXPECT_EQ(first_failure_on_hard_inputs(stored_by_tiles, GetParam(), chosen_seed()), "");
}

TEST_P(Kernels, LongLinesThroughAChain) {
  check(R"(reduce_l2 {1,3}x40001:f16 axes=1
           reduce_log_sum_exp 300x{3,300}:bf16 axes=0
           mul 2x9000 9000 then layer_normalization 9000 9000 then cast to=bf16
           relu 2x9x40x130:f16 then max_pool kernel_shape=3,3 strides=2,2 pads=1,1,1,1 then add 9x1x1:f16
           transpose 130x70:f16 then tanh
           arg_max 3x5000:bf16 axis=1 select_last_index=1)",
        1);
}

TEST_P(Kernels, EveryBuiltinWorkloadHasValidDefaults) {
  const Filter filter;
  for (const int threads : {1, 6, 96}) {
    const Target target = target_named(GetParam(), threads);
    if (target.gpu && threads > 1) break;
    const SuiteText text{"models", builtin_suites().at(9).text};
    for (const SuiteItem& item : parse_suite(registry().ops(), {&text, 1})) {
      for (const Alternative& alternative : find_alternatives(registry(), item.workload, target, filter)) {
        EXPECT_THAT(alternative.obstacle.value_or("needs nothing"), ::testing::StartsWith("needs"))
            << item.label;
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(On, Kernels, ::testing::ValuesIn(runnable_targets()), name_of_test);
INSTANTIATE_TEST_SUITE_P(Emulated, Kernels, ::testing::ValuesIn(emulated_targets()), name_of_test);
INSTANTIATE_TEST_SUITE_P(Gpu, Kernels, ::testing::ValuesIn(real_gpus()), name_of_test);

}  // namespace
}  // namespace temper::testing
