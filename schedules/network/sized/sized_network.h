// A network whose shapes are formulas of the sizes that a call gives. graph/sizes/ makes them of a model.
#pragma once

#include "schedules/network/network.h"
#include "schedules/network/sized/formula.h"

namespace temper::inline schedules {

// Every size, stride and integer attribute, in a fixed order.
void for_each_number(TensorType& type, FunctionRef<void(int64_t&)> visit);
void for_each_number(Workload& pass, FunctionRef<void(int64_t&)> visit);

// A type or a pass at one size, with a formula for each of its numbers that varies.
template <class Thing>
struct Sized {
  Thing sample;
  std::vector<std::pair<size_t, SizeFormula>> formulas;  // By the places of the numbers, in order.

  Thing at(Sizes sizes) const {
    Thing thing = sample;
    size_t place = 0;
    auto next = formulas.begin();
    if (formulas.empty()) return thing;
    for_each_number(thing, [&](int64_t& number) {
      if (next != formulas.end() && next->first == place++) number = (next++)->second.at(sizes);
    });
    return thing;
  }
  bool operator==(const Sized&) const = default;
};

// The pass in its canonical form. Rejects sizes that its ops refuse, or for which they give other shapes.
Workload checked_pass(const Sized<Workload>& pass, Sizes sizes);

// A tensor that holds sizes, or counts up to one. It is an input that temper gives, after the caller's.
struct SizeTensor {
  DType dtype = DType::i64;
  bool is_range = false;
  std::vector<SizeFormula> numbers;  // Its elements; or a range's start, step and count.

  auto operator<=>(const SizeTensor&) const = default;
};

// How a call gives the caches.
enum class CacheUse : uint8_t {
  apart,     // Each past and present is contiguous, and has memory of its own, as any other tensor does.
  copied,    // They have room to grow.
  in_place,  // And each present starts with its past.
};

// The pasts' last axis but one grows into the presents'.
struct CachePorts {
  size_t past;
  size_t present;
  size_t axis;
};

struct SizedNode {
  std::string name;
  size_t pass = 0;
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
  std::vector<SizeFormula>
      offsets;               // Of its inputs, in bytes, in place of their slots' own. Empty if all are 0.
  bool copies_past = false;  // Into its present, so it has nothing to do if that is the same memory.
};

struct SizedPass {
  Sized<Workload> work;
  std::optional<Sized<Workload>> tuned_as;  // Where it reads a cache: the same, if that were contiguous.
};

struct SizedVariant {
  std::vector<Sized<TensorType>> port_types;  // Each once, since a decoder's caches are all alike.
  std::vector<size_t> inputs;                 // The places of their types.
  std::vector<size_t> outputs;
  std::vector<SizeTensor> size_tensors;
  size_t first_position = 0;  // From there on, those say where rows go in a cache.
  std::vector<SizedPass> passes;
  std::vector<SizedNode> nodes;
};

// The types of a variant's inputs and outputs at one size.
class PortTypes {
 public:
  PortTypes(std::shared_ptr<const SizedVariant> variant, Sizes sizes);

  const TensorType& input(size_t number) const { return types_[variant_->inputs[number]]; }
  const TensorType& output(size_t number) const { return types_[variant_->outputs[number]]; }

 private:
  std::shared_ptr<const SizedVariant> variant_;
  std::vector<TensorType> types_;
};

// After the model's dimensions, its sizes have two for each group of caches: the capacity of the pasts, and
// that of the presents. Caches are in one group if their lengths are always the same.
struct SizedNetwork {
  std::vector<SizeGuard> guards;
  std::vector<size_t> cache_groups;    // By cache.
  std::vector<SizedVariant> variants;  // By CacheUse. Without caches there is only the first.
};

}  // namespace temper::inline schedules
