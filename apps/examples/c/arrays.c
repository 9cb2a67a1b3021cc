// A job with a param, from one array to another.
#include <flowrun/flowrun.h>
#include <stdio.h>

int main(void) {
  float x[] = {1, 2, 3, 4};
  float y[4];
  const int64_t shape[] = {4};
  const flowrun_array in = {.data = x, .dtype = "float32", .rank = 1, .shape = shape};
  const flowrun_array out = {.data = y, .dtype = "float32", .rank = 1, .shape = shape};
  const char* text =
      "params: {gain: 1}\n"
      "nodes: [{op: read, name: x}, {op: expr, expr: gain * x}, {op: write, name: y}]";

  flowrun_engine* engine = NULL;
  flowrun_job* job = NULL;
  const int failed = flowrun_engine_new(0, 0, NULL, NULL, &engine) ||
                     flowrun_job_parse(text, NULL, &job) || flowrun_set_param(job, "gain", "10") ||
                     flowrun_read_from(job, "x", &in) || flowrun_write_to(job, "y", &out) ||
                     flowrun_run(engine, job);
  if (failed) fprintf(stderr, "%s\n", flowrun_error());
  for (int i = 0; i < 4 && !failed; ++i) printf("%g\n", y[i]);  // 10 20 30 40

  flowrun_job_free(job);
  flowrun_engine_free(engine);
  return failed;
}
