// All that a plugin sees of temper. A plugin is a shared library that adds implementations of built-in ops.
// It defines `temper_plugin`, and links with nothing of temper's. The structs are C99; the helpers after them
// are C++17, and are compiled into the plugin.
//
// TEMPER_PLUGIN_ABI changes only if old plugins can no longer work. Otherwise a struct that has a
// `struct_size` may gain fields at its end, for which zero means what was done before, and the others never
// change. So set every field that you don't use to zero.
//
// No exception may leave a callback. One that gives a text gives NULL if all is well. temper copies the text
// before that thread calls the plugin again.
#ifndef TEMPER_PLUGIN_H
#define TEMPER_PLUGIN_H

#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>

#define TEMPER_PLUGIN_ABI 1

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TemperAttribute {
  const char* text;         // As a workload spells it.
  size_t count;             // Of the integers or the reals. A word has neither.
  const int64_t* integers;  // NULL for reals. A flag is 0 or 1.
  const double* reals;      // NULL for integers.
} TemperAttribute;

// One op on tensors of known types. Nothing in it outlives the callback that is given it.
typedef struct TemperCall {
  size_t struct_size;
  void* user;          // The implementation's.
  const char* target;  // "x86", "generic", "cuda" or "rocm".
  const char* arch;    // Such as "avx2" or "sm_90". Empty for generic.

  // They are row-major, with `strides` set and no `byte_offset`. They have `data` in `run`, and constant
  // weights have it in `prepare` too, as do their scales and bias if those are constant. It is aligned only
  // to its element, or on a GPU to 16 bytes. A boolean is 8 bits of code 6, the kDLBool of later DLPacks.
  size_t input_count;
  const DLTensor* inputs;
  size_t output_count;
  const DLTensor* outputs;

  const TemperAttribute* attributes;  // Those that the implementation names, in that order.
  const int64_t* knobs;               // In the implementation's order. NULL in `condition`.
  int64_t threads;                    // The most that it may use.
  void* workspace;  // In `run`. It is aligned to 64 bytes, or on a GPU to 256, and may hold anything.
  void* stream;     // On a GPU, in `prepare` and `run`: where to queue all work.

  // In `prepare`: device memory for another form of a constant input, aligned as the workspace is, and kept
  // until the plan is released. `fill` is not called if a plan of this implementation already has that layout
  // of that input. NULL if it fails, and then `prepare` must return.
  const void* (*pack)(const struct TemperCall* call, size_t input, const char* layout, int64_t bytes,
                      const char* (*fill)(void* context, void* memory), void* context);

  // Cuts [0, count) into tasks, runs them on temper's threads, and waits for them. No two run at once with
  // the same slot, which is below `threads`.
  void (*parallel_for)(const struct TemperCall* call, int64_t count,
                       void (*task)(void* context, int64_t begin, int64_t end, int64_t slot), void* context);

  void* host;  // temper's own.
} TemperCall;

typedef struct TemperKnob {
  const char* name;  // Of a-z, 0-9 and _.
  const char* help;
  size_t value_count;
  const int64_t* values;
  int64_t default_value;
} TemperKnob;

// Only `struct_size`, `name`, `op`, `device` and `run` are required.
typedef struct TemperImplementation {
  size_t struct_size;
  const char* name;
  const char* op;
  const char* summary;
  int32_t version;      // Raise it when the same knobs come to mean another kernel.
  int32_t plevel;       // Without measurements, the highest that applies is chosen.
  int32_t device;       // kDLCPU, kDLCUDA or kDLROCM.
  int32_t is_parallel;  // On a CPU: temper adds the knobs `threads` and `tasks`, which steer `parallel_for`.

  // The attributes that it heeds. It applies only where all the others have their defaults. So it is asked
  // for an op's optional outputs only if it names `outputs`.
  size_t attribute_count;
  const char* const* attributes;

  size_t knob_count;
  const TemperKnob* knobs;

  // What the knobs must keep to, in words. `holds` says whether they keep to the one with that number.
  size_t rule_count;
  const char* const* rules;
  int (*holds)(const TemperCall* call, size_t rule);

  // Why it does not apply. Where it gives a reason, no other callback is made.
  const char* (*condition)(const TemperCall* call);

  // Changes the knobs from their `default_value`s to what suits this call.
  const char* (*defaults)(const TemperCall* call, int64_t* knobs);

  // Whatever it puts in `plan` is given to `run`, and to `release` unless it fails.
  const char* (*prepare)(const TemperCall* call, void** plan, int64_t* workspace_bytes);

  // Several threads may run one plan at once, each with its own workspace. On a GPU it must not wait.
  const char* (*run)(const TemperCall* call, void* plan);
  void (*release)(void* plan);

  void* user;
} TemperImplementation;

typedef struct TemperPlugin {
  uint64_t abi;  // TEMPER_PLUGIN_ABI. It comes first in every version.
  size_t struct_size;
  size_t implementation_count;
  const TemperImplementation* const* implementations;
  const char* failure;  // Why it can't be used at all.
} TemperPlugin;

// What it gives must last for as long as the library is loaded.
__attribute__((visibility("default"))) const TemperPlugin* temper_plugin(void);

#ifdef __cplusplus
}
#endif

#if defined(__cplusplus) && __cplusplus >= 201703L && defined(__cpp_exceptions)

#include <atomic>
#include <cstdio>
#include <exception>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

// Any function given to these may throw, and temper then reports the exception's text.
namespace temper::plugin {

class Call;

struct Knob {
  std::string name;
  std::vector<int64_t> values;
  int64_t default_value = 0;
  std::string help{};
};

struct Rule {
  std::string text;
  std::function<bool(const Call&)> holds;
};

struct Plan {
  std::function<void(const Call&)> run;
  int64_t workspace_bytes = 0;
};

// See TemperImplementation.
struct Implementation {
  std::string name;
  std::string op;
  std::string summary{};
  int32_t version = 1;
  int32_t plevel = 10;
  DLDeviceType device = kDLCPU;
  bool is_parallel = false;
  std::vector<std::string> attributes{};
  std::vector<Knob> knobs{};
  std::vector<Rule> rules{};
  std::function<std::string(const Call&)> condition{};  // Gives "" if it applies.
  std::function<std::map<std::string, int64_t>(const Call&)> defaults{};
  std::function<Plan(const Call&)> prepare;
};

namespace detail {

inline const char* kept(const char* text) noexcept {
  thread_local char copy[512];
  (void)std::snprintf(copy, sizeof copy, "%s", text);
  return copy;
}

template <class Body>
const char* failure_of(const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (const std::exception& error) {
    return kept(error.what());
  } catch (...) {
    return "it threw something that is not a std::exception";
  }
}

inline std::string_view name_of(const Knob& knob) { return knob.name; }
inline std::string_view name_of(const std::string& attribute) { return attribute; }

template <class Item>
size_t place_of(std::string_view name, const std::vector<Item>& declared) {
  for (size_t i = 0; i < declared.size(); ++i) {
    if (name_of(declared[i]) == name) return i;
  }
  throw std::invalid_argument("'" + std::string(name) + "' is used, but was not declared");
}

}  // namespace detail

// See TemperCall.
class Call {
 public:
  explicit Call(const TemperCall* call) : call_(call) {}

  const Implementation& implementation() const { return *static_cast<const Implementation*>(call_->user); }
  std::string_view target() const { return call_->target; }
  std::string_view arch() const { return call_->arch; }
  int64_t threads() const { return call_->threads; }
  void* workspace() const { return call_->workspace; }
  void* stream() const { return call_->stream; }

  size_t input_count() const { return call_->input_count; }
  const DLTensor& input(size_t index) const {
    if (index >= input_count()) throw std::out_of_range("there is no input " + std::to_string(index));
    return call_->inputs[index];
  }
  size_t output_count() const { return call_->output_count; }
  const DLTensor& output(size_t index = 0) const {
    if (index >= output_count()) throw std::out_of_range("there is no output " + std::to_string(index));
    return call_->outputs[index];
  }

  // Whether the inputs and the first output all have that dtype.
  bool is_all(DLDataTypeCode code, int bits) const {
    for (size_t i = 0; i <= input_count(); ++i) {
      const DLDataType dtype = (i < input_count() ? input(i) : output()).dtype;
      if (dtype.code != code || dtype.bits != bits) return false;
    }
    return true;
  }

  const TemperAttribute& attribute(std::string_view name) const {
    return call_->attributes[detail::place_of(name, implementation().attributes)];
  }

  int64_t knob(std::string_view name) const {
    if (call_->knobs == nullptr) throw std::logic_error("a condition can't depend on a knob");
    return call_->knobs[detail::place_of(name, implementation().knobs)];
  }

  // `fill` is given a T* to `count` elements.
  template <class T, class Fill>
  const T* pack(size_t index, const std::string& layout, int64_t count, Fill fill) const {
    const auto fill_memory = [](void* context, void* memory) noexcept {
      return detail::failure_of([&] { (*static_cast<Fill*>(context))(static_cast<T*>(memory)); });
    };
    const void* packed = call_->pack(call_, index, layout.c_str(), count * static_cast<int64_t>(sizeof(T)),
                                     fill_memory, &fill);
    if (packed == nullptr) throw std::runtime_error("only constant weights can be packed, in prepare");
    return static_cast<const T*>(packed);
  }

  // Calls task(begin, end, slot). If tasks throw, so does this.
  template <class Task>
  void parallel_for(int64_t count, const Task& task) const {
    struct Loop {
      const Task& body;
      std::atomic<bool> has_failed{false};
      std::exception_ptr failure{};
    } loop{task};
    const auto run_task = [](void* context, int64_t begin, int64_t end, int64_t slot) noexcept {
      Loop& shared = *static_cast<Loop*>(context);
      try {
        shared.body(begin, end, slot);
      } catch (...) {
        if (!shared.has_failed.exchange(true)) shared.failure = std::current_exception();
      }
    };
    call_->parallel_for(call_, count, run_task, &loop);
    if (loop.failure) std::rethrow_exception(loop.failure);
  }

 private:
  const TemperCall* call_;
};

template <class T>
T* data(const DLTensor& tensor) {
  return static_cast<T*>(tensor.data);
}

inline int64_t elements(const DLTensor& tensor) {
  int64_t count = 1;
  for (int axis = 0; axis < tensor.ndim; ++axis) count *= tensor.shape[axis];
  return count;
}

namespace detail {

inline int holds(const TemperCall* raw, size_t rule) noexcept {
  const Call call(raw);
  bool result = false;
  failure_of([&] { result = call.implementation().rules[rule].holds(call); });
  return result ? 1 : 0;
}

inline const char* condition(const TemperCall* raw) noexcept {
  const Call call(raw);
  std::string reason;
  if (const char* failure = failure_of([&] { reason = call.implementation().condition(call); }))
    return failure;
  return reason.empty() ? nullptr : kept(reason.c_str());
}

inline const char* defaults(const TemperCall* raw, int64_t* knobs) noexcept {
  const Call call(raw);
  return failure_of([&] {
    for (const auto& [name, value] : call.implementation().defaults(call))
      knobs[place_of(name, call.implementation().knobs)] = value;
  });
}

inline const char* prepare(const TemperCall* raw, void** plan, int64_t* workspace_bytes) noexcept {
  const Call call(raw);
  return failure_of([&] {
    auto made = std::make_unique<Plan>(call.implementation().prepare(call));
    *workspace_bytes = made->workspace_bytes;
    *plan = made.release();
  });
}

inline const char* run(const TemperCall* raw, void* plan) noexcept {
  return failure_of([&] { static_cast<const Plan*>(plan)->run(Call(raw)); });
}

inline void release(void* plan) noexcept { delete static_cast<Plan*>(plan); }

// The structs, and all that they point to.
class Exported {
 public:
  explicit Exported(std::vector<Implementation> (*make)()) noexcept {
    const char* failure = failure_of([&] {
      implementations_ = make();
      for (Implementation& implementation : implementations_) pointers_.push_back(describe(implementation));
    });
    plugin_ = {TEMPER_PLUGIN_ABI, sizeof(TemperPlugin), pointers_.size(), pointers_.data(), failure};
  }
  Exported(const Exported&) = delete;
  Exported& operator=(const Exported&) = delete;

  const TemperPlugin* plugin() const { return &plugin_; }

 private:
  struct Description {
    std::vector<const char*> attributes;
    std::vector<TemperKnob> knobs;
    std::vector<const char*> rules;
    TemperImplementation whole;
  };

  const TemperImplementation* describe(Implementation& given) {
    if (!given.prepare) throw std::invalid_argument(given.name + " has no prepare");
    auto& [attributes, knobs, rules, whole] = descriptions_.emplace_back();
    for (const std::string& name : given.attributes) attributes.push_back(name.c_str());
    for (const auto& [name, values, default_value, help] : given.knobs)
      knobs.push_back({name.c_str(), help.c_str(), values.size(), values.data(), default_value});
    for (const Rule& rule : given.rules) rules.push_back(rule.text.c_str());
    whole = {sizeof(TemperImplementation),
             given.name.c_str(),
             given.op.c_str(),
             given.summary.c_str(),
             given.version,
             given.plevel,
             given.device,
             given.is_parallel ? 1 : 0,
             attributes.size(),
             attributes.data(),
             knobs.size(),
             knobs.data(),
             rules.size(),
             rules.data(),
             holds,
             given.condition ? condition : nullptr,
             given.defaults ? defaults : nullptr,
             prepare,
             run,
             release,
             &given};
    return &descriptions_.back().whole;
  }

  std::vector<Implementation> implementations_;
  std::list<Description> descriptions_;
  std::vector<const TemperImplementation*> pointers_;
  TemperPlugin plugin_{};
};

}  // namespace detail
}  // namespace temper::plugin

// Defines `temper_plugin`, given one temper::plugin::Implementation or more.
#define TEMPER_PLUGIN(...)                                                          \
  const TemperPlugin* temper_plugin() {                                             \
    static const ::temper::plugin::detail::Exported exported(                       \
        [] { return std::vector<::temper::plugin::Implementation>{__VA_ARGS__}; }); \
    return exported.plugin();                                                       \
  }

#endif  // C++17
#endif  // TEMPER_PLUGIN_H
