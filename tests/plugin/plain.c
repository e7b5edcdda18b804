// A plugin in C: dense in f32, with no bias. The tests build it in many ways, with -D.
//
// With CUDA or ROCM, it is for a double of a GPU, whose memory the host can reach. It still computes on the
// host, but moves the weights and the result with the vendor's function, which refuses any stream but
// temper's.
#include <signal.h>
#include <string.h>
#include <temper/plugin.h>

#ifndef FAULT
#define FAULT none  // The default of the knob.
#endif
#ifndef FAULTS
#define FAULTS FAULT  // Its values.
#endif
#ifndef REPEATS
#define REPEATS 1  // How often the result is copied to the output.
#endif
#ifndef EDIT
#define EDIT  // Statements that change the structs.
#endif

enum { none, crashes, hangs, is_wrong, overruns, fails };

#if defined(CUDA)
int cuMemcpyAsync(void* to, const void* from, size_t bytes, void* stream);
#define DEVICE kDLCUDA
#define COPY(to, from, bytes, stream) cuMemcpyAsync(to, from, bytes, stream)
#elif defined(ROCM)
int hipMemcpyAsync(void* to, const void* from, size_t bytes, int kind, void* stream);
#define DEVICE kDLROCM
#define COPY(to, from, bytes, stream) hipMemcpyAsync(to, from, bytes, 4 /* hipMemcpyDefault */, stream)
#else
#define DEVICE kDLCPU
#define COPY(to, from, bytes, stream) (memcpy(to, from, bytes) == NULL)
#endif

static int64_t bytes_of(const DLTensor* matrix) { return matrix->shape[0] * matrix->shape[1] * 4; }

static const char* condition(const TemperCall* call) {
  if (call->inputs[0].device.device_type != DEVICE) return "is given another device's tensors";
  if (call->input_count > 2) return "takes no bias";
  for (size_t i = 0; i < call->input_count; ++i) {
    if (call->inputs[i].dtype.code != kDLFloat || call->inputs[i].dtype.bits != 32) return "needs f32";
  }
  return NULL;
}

static const char* copy_weights(void* context, void* memory) {
  const TemperCall* call = context;
  return COPY(memory, call->inputs[1].data, bytes_of(&call->inputs[1]), call->stream) ? "no copy" : NULL;
}

static const char* prepare(const TemperCall* call, void** plan, int64_t* workspace_bytes) {
  *plan = (void*)call->pack(call, 1, "as given", bytes_of(&call->inputs[1]), copy_weights, (void*)call);
  *workspace_bytes = bytes_of(call->outputs);
  return *plan == NULL ? "no weights" : NULL;
}

static void multiply(const TemperCall* call, const float* w, float* y) {
  const DLTensor* x = &call->inputs[0];
  const int64_t n = call->outputs[0].shape[1];
  const int64_t k = x->shape[1];
  for (int64_t i = 0; i < x->shape[0] * n; ++i) {
    double sum = 0;
    for (int64_t depth = 0; depth < k; ++depth)
      sum += (double)((const float*)x->data)[i / n * x->strides[0] + depth] * w[i % n * k + depth];
    y[i] = (float)(sum * call->attributes[0].reals[0]);
  }
}

static const char* run(const TemperCall* call, void* plan) {
  const volatile int64_t fault = call->knobs[0];
  if (fault == crashes) raise(SIGSEGV);
  while (fault == hangs) {
  }
  if (fault == fails) return "planted failure";
  float* y = call->workspace;
  multiply(call, plan, y);
  if (fault == is_wrong) y[0] += 1;
  if (fault == overruns) y[bytes_of(call->outputs) / 4] = 0;
  for (int i = 0; i < REPEATS; ++i) {
    if (COPY(call->outputs[0].data, y, bytes_of(call->outputs), call->stream)) return "no copy";
  }
  return NULL;
}

const TemperPlugin* temper_plugin(void) {
  static const int64_t faults[] = {FAULTS};
  static TemperKnob knob = {"fault", "what goes wrong", sizeof faults / sizeof *faults, faults, FAULT};
  static const char* attributes[] = {"alpha", "x_strides"};
  // As a later header might have it.
  static struct {
    TemperImplementation known;
    int64_t later;
  } grown = {.known = {.struct_size = sizeof(TemperImplementation),
                       .name = "plain",
                       .op = "dense",
                       .version = 1,
                       .plevel = 30,
                       .device = DEVICE,
                       .attribute_count = 2,
                       .attributes = attributes,
                       .knob_count = 1,
                       .knobs = &knob,
                       .condition = condition,
                       .prepare = prepare,
                       .run = run}};
  static const TemperImplementation* const all[] = {&grown.known};
  static TemperPlugin plugin = {TEMPER_PLUGIN_ABI, sizeof(TemperPlugin), 1, all, NULL};
  EDIT;
  return &plugin;
}
