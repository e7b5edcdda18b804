// Models whose sizes are given at call time, and caches that grow in place.
#include <gmock/gmock.h>
#include <temper/graph.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <protozero/pbf_writer.hpp>

namespace {

using protozero::pbf_writer;
using temper::ConstTensor;
using temper::Tensor;
using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

// The fields' numbers are those of onnx.proto. Every tensor is of floats, [batch, 2, length, 1].
void add_port(pbf_writer& graph, int field, const char* name, const char* length) {
  pbf_writer port(graph, field);
  port.add_string(1, name);
  pbf_writer type(port, 2);
  pbf_writer tensor(type, 1);
  tensor.add_int32(1, 1);
  if (length == nullptr) return;
  pbf_writer shape(tensor, 2);
  pbf_writer(shape, 1).add_string(2, "batch");
  pbf_writer(shape, 1).add_int64(1, 2);
  pbf_writer(shape, 1).add_string(2, length);
  pbf_writer(shape, 1).add_int64(1, 1);
}

void add_node(pbf_writer& graph, const char* output, const std::string& op,
              std::initializer_list<const char*> inputs) {
  pbf_writer node(graph, 1);
  for (const char* input : inputs) node.add_string(1, input);
  node.add_string(2, output);
  node.add_string(4, op);
  if (op != "Concat") return;
  pbf_writer axis(node, 5);
  axis.add_string(1, "axis");
  axis.add_int64(3, 2);
  axis.add_int32(20, 2);
}

// It appends its rows to a cache, and gives the largest that each head has seen.
temper::Model running_maximum() {
  std::string bytes;
  pbf_writer model(bytes);
  model.add_int64(1, 8);
  pbf_writer(model, 8).add_int64(2, 17);
  {
    pbf_writer graph(model, 7);
    add_node(graph, "present", "Concat", {"past", "rows"});
    add_node(graph, "largest", "GlobalMaxPool", {"present"});
    add_port(graph, 11, "rows", "count");
    add_port(graph, 11, "past", "length");
    add_port(graph, 12, "largest", nullptr);
    add_port(graph, 12, "present", nullptr);
  }
  const std::string path = testing::TempDir() + "temper-model-" + std::to_string(getpid()) + ".onnx";
  std::ofstream(path) << bytes;
  temper::Model loaded({}, path, {{"threads", 1}});
  std::filesystem::remove(path);
  return loaded;
}

std::string refusal(const std::function<void()>& work) {
  try {
    work();
  } catch (const temper::Error& error) {
    EXPECT_EQ(error.status, TEMPER_BAD_INPUT);
    return error.what();
  }
  return "it was not refused";
}

class Models : public testing::Test {
 protected:
  temper::Model model = running_maximum();
  std::vector<float> largest{0, 0};
  Tensor largest_tensor{largest.data(), {1, 2, 1, 1}};
};

TEST_F(Models, ACallGivesTheSizesAndTheyGiveTheWorkspace) {
  EXPECT_THAT(model.describe(), HasSubstr(R"("sizes":null)"));
  for (const int64_t length : {0, 1, 5, 5000}) {
    const std::vector<float> past(2 * length, -1);
    const std::vector<float> rows{1, 3, 2, 6, 5, 4};
    const std::vector inputs{ConstTensor(rows.data(), {1, 2, 3, 1}),
                             ConstTensor(past.data(), {1, 2, length, 1})};
    std::vector<DLTensor> outputs = model.infer(inputs);
    ASSERT_EQ(outputs[1].shape[2], length + 3);
    std::vector<float> present(2 * (length + 3));
    outputs[0].data = largest.data();
    outputs[1].data = present.data();
    const size_t bytes = model.workspace_bytes(inputs);
    const std::unique_ptr<void, void (*)(void*)> workspace(
        std::aligned_alloc(TEMPER_WORKSPACE_ALIGNMENT, bytes), std::free);
    model(inputs, outputs, {workspace.get(), bytes});
    EXPECT_THAT(largest, ElementsAre(3, 6));
    EXPECT_EQ(present[length], 1);
    EXPECT_EQ(present.back(), 4);
  }
}

TEST_F(Models, ACacheGrowsInPlaceAndMovesToMoreRoom) {
  std::vector<float> memory(2 * 4, -9);
  Tensor cache(memory.data(), {1, 2, 4, 1});
  for (int64_t length = 0; length < 3; ++length) {
    const std::vector<float> rows{1.0F + length, 7.0F - length};
    model({ConstTensor(rows.data(), {1, 2, 1, 1}), cache.first(length, 2)},
          {largest_tensor, cache.first(length + 1, 2)});
    EXPECT_THAT(largest, ElementsAre(1 + length, 7));
  }
  EXPECT_THAT(memory, ElementsAre(1, 2, 3, -9, 7, 6, 5, -9));

  std::vector<float> more(2 * 6, -9);
  const std::vector<float> rows{4, 0, 8, 0};
  model({ConstTensor(rows.data(), {1, 2, 2, 1}), cache.first(3, 2)},
        {largest_tensor, Tensor(more.data(), {1, 2, 6, 1}).first(5, 2)});
  EXPECT_THAT(more, ElementsAre(1, 2, 3, 4, 0, -9, 7, 6, 5, 8, 0, -9));
  EXPECT_THAT(memory, ElementsAre(1, 2, 3, -9, 7, 6, 5, -9));
  EXPECT_THAT(largest, ElementsAre(4, 8));
}

TEST_F(Models, WrongSizesAreRefusedAndNothingIsWritten) {
  std::vector<float> memory(2 * 4, -9);
  Tensor cache(memory.data(), {1, 2, 4, 1});
  const std::vector<float> rows(4, 1);
  const auto step = [&](int64_t batch, Tensor present) {
    return refusal([&] {
      model({ConstTensor(rows.data(), {batch, 2, 1, 1}), cache.first(2, 2)}, {largest_tensor, present});
    });
  };
  EXPECT_THAT(step(2, cache.first(3, 2)), AllOf(HasSubstr("'rows'"), HasSubstr("'past'")));
  EXPECT_THAT(step(1, cache.first(4, 2)), HasSubstr("must be 1x2x3x1"));
  EXPECT_THAT(step(1, Tensor(memory.data(), {1, 2, 3, 1})), HasSubstr("overlaps"));
  EXPECT_THAT(refusal([&] { cache.first(5, 2); }), HasSubstr("5 positions, but it has 4"));
  EXPECT_THAT(refusal([&] { cache.first(1, 4); }), HasSubstr("no such axis"));
  EXPECT_THAT(memory, Each(-9));
  static_assert(std::is_same_v<decltype(std::as_const(cache).first(1, 2)), ConstTensor>);
}

}  // namespace
