// One exported layer, in a program that needs nothing of temper's installed and allocates nothing.
#include <layer/layer.h>
#include <stdio.h>

static float x[LAYER_X_ELEMENTS], w[LAYER_W_ELEMENTS], bias[LAYER_BIAS_ELEMENTS], y[LAYER_Y_ELEMENTS];
static char packed[LAYER_W_PACKED_BYTES] __attribute__((aligned(64)));
static char workspace[LAYER_WORKSPACE_BYTES] __attribute__((aligned(LAYER_WORKSPACE_ALIGNMENT)));

int main(void) {
  for (int i = 0; i < LAYER_X_ELEMENTS; ++i) x[i] = 0.5F;
  for (int i = 0; i < LAYER_W_ELEMENTS; ++i) w[i] = 1.0F / 256;
  for (int i = 0; i < LAYER_BIAS_ELEMENTS; ++i) bias[i] = 0.5F;
  if (layer_pack_w(w, packed) != LAYER_OK) return 1;

  const layer_inputs inputs = {.x = x, .w = packed, .bias = bias};
  const layer_outputs outputs = {.y = y};
  if (layer_run(&inputs, &outputs, workspace) != LAYER_OK) return 1;
  printf("%g\n", y[LAYER_Y_ELEMENTS - 1]);
  return 0;
}
