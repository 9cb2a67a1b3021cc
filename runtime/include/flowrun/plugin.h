// The interface between flowrun and a plugin, for C and C++. A plugin links nothing of flowrun's.
// See docs/plugins.md.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define FLOWRUN_PLUGIN_VERSION 1
#define FLOWRUN_MAX_RANK 8

// A stream's type. `dtype` has NumPy's name, and `frame` leaves out the stream's own axis.
typedef struct flowrun_type {
  const char* dtype;
  int rank;
  int64_t frame[FLOWRUN_MAX_RANK];
} flowrun_type;

typedef struct flowrun_param {
  const char* name;
  const char* text;
  double number;  // NaN if the text is no number; true is 1
} flowrun_param;

// What the job says about a node. It lasts until `close`.
typedef struct flowrun_node {
  int inputs;
  const flowrun_type* in;
  int params;
  const flowrun_param* param;
  int gpu;  // with `memory: device`, the GPU that is current in `open` and `run`
} flowrun_node;

// What a node makes of its inputs. It starts as the first input's type, one for one.
typedef struct flowrun_shape {
  flowrun_type out;
  int64_t frames_per_input;  // with FLOWRUN_VARIABLE, the most
  int64_t halo_before;  // input frames that may be read around a chunk; zeros beyond the stream
  int64_t halo_after;
} flowrun_shape;

typedef struct flowrun_chunk {
  const void* const* in;  // one for each input
  void* out;
  int64_t first;     // the absolute number of the first input frame
  int64_t frames;    // of input
  int64_t elements;  // of output; with FLOWRUN_VARIABLE, the room for them
  // With FLOWRUN_VARIABLE, gets the number of elements made. It lies in the same memory as `out`.
  int64_t* produced;
  void* workspace;
  size_t workspace_bytes;
  void* stream;  // the cudaStream_t to enqueue on; null with `memory: host`
  void* state;   // from `open`
  const flowrun_node* node;
} flowrun_chunk;

// With any of these, each frame is seen exactly once. Otherwise a frame may be computed again.
enum flowrun_flags {
  FLOWRUN_BLOCKING = 1,  // `run` waits or has effects
  FLOWRUN_SERIAL = 2,    // it isn't thread-safe: one call at a time, its work on the GPU included
  FLOWRUN_ORDERED = 4,   // it needs its chunks one at a time and in order
  FLOWRUN_VARIABLE = 8,  // its output's length varies
};

// Only `version` and `run` are required. A function that can fail returns NULL for success, or else
// a message, which flowrun copies at once.
typedef struct flowrun_plugin {
  int version;
  unsigned flags;
  // Checks the inputs and params, and says what comes out. It may be called several times.
  const char* (*shape)(const flowrun_node* node, flowrun_shape* shape);
  // The bytes that `run` needs for up to this many input frames.
  size_t (*workspace)(const flowrun_node* node, int64_t frames);
  const char* (*open)(const flowrun_node* node, void** state);
  const char* (*run)(const flowrun_chunk* chunk);
  void (*close)(void* state);
} flowrun_plugin;

// FLOWRUN_PLUGIN(name) = {.version = FLOWRUN_PLUGIN_VERSION, .run = ...}; `name` is a job's
// `entry`.
#ifdef __cplusplus
#define FLOWRUN_PLUGIN(name) \
  extern "C" __attribute__((visibility("default"))) const flowrun_plugin name
#else
#define FLOWRUN_PLUGIN(name) __attribute__((visibility("default"))) const flowrun_plugin name
#endif

static inline double flowrun_number(const flowrun_node* node, const char* name, double fallback) {
  for (int k = 0; k < node->params; ++k) {
    if (strcmp(node->param[k].name, name) == 0) return node->param[k].number;
  }
  return fallback;
}
