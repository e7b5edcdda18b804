#include <algorithm>

#include "graph/rewrite/graph_editor.h"
#include "graph/sizes/caches.h"

namespace temper::graph {
namespace {

TensorType with_length(TensorType type, int64_t length) {
  type.shape.end()[-2] = length;
  return type.stored();
}

TensorType in_room(TensorType type, int64_t capacity) {
  type.strides = with_length(type, capacity).element_strides();
  return type;
}

TensorType without_strides(TensorType type) {
  type.strides.clear();
  return type;
}

class RoomMaker {
 public:
  RoomMaker(NetworkVariant& variant, CacheUse use, const OpTable& ops)
      : variant_(variant), use_(use), ops_(ops), after_(variant.nodes.size()) {
    for (const NetworkNode& node : variant.nodes) {
      for (const Slot slot : node.outputs) {
        if (slot.kind == Slot::Kind::result) results_ = std::max(results_, slot.index + 1);
      }
    }
  }

  void give_room(const CacheLayout& cache) {
    TensorType& past_type = variant_.inputs[cache.ports.past];
    TensorType& present_type = variant_.outputs[cache.ports.present];
    if (present_type.elements() == 0) return;
    const Cache own{cache,
                    {Slot::Kind::input, cache.ports.past},
                    {Slot::Kind::output, cache.ports.present},
                    past_type,
                    present_type};
    const std::vector<size_t> steps = steps_from_past(own);
    steps.empty() ? copy_out(own) : write_in_place(own, steps);
    if (past_type.elements() > 0) copy_for_readers(own.past, past_type, cache.past_capacity, first_, {});
    past_type = in_room(past_type, cache.past_capacity);
    present_type = in_room(present_type, cache.present_capacity);
  }

  void finish() {
    std::vector<NetworkNode> nodes = std::move(first_);
    for (size_t i = 0; i < after_.size(); ++i) {
      nodes.push_back(std::move(variant_.nodes[i]));
      std::ranges::move(after_[i], std::back_inserter(nodes));
    }
    variant_.nodes = std::move(nodes);
  }

 private:
  struct Cache {
    const CacheLayout& layout;
    Slot past;
    Slot present;
    TensorType past_type;
    TensorType present_type;
  };

  std::shared_ptr<const Workload> pass_of(const std::string& op, std::vector<TensorType> inputs,
                                          const Values& attributes) {
    for (TensorType& input : inputs) input = without_strides(input);
    Workload work{{stage_with(ops_.find(op), std::move(inputs), attributes)}};
    std::shared_ptr<const Workload>& shared = passes_[work.text()];
    if (!shared) shared = std::make_shared<const Workload>(std::move(work));
    return shared;
  }

  NetworkNode append_node(const std::string& name, const Cache& cache, Slot rows, const TensorType& type,
                          Slot positions) {
    const auto pass = pass_of(
        "append", {with_length(cache.present_type, cache.layout.present_capacity), type, {{1}, DType::i64}},
        {{"new_strides", type.strides}});
    return {name, pass, pass, {cache.present, rows, positions}, {cache.present}};
  }

  static Slot zero_of(const Cache& cache) { return {Slot::Kind::input, cache.layout.positions}; }

  size_t writer_of(Slot slot) const {
    return std::ranges::find_if(
               variant_.nodes,
               [&](const NetworkNode& node) { return std::ranges::count(node.outputs, slot) != 0; }) -
           variant_.nodes.begin();
  }

  ptrdiff_t reads_of(Slot slot) const {
    ptrdiff_t reads = 0;
    for (const NetworkNode& node : variant_.nodes)
      reads += std::ranges::count_if(node.inputs, [&](Slot own) { return is_same_tensor(own, slot); });
    return reads;
  }

  // The nodes that make the present of the past, the last first: appends, and perhaps a concat before them.
  // Empty if it is made in any other way.
  std::vector<size_t> steps_from_past(const Cache& cache) const {
    std::vector<size_t> steps;
    for (Slot slot = cache.present; slot != cache.past;) {
      if (!steps.empty() && (slot.kind != Slot::Kind::result || reads_of(slot) != 1)) return {};
      if (steps.emplace_back(writer_of(slot)) == variant_.nodes.size()) return {};
      const NetworkNode& node = variant_.nodes[steps.back()];
      const Stage& stage = node.pass->stages.front();
      if (node.pass->stages.size() > 1 || stage.output() != cache.present_type) return {};
      const bool concatenates = stage.op->name == "concat" && node.inputs.size() == 2 &&
                                node.inputs[0] == cache.past && stage.inputs[0] == cache.past_type &&
                                stage.inputs[1].elements() > 0 && cache.past_type.elements() > 0;
      if (!concatenates && (stage.op->name != "append" || stage.attributes.word("mode") != "linear"))
        return {};
      slot = node.inputs[0];
    }
    return steps;
  }

  void write_in_place(const Cache& cache, std::span<const size_t> steps) {
    for (const size_t step : steps) {
      NetworkNode& node = variant_.nodes[step];
      const Stage& stage = node.pass->stages.front();
      if (stage.op->name == "concat") {
        node = append_node(node.name, cache, node.inputs[1], stage.inputs[1],
                           {Slot::Kind::input, cache.layout.positions + 1});
        continue;
      }
      std::vector<TensorType> types = stage.inputs;
      types[0] = with_length(cache.present_type, cache.layout.present_capacity);
      node.pass = node.tuned_as =
          pass_of("append", std::move(types), {{"new_strides", stage.inputs[1].strides}});
      node.inputs[0] = node.outputs[0] = cache.present;
    }
    if (use_ == CacheUse::copied) {
      first_.push_back(append_node(variant_.nodes[steps.back()].name, cache, cache.past,
                                   in_room(cache.past_type, cache.layout.past_capacity), zero_of(cache)));
    }
    copy_for_readers(cache.present, cache.present_type, cache.layout.present_capacity, after_[steps.front()],
                     steps);
  }

  // The present is worked out as before, and then copied into its room.
  void copy_out(const Cache& cache) {
    const Slot whole{Slot::Kind::result, results_++};
    const size_t writer = writer_of(cache.present);
    std::ranges::replace(variant_.nodes[writer].outputs, cache.present, whole);
    for (NetworkNode& node : variant_.nodes) {
      for (Slot& input : node.inputs) redirect(input, cache.present, whole);
    }
    after_[writer].push_back(
        append_node(variant_.nodes[writer].name, cache, whole, cache.present_type, zero_of(cache)));
  }

  static bool redirect(Slot& slot, Slot from, Slot to) {
    if (!is_same_tensor(slot, from)) return false;
    slot.kind = to.kind;
    slot.index = to.index;
    return true;
  }

  bool read_through_strides(NetworkNode& node, size_t input, const TensorType& type, int64_t capacity) {
    const Stage& stage = node.pass->stages.front();
    if (node.pass->stages.size() > 1 || stage.op->name != "attention" || input > 2 ||
        stage.inputs[input] != type)
      return false;
    Values attributes = stage.attributes;
    attributes.set(stage.operand(input).name + "_strides", in_room(type, capacity).strides);
    node.pass = pass_of("attention", stage.inputs, attributes);
    return true;
  }

  // The copy goes at the end of `place`.
  void copy_for_readers(Slot slot, const TensorType& type, int64_t capacity, std::vector<NetworkNode>& place,
                        std::span<const size_t> writers) {
    const Slot copy{Slot::Kind::result, results_++};
    std::string name;
    bool is_read = false;
    for (size_t i = 0; i < variant_.nodes.size(); ++i) {
      NetworkNode& node = variant_.nodes[i];
      for (size_t input = 0; std::ranges::count(writers, i) == 0 && input < node.inputs.size(); ++input) {
        // An append in place may change the past before a later node reads it.
        if (!writers.empty() && node.inputs[input] == slot &&
            read_through_strides(node, input, type, capacity))
          continue;
        if (redirect(node.inputs[input], slot, copy) && !std::exchange(is_read, true)) name = node.name;
      }
    }
    if (!is_read) return;
    const auto pass =
        pass_of("slice", {with_length(type, capacity)},
                {{"starts", Integers{0}}, {"ends", Integers{type.shape.end()[-2]}}, {"axes", Integers{-2}}});
    place.push_back({name, pass, pass, {slot}, {copy}});
  }

  NetworkVariant& variant_;
  CacheUse use_;
  const OpTable& ops_;
  std::vector<NetworkNode> first_;               // Before all the variant's own nodes.
  std::vector<std::vector<NetworkNode>> after_;  // After each of them.
  std::map<std::string, std::shared_ptr<const Workload>> passes_;
  size_t results_ = 0;
};

}  // namespace

NetworkVariant with_room(NetworkVariant variant, std::span<const CacheLayout> caches, CacheUse use,
                         const OpTable& ops) {
  RoomMaker maker(variant, use, ops);
  for (const CacheLayout& cache : caches) maker.give_room(cache);
  maker.finish();
  return variant;
}

}  // namespace temper::graph
