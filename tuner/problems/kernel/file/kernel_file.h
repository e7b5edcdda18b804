// A user's kernel, described in T1: the format that Kernel Tuner and KTT share. docs/kernel-files.md has what
// temper reads of it, and what it adds.
#pragma once

#include <array>
#include <optional>

#include "core/system/file.h"
#include "device/gpu/source.h"
#include "device/target.h"
#include "tuner/problems/kernel/expression/expression.h"
#include "tuner/problems/kernel/file/element_type.h"

namespace temper::tuner::t1 {

constexpr int64_t max_file_bytes = 10'000'000;
constexpr size_t max_parameters = 64;

inline Number number_of(const PythonValue& value) {
  return std::holds_alternative<int64_t>(value.held) ? static_cast<Number>(value.integer()) : value.real();
}

struct Parameter {
  std::string name;
  List values;
  std::optional<size_t> default_place;
};

// What an argument holds at first, or should hold at last.
struct Filling {
  enum class Kind : uint8_t { constant, random, generator, file };

  Kind kind = Kind::constant;
  std::optional<Expression> value;  // A constant, the bound of random numbers, or a function of `i`.
  Path path;
  std::optional<int64_t> seed;
  bool is_signed = false;  // Of random real numbers.
};

struct Comparison {
  // Of each difference over the size of the results, each difference, each over its own reference, or all.
  enum class Method : uint8_t { scaled, absolute, relative, summed };

  Method method = Method::scaled;
  double threshold = 0;
};

struct Argument {
  enum class Kind : uint8_t { scalar, vector, local, symbol };
  enum class Access : uint8_t { read, write, both };

  std::string name;
  Kind kind = Kind::vector;
  Access access = Access::both;
  ElementType type;
  Expression size;  // In elements.
  Filling filling;
  bool fills_symbol = false;  // It is copied to the kernel's variable of that name.
  bool is_checked = false;
  bool is_fixed = false;  // The kernel may count on its contents never changing.
  std::optional<Filling> reference;
  Comparison comparison;

  bool is_passed() const { return kind == Kind::scalar || kind == Kind::vector; }
  bool has_memory() const { return kind == Kind::vector || kind == Kind::symbol; }
};

// The file's "Implements": the built-in op that the kernel computes.
struct ImplementedOp {
  std::string workload;  // With {NAME} for each size that may vary.
  Names dimensions;
  std::string name;
  int plevel = 0;
};

struct KernelFile {
  Path path;
  DeviceKind device = DeviceKind::cpu;
  std::string name;  // Of the function. It may have template arguments, and those may be parameters.
  Path source_path;
  std::string source;
  std::vector<Path> included;  // The user's own headers.
  Names options;
  std::string code_digest;  // Of the source, and the user's files that it includes.
  std::string digest;       // Of everything.

  std::vector<Parameter> parameters;
  std::vector<Expression> conditions;
  Bindings constants;  // ProblemSize, if it is given.
  std::array<Expression, 3> grid;
  std::array<Expression, 3> block;
  Expression shared_bytes;
  std::vector<Argument> arguments;

  std::optional<double> budget_seconds;
  std::optional<double> most_trials;
  std::optional<double> most_fraction;  // Of the valid points.
  std::optional<double> timeout_seconds;
  std::optional<ImplementedOp> implements;

  Names warnings;

  bool has_references() const;
  bool needs_default() const;  // Whether an argument is checked against the default configuration.
};

KernelFile read_kernel_file(const Path& path);

}  // namespace temper::tuner::t1
