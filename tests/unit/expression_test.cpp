#include "tuner/problems/kernel/expression/expression.h"

#include "unit/support.h"

namespace temper::tuner::t1 {
namespace {

std::string evaluated(const std::string& text) {
  Bindings bindings{{"a", {int64_t{6}}}, {"word", {std::string("rows")}}};
  try {
    return Expression("it", text, names_of(bindings))(bindings).text();
  } catch (const InputError& error) {
    EXPECT_EQ(bindings.size(), 2);
    return error.what();
  }
}

// The right sides are what Python 3.11 prints, with its truth values as numbers.
TEST(Expression, MeansWhatItDoesInPython) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"1 + 2 * 3 - 4", "3"},
      {"-7 // 2, -7 % 2, 7 // -2, 7 % -2", "[-4, 1, -4, -1]"},
      {"7 / 2, 6 / 2, -7.5 // 2, -7.5 % 2", "[3.5, 3.0, -4.0, 0.5]"},
      {"-2 ** 2, 2 ** -1, 2 ** 3 ** 2, 2 ** 62", "[-4, 0.5, 512, 4611686018427387904]"},
      {"1 << 2 + 1, -9 >> 1, 6 & 3 | 8 ^ 1, ~a, 0x1e+1, 1_000, 1e+3, .5",
       "[8, -5, 11, -7, 31, 1000, 1000.0, 0.5]"},
      {"1 < a <= 6, 1 < a < 3, 3 > 2 > 1, a & 1 == 0", "[1, 0, 1, 1]"},
      {"a == 0 or a % 4, 0 and 1 // 0, not a == 6, not 0 and 5", "[2, 0, 0, 5]"},
      {"1 if a > 9 else 2 if a > 5 else 3", "2"},
      {"word == 'rows', word in (\"columns\",), a not in [1, 2], a == 6.0, word == 1", "[1, 0, 1, 1, 0]"},
      {"[2**i for i in range(4)] + list(range(9, 0, -4))", "[1, 2, 4, 8, 9, 5, 1]"},
      {"[a * b for a in range(a) if a % 2 for b in [1, 10] if a < 5]", "[1, 10, 3, 30]"},
      {"[[i for i in range(2)]], [5], (5), [1, 2,][-1]", "[[[0, 1]], [5], 5, 2]"},
      {"max([1, 7]), min(3, 2.5), sum(i for i in range(a)), len(range(a)), abs(-a)", "[7, 2.5, 15, 6, 6]"},
      {"math.ceil(a / 4), int(-1.9), round(2.5), any([0, a]), all([]), True + False", "[2, -1, 2, 1, 1, 1]"}};
  for (const auto& [text, right] : cases) EXPECT_EQ(evaluated(text), right) << text;
}

TEST(Expression, RefusesAllElseAndSaysWhy) {
  std::string long_sum = "1";
  for (int i = 0; i < 100; ++i) long_sum += "+1";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"__import__('os')", "unknown function"},
      {"word.upper", "'.' is not expected"},
      {"wort", "did you mean 'word'"},
      {"[i for i in range(2)] + [i]", "unknown name 'i'"},
      {"a > 1 && a < 9", "write and, or and not"},
      {"", "it is empty"},
      {"(1", "ends too soon"},
      {"'open", "not closed"},
      {"1 // (a - 6)", "divides by zero"},
      {"9 ** 9 ** 9", "64 bits"},
      {"1 << 63", "64 bits"},
      {"99999999999999999999", "64 bits"},
      {"1e308 * 10", "not a finite number"},
      {"word * 3", "not a number"},
      {"[1][1]", "no item 1"},
      {"range(10 ** 15)", "more than 100000 items"},
      {"[0 for i in range(9999) for j in range(9999) if 0]", "steps"},
      {"[x for x in [range(99999)] for i in range(99999)]", "steps"},
      {std::string(500, '(') + "1" + std::string(500, ')'), "nested more than 64"},
      {std::string(5000, '-') + "1", "nested more than 64"},
      {long_sum, "nested more than 64"},
      {std::string(20'000, '1'), "longer than 10000"}};
  for (const auto& [text, cause] : cases) EXPECT_THAT(evaluated(text), ::testing::HasSubstr(cause)) << text;
}

}  // namespace
}  // namespace temper::tuner::t1
