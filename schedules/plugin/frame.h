// A stage and its target, in the form in which a plugin's callbacks take them.
#pragma once

#include <list>

#include "device/device_memory.h"
#include "kernels/cpu/parallel.h"
#include "schedules/dispatch/implementation.h"
#include "temper/plugin.h"

namespace temper::inline schedules {

// A point of a plugin's space.
struct Tuning {
  std::vector<int64_t> values;  // Of its own knobs, in its order.
  cpu::Sharing sharing;

  // Only in `prepare`. It must not throw.
  std::function<const void*(size_t input, const char* layout, int64_t bytes,
                            FunctionRef<const char*(void*)> fill)>
      pack;
};

// It owns all that its calls point to, apart from their tuning.
class Frame {
 public:
  Frame(const TemperImplementation& implementation, Stage stage, const Target& target);
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;

  const TemperImplementation& implementation() const { return implementation_; }
  const Stage& stage() const { return stage_; }

  Tuning tuning(const Knobs& knobs) const;

  // Its tensors have no data. Only a condition's has no tuning.
  TemperCall call(const Tuning* tuning) const;

 private:
  struct Attribute {
    std::string text;
    Integers integers;
    Reals reals;
  };

  void add_tensor(TensorType& type, DeviceKind device);
  void add_attribute(const Value& value);

  const TemperImplementation& implementation_;
  Stage stage_;
  std::string target_;
  std::string arch_;
  int64_t most_threads_;
  std::list<Shape> strides_;
  std::vector<DLTensor> tensors_;  // The inputs, and then the outputs.
  std::list<Attribute> values_;
  std::vector<TemperAttribute> attributes_;
};

}  // namespace temper::inline schedules
