#include <algorithm>
#include <array>
#include <charconv>

#include "tuner/problems/kernel/expression/expression.h"

namespace temper::tuner::t1 {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word_character(char c) { return c == '_' || std::isalnum(static_cast<unsigned char>(c)) != 0; }
bool starts_number(std::string_view text) {
  return is_digit(text[0]) || (text.size() > 1 && text[0] == '.' && is_digit(text[1]));
}

size_t token_length(std::string_view rest) {
  if (rest[0] == '"' || rest[0] == '\'') {
    const size_t end = rest.find(rest[0], 1);
    if (end == std::string::npos) reject("a string is not closed");
    return end + 1;
  }
  const bool is_number = starts_number(rest);
  size_t length = 0;
  for (; length < rest.size(); ++length) {
    const char c = rest[length];
    const bool follows_e = length > 0 && (rest[length - 1] | ' ') == 'e' && !rest.starts_with("0x");
    const bool is_in_number = is_number && (c == '.' || (follows_e && (c == '+' || c == '-')));
    if (!is_word_character(c) && !is_in_number) break;
  }
  if (length > 0) return length;
  for (const char* pair : {"**", "//", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"}) {
    if (rest.starts_with(pair)) return 2;
  }
  return 1;
}

PythonValue number_from(const std::string& token) {
  const std::string digits = replace_all(token, "_", "");
  const char* const end = digits.data() + digits.size();
  const auto is_whole_text = [&](std::from_chars_result read) {
    return read.ec == std::errc() && read.ptr == end;
  };
  const bool is_hex = digits.starts_with("0x");
  int64_t integer = 0;
  double real = 0;
  if (is_whole_text(std::from_chars(digits.data() + (is_hex ? 2 : 0), end, integer, is_hex ? 16 : 10)))
    return {integer};
  if (digits.find_first_of(".eE") == std::string::npos ||
      !is_whole_text(std::from_chars(digits.data(), end, real)))
    reject("{} is not a number that fits in 64 bits", quote(token));
  return {real};
}

void check_depth(int depth) {
  if (depth > max_expression_depth) reject("it is nested more than {} deep", max_expression_depth);
}

Node node_of(Node::Kind kind, std::string word, std::vector<Node> operands) {
  int deepest = 0;
  for (const Node& operand : operands) deepest = std::max(deepest, operand.depth);
  check_depth(deepest + 1);
  return {.kind = kind, .word = std::move(word), .operands = std::move(operands), .depth = deepest + 1};
}

// A function for each level of Python's precedence, from the loosest.
class Parser {
 public:
  explicit Parser(std::string_view text) : tokens_(tokens_of(text)) { tokens_.emplace_back(); }

  Node all() { return group(""); }

 private:
  bool takes(std::string_view token) {
    if (tokens_[at_] != token) return false;
    at_ += token.empty() ? 0 : 1;
    return true;
  }

  [[noreturn]] void unexpected() const {
    const std::string& token = tokens_[at_];
    if (token == "&&" || token == "||" || token == "!")
      reject("it is read as Python, so write and, or and not in place of {}", token);
    reject("{}", token.empty() ? "it ends too soon" : quote(token) + " is not expected there");
  }

  void expect(std::string_view token) {
    if (!takes(token)) unexpected();
  }

  Node nested(Node (Parser::*part)()) {
    check_depth(++nesting_);
    Node node = (this->*part)();
    --nesting_;
    return node;
  }

  Node choice() {
    Node first = disjunction();
    if (!takes("if")) return first;
    const Node condition = disjunction();
    expect("else");
    return node_of(Node::Kind::choice, "", {condition, first, nested(&Parser::choice)});
  }

  Node joined(const char* word, Node (Parser::*part)()) {
    std::vector<Node> operands{(this->*part)()};
    while (takes(word)) operands.push_back((this->*part)());
    return operands.size() == 1 ? std::move(operands[0])
                                : node_of(Node::Kind::logic, word, std::move(operands));
  }

  Node disjunction() { return joined("or", &Parser::conjunction); }
  Node conjunction() { return joined("and", &Parser::negation); }
  Node negation() {
    return takes("not") ? node_of(Node::Kind::logic, "not", {nested(&Parser::negation)}) : comparison();
  }

  std::optional<std::string> takes_one_of(std::string_view symbols) {
    for (const std::string& symbol : words(symbols)) {
      if (takes(symbol)) return symbol;
    }
    return std::nullopt;
  }

  Node comparison() {
    std::vector<Node> operands{arithmetic(0)};
    while (const auto symbol = takes_one_of("< <= > >= == != in not")) {
      if (symbol == "not") expect("in");
      operands.push_back({.word = symbol == "not" ? "not in" : *symbol});
      operands.push_back(arithmetic(0));
    }
    return operands.size() == 1 ? std::move(operands[0])
                                : node_of(Node::Kind::comparison, "", std::move(operands));
  }

  Node arithmetic(size_t level) {
    constexpr std::array levels{"|", "^", "&", "<< >>", "+ -", "* / // %"};
    if (level == levels.size()) return factor();
    Node left = arithmetic(level + 1);
    while (const auto symbol = takes_one_of(levels.at(level)))
      left = node_of(Node::Kind::operation, *symbol, {left, arithmetic(level + 1)});
    return left;
  }

  Node factor() {
    if (takes("~"))
      return node_of(Node::Kind::operation, "^", {{.value = {int64_t{-1}}}, nested(&Parser::factor)});
    if (const auto sign = takes_one_of("+ -"))
      return node_of(Node::Kind::operation, *sign, {Node(), nested(&Parser::factor)});
    Node base = atom();
    while (takes("[")) {
      base = node_of(Node::Kind::operation, "[", {base, nested(&Parser::choice)});
      expect("]");
    }
    return takes("**") ? node_of(Node::Kind::operation, "**", {base, nested(&Parser::factor)}) : base;
  }

  // The clauses of a comprehension, each of which holds the rest.
  Node clauses(const Node& item) {
    check_depth(++nesting_);
    Node node = node_of(Node::Kind::list, "", {item});
    if (takes("for")) {
      const std::string name = tokens_[at_];
      if (!is_identifier(name) || !takes(name)) unexpected();
      expect("in");
      node = node_of(Node::Kind::loop, name, {disjunction(), clauses(item)});
    } else if (takes("if")) {
      node = node_of(Node::Kind::filter, "", {disjunction(), clauses(item)});
    }
    --nesting_;
    return node;
  }

  std::vector<Node> items(std::string_view end) {
    std::vector<Node> found;
    for (bool is_open = true; !takes(end); is_open = takes(",")) {
      if (!is_open) unexpected();
      found.push_back(nested(&Parser::choice));
      if (tokens_[at_] != "for") continue;
      found.back() = clauses(found.back());
      comprehension_end_ = at_;
    }
    return found;
  }

  // One item in parentheses is itself, unless a comma makes it a tuple. So is a comprehension in brackets.
  Node group(std::string_view end) {
    std::vector<Node> found = items(end);
    if (found.empty() && end.empty()) reject("it is empty");
    const bool has_comma = tokens_[at_ - (end.empty() ? 1 : 2)] == ",";
    const bool is_alone = found.size() == 1 && !has_comma;
    if (is_alone && (end != "]" || comprehension_end_ == at_ - 1)) return std::move(found[0]);
    return node_of(Node::Kind::list, "", std::move(found));
  }

  Node atom() {
    if (takes("(")) return group(")");
    if (takes("[")) return group("]");
    if (takes("math")) expect(".");
    const std::string token = tokens_[at_];
    const bool is_string = token.starts_with('"') || token.starts_with('\'');
    if (token.empty() || !(is_string || starts_number(token) || is_identifier(token))) unexpected();
    ++at_;
    if (is_string) return {.value = {token.substr(1, token.size() - 2)}};
    if (starts_number(token)) return {.value = number_from(token)};
    if (lower(token) == "true" || lower(token) == "false") return {.value = {int64_t{token.size() == 4}}};
    if (!takes("(")) return {.kind = Node::Kind::name, .word = token};
    if (std::ranges::count(function_names(), token) == 0)
      reject("{}", unknown_name("function", token, function_names()));
    return node_of(Node::Kind::call, token, items(")"));
  }

  Names tokens_;  // The last is empty.
  size_t at_ = 0;
  size_t comprehension_end_ = 0;  // The token after the latest one.
  int nesting_ = 0;
};

}  // namespace

bool is_identifier(std::string_view text) {
  return !text.empty() && !is_digit(text[0]) && std::ranges::all_of(text, is_word_character);
}

Names tokens_of(std::string_view text) {
  Names tokens;
  for (size_t at = 0; (at = text.find_first_not_of(" \t\r\n", at)) != std::string::npos;)
    at += tokens.emplace_back(text.substr(at, token_length(text.substr(at)))).size();
  return tokens;
}

Node parse_expression(std::string_view text) {
  if (text.size() > max_expression_bytes) reject("it is longer than {} bytes", max_expression_bytes);
  return Parser(text).all();
}

}  // namespace temper::tuner::t1
