#include "schedules/dispatch/extents.h"

#include <algorithm>
#include <bit>

#include "core/invariant.h"
#include "schedules/ops/fusion.h"

namespace temper::inline schedules {
namespace {

// It can't be mistaken for a size.
constexpr int64_t end_of_list = -1;

bool differ_only_in_sizes(const TensorType& left, const TensorType& right) {
  return left.shape.size() == right.shape.size() && left.dtype == right.dtype &&
         left.layout == right.layout && left.quantization == right.quantization;
}

bool is_same_op(const Stage& left, const Stage& right) {
  return left.op == right.op && left.previous == right.previous && left.attributes == right.attributes &&
         std::ranges::equal(left.inputs, right.inputs, differ_only_in_sizes) &&
         std::ranges::equal(left.outputs, right.outputs, differ_only_in_sizes);
}

bool packs_the_same(const Workload& left, const Workload& right) {
  const std::vector<size_t> packable = packable_inputs(left);
  if (packable.empty()) return true;
  const std::vector<TensorType> lefts = left.inputs();
  const std::vector<TensorType> rights = right.inputs();
  return std::ranges::all_of(packable, [&](size_t input) { return lefts[input] == rights[input]; });
}

void fix_program(Integers& fixed, const Program& program) {
  for (const Step& step : program.steps) {
    fixed.insert(fixed.end(), {static_cast<int64_t>(step.function), std::bit_cast<int64_t>(step.alpha),
                               std::bit_cast<int64_t>(step.beta)});
    for (const int input : step.arguments) {
      fixed.push_back(input);
      if (input == running_value) continue;
      const auto view = program.views.find(input);
      const bool is_view = view != program.views.end();
      fixed.push_back(is_view ? view->second.offset : 0);
      fix_walk(
          fixed, program.shape,
          is_view ? view->second.strides : broadcast_strides(program.inputs[input].shape, program.shape));
    }
  }
}

}  // namespace

std::optional<SharedExtents> shared_extents(const Implementation& implementation, const Workload& prepared,
                                            const Workload& smaller) {
  // Values are checked against the shapes that a plan was prepared for.
  if (!implementation.kernel_sizes || prepared.stages.front().op->check_values ||
      !std::ranges::equal(prepared.stages, smaller.stages, is_same_op) || !packs_the_same(prepared, smaller))
    return std::nullopt;
  std::optional<KernelSizes> most = implementation.kernel_sizes(prepared);
  std::optional<KernelSizes> less = most ? implementation.kernel_sizes(smaller) : std::nullopt;
  if (!less || less->fixed != most->fixed ||
      !std::ranges::equal(less->extents, most->extents, std::less_equal<>()))
    return std::nullopt;
  ensure(most->extents.size() <= max_extents, "a kernel takes no more extents than a call can give");
  return SharedExtents{std::move(most->extents), std::move(less->extents)};
}

// Axes that are one axis in memory are merged, so that a walk has only one description. The outermost size
// is what is left out.
void fix_walk(Integers& fixed, const Shape& shape, const Shape& strides) {
  int64_t size = 0;
  int64_t stride = 0;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (size != 0 && strides[axis] == size * stride) {
      size *= shape[axis];
      continue;
    }
    fixed.insert(fixed.end(), {size, strides[axis]});
    size = shape[axis];
    stride = strides[axis];
  }
  fixed.push_back(end_of_list);
}

void fix_fusion(Integers& fixed, const Workload& pass) {
  const Fusion fusion = fusion_of(pass);
  fix_program(fixed, fusion.before);
  fix_program(fixed, fusion.after);
}

}  // namespace temper::inline schedules
