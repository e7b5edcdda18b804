#include "schedules/quantized/onednn_post_ops.h"

#include <algorithm>

#include "core/tensor/element.h"
#include "schedules/ops/fusion.h"
#include "schedules/quantized/schemas.h"

namespace temper::inline schedules {
namespace {

class PostOpFolder {
 public:
  PostOpFolder(const Program& program, const PostOpSources& sources) : program_(program), sources_(sources) {}

  // False if oneDNN can't do it. The last step of an integer result is rounded as it is stored.
  bool add(const Step& step, bool is_last) {
    const std::vector<int>& arguments = step.arguments;
    const bool is_stored = is_last && is_integer(program_.output);
    if (arguments[0] != running_value || (is_stored && step.function != Function::quantize)) return false;
    if (step.function == Function::add_quantized) return add_residual(step);
    if (step.function != Function::quantize && step.function != Function::dequantize) return add_other(step);
    if (!are_scalars(std::span(arguments).subspan(1))) return false;
    const double scale = sources_.scalar(arguments[1]);
    const double zero_point = sources_.scalar(arguments[2]);
    if (step.function == Function::dequantize) {
      then({scale, -zero_point * scale});
      return true;
    }
    then({1 / scale, zero_point});
    if (is_stored) return true;
    apply_pending();
    result_.tail.ops.push_back(unary_post_op({Function::clip, {}, step.alpha, step.beta}));
    result_.tail.ops.push_back({Function::round});
    return true;
  }

  QuantizedPostOps finish() {
    apply_pending();
    return result_;
  }

 private:
  bool are_scalars(std::span<const int> inputs) const {
    return std::ranges::all_of(
        inputs, [&](int input) { return input != running_value && program_.inputs[input].elements() == 1; });
  }

  bool is_whole(int input) const {
    return input != running_value && program_.inputs[input].shape == program_.shape;
  }

  void then(LinearMap next) {
    const LinearMap before = pending_.value_or(LinearMap{});
    pending_ = {next.factor * before.factor, next.factor * before.offset + next.offset};
  }

  void apply_pending() {
    if (!pending_) return;
    if (result_.tail.ops.empty()) {
      result_.first = *pending_;
    } else {
      result_.tail.ops.push_back(unary_post_op({Function::scale, {}, pending_->factor, pending_->offset}));
    }
    pending_.reset();
  }

  void add_binary(Function function, int input) {
    apply_pending();
    result_.tail.inputs[static_cast<int>(result_.tail.ops.size())] = input;
    result_.tail.ops.push_back({function, sources_.like_output(program_.inputs[input].dtype)});
  }

  bool add_residual(const Step& step) {
    const int residual = step.arguments[1];
    if (!is_whole(residual) || !are_scalars(std::span(step.arguments).subspan(2))) return false;
    const double scale = sources_.scalar(step.arguments[2]);
    const double offset = -sources_.scalar(step.arguments[3]) * scale;
    if (!sources_.sums || result_.summed || program_.inputs[residual].dtype != program_.output) {
      then({1 / scale, 0});
      add_binary(Function::add, residual);
      then({scale, offset});
      return true;
    }
    if (result_.tail.ops.empty()) apply_pending();
    const double share = scale / pending_.value_or(LinearMap{}).factor;
    result_.tail.ops.push_back({.function = Function::add_scaled, .alpha = static_cast<float>(share)});
    result_.summed = residual;
    then({1, offset});
    return true;
  }

  bool add_other(const Step& step) {
    if (onednn::has_binary(step.function) && is_whole(step.arguments.back())) {
      add_binary(step.function, step.arguments.back());
      return true;
    }
    if (!onednn::has_unary(step.function)) return false;
    apply_pending();
    result_.tail.ops.push_back(unary_post_op(step));
    return true;
  }

  const Program& program_;
  const PostOpSources& sources_;
  QuantizedPostOps result_;
  std::optional<LinearMap> pending_;  // Gives the true value from what the post-ops so far compute.
};

}  // namespace

std::optional<QuantizedPostOps> quantized_post_ops(const Workload& workload, const PostOpSources& sources) {
  Program program = fusion_of(workload).after;
  if (!program.views.empty() || program.on_integers) return std::nullopt;
  if (const QuantizedProduct product = quantized_product(workload); product.inputs.y_scale != no_input) {
    program.steps.insert(program.steps.begin(),
                         {Function::quantize,
                          {running_value, product.inputs.y_scale, product.inputs.y_zero_point},
                          round_to(product.y, -HUGE_VAL),
                          round_to(product.y, HUGE_VAL)});
  }
  PostOpFolder folder(program, sources);
  for (const Step& step : program.steps) {
    if (!folder.add(step, &step == &program.steps.back())) return std::nullopt;
  }
  return folder.finish();
}

}  // namespace temper::inline schedules
