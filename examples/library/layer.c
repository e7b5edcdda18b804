// layer.cpp in C, for any number of rows up to 64.
//
//   cc layer.c $(pkg-config --cflags --libs temper)
#include <stdio.h>
#include <stdlib.h>
#include <temper/c_api.h>

static void check(TemperStatus status) {
  if (status == TEMPER_OK) return;
  (void)fprintf(stderr, "%s\n", temper_last_error());
  exit(1);
}

static DLTensor filled(int axes, int64_t* shape, float value) {
  const size_t count = axes == 1 ? shape[0] : shape[0] * shape[1];
  float* data = malloc(count * sizeof(float));
  for (size_t i = 0; data != NULL && i < count; ++i) data[i] = value;
  return (DLTensor){
      .data = data, .device = {kDLCPU, 0}, .ndim = axes, .dtype = {kDLFloat, 32, 1}, .shape = shape};
}

int main(void) {
  const DLTensor x = filled(2, (int64_t[]){8, 768}, 0.5F);
  const DLTensor w = filled(2, (int64_t[]){3072, 768}, 1.0F / 256);
  const DLTensor bias = filled(1, (int64_t[]){3072}, 0.5F);
  const DLTensor y = filled(2, (int64_t[]){8, 3072}, 0);
  const TemperValue weights[] = {{.kind = TEMPER_TENSOR, .key = "w", .tensor = &w},
                                 {.kind = TEMPER_TENSOR, .key = "bias", .tensor = &bias}};
  const TemperValue items[] = {{.kind = TEMPER_MAP, .key = "weights", .count = 2, .items = weights}};
  const TemperValue options = {.kind = TEMPER_MAP, .count = 1, .items = items};

  TemperTable* table = NULL;
  TemperPlan* plan = NULL;
  check(temper_table_load("temper-table.json", &table));
  check(temper_plan_create(table, "dense {1..64}x768 3072x768 3072 then gelu", &options, &plan));
  temper_table_free(table);
  free(w.data);
  free(bias.data);

  check(temper_plan_call(plan, &x, 1, &y, 1, NULL, 0, NULL));
  printf("%g\n", ((const float*)y.data)[8 * 3072 - 1]);
  temper_plan_free(plan);
  free(x.data);
  free(y.data);
  return 0;
}
