// Wraps a function that takes host pointers.
#include <flowrun/plugin.h>

static void legacy_scale(const float* x, float* y, long n, float gain) {
  for (long i = 0; i < n; ++i) y[i] = gain * x[i];
}

static const char* shape(const flowrun_node* node, flowrun_shape* same) {
  (void)same;
  return strcmp(node->in[0].dtype, "float32") == 0 ? NULL : "scale takes float32";
}

static const char* run(const flowrun_chunk* chunk) {
  legacy_scale(chunk->in[0], chunk->out, chunk->elements, flowrun_number(chunk->node, "gain", 1));
  return NULL;
}

FLOWRUN_PLUGIN(scale) = {.version = FLOWRUN_PLUGIN_VERSION, .shape = shape, .run = run};
