#include "tuner/problems/kernel/expression/expression.h"

#include <algorithm>

namespace temper::tuner::t1 {
namespace {

class Evaluation {
 public:
  explicit Evaluation(Bindings& bindings) : bindings_(bindings), given_(bindings.size()) {}
  Evaluation(const Evaluation&) = delete;
  Evaluation& operator=(const Evaluation&) = delete;
  ~Evaluation() { bindings_.resize(given_); }

  // Every operation takes time in proportion to its operands, so it is paid for as those are made.
  PythonValue operator()(const Node& node) {
    PythonValue value = compute(node);
    steps_ += value.weight();
    if (steps_ > max_expression_steps) reject("it takes more than {} steps", max_expression_steps);
    return value;
  }

 private:
  PythonValue operand(const Node& node, size_t which) { return (*this)(node.operands[which]); }

  List operands(const Node& node) {
    List values;
    for (const Node& each : node.operands) values.push_back((*this)(each));
    return values;
  }

  PythonValue compare(const Node& node) {
    PythonValue left = operand(node, 0);
    for (size_t i = 1; i < node.operands.size(); i += 2) {
      PythonValue right = operand(node, i + 1);
      if (!apply_operator(node.operands[i].word, left, right).is_true()) return {};
      left = std::move(right);
    }
    return {int64_t{1}};
  }

  PythonValue logic(const Node& node) {
    PythonValue value = operand(node, 0);
    if (node.word == "not") return {int64_t{!value.is_true()}};
    for (size_t i = 1; i < node.operands.size() && value.is_true() == (node.word == "and"); ++i)
      value = operand(node, i);
    return value;
  }

  PythonValue loop(const Node& node) {
    const PythonValue source = operand(node, 0);
    List gathered;
    bindings_.push_back({node.word});
    for (const PythonValue& item : source.list()) {
      bindings_.back().value = item;
      const PythonValue yielded = operand(node, 1);
      gathered.insert(gathered.end(), yielded.list().begin(), yielded.list().end());
    }
    bindings_.pop_back();
    return PythonValue::of(std::move(gathered));
  }

  PythonValue compute(const Node& node) {
    switch (node.kind) {
      case Node::Kind::constant:
        return node.value;
      case Node::Kind::list:
        return PythonValue::of(operands(node));
      case Node::Kind::call:
        return call_function(node.word, operands(node));
      case Node::Kind::operation:
        return apply_operator(node.word, operand(node, 0), operand(node, 1));
      case Node::Kind::comparison:
        return compare(node);
      case Node::Kind::logic:
        return logic(node);
      case Node::Kind::choice:
        return operand(node, operand(node, 0).is_true() ? 1 : 2);
      case Node::Kind::loop:
        return loop(node);
      case Node::Kind::filter:
        return operand(node, 0).is_true() ? operand(node, 1) : PythonValue::of({});
      case Node::Kind::name:
        break;
    }
    const auto found = std::ranges::find(bindings_.rbegin(), bindings_.rend(), node.word, &Binding::name);
    ensure(found != bindings_.rend(), "an expression's names are bound");
    return found->value;
  }

  Bindings& bindings_;
  size_t given_;
  int64_t steps_ = 0;
};

// Those that no loop of its own sets.
Names free_names(const Node& node) {
  Names names;
  if (node.kind == Node::Kind::name) names.push_back(node.word);
  for (const Node& operand : node.operands) {
    const bool is_body = node.kind == Node::Kind::loop && &operand == &node.operands.back();
    for (std::string& name : free_names(operand)) {
      if (!is_body || name != node.word) names.push_back(std::move(name));
    }
  }
  return names;
}

}  // namespace

Expression::Expression(std::string place, std::string text, const Names& known)
    : place_(std::move(place) + ", " + quote(text)), text_(std::move(text)) {
  rejecting_at(place_, [&] {
    root_ = parse_expression(text_);
    names_ = free_names(root_);
    for (const std::string& name : names_) {
      if (std::ranges::count(known, name) != 0) continue;
      reject("{}", known.empty() ? "unknown name " + quote(name) : unknown_name("name", name, known));
    }
  });
}

PythonValue Expression::operator()(Bindings& bindings) const {
  return rejecting_at(place_, [&] { return Evaluation(bindings)(root_); });
}

int64_t Expression::integer(Bindings& bindings) const {
  return rejecting_at(place_, [&] { return Evaluation(bindings)(root_).integer(); });
}

}  // namespace temper::tuner::t1
