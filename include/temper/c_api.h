// temper's C ABI: load a table, prepare a plan, and call it on DLPack tensors. It is C99.
//
// All of it is in temper::runtime, but for `temper_model_load`, which is in temper::graph. No exception
// leaves a function, and none keeps a pointer that it is given.
#ifndef TEMPER_C_API_H
#define TEMPER_C_API_H

#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t TemperStatus;
#define TEMPER_OK 0
#define TEMPER_BAD_INPUT 1  // An argument or a file must be mended.
#define TEMPER_FAILED 2     // The input was fine, but the work could not be done.
#define TEMPER_OUT_OF_MEMORY 3

// Why this thread's last failed call failed. It is valid until the next one does.
const char* temper_last_error(void);
const char* temper_version(void);

#define TEMPER_INTEGER 1  // A flag is 0 or 1.
#define TEMPER_REAL 2
#define TEMPER_TEXT 3
#define TEMPER_SHAPE 4
#define TEMPER_LIST 5
#define TEMPER_MAP 6
#define TEMPER_TENSOR 7

// Only the fields of its kind are read.
typedef struct TemperValue {
  int32_t kind;
  const char* key;  // As an item of a map.
  int64_t integer;
  double real;
  const char* text;
  size_t count;  // Of a shape's sizes, or of a list's or a map's items.
  const int64_t* sizes;
  const struct TemperValue* items;
  const DLTensor* tensor;
} TemperValue;

typedef struct TemperTable TemperTable;
typedef struct TemperPlan TemperPlan;

// Any number of threads may use a table. Plans don't need it once they are made.
TemperStatus temper_table_load(const char* path, TemperTable** table);
void temper_table_free(TemperTable* table);

// Both choose, pack and compile what calls will need: all of it, unless a model's sizes are open. With no
// table, plevels decide. `options` is a map, or NULL:
//
//   target      text     as the command's --target; by default this processor
//   threads     integer  the most that a call may use; by default the usable CPUs
//   no-extern   flag     leaves out the kernels that call another library
//   cache       text     "warm" or "cold": which of the table's entries to use
//   log-misses  text     a suite file, to which the workloads with no entry of their own are added
//
// `workload` is in the command's notation, where braces make a size dynamic: "softmax {1..512}x768". It also
// takes
//
//   weights     map      tensors by their inputs' names. They are copied, and calls leave them out.
//                        Each input that is weights=const must be among them
//   attributes  map      added to the first op; or a list of maps, one for each op of a chain
TemperStatus temper_plan_create(const TemperTable* table, const char* workload, const TemperValue* options,
                                TemperPlan** plan);

// An ONNX model. It also takes
//
//   dims        map      for a named dimension a size, a list of sizes, or a text such as "1..512"
//   executor    text     "graph", or "graph -link-params"
//   keep-past   flag     a call in place fails, with TEMPER_FAILED, before it would change a past's elements
//
// Its sizes are open if `dims` leaves a dimension out, or has very many combinations. Kernels are then
// prepared by the first call that needs them, so the model's files must not be written to while the plan
// lives.
TemperStatus temper_model_load(const TemperTable* table, const char* path, const TemperValue* options,
                               TemperPlan** plan);
void temper_plan_free(TemperPlan* plan);

// The names of a call's tensors, in order, and then NULL. They live as long as the plan.
const char* const* temper_plan_inputs(const TemperPlan* plan);
const char* const* temper_plan_outputs(const TemperPlan* plan);

// JSON with the types of its tensors, the kernels that it chose, and the memory that it holds.
const char* temper_plan_describe(const TemperPlan* plan);

// Sets each output's device, dtype and shape to what these inputs give. The shapes live as long as the plan.
TemperStatus temper_plan_infer(const TemperPlan* plan, const DLTensor* inputs, size_t input_count,
                               DLTensor* outputs, size_t output_count);

// One workspace serves every declared size. It is in the device's memory, and its contents don't matter. If
// `dims` left a dimension out, that size is 0: ask for the one that some inputs need.
#define TEMPER_WORKSPACE_ALIGNMENT 256
size_t temper_plan_workspace_bytes(const TemperPlan* plan);
TemperStatus temper_plan_workspace_for(const TemperPlan* plan, const DLTensor* inputs, size_t input_count,
                                       size_t* bytes);

// Several threads may call one plan at once, each with its own workspace. Given one, temper's own kernels
// allocate nothing and take no lock; a plan with open sizes does both, to find them. On a CPU it may be NULL,
// and the plan then lends one. On a GPU the work is only queued, in `stream`. A tensor of another shape,
// dtype, device or strides is refused, and so is an output that overlaps.
//
// The description's `caches` pair a past input with its present output. Each may have room along its `axis`:
// the strides of a tensor that is longer there. Caches of one length must have the same room. A present with
// the data and the strides of its past is appended to in place.
//
// A tensor of i4 or u4 is packed as in ONNX: two elements in a byte, the first in its low half. Here and as a
// weight it has either DLPack's type of 4 bits and its own shape, or is those bytes as uint8 in any shape.
TemperStatus temper_plan_call(const TemperPlan* plan, const DLTensor* inputs, size_t input_count,
                              const DLTensor* outputs, size_t output_count, void* workspace,
                              size_t workspace_bytes, void* stream);

// Waits for the calls in `stream`. A GPU finds an index out of range only after its call has returned, so
// this, or else the plan's next call, gives TEMPER_BAD_INPUT for it, once. On a CPU the call itself does, and
// this does nothing.
TemperStatus temper_plan_synchronize(const TemperPlan* plan, void* stream);

// Replaces one of a model's initializers, and packs it again. No call may be running. On a GPU it first waits
// for the work in every stream, as `temper_plan_create` does before it copies weights.
TemperStatus temper_plan_set_weight(TemperPlan* plan, const char* name, const DLTensor* weight);

#ifdef __cplusplus
}
#endif

#endif
