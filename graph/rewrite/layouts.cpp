#include "graph/rewrite/layouts.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/tensor/layout.h"
#include "schedules/ops/geometry.h"

namespace temper::graph {
namespace {

// Costs are in elements that a transpose moves in the same time. A channels-last kernel has its vectors along
// the channels, so it pays for each pixel what a plain one pays for each row. These are upper bounds from
// `temper bench` on x86, for 56x56 images of 2 to 40 channels.
constexpr double pixel_cost_of_window = 2;
constexpr double pixel_cost_of_broadcast = 4;
constexpr double cost_of_vector_tap = 0.25;
constexpr int64_t vector_channels = 16;
// The plain kernels are proven, so a reorder must be paid for twice over.
constexpr double cost_of_reordered_element = 2;
// A Transpose that elementwise ops are fused into leaves their pass behind.
constexpr double gain_of_fused_transpose = 0.25;

// That takes an image from NHWC to NCHW.
AxisOrder channels_first_order(size_t rank) {
  AxisOrder order = plain_order(rank);
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return order;
}

bool transposes_by(const Stage& stage, const AxisOrder& order) {
  return stage.op->name == "transpose" && permutation_of(stage) == order;
}

bool takes_layout(const Stage& stage) { return stage.attributes.has("layout"); }

// An operand that broadcasts may lack the first axes.
TensorType as_image(TensorType type, size_t rank) {
  type.shape.insert(type.shape.begin(), rank - type.shape.size(), 1);
  return type;
}

TensorType as_channels_last(const TensorType& plain) {
  Image image = image_of(plain);
  std::swap(image.blocks, image.block);
  return {.shape = image.shape_in(TensorLayout::channels_last),
          .dtype = plain.dtype,
          .layout = TensorLayout::channels_last};
}

// As is a value for each channel, or an image of one channel.
bool is_same_in_memory(const TensorType& plain) {
  const Image image = image_of(plain);
  return image.channels() == 1 || product(image.pixels) == 1;
}

double reorder_cost(const TensorType& plain) {
  return is_same_in_memory(plain) ? 0 : cost_of_reordered_element * static_cast<double>(plain.elements());
}

// How much longer its kernel may take in NHWC.
double channels_last_cost(const Stage& stage) {
  const Image image = image_of(takes_layout(stage) ? stage.inputs[0] : stage.output());
  const auto pixels = static_cast<double>(image.batch * product(image.pixels));
  if (takes_layout(stage)) {
    const double taps = stage.op->flops(stage) / static_cast<double>(image.channels());
    return pixel_cost_of_window * pixels +
           cost_of_vector_tap * taps * static_cast<double>(ceil_div(image.channels(), vector_channels));
  }
  const bool broadcasts = std::ranges::any_of(stage.inputs, [&](const TensorType& input) {
    return input.elements() != 1 && input.elements() != stage.output().elements();
  });
  return broadcasts ? pixel_cost_of_broadcast * pixels : 0;
}

class LayoutAssigner {
 public:
  LayoutAssigner(LoweredGraph& lowered, const OpTable& ops) : lowered_(lowered), ops_(ops) {}

  bool assign() {
    for (auto operation = lowered_.operations.begin(); operation != lowered_.operations.end(); ++operation)
      visit(operation);
    for (const Member& member : members_) add_costs(member);
    std::erase_if(members_, [&](const Member& member) {
      const Region& region = regions_[root_of(member.region)];
      return !region.has_image_op || region.gain <= 0;
    });
    if (members_.empty()) return false;
    for (auto tensor = lowered_.tensors.begin(); tensor != lowered_.tensors.end(); ++tensor)
      places_[&*tensor] = tensor;
    for (const Member& member : members_) rewrite(member);
    // Tensors have become views, and a view is never of a view.
    for (TensorInfo& tensor : lowered_.tensors) {
      if (tensor.viewed != nullptr) tensor.viewed = tensor.viewed->storage();
    }
    return true;
  }

 private:
  using OperationPlace = std::list<Operation>::iterator;

  // A Transpose from NHWC, an op that would run in NHWC, or a Transpose back.
  enum class Role : uint8_t { entry, inner, exit };

  // Regions that meet are joined, and the root of each set has the totals.
  struct Region {
    size_t parent;
    double gain = 0;
    bool has_image_op = false;  // Without one, its Transposes are left to fusion and to the products.
  };

  // An NCHW tensor of the model that a region would hold as NHWC.
  struct Edge {
    size_t region;
    int64_t reads_inside = 0;
    bool feeds_image_op = false;
    const TensorInfo* channels_last = nullptr;
  };

  struct Member {
    OperationPlace operation;
    Role role;
    size_t region;
    std::vector<Edge*> inputs;  // For each of its call's; null for one from outside the region.
  };

  size_t root_of(size_t region) {
    while (regions_[region].parent != region)
      region = regions_[region].parent = regions_[regions_[region].parent].parent;
    return region;
  }

  // Null unless the call reads that input from a region, as a whole image.
  Edge* edge_into(const OpCall& call, size_t input) {
    const auto found = edges_.find(call.inputs[input]->storage());
    const Shape& shape = call.stage.inputs[input].shape;
    if (found == edges_.end() || found->first->type->shape != shape) return nullptr;
    return !call.stage.op->steps || shape == call.stage.output().shape ? &found->second : nullptr;
  }

  void visit(OperationPlace operation) {
    if (operation->status != NodeStatus::run || operation->calls.size() != 1) return;
    const OpCall& call = operation->calls.front();
    const Stage& stage = call.stage;
    const TensorInfo* const output = operation->outputs.front();
    const size_t rank = stage.output().shape.size();
    if (rank < 3 || rank > 5 || stage.outputs.size() != 1 || stage.output().elements() == 0 ||
        stage.inputs[0].elements() == 0 || stage.output() != *output->type)
      return;

    const bool is_exit = transposes_by(stage, channels_last_order(rank));
    std::optional<size_t> region;
    std::vector<Edge*> inputs(call.inputs.size());
    for (size_t i = 0; i < call.inputs.size() && (is_exit || stage.op->steps || takes_layout(stage)); ++i) {
      Edge* const edge = inputs[i] = edge_into(call, i);
      if (edge == nullptr) continue;
      ++edge->reads_inside;
      edge->feeds_image_op |= takes_layout(stage);
      const size_t root = root_of(edge->region);
      regions_[root].parent = region.value_or(root);
      region = regions_[root].parent;
    }
    const Role role = !region ? Role::entry : is_exit ? Role::exit : Role::inner;
    if (!region) {
      if (!transposes_by(stage, channels_first_order(rank))) return;
      region = regions_.size();
      regions_.push_back({*region});
    }
    members_.push_back({operation, role, *region, std::move(inputs)});
    if (role != Role::exit) edges_[output] = {*region};
  }

  bool is_read_outside(const TensorInfo* tensor) const {
    const auto reads = lowered_.reads.find(tensor);
    return reads != lowered_.reads.end() && reads->second > edges_.at(tensor).reads_inside;
  }

  void add_costs(const Member& member) {
    const OpCall& call = member.operation->calls.front();
    const Stage& stage = call.stage;
    const TensorInfo* const output = member.operation->outputs.front();
    const auto elements = static_cast<double>(stage.output().elements());
    Region& region = regions_[root_of(member.region)];
    if (member.role == Role::exit) region.gain += elements;
    if (member.role == Role::entry && !is_read_outside(output))
      region.gain += edges_.at(output).feeds_image_op ? elements : gain_of_fused_transpose * elements;
    if (member.role != Role::inner) return;
    region.has_image_op |= takes_layout(stage);
    region.gain -= channels_last_cost(stage) + (is_read_outside(output) ? reorder_cost(stage.output()) : 0);
    for (size_t i = 0; i < call.inputs.size(); ++i) {
      if (member.inputs[i] == nullptr && !call.inputs[i]->is_constant)
        region.gain -= reorder_cost(as_image(stage.inputs[i], stage.output().shape.size()));
    }
  }

  // The lists are in the order in which things are made, so new ones go before the member that needs them.
  const TensorInfo* add_tensor(const TensorInfo* before, TensorInfo tensor) {
    return &*lowered_.tensors.insert(places_.at(before), std::move(tensor));
  }

  // A constant is reordered once, as the model loads.
  void add_reorder(OperationPlace before, const TensorInfo* from, const TensorType& type,
                   const TensorInfo* to) {
    const std::vector<Setting> settings{{"out_layout", name_of(to->type->layout)}};
    Operation reorder{.inputs = {from},
                      .outputs = {to},
                      .status = to->is_constant ? NodeStatus::folded : NodeStatus::run,
                      .calls = {{make_stage(ops_.find("reorder"), {type}, settings, std::nullopt), {from}}},
                      .is_counted = false};
    reorder.node.op = "Transpose";
    reorder.node.name = to->name + "/reorder";
    lowered_.operations.insert(before, std::move(reorder));
  }

  void rewrite(const Member& member) {
    Operation& operation = *member.operation;
    const TensorInfo* const output = operation.outputs.front();
    if (member.role == Role::inner) return rewrite_inner(member);
    if (member.role == Role::entry) {
      edges_.at(output).channels_last = operation.calls.front().inputs[0];
      if (is_read_outside(output)) return;
    } else {
      operation.inputs = {member.inputs[0]->channels_last};
      places_.at(output)->viewed = operation.inputs[0];
    }
    operation.status = NodeStatus::view;
    operation.calls.clear();
  }

  void rewrite_inner(const Member& member) {
    const auto operation = member.operation;
    const TensorInfo* const output = operation->outputs.front();
    OpCall& call = operation->calls.front();
    Stage& stage = call.stage;
    // Elementwise ops work on the axes as they are stored.
    const auto as_seen = [&](const TensorType& type) { return takes_layout(stage) ? type : type.stored(); };
    for (size_t i = 0; i < call.inputs.size(); ++i) {
      const TensorInfo* const input = call.inputs[i];
      const TensorType image = as_image(stage.inputs[i], output->type->shape.size());
      const TensorType type = as_channels_last(image);
      if (member.inputs[i] != nullptr) {
        call.inputs[i] = member.inputs[i]->channels_last;
      } else if (!is_same_in_memory(image)) {
        call.inputs[i] =
            add_tensor(output, {.name = input->name, .type = type, .is_constant = input->is_constant});
        add_reorder(operation, input, image, call.inputs[i]);
      } else if (image.elements() == 1) {
        continue;
      }
      stage.inputs[i] = as_seen(type);
    }
    const TensorType type = as_channels_last(*output->type);
    stage.output() = as_seen(type);
    if (takes_layout(stage)) stage.attributes.set("layout", name_of(type.layout));

    const TensorInfo* const result = add_tensor(output, {.name = output->name, .type = type});
    edges_.at(output).channels_last = result;
    operation->inputs = call.inputs;
    operation->outputs.front() = result;
    if (!is_read_outside(output)) return;
    add_reorder(std::next(operation), result, type, output);
    if (!is_same_in_memory(*output->type)) return;
    // As after global pooling: the reorder has nothing to move.
    places_.at(output)->viewed = result;
    std::next(operation)->status = NodeStatus::view;
    std::next(operation)->calls.clear();
  }

  LoweredGraph& lowered_;
  const OpTable& ops_;
  std::vector<Member> members_;  // In the model's order.
  std::vector<Region> regions_;
  std::map<const TensorInfo*, Edge> edges_;
  std::map<const TensorInfo*, std::list<TensorInfo>::iterator> places_;
};

}  // namespace

bool assign_layouts(LoweredGraph& lowered, const OpTable& ops) {
  return LayoutAssigner(lowered, ops).assign();
}

}  // namespace temper::graph
