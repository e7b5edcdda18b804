#include "schedules/network/sized/pass_kernels.h"

#include <algorithm>
#include <bit>

#include "core/arithmetic.h"
#include "schedules/dispatch/extents.h"

namespace temper::inline schedules {
namespace {

Integers formula_values(const Sized<Workload>& pass, Sizes sizes) {
  Integers values(pass.formulas.size());
  std::ranges::transform(pass.formulas, values.begin(),
                         [&](const auto& own) { return own.second.at(sizes); });
  return values;
}

}  // namespace

int64_t bucket_top(int64_t size) {
  if (size <= 16) return size;
  return round_up(size, static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(size - 1))) / 2);
}

size_t PassKernels::add_node(std::span<const Slot> inputs, const LazyWeights& weights) {
  std::vector<size_t> constants = weights.packed_inputs(pass_->work.sample, inputs);
  for (size_t& input : constants) input = inputs[input].index;
  const auto [place, is_new] = plan_numbers_.try_emplace(std::move(constants), inputs_.size());
  if (is_new) inputs_.push_back(inputs);
  return place->second;
}

PassKernels::Bucket PassKernels::select_at(Sizes sizes, KernelContext& context) const {
  Workload work = checked_pass(tuned_as(), sizes);
  Selection selection =
      select(context.registry, work, context.target, context.filter, *context.table, context.conditions);
  if (selection.is_miss() && context.on_miss) context.on_miss(work);
  Bucket bucket{.candidate = std::move(selection.chosen), .source = selection.source()};
  const BoundStrategy strategy(context.registry, work, context.target, context.filter);
  // On a GPU other knobs cost a compilation, which only a table's entry is worth.
  for (auto earlier = buckets_.rbegin(); context.target.gpu && earlier != buckets_.rend(); ++earlier) {
    const Candidate& compiled = earlier->second.candidate;
    const std::optional<Alternative> alternative = strategy.alternative(compiled.impl);
    if (selection.entry != nullptr || alternative->obstacle || alternative->space.violation(compiled.knobs))
      continue;
    bucket.candidate = compiled;
    break;
  }
  if (pass_->tuned_as) return bucket;
  bucket.implementation = strategy.implementation(bucket.candidate.impl);
  bucket.top = std::move(work);
  return bucket;
}

PassKernels::Bucket& PassKernels::bucket_of(Sizes sizes, Sizes tops, KernelContext& context) {
  const auto found_or_selected = [&](Sizes at) -> Bucket& {
    Integers key = formula_values(tuned_as(), at);
    if (const auto found = buckets_.find(key); found != buckets_.end()) return found->second;
    return buckets_.emplace(std::move(key), select_at(at, context)).first->second;
  };
  const bool has_own_entry =
      !tuned_as().formulas.empty() && !context.table->is_empty() &&
      !context.table->matches(context.conditions, checked_pass(tuned_as(), sizes).key()).empty();
  try {
    if (!has_own_entry) return found_or_selected(tops);
  } catch (const InputError&) {
    // The top is past what the model allows, as a table of positions does.
    return found_or_selected(sizes);
  }
  return found_or_selected(sizes);
}

std::shared_ptr<const PreparedPass> PassKernels::prepare_all(Workload work, const Bucket& bucket,
                                                             KernelContext& context) const {
  auto prepared =
      std::make_shared<PreparedPass>(PreparedPass{std::move(work), bucket.candidate, bucket.source});
  for (const std::span<const Slot> inputs : inputs_) {
    const Plan& plan = prepared->plans.emplace_back(
        context.weights.prepare(prepared->work, inputs, prepared->candidate, bucket.source != "plevel"));
    prepared->workspace_bytes = std::max(prepared->workspace_bytes, plan.workspace_bytes);
  }
  if (prepared->candidate != bucket.candidate) prepared->source = "packed";
  return prepared;
}

std::shared_ptr<const BoundPass> PassKernels::bind(Sizes sizes, Sizes tops, KernelContext& context) {
  Integers values = formula_values(pass_->work, sizes);
  if (latest_.second && values == latest_.first) return latest_.second;
  BoundPass bound = bind_anew(sizes, tops, context);
  for (const TensorType& output : bound.work->outputs()) bound.output_bytes.push_back(output.bytes());
  latest_ = {std::move(values), std::make_shared<const BoundPass>(std::move(bound))};
  return latest_.second;
}

BoundPass PassKernels::bind_anew(Sizes sizes, Sizes tops, KernelContext& context) {
  Bucket& bucket = bucket_of(sizes, tops, context);
  const auto owned_work = [](std::shared_ptr<const PreparedPass> prepared) {
    return BoundPass{{prepared, &prepared->work}, std::move(prepared)};
  };
  const auto at_top = [&] {
    if (!bucket.prepared) {
      bucket.prepared = prepare_all(*bucket.top, bucket, context);
      if (bucket.prepared->candidate.impl != bucket.candidate.impl) bucket.implementation = nullptr;
    }
    return bucket.prepared;
  };
  if (pass_->work.formulas.empty() && bucket.top) return owned_work(at_top());
  Workload work = checked_pass(pass_->work, sizes);
  if (bucket.implementation != nullptr) {
    if (std::optional<SharedExtents> ends = shared_extents(*bucket.implementation, *bucket.top, work);
        ends && at_top() && bucket.implementation != nullptr)
      return {std::make_shared<const Workload>(std::move(work)), bucket.prepared, std::move(ends->smaller)};
  }
  try {
    return owned_work(prepare_all(work, bucket, context));
  } catch (const InputError&) {
    // The bucket's knobs don't apply at this size.
    Selection own =
        select(context.registry, work, context.target, context.filter, *context.table, context.conditions);
    return owned_work(prepare_all(std::move(work), {std::move(own.chosen), own.source()}, context));
  }
}

}  // namespace temper::inline schedules
