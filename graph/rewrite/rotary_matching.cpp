#include "graph/rewrite/rotary_matching.h"

#include "core/error.h"
#include "graph/rewrite/view_sources.h"
#include "schedules/ops/schema_parts.h"

namespace temper::graph {
namespace {

// How many neighbouring elements of a concat's result come from that input.
int64_t joined_length(const Stage& concat, size_t input) {
  return product(std::span(concat.inputs[input].shape).subspan(axis_of(concat)));
}

// Some neighbouring elements of each row of a tensor with that shape.
StridedView columns_of(const Shape& shape, int64_t first, int64_t count) {
  return StridedView({{product(shape) / shape.back(), shape.back()}, {count, 1}}, first);
}

// How the elements of x, which has this shape, are paired.
struct RotaryPairs {
  Shape shape;
  bool is_interleaved;

  // The first element of each pair, or the second.
  StridedView side(int64_t number) const {
    const int64_t half = shape.back() / 2;
    return is_interleaved ? StridedView({{product(shape) / 2, 2}}, number)
                          : columns_of(shape, number * half, half);
  }
};

// Those that a concat makes of its two inputs, if it gives a tensor of that shape.
std::optional<RotaryPairs> pairs_joined_by(const Stage& concat, const Shape& shape) {
  if (concat.inputs.size() != 2 || concat.inputs[0] != concat.inputs[1] || shape.empty() ||
      shape.back() % 2 != 0 || concat.output().elements() != product(shape))
    return std::nullopt;
  const int64_t length = joined_length(concat, 0);
  if (2 * length != shape.back() && length != 1) return std::nullopt;
  return RotaryPairs{shape, 2 * length != shape.back()};
}

// Elements of x, times a cosine or a sine.
struct RotaryTerm {
  const TensorInfo* x;
  SeenTensor table;

  bool operator==(const RotaryTerm& other) const {
    return x == other.x && table.tensor->storage() == other.table.tensor->storage() &&
           table.shape == other.table.shape;
  }
};

class RotaryMatcher {
 public:
  RotaryMatcher(LoweredGraph& lowered, const OpTable& ops) : editor_(lowered, ops) {}

  bool match() {
    return editor_.walk(GraphEditor::Order::forward, [&](Operation& operation) {
      const OpCall& last = operation.calls.front();
      if (operation.status != NodeStatus::run || last.inputs.size() != 2 ||
          !is_float(last.stage.output().dtype))
        return;
      parts_.clear();
      std::optional<OpCall> call;
      if (last.stage.op->name == "add") call = from_sum(last);
      if (last.stage.op->name == "concat") call = from_pairs(last);
      if (last.stage.op->name == "concat" && !call) call = from_part(last);
      if (!call) return;
      for (const TensorInfo* part : parts_) editor_.bypass(part);
      editor_.replace(std::move(*call));
    });
  }

 private:
  const OpCall* part(const TensorInfo* tensor, std::string_view op) {
    const OpCall* const call = editor_.producer(tensor, op);
    if (call != nullptr) parts_.push_back(tensor);
    return call;
  }

  // The memory with that many elements, of which the tensor is that view. Null if there is none.
  const TensorInfo* whole_of(const TensorInfo* tensor, const StridedView& view, int64_t elements) {
    for (const ViewSource& source : view_sources(editor_, tensor)) {
      if (source.view != view || source.tensor->type->elements() != elements) continue;
      parts_.insert(parts_.end(), source.copies.begin(), source.copies.end());
      return source.tensor->storage();
    }
    return nullptr;
  }

  const TensorInfo* paired_in(const TensorInfo* tensor, const RotaryPairs& pairs, int64_t side) {
    return whole_of(tensor, pairs.side(side), product(pairs.shape));
  }

  std::optional<OpCall> rotation(std::vector<SeenTensor> inputs, const Values& attributes) const {
    for (SeenTensor& input : inputs) input.shape = with_rank(input.shape, 4);
    try {
      return editor_.call_of("rotary_embedding", inputs, attributes);
    } catch (const InputError&) {
      return std::nullopt;
    }
  }

  std::optional<OpCall> rotation(const RotaryPairs& pairs, const RotaryTerm& cos,
                                 const RotaryTerm& sin) const {
    if (cos.x != sin.x) return std::nullopt;
    return rotation({{cos.x, pairs.shape}, cos.table, sin.table},
                    {{"interleaved", int64_t{pairs.is_interleaved ? 1 : 0}}});
  }

  // `turned` is concat(-b, a) * sin, and `direct` is x * cos.
  std::optional<OpCall> from_products(const OpCall& direct, const OpCall& turned, size_t place) {
    const OpCall* const concat = part(turned.inputs[place], "concat");
    if (concat == nullptr) return std::nullopt;
    const std::optional<RotaryPairs> pairs = pairs_joined_by(concat->stage, turned.stage.output().shape);
    const OpCall* const negation = pairs ? part(concat->inputs[0], "neg") : nullptr;
    if (!pairs || negation == nullptr) return std::nullopt;
    const TensorInfo* const x = paired_in(concat->inputs[1], *pairs, 0);
    if (x == nullptr || x != paired_in(negation->inputs[0], *pairs, 1)) return std::nullopt;
    const size_t own = direct.inputs[0]->storage() == x ? 0 : 1;
    return rotation(*pairs, {direct.inputs[own]->storage(), seen_input(direct, 1 - own)},
                    {x, seen_input(turned, 1 - place)});
  }

  // The two products that the call adds or subtracts, if they have its shape.
  std::optional<std::array<const OpCall*, 2>> products_of(const OpCall* call) {
    if (call == nullptr) return std::nullopt;
    const std::array products{part(call->inputs[0], "mul"), part(call->inputs[1], "mul")};
    for (const OpCall* mul : products) {
      if (mul == nullptr || mul->stage.output() != call->stage.output()) return std::nullopt;
    }
    return products;
  }

  std::optional<OpCall> from_sum(const OpCall& sum) {
    const auto products = products_of(&sum);
    if (!products) return std::nullopt;
    for (const size_t turned : {1, 0}) {
      for (const size_t place : {0, 1}) {
        if (auto call = from_products(*(*products)[1 - turned], *(*products)[turned], place)) return call;
      }
    }
    return std::nullopt;
  }

  std::optional<RotaryTerm> term_of(const OpCall& mul, const RotaryPairs& pairs, int64_t side) {
    for (const size_t place : {0, 1}) {
      if (const TensorInfo* x = paired_in(mul.inputs[place], pairs, side))
        return RotaryTerm{x, seen_input(mul, 1 - place)};
    }
    return std::nullopt;
  }

  std::optional<OpCall> from_pairs(const OpCall& concat) {
    const auto firsts = products_of(part(concat.inputs[0], "sub"));
    const auto seconds = products_of(part(concat.inputs[1], "add"));
    if (!firsts || !seconds) return std::nullopt;
    Shape shape = with_rank(firsts->front()->stage.output().shape, 1);
    if (shape != seconds->front()->stage.output().shape) return std::nullopt;
    shape.back() *= 2;
    const std::optional<RotaryPairs> pairs = pairs_joined_by(concat.stage, shape);
    if (!pairs) return std::nullopt;
    const std::optional<RotaryTerm> cos = term_of(*firsts->front(), *pairs, 0);
    const std::optional<RotaryTerm> sin = term_of(*firsts->back(), *pairs, 1);
    for (const size_t place : {0, 1}) {
      if (cos && sin && cos == term_of(*(*seconds)[place], *pairs, 1) &&
          sin == term_of(*(*seconds)[1 - place], *pairs, 0))
        return rotation(*pairs, *cos, *sin);
    }
    return std::nullopt;
  }

  // Phi-3 writes this even where the rest is empty.
  std::optional<OpCall> from_part(const OpCall& concat) {
    const OpCall* const turned = editor_.own_producer(concat.inputs[0], "rotary_embedding");
    if (turned == nullptr || !turned->stage.inputs[0].strides.empty()) return std::nullopt;
    SeenTensor x = seen_input(*turned, 0);
    const int64_t rotated = x.shape.back();
    const int64_t rest = joined_length(concat.stage, 1);
    if (joined_length(concat.stage, 0) != rotated) return std::nullopt;
    if (rest == 0) return *turned;
    x.shape.back() += rest;
    x.tensor = whole_of(x.tensor, columns_of(x.shape, 0, rotated), x.elements());
    if (x.tensor == nullptr ||
        x.tensor != whole_of(concat.inputs[1], columns_of(x.shape, rotated, rest), x.elements()))
      return std::nullopt;
    Values attributes = turned->stage.attributes;
    if (attributes.integer("rotary_embedding_dim") == 0) attributes.set("rotary_embedding_dim", rotated);
    return rotation({x, seen_input(*turned, 1), seen_input(*turned, 2)}, attributes);
  }

  GraphEditor editor_;
  std::vector<const TensorInfo*> parts_;  // The results that a match has gone through.
};

}  // namespace

bool match_rotary_embeddings(LoweredGraph& lowered, const OpTable& ops) {
  return RotaryMatcher(lowered, ops).match();
}

}  // namespace temper::graph
