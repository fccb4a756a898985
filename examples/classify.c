/* Names the digit in a file of 28 by 28 floats: classify_c digits.onnx seven.bin */

#include <infer/infer.h>
#include <stdio.h>
#include <stdlib.h>

static void check(infer_status status) {
  if (status == INFER_OK) return;
  fprintf(stderr, "error: %s\n", infer_last_error());
  exit((int)status);
}

int main(int count, char** arguments) {
  float pixels[28 * 28];
  FILE* file = count == 3 ? fopen(arguments[2], "rb") : NULL;
  if (file == NULL || fread(pixels, sizeof pixels, 1, file) != 1) {
    fprintf(stderr, "usage: %s MODEL PIXELS\n", arguments[0]);
    return 2;
  }
  fclose(file);

  infer_model* model = NULL;
  infer_engine* engine = NULL;
  check(infer_model_open(arguments[1], &model));
  check(infer_engine_create(model, NULL, &engine));

  int64_t shape[] = {1, 1, 28, 28};
  const DLTensor input = {.data = pixels, .device = {kDLCPU, 0}, .ndim = 4, .dtype = {kDLFloat, 32, 1}, .shape = shape};
  infer_result* result = NULL;
  check(infer_engine_run(engine, NULL, &input, 1, &result));

  const float* scores = infer_result_tensor(result, 0)->data;
  int best = 0;
  for (int digit = 1; digit < 10; ++digit) best = scores[digit] > scores[best] ? digit : best;
  printf("%d\n", best);

  infer_result_free(result);
  infer_engine_free(engine);
  infer_model_free(model);
  return 0;
}
