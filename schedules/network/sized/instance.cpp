#include "schedules/network/sized/instance.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/tensor/element.h"
#include "device/device_memory.h"

namespace temper::inline schedules {
namespace {

int64_t size_tensor_count(const SizeTensor& tensor, Sizes sizes) {
  return tensor.is_range ? tensor.numbers[2].at(sizes) : std::ssize(tensor.numbers);
}

int64_t size_tensor_bytes(const SizeTensor& tensor, Sizes sizes) {
  return round_up(size_tensor_count(tensor, sizes) * size_of(tensor.dtype), cache_line_bytes);
}

void write_size_tensor(const SizeTensor& tensor, Sizes sizes, std::byte* to) {
  const int64_t count = size_tensor_count(tensor, sizes);
  const int64_t start = tensor.is_range ? tensor.numbers[0].at(sizes) : 0;
  const int64_t step = tensor.is_range ? tensor.numbers[1].at(sizes) : 0;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t value = tensor.is_range ? start + i * step : tensor.numbers[i].at(sizes);
    if (tensor.dtype == DType::i64) {
      reinterpret_cast<int64_t*>(to)[i] = value;
    } else {
      write_element(to, tensor.dtype, i, static_cast<double>(value));
    }
  }
}

bool appends(const Workload& pass) { return pass.stages.front().op->name == "append"; }

}  // namespace

VariantKernels::VariantKernels(std::shared_ptr<const SizedVariant> own, const LazyWeights& weights)
    : variant(std::move(own)), results(lives_of_results<SizedNode>(variant->nodes)) {
  for (const SizedPass& pass : variant->passes) passes.emplace_back(pass);
  for (const SizedNode& node : variant->nodes)
    plan_numbers.push_back(passes[node.pass].add_node(node.inputs, weights));
}

Instance::Instance(VariantKernels& kernels, Sizes sizes, KernelContext& context)
    : variant_(kernels.variant),
      sizes_(sizes.begin(), sizes.end()),
      is_on_host_(!context.target.gpu),
      ports_(variant_, sizes),
      constants_(context.weights.weights().constants().size()) {
  Integers tops(sizes.size());
  std::ranges::transform(sizes, tops.begin(), bucket_top);
  int64_t scratch_bytes = 0;
  for (PassKernels& pass : kernels.passes) {
    const BoundPass& bound = *passes_.emplace_back(pass.bind(sizes, tops, context));
    scratch_bytes = std::max(scratch_bytes, bound.prepared->workspace_bytes);
  }
  arena_ = plan_arena(kernels.results, workspace_alignment, [&](const ResultLife& result) {
    return pass_of(nodes()[result.writer]).output_bytes[result.output];
  });
  workspace_bytes_ = arena_.bytes + scratch_bytes;

  plans_.reserve(nodes().size());
  for (const SizedNode& node : nodes()) {
    const Plan& plan = pass_of(node).prepared->plans[kernels.plan_numbers[plans_.size()]];
    plans_.push_back(&plan);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const Slot slot = node.outputs[i];
      if (slot.kind == Slot::Kind::output && slot != node.inputs[0] &&
          pass_of(node).output_bytes[i] != ports_.output(slot.index).bytes())
        fail("temper's formulas for the shapes of {} disagree at these sizes", quote(node.name));
    }
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Slot slot = node.inputs[i];
      if (slot.kind == Slot::Kind::constant && plan.pack.part_for(i) == nullptr)
        constants_[slot.index] = context.weights.kept(slot.index);
    }
  }

  int64_t bytes = 0;
  for (const SizeTensor& tensor : variant_->size_tensors) bytes += size_tensor_bytes(tensor, sizes);
  size_memory_ = allocate_on(context.target, bytes);
  fill_on(context.target, size_memory_.get(), bytes, [&](std::byte* host) {
    for (int64_t offset = 0; const SizeTensor& tensor : variant_->size_tensors) {
      write_size_tensor(tensor, sizes, host + offset);
      size_tensors_.push_back(size_memory_.get() + offset);
      offset += size_tensor_bytes(tensor, sizes);
    }
  });
}

// The positions that temper gives itself are past the kept rows, or write them again as they were.
// An append in place knows only the room's capacity, so its rows are held to the present's length here.
void Instance::check_positions(const SizedNode& node, const Call& inner, int64_t kept_rows) const {
  const Slot slot = node.inputs[2];
  if (slot.kind == Slot::Kind::input && slot.index >= variant_->inputs.size() + variant_->first_position)
    return;
  const std::vector<TensorType>& types = pass_of(node).work->stages.front().inputs;
  const bool is_in_place = node.inputs[0] == node.outputs[0];
  for (int64_t i = 0; i < types[2].elements(); ++i) {
    const double position = is_on_host_ ? read_element(inner.inputs[2], types[2].dtype, i) : 0;
    if (kept_rows > 0 && position < static_cast<double>(kept_rows))
      fail("{} may change the past, which keep-past forbids; give the presents memory of their own",
           quote(node.name));
    if (!is_in_place) continue;
    const int64_t last = ports_.output(node.outputs[0].index).shape.end()[-2] - types[1].shape.end()[-2];
    if (position > static_cast<double>(last))
      reject("{}: position number {} is {}, but must be at most {}", printable(node.name), i, position, last);
  }
}

void Instance::run(const Call& call, int64_t kept_rows) const {
  auto* const workspace = static_cast<std::byte*>(call.workspace);
  const auto written = [&](Slot slot) {
    return slot.kind == Slot::Kind::output ? call.outputs[slot.index]
                                           : workspace + arena_.offsets[slot.index];
  };
  const auto read = [&](Slot slot) -> const void* {
    if (slot.kind != Slot::Kind::input)
      return slot.kind == Slot::Kind::constant ? constants_[slot.index] : written(slot);
    return slot.index < variant_->inputs.size() ? call.inputs[slot.index]
                                                : size_tensors_[slot.index - variant_->inputs.size()];
  };
  std::array<const void*, max_inputs> inputs;
  std::array<void*, max_outputs> outputs;
  for (const Plan* const* plan = plans_.data(); const SizedNode& node : nodes()) {
    const BoundPass& pass = pass_of(node);
    const Call inner{.inputs = {inputs.data(), node.inputs.size()},
                     .outputs = {outputs.data(), node.outputs.size()},
                     .workspace = workspace + arena_.bytes,
                     .stream = call.stream,
                     .extents = pass.extents};
    std::ranges::transform(node.inputs, inputs.begin(), read);
    for (size_t i = 0; i < node.offsets.size(); ++i)
      inputs[i] = static_cast<const std::byte*>(inputs[i]) + node.offsets[i].at(sizes_);
    std::ranges::transform(node.outputs, outputs.begin(), written);
    const Plan& own = **plan++;
    if (node.copies_past && inputs[1] == outputs[0]) continue;
    if (appends(*pass.work)) check_positions(node, inner, kept_rows);
    if (is_on_host_) check_values(node.name, *pass.work, inner.inputs);
    own.call(inner);
  }
}

}  // namespace temper::inline schedules
