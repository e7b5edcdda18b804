// Random ops, chains, shapes, dtypes, attributes and knobs, against the reference.
#include "core/tensor/layout.h"
#include "unit/support.h"

namespace temper::testing {
namespace {

bool is_quick(const Workload& work) { return work.tensor_bytes() < 3e5 && work.cost().flops < 5e6; }

// An op's inputs and attributes, which may not be valid. An image's shape is NCHW, whatever its layout.
struct Proposal {
  std::vector<TensorType> inputs;
  std::map<std::string, std::string> attributes;

  std::string text(const OpSchema& op) const {
    std::vector<TensorType> stored = inputs;
    if (const auto layout = attributes.find("layout"); layout != attributes.end()) {
      Image image = image_of(inputs[0]);
      const int64_t block = layout->second == "NCHWc" ? 2 : (layout->second == "NHWC" ? image.blocks : 1);
      image.blocks /= std::max<int64_t>(block, 1);
      image.block = block;
      stored[0].shape = image.shape_in(find_layout(layout->second).value_or(TensorLayout::plain));
    }
    std::string text = op.name;
    for (const TensorType& input : stored) text += " " + input.text();
    for (const auto& [name, value] : attributes) text += fmt::format(" {}={}", name, value);
    return text;
  }
};

// Knows nothing of any op but its schema: it proposes something plausible, and the schema rejects what is not
// valid.
class Generator {
 public:
  explicit Generator(uint64_t seed) : random(seed) {}

  std::optional<Workload> extended(const std::string& chain, const OpSchema& op, const TensorType* previous) {
    // Weights must fit the data in so many ways that few proposals do, and those are mostly trivial.
    const bool has_weights = std::ranges::count(op.inputs, Packing::weights, &Operand::packing) != 0;
    const bool has_scales = std::ranges::count(op.inputs, "w_scale", &Operand::name) != 0;
    if (previous == nullptr && has_weights && (has_scales || chance(70))) return wander_from_example(op);
    for (int attempt = 0; attempt < 3000; ++attempt) {
      try {
        Workload made = workload(chain + propose(op, previous));
        if (is_quick(made)) return made;
      } catch (const InputError&) {
        if (previous != nullptr && attempt > 30) break;
      }
    }
    return previous == nullptr ? wander_from_example(op) : std::nullopt;
  }

  template <class Item>
  Item one_of(const std::vector<Item>& items) {
    return items[random() % items.size()];
  }
  bool chance(int percent) { return static_cast<int>(random() % 100) < percent; }

  std::mt19937_64 random;

 private:
  int64_t any_size() {
    return chance(2) ? 0 : one_of<int64_t>({1, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 64, 67});
  }

  // Makes one small change after another, and keeps those that leave the workload valid.
  std::optional<Workload> wander_from_example(const OpSchema& op) {
    Workload made = workload(op.name + " " + op.example);
    Proposal kept{made.stages.front().inputs, {}};
    for (TensorType& input : kept.inputs) {
      if (input.layout != TensorLayout::plain) input = {plain_shape(input), input.dtype};
    }
    for (const std::string& word : words(op.example)) {
      if (const Names parts = split(word, "="); parts.size() == 2) kept.attributes[parts[0]] = parts[1];
    }
    for (int step = 0; step < (is_quick(made) ? 120 : 3000); ++step) {
      Proposal next = kept;
      chance(60) ? change_sizes(next, op) : change_the_rest(next, op);
      rejection([&] {
        Workload valid = workload(next.text(op));
        if (!is_quick(valid) && valid.tensor_bytes() >= made.tensor_bytes()) return;
        made = std::move(valid);
        kept = next;
      });
    }
    return is_quick(made) ? std::optional(made) : std::nullopt;
  }

  static Shape plain_shape(const TensorType& type) {
    const Image image = image_of(type);
    return Image{image.batch, image.channels(), image.pixels}.shape_in(TensorLayout::plain);
  }

  // Sizes that are equal often have to stay so, or to stay a multiple that an attribute gives.
  void change_sizes(Proposal& proposal, const OpSchema& op) {
    const Shape shape = one_of(proposal.inputs).shape;
    if (shape.empty()) return;
    const int64_t from = one_of(shape);
    int64_t to = chance(50) ? any_size() : one_of<int64_t>({1, 2, 3, 3, 4, 5});
    std::vector<Option> counts = op.attributes;
    std::erase_if(counts, [](const Option& option) { return option.kind != Option::Kind::integer; });
    if (!counts.empty() && chance(30)) {
      const auto factor = one_of<int64_t>({2, 3, 4, 17});
      proposal.attributes[one_of(counts).name] = std::to_string(factor);
      to = from * factor;
    }
    for (TensorType& input : proposal.inputs) {
      for (int64_t& size : input.shape) size = size == from && chance(70) ? to : size;
    }
  }

  void change_the_rest(Proposal& proposal, const OpSchema& op) {
    std::vector<TensorType>& inputs = proposal.inputs;
    const size_t rank = inputs[0].shape.size();
    if (chance(4) && rank > 0) {
      const size_t wanted = chance(50) ? rank + 1 : rank - 1;
      for (TensorType& input : inputs)
        input.shape.resize(input.shape.size() == rank ? wanted : input.shape.size(), 2);
      std::erase_if(proposal.attributes,
                    [](const auto& each) { return each.second.find(',') != std::string::npos; });
    } else if (chance(1) && inputs.size() > 1) {
      inputs.pop_back();
    } else if (chance(4) || op.attributes.empty()) {
      const DType dtype = one_of(one_of(op.types).allowed);
      for (TensorType& input : inputs) input.dtype = chance(70) ? dtype : input.dtype;
    } else if (const Option option = one_of(op.attributes); chance(20)) {
      proposal.attributes.erase(option.name);
    } else {
      proposal.attributes[option.name] = value_for(option, inputs[0].shape);
    }
  }

  // Shapes that go together usually share sizes.
  Shape related(Shape shape) {
    if (chance(35) && !shape.empty())
      shape.erase(shape.begin(), shape.begin() + static_cast<ptrdiff_t>(random() % shape.size()));
    for (int64_t& size : shape) size = chance(70) ? size : (chance(50) ? 1 : any_size());
    return shape;
  }

  std::string value_for(const Option& option, const Shape& shape) {
    if (!option.choices.empty()) return one_of(option.choices);
    if (option.kind == Option::Kind::flag) return chance(50) ? "true" : "false";
    if (option.kind == Option::Kind::real) return one_of<std::string>({"0.25", "0.75", "1", "2", "3.5"});
    if (option.kind == Option::Kind::reals) return one_of<std::string>({"2,2", "0.6,1.7", "1,3"});
    const auto number = [&] {
      return std::clamp<int64_t>(static_cast<int64_t>(random() % 9) - 3, option.least, option.most);
    };
    if (option.kind == Option::Kind::integer) return std::to_string(number());
    const auto rank = std::ssize(shape);
    Integers numbers(std::max<int64_t>(1, one_of<int64_t>({1, 2, rank, rank - 2, rank - 2, 2 * (rank - 2)})));
    for (int64_t& each : numbers) each = number();
    if (option.name.ends_with("_strides") && rank > 0) {
      Shape padded = shape;
      for (int64_t& size : padded) size += static_cast<int64_t>(random() % 3);
      numbers = TensorType{padded}.element_strides();
    }
    return value_text(numbers);
  }

  std::string propose(const OpSchema& op, const TensorType* previous) {
    Shape shape(random() % 6);
    for (int64_t& size : shape) size = shape.size() > 3 && chance(50) ? 2 : any_size();
    if (previous != nullptr) shape = previous->shape;
    std::map<std::string, DType> dtypes;
    for (const TypeVariable& variable : op.types)
      dtypes[variable.name] = chance(40) ? variable.allowed.front() : one_of(variable.allowed);

    std::vector<Operand> operands = op.inputs;
    while (operands.back().arity == Arity::optional && chance(50)) operands.pop_back();
    while (operands.back().arity == Arity::variadic && chance(60)) operands.push_back(operands.back());
    const size_t place =
        previous == nullptr ? operands.size() : (chance(70) ? 0 : random() % operands.size());
    if (previous != nullptr) dtypes[operands[place].type] = previous->dtype;

    std::string text = (previous != nullptr ? " then " : "") + op.name;
    for (size_t i = 0; i < operands.size(); ++i) {
      text +=
          " " +
          (i == place ? "_" : TensorType{i == 0 ? shape : related(shape), dtypes[operands[i].type]}.text());
    }
    for (const Option& option : op.attributes) {
      if (!option.fallback || chance(30)) text += " " + option.name + "=" + value_for(option, shape);
    }
    return text;
  }
};

class Property : public ::testing::TestWithParam<std::string> {
 protected:
  Generator generator_{std::hash<std::string>()(GetParam()) + chosen_seed()};
};

TEST_P(Property, EveryOpIsRight) {
  for (const std::string& name : registry().ops().names()) {
    const auto op = registry().ops().find(name);
    for (int i = 0; i < (op->steps ? 4 : 16); ++i) {
      const std::optional<Workload> made = generator_.extended("", *op, nullptr);
      ASSERT_TRUE(made) << "no valid workload was found for " << name;
      EXPECT_EQ(workload(made->text()).text(), made->text());
      if (!is_left_out(GetParam(), generator_.random)) {
        EXPECT_EQ(first_failure(*made, GetParam(), 1, generator_.random), "");
        if (i % 8 == 0) {
          EXPECT_EQ(first_failure_on_hard_inputs(*made, GetParam(), generator_.random()), "");
        }
      }
    }
  }
}

TEST_P(Property, EveryChainIsRight) {
  std::array<std::vector<std::shared_ptr<const OpSchema>>, 2> kinds;
  for (const std::string& name : registry().ops().names()) {
    const auto op = registry().ops().find(name);
    kinds.at(op->steps ? 1 : 0).push_back(op);
  }
  const auto any_op = [&] { return generator_.one_of(kinds.at(generator_.chance(55) ? 1 : 0)); };
  for (int checked = 0; checked < 250;) {
    std::optional<Workload> made = generator_.extended("", *any_op(), nullptr);
    for (int more = 1 + static_cast<int>(generator_.random() % 3); made && more > 0; --more) {
      made = generator_.extended(made->text(), *any_op(), &made->output());
    }
    if (!made) continue;
    if (!is_left_out(GetParam(), generator_.random)) {
      EXPECT_EQ(first_failure(*made, GetParam(), 1, generator_.random), "");
      if (checked % 10 == 0) {
        EXPECT_EQ(first_failure_on_hard_inputs(*made, GetParam(), generator_.random()), "");
      }
    }
    ++checked;
  }
}

INSTANTIATE_TEST_SUITE_P(On, Property, ::testing::ValuesIn(runnable_targets()), name_of_test);
INSTANTIATE_TEST_SUITE_P(Emulated, Property, ::testing::ValuesIn(emulated_targets()), name_of_test);
INSTANTIATE_TEST_SUITE_P(Gpu, Property, ::testing::ValuesIn(real_gpus()), name_of_test);

}  // namespace
}  // namespace temper::testing
