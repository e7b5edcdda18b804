#include "schedules/ops/fusion.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "core/function_ref.h"
#include "schedules/ops/schema_parts.h"

namespace temper::inline schedules {
namespace {

// A program reads along the last axis. Doing that across the rows of a large tensor is slower than a pass of
// its own.
bool scatters_reads(const Stage& stage) {
  constexpr int64_t cached_elements = 1 << 16;
  if (!stage.op->view || stage.output().elements() <= cached_elements) return false;
  const ViewShape view = stage.op->view(stage, stage.inputs[0].element_strides());
  for (size_t axis = view.output.size(); axis-- > 0;) {
    if (view.output[axis] > 1) return std::abs(view.strides[axis]) >= 16;
  }
  return false;
}

std::optional<std::string> fusion_obstacle(const Workload& pass, const Stage& next) {
  const std::string& name = next.op->name;
  const Stage& last = pass.stages.back();
  // The sums of a product of i8s can be cast while they are in cache.
  const bool casts_sums = last.attributes.has("out_dtype") && next.attributes.has("to");
  const bool is_quantized = last.op->is_quantized && next.op->is_quantized;
  if ((is_integer(last.output().dtype) && !casts_sums && !is_quantized) || is_integer_stage(last)) {
    return last.op->name + " works on integers, and fused values are f32";
  }
  for (const Stage* stage : {&last, &next}) {
    if (stage->op->fuses_nothing(*stage)) return "the kernel of " + stage->op->name + " fuses nothing";
  }
  if (next.op->steps) {
    if (is_integer_stage(next)) return name + " works on integers, and fused values are f32";
    if (next.output().shape != pass.output().shape) return name + " broadcasts the result to a larger shape";
    return std::nullopt;
  }
  if (!next.op->view && (!next.op->fuses_input || next.previous != 0))
    return name + " reads that input from memory";
  const Stage& anchor = pass.anchor();
  if (!anchor.op->steps && !anchor.op->view) return "only elementwise ops run inside " + anchor.op->name;
  if (scatters_reads(next) || std::ranges::any_of(pass.stages, scatters_reads))
    return "a large transpose is faster in tiles of its own";
  return std::nullopt;
}

// Every input that the program has read so far is now read through the stage's view too.
void apply_view(Program& program, const Stage& stage, int inputs) {
  if (program.steps.empty()) program.steps.push_back({Function::identity, {0}});
  for (int input = 0; input < inputs; ++input) {
    const View whole{broadcast_strides(program.inputs[input].shape, stage.inputs[0].shape)};
    View& view = program.views.try_emplace(input, whole).first->second;
    const ViewShape moved = stage.op->view(stage, view.strides);
    view = {moved.strides, view.offset + moved.offset};
  }
}

// Appends steps whose arguments are the stage's inputs. `first_input` is the call's number for the first of
// them.
void append(Program& program, std::vector<Step> steps, const Stage& stage, int first_input) {
  // The running value is lost after the first step, so that is where it must be used.
  const int previous = stage.previous ? static_cast<int>(*stage.previous) : std::numeric_limits<int>::max();
  for (Step& step : steps) {
    for (int& argument : step.arguments) {
      if (argument == running_value) continue;
      if (stage.previous && stage.op->commutative && (argument == 0 || argument == previous))
        argument = previous - argument;
      argument =
          argument == previous ? running_value : first_input + argument - (argument > previous ? 1 : 0);
    }
    program.steps.push_back(std::move(step));
  }
}

// `cut_before` may give a reason of its own for the stage with that number to start a pass.
std::vector<Pass> split_chain(const Workload& workload,
                              FunctionRef<std::optional<std::string>(size_t)> cut_before) {
  std::vector<Pass> passes;
  for (size_t i = 0; i < workload.stages.size(); ++i) {
    Stage stage = workload.stages[i];
    auto obstacle = passes.empty() ? std::optional<std::string>("") : cut_before(i);
    if (!obstacle) obstacle = fusion_obstacle(passes.back().work, stage);
    if (obstacle) {
      if (stage.previous) {
        TensorType& handed = passes.back().work.stages.back().output();
        if (is_float(handed.dtype)) stage.inputs[*stage.previous].dtype = handed.dtype = DType::f32;
        if (stage.attributes.has("weights") && !has_constant_weights(stage))
          stage.attributes.set("weights", "dynamic");
      }
      passes.push_back({.previous = std::exchange(stage.previous, std::nullopt), .reason = *obstacle});
    }
    passes.back().work.stages.push_back(std::move(stage));
  }
  return passes;
}

}  // namespace

bool is_integer_stage(const Stage& stage) {
  // A cast from integers to floats, like an integer exponent, is only a matter of how they are loaded.
  if (!stage.op->steps || stage.op->is_quantized || !is_integer(stage.inputs.back().dtype)) return false;
  return is_integer(stage.output().dtype) ||
         (stage.output().dtype == DType::boolean && !stage.attributes.has("to"));
}

std::vector<Pass> split_into_passes(const Workload& workload, bool fuses) {
  return split_chain(workload, [&](size_t) { return fuses ? std::nullopt : std::optional<std::string>(""); });
}

Anchored split_around_anchor(const Workload& pass) {
  const size_t anchor = &pass.anchor() - pass.stages.data();
  Anchored result{split_chain(pass, [&](size_t stage) -> std::optional<std::string> {
    if (stage != anchor && stage != anchor + 1) return std::nullopt;
    return "the kernel of " + pass.anchor().op->name + " fuses nothing";
  })};
  for (size_t stages = 0; stages < anchor; ++result.main)
    stages += result.passes[result.main].work.stages.size();
  return result;
}

size_t main_pass(std::span<const Pass> passes) {
  const auto time = [](const Pass& pass) {
    const Cost cost = pass.work.cost();
    return cost.flops + 2 * cost.bytes;
  };
  return std::ranges::max_element(passes, {}, time) - passes.begin();
}

bool is_one_program(const Workload& pass) {
  const Stage& anchor = pass.anchor();
  const auto is_view = [](const Stage& stage) { return static_cast<bool>(stage.op->view); };
  return anchor.op->steps || (is_view(anchor) && std::ranges::count_if(pass.stages, is_view) > 1);
}

Fusion fusion_of(const Workload& pass) {
  const Stage& anchor = pass.anchor();
  Fusion fusion{
      .before = {.shape = anchor.inputs[0].shape, .inputs = pass.inputs()},
      .after = {.shape = pass.output().shape, .inputs = pass.inputs(), .output = pass.output().dtype}};
  fusion.after.further_outputs.assign(anchor.outputs.begin() + 1, anchor.outputs.end());
  const bool has_anchor = !is_one_program(pass);
  fusion.after.on_integers = is_integer_stage(anchor);
  Program* program = !has_anchor ? &fusion.after : &fusion.before;
  int first_input = 0;
  for (const Stage& stage : pass.stages) {
    if (stage.op->steps) {
      append(*program, stage.op->steps(stage), stage, first_input);
    } else if (!has_anchor || &stage != &anchor) {
      apply_view(*program, stage, std::max(first_input, 1));
    } else {
      if (stage.op->steps_before) append(*program, stage.op->steps_before(stage), stage, first_input);
      if (program->steps.empty()) program->steps.push_back({Function::identity, {0}});
      program = &fusion.after;
      if (stage.op->steps_after) append(*program, stage.op->steps_after(stage), stage, first_input);
    }
    first_input += static_cast<int>(stage.inputs.size()) - (stage.previous ? 1 : 0);
  }
  return fusion;
}

}  // namespace temper::inline schedules
