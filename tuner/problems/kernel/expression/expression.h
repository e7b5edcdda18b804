// The part of Python that kernel files are written in. It can do nothing but compute a value, and its length,
// depth and work are limited.
#pragma once

#include "tuner/problems/kernel/expression/python_value.h"

namespace temper::tuner::t1 {

constexpr size_t max_expression_bytes = 10'000;
constexpr int max_expression_depth = 64;
constexpr int64_t max_expression_steps = 3'000'000;

struct Binding {
  std::string name;
  PythonValue value;
};

// Of two with one name, the later counts.
using Bindings = std::vector<Binding>;

struct Node {
  enum class Kind : uint8_t {
    constant,
    name,
    list,
    call,
    operation,   // Two operands.
    comparison,  // Operands, with a name node for the operator between each two.
    logic,       // "and", "or" or "not".
    choice,      // The condition, and the values if it holds and if not.
    loop,        // Sets a name to each item of the first operand, and gathers what the second yields.
    filter,      // Within a loop, the second operand yields only if the first holds.
  };

  Kind kind = Kind::constant;
  std::string word;
  std::vector<Node> operands;
  PythonValue value;
  int depth = 1;
};

class Expression {
 public:
  Expression() = default;  // 0.

  // `place` is for messages. Rejects a name that is not among the `known`.
  Expression(std::string place, std::string text, const Names& known);

  const std::string& text() const { return text_; }
  const Names& names() const { return names_; }  // Those that it uses.

  // It takes the bindings to add its loops' own, and leaves them as they were.
  PythonValue operator()(Bindings& bindings) const;
  int64_t integer(Bindings& bindings) const;

 private:
  std::string place_;
  std::string text_;
  Names names_;
  Node root_;
};

Node parse_expression(std::string_view text);

bool is_identifier(std::string_view text);

// Names, numbers, quoted strings and signs.
Names tokens_of(std::string_view text);

}  // namespace temper::tuner::t1
