#include "graph/rewrite/attention_matching.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "graph/rewrite/view_sources.h"
#include "schedules/ops/schema_parts.h"

namespace temper::graph {
namespace {

constexpr size_t most_score_steps = 16;

// In f32, adding a score to a number this low does not change it. So a `where` that puts such a number in a
// score's place is an added mask.
constexpr double absorbing_fill = -1e30;
// Beside any score, a number this low has no weight either, and a row of it is as uniform as a row of a lower
// one. It is the lowest f16.
constexpr double hiding_fill = -65504;

// A call between the two products.
struct SpelledStep {
  const OpCall* call;
  size_t place;  // Of the scores, among its inputs.
  const TensorInfo* input;

  const std::string& op() const { return call->stage.op->name; }
  // Of a mask: the input that is added or decides, and the number that a `where` gives to what it hides.
  size_t mask_place() const { return op() == "where" ? 0 : 1 - place; }
  const TensorInfo* fill() const { return call->inputs[3 - place]; }
};

// The calls from the first product to the second, by their parts in the op.
struct SpelledAttention {
  const OpCall* scores = nullptr;
  std::vector<SpelledStep> steps;  // In the order in which they run.
  std::vector<const OpCall*> scalings;
  std::optional<std::vector<const OpCall*>> cap_scalings;  // After a tanh, if there is one.
  std::vector<SpelledStep> masks;
  bool nan_to_zero = false;
};

bool is_plain_product(const Stage& stage) {
  return stage.op->name == "batch_matmul" && stage.inputs.size() == 2 &&
         !stage.attributes.flag("transpose_a") && is_float(stage.inputs[0].dtype) &&
         stage.inputs[0].elements() > 0 && stage.inputs[0].dtype == stage.inputs[1].dtype &&
         stage.inputs[0].dtype == stage.output().dtype;
}

// Which of the call's inputs could be the scores. `values` is the second product.
std::vector<size_t> places_of_scores(const OpCall& call, const Stage& values) {
  const Stage& stage = call.stage;
  const std::string& op = stage.op->name;
  const auto is_number = [&](size_t input) {
    return call.inputs[input]->is_constant && stage.inputs[input].elements() == 1;
  };
  if (const std::optional<size_t> input = scaled_input(call)) return {*input};
  if (op == "add") return {0, 1};
  if (op == "where" && is_number(1) != is_number(2)) return {is_number(1) ? 2U : 1U};
  // A cast is left out unless it rounds more than the result is rounded anyway.
  const bool is_idle_cast =
      op == "cast" && is_float(stage.inputs[0].dtype) &&
      (stage.output().dtype == DType::f32 || stage.output().dtype == values.output().dtype);
  const bool is_row_softmax = op == "softmax" && axis_of(stage) + 1 == std::ssize(stage.output().shape) &&
                              stage.output().shape.back() == values.inputs[0].shape.back();
  if (is_idle_cast || is_row_softmax || op == "tanh" || op == "nan_to_zero") return {0};
  return {};
}

// Sorts the steps into their parts. False if they are not in an order that the op has.
bool sort_steps(SpelledAttention& found) {
  bool has_softmax = false;
  for (const SpelledStep& step : found.steps) {
    const std::string& op = step.op();
    if (op == "cast") continue;
    if (has_softmax != (op == "nan_to_zero")) return false;
    if (op == "nan_to_zero") {
      found.nan_to_zero = true;
    } else if (op == "softmax") {
      has_softmax = true;
    } else if (op == "add" || op == "where") {
      found.masks.push_back(step);
    } else if (!found.masks.empty() || (op == "tanh" && found.cap_scalings)) {
      return false;
    } else if (op == "tanh") {
      found.cap_scalings.emplace();
    } else {
      (found.cap_scalings ? *found.cap_scalings : found.scalings).push_back(step.call);
    }
  }
  return has_softmax;
}

Shape batch_of_matrices(const Shape& shape) { return {shape.begin(), shape.end() - 2}; }

// An operand of a product as [batch, heads, rows, columns]. It may have one head for all of the scores'.
std::optional<SeenTensor> by_heads(const OpCall& call, size_t operand, const Shape& scores) {
  const Shape& own = call.stage.inputs[operand].shape;
  const std::optional<Shape> batch = reshaped_operand(
      batch_of_matrices(own), batch_of_matrices(call.stage.output().shape), batch_of_matrices(scores));
  if (!batch) return std::nullopt;
  Shape shape = with_rank(*batch, 2);
  if (shape[0] != scores[0]) return std::nullopt;
  shape.insert(shape.end(), own.end() - 2, own.end());
  return SeenTensor{call.inputs[operand], std::move(shape)};
}

// The masks, each as it broadcasts to the scores. Together they must have a column for each key.
std::optional<std::vector<SeenTensor>> masks_by_heads(const SpelledAttention& found, const Shape& scores) {
  std::vector<SeenTensor> masks;
  int64_t columns = found.masks.empty() ? scores.back() : 1;
  for (const SpelledStep& step : found.masks) {
    const SeenTensor mask = seen_input(*step.call, step.mask_place());
    const std::optional<Shape> shape = reshaped_operand(mask.shape, step.call->stage.output().shape, scores);
    if (!shape) return std::nullopt;
    masks.push_back({mask.tensor, with_rank(*shape, 1)});
    columns = std::max(columns, masks.back().shape.back());
  }
  return columns == scores.back() ? std::optional(std::move(masks)) : std::nullopt;
}

class AttentionMatcher {
 public:
  AttentionMatcher(LoweredGraph& lowered, const OpTable& ops) : editor_(lowered, ops) {}

  bool match() {
    return editor_.walk(GraphEditor::Order::forward, [&](Operation& operation) {
      const OpCall& values = operation.calls.front();
      if (operation.status != NodeStatus::run || !is_plain_product(values.stage) ||
          values.stage.attributes.real("alpha") != 1)
        return;
      SpelledAttention found;
      if (!find_scores(values.inputs[0], values.stage, 0, found) || !sort_steps(found)) return;
      std::optional<OpCall> call = attention_call(found, values);
      if (!call) return;
      for (const SpelledStep& step : found.steps) editor_.bypass(step.input);
      const DType dtype = values.stage.output().dtype;
      if (call->stage.output().dtype != dtype)
        call = editor_.call_of("cast", {editor_.add(*call)}, {{"to", std::string(name_of(dtype))}});
      editor_.replace(std::move(*call));
    });
  }

 private:
  // Goes back from the tensor to the first product, through results that nothing else reads.
  bool find_scores(const TensorInfo* tensor, const Stage& values, size_t depth,
                   SpelledAttention& found) const {
    const OpCall* const call = editor_.own_producer(tensor);
    const Shape& weights = values.inputs[0].shape;
    if (call == nullptr || tensor->is_constant || depth > most_score_steps ||
        call->stage.output().elements() != product(weights))
      return false;
    if (is_plain_product(call->stage)) {
      found.scores = call;
      return std::equal(weights.end() - 2, weights.end(), call->stage.output().shape.end() - 2) &&
             batch_of_matrices(values.output().shape) == batch_of_matrices(weights);
    }
    for (const size_t place : places_of_scores(*call, values)) {
      if (!find_scores(call->inputs[place], values, depth + 1, found)) continue;
      found.steps.push_back({call, place, call->inputs[place]});
      return true;
    }
    return false;
  }

  // [batch, heads, queries, keys]. Some models join the first two, at least for the products. The heads are
  // then counted where they were last apart.
  Shape scores_by_heads(const SpelledAttention& found) const {
    const Shape& own = found.scores->stage.output().shape;
    const auto with_heads = [&](int64_t heads) {
      return Shape{product(batch_of_matrices(own)) / heads, heads, own.end()[-2], own.back()};
    };
    const auto has_heads_of = [](const Shape& shape, const Shape& joined) {
      return shape.size() > 3 && product(shape) == product(joined) &&
             std::equal(joined.end() - 2, joined.end(), shape.end() - 2);
    };
    if (own.size() != 3) return with_heads(own.size() > 3 ? own.end()[-3] : 1);
    for (const SpelledStep& step : found.steps) {
      if (const Shape& shape = step.call->stage.output().shape; has_heads_of(shape, own))
        return with_heads(shape.end()[-3]);
    }
    for (const ViewSource& source : view_sources(editor_, found.scores->inputs[0], Scalings::follow)) {
      const Shape& shape = source.tensor->storage()->type->shape;
      if (has_heads_of(shape, found.scores->stage.inputs[0].shape)) return with_heads(shape.end()[-3]);
    }
    return with_heads(own[0]);
  }

  std::optional<Values> attributes_of(const SpelledAttention& found) const {
    double scale =
        found.scores->stage.attributes.real("alpha") * factor_of(editor_, found.scalings).value_or(0);
    Values attributes{{"nan_to_zero", int64_t{found.nan_to_zero ? 1 : 0}}};
    if (found.cap_scalings) {
      const double cap = movable_factor(factor_of(editor_, *found.cap_scalings).value_or(0)).value_or(0);
      if (cap <= 0) return std::nullopt;
      attributes.set("softcap", cap);
      scale *= cap;
    }
    const std::optional<double> moved = movable_factor(scale);
    if (!moved) return std::nullopt;
    attributes.set("scale", *moved);
    return attributes;
  }

  // What to add to the scores that a `where` hides. Nothing if no number has the same effect.
  std::optional<double> added_fill(const SpelledStep& where, bool is_only_mask) const {
    const std::optional<Reals> fill = editor_.numbers(where.fill());
    if (fill && fill->front() <= absorbing_fill) return fill->front();
    if (fill && fill->front() <= hiding_fill && is_only_mask) return std::numeric_limits<float>::lowest();
    return std::nullopt;
  }

  // A model's layers mostly have the same masks, and so share what is made of them.
  SeenTensor shared(const std::string& op, const std::vector<SeenTensor>& inputs,
                    const Values& attributes = {}) {
    OpCall call = editor_.call_of(op, inputs, attributes);
    std::vector<std::pair<const TensorInfo*, Shape>> key(inputs.size());
    for (size_t i = 0; i < key.size(); ++i) key[i] = {inputs[i].tensor->storage(), inputs[i].shape};
    const auto [place, is_new] = results_.try_emplace({op, std::move(key)});
    if (is_new) place->second = editor_.add(std::move(call));
    return place->second;
  }

  SeenTensor shared_number(double value) {
    const auto [place, is_new] = numbers_.try_emplace(value);
    if (is_new) place->second = editor_.number(value, DType::f32);
    return place->second;
  }

  SeenTensor in_f32(const SeenTensor& x) {
    return x.dtype() == DType::f32 ? x : shared("cast", {x}, {{"to", std::string("f32")}});
  }

  // What the masking steps make of scores that are all 0.
  std::optional<SeenTensor> joined_mask(std::span<const SpelledStep> steps,
                                        std::span<const SeenTensor> masks) {
    std::optional<SeenTensor> joined;
    for (size_t i = 0; i < steps.size(); ++i) {
      if (steps[i].op() == "add") {
        joined = joined ? shared("add", {in_f32(*joined), in_f32(masks[i])}) : masks[i];
        continue;
      }
      const std::optional<double> fill = added_fill(steps[i], steps.size() == 1);
      if (!fill) return std::nullopt;
      std::vector inputs{masks[i], shared_number(*fill), shared_number(*fill)};
      inputs[steps[i].place] = joined ? in_f32(*joined) : shared_number(0);
      joined = shared("where", inputs);
    }
    return joined;
  }

  // The matrices of an operand, with a row for each key.
  SeenTensor row_for_each_key(SeenTensor x, bool is_transposed) {
    if (!is_transposed) return x;
    if (x.shape[2] > 1 && x.shape[3] > 1)
      return editor_.add(editor_.call_of("transpose", {x}, {{"perm", Integers{0, 1, 3, 2}}}));
    std::swap(x.shape[2], x.shape[3]);
    return x;
  }

  // Nothing if the op has no such form, as where a batch shares its keys.
  std::optional<OpCall> attention_call(const SpelledAttention& found, const OpCall& values) {
    const Shape scores = scores_by_heads(found);
    const std::optional<SeenTensor> q = by_heads(*found.scores, 0, scores);
    const std::optional<SeenTensor> k = by_heads(*found.scores, 1, scores);
    const std::optional<SeenTensor> v = by_heads(values, 1, scores);
    const std::optional<std::vector<SeenTensor>> masks = masks_by_heads(found, scores);
    if (!q || !k || !v || !masks || q->shape[1] != scores[1] || k->shape[1] != v->shape[1])
      return std::nullopt;
    if ((k->dtype() != v->dtype() && k->dtype() != DType::f32) || scores.back() > INT32_MAX)
      return std::nullopt;
    // Reading a number builds it into the model, so that has waited until all else is known to fit.
    const std::optional<Values> attributes = attributes_of(found);
    if (!attributes) return std::nullopt;
    const std::optional<SeenTensor> mask = joined_mask(found.masks, *masks);
    if (!mask && !masks->empty()) return std::nullopt;
    std::vector inputs{
        *q, row_for_each_key(*k, !found.scores->stage.attributes.flag("transpose_b")),
        row_for_each_key(editor_.cast(*v, k->dtype()), values.stage.attributes.flag("transpose_b"))};
    if (mask) inputs.push_back(*mask);
    return editor_.call_of("attention", inputs, *attributes);
  }

  GraphEditor editor_;
  std::map<std::pair<std::string, std::vector<std::pair<const TensorInfo*, Shape>>>, SeenTensor> results_;
  std::map<double, SeenTensor> numbers_;
};

}  // namespace

bool match_attention(LoweredGraph& lowered, const OpTable& ops) {
  return AttentionMatcher(lowered, ops).match();
}

}  // namespace temper::graph
