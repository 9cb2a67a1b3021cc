// <flowrun/function.hpp> for C: functions of whole arrays, which a program finds by name.
#pragma once

#include <flowrun/flowrun.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct flowrun_function {
  const char* name;
  const char* folder;
  const char* arrays;
  const char* params;
  const char* node;
  // For `find` to set. The files are copied when it returns.
  void* handle;
  size_t file_count;
  const char* const* files;
} flowrun_function;

typedef struct flowrun_call {
  size_t inputs;
  const flowrun_array* in;
  int64_t first;
  int64_t frames;
  int gpu;
  void* stream;
  void* own;  // flowrun's
} flowrun_call;

// `find` and `call` fail by returning what `flowrun_fail` or another failed call gave them.
typedef struct flowrun_interpreter {
  void* context;
  flowrun_status (*find)(void* context, flowrun_function* function);
  flowrun_status (*call)(void* context, void* handle, const flowrun_call* call);
  // Called on each thread that made calls, as it ends. It may be NULL.
  void (*leave)(void);  // NOLINT(modernize-redundant-void-arg): this is C
} flowrun_interpreter;

flowrun_status flowrun_define(flowrun_job* job, const char* op,
                              const flowrun_interpreter* interpreter);
flowrun_status flowrun_has_op(flowrun_job* job, const char* op, int* has);
// The `flowrun` command, with such an op. It returns the exit status.
int flowrun_main(int argc, char** argv, const char* op, const flowrun_interpreter* interpreter);

flowrun_status flowrun_give(const flowrun_call* call, const flowrun_array* result);
flowrun_status flowrun_await(const flowrun_call* call);
// An input that isn't read-only then keeps its values until `flowrun_array_free(kept)`.
flowrun_status flowrun_keep(const flowrun_array* input, flowrun_array* kept);
// Sets this thread's `flowrun_error`, and returns the status.
flowrun_status flowrun_fail(flowrun_status status, const char* message);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
