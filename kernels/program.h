// Elementwise work as data: a list of steps, each a function of the running value and of inputs.
//
// It is the one mechanism behind elementwise ops, fusion and dtypes. Every other kernel computes in f32,
// reads its input through one program, and writes its output through another. Values between the steps are
// f32 too.
#pragma once

#include <map>
#include <vector>

#include "core/tensor/tensor.h"
#include "kernels/function.h"

namespace temper::inline kernels {

// As a step's argument: the result of the step before, or what the kernel computed.
constexpr int running_value = -1;

struct Step {
  Function function = Function::identity;
  std::vector<int> arguments{running_value};  // Up to four. Any other number is one of the call's inputs.
  double alpha = 0;
  double beta = 0;
};

// How a program reads an input that transposes and slices have rearranged.
struct View {
  Shape strides;  // For each axis of the program's shape.
  int64_t offset = 0;
};

struct Program {
  Shape shape;                     // Of every value.
  std::vector<TensorType> inputs;  // All of the call's.
  std::map<int, View> views;       // By input. The others broadcast.
  std::vector<Step> steps;
  DType output = DType::f32;
  bool on_integers = false;                 // Its steps compute in 64-bit integers, and not in f32.
  std::vector<TensorType> further_outputs;  // The call's others, which its kernel writes without a program.
};

struct Fusion {
  Program before;  // Gives the kernel's first input.
  Program after;   // Starts from the kernel's result.
};

}  // namespace temper::inline kernels
