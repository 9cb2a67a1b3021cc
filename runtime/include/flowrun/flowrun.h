// flowrun inside a C program. Each function does what its namesake in <flowrun/flowrun.hpp> does.
// Strings and shapes are copied. See docs/embedding.md.
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef enum flowrun_status {
  FLOWRUN_OK = 0,
  FLOWRUN_FAILED = 1,
  FLOWRUN_BAD_INPUT = 2,  // bad usage, job or input
  FLOWRUN_IO_FAILED = 3,
  FLOWRUN_DEVICE_FAILED = 4,
  FLOWRUN_CANCELLED = 5,
  FLOWRUN_ENDED = 6,      // no error: the job takes or gives no more blocks
  FLOWRUN_TIMEOUT = 7,    // no error: there is no block yet
  FLOWRUN_NOT_SMALL = 8,  // no error: the job wasn't run
} flowrun_status;

typedef enum flowrun_log_level {
  FLOWRUN_LOG_DEBUG = 1,
  FLOWRUN_LOG_INFO = 2,
  FLOWRUN_LOG_WARN = 3,
  FLOWRUN_LOG_ERROR = 4,
  FLOWRUN_LOG_OFF = 6,
} flowrun_log_level;

typedef struct flowrun_engine flowrun_engine;
typedef struct flowrun_job flowrun_job;

typedef struct flowrun_array {
  void* data;
  const char* dtype;
  int rank;
  const int64_t* shape;
  const int64_t* strides;  // in elements, or NULL
  int on_device;
  int read_only;
  // Set in the arrays that flowrun gives.
  const char* fields;  // a record's names, parted by commas; otherwise empty
  void* owner;
} flowrun_array;

// A part of a job as data. With no `text` it is a list or a map, or else nothing.
typedef struct flowrun_setting {
  const char* key;   // if it is an entry of a map
  const char* text;  // numbers and truth values are written as in YAML
  char brackets;     // '[' for a list, '{' for a map
  size_t count;
  const struct flowrun_setting* entries;
} flowrun_setting;

typedef struct flowrun_node_type {
  const char* op;
  const char* name;
  const char* dtype;
  int rank;
  const int64_t* shape;
} flowrun_node_type;

typedef struct flowrun_job_plan {
  size_t node_count;
  const flowrun_node_type* nodes;
  int passes;
  int64_t device_bytes;
  int64_t host_bytes;
  const char* text;
} flowrun_job_plan;

const char* flowrun_version(void);
// The message of this thread's last failure. It lasts until its next one.
const char* flowrun_error(void);

// Reads a size as a job does, such as "1GiB".
flowrun_status flowrun_parse_size(const char* text, int64_t* bytes);

// A cap of 0 is none. `log` may be NULL.
flowrun_status flowrun_engine_new(int64_t device_memory, int64_t host_memory,
                                  void (*log)(void* context, const char* text), void* context,
                                  flowrun_engine** engine);
void flowrun_engine_free(flowrun_engine* engine);

flowrun_status flowrun_job_load(const char* file, flowrun_job** job);
flowrun_status flowrun_job_parse(const char* yaml, const char* folder, flowrun_job** job);
flowrun_status flowrun_job_build(const flowrun_setting* whole, flowrun_job** job);
flowrun_status flowrun_job_copy(flowrun_job* original, flowrun_job** job);
// No other call on the job may be in progress.
void flowrun_job_free(flowrun_job* job);

flowrun_status flowrun_set_param(flowrun_job* job, const char* name, const char* value);
flowrun_status flowrun_set_runtime(flowrun_job* job, const char* key, const char* value);

flowrun_status flowrun_read_from(flowrun_job* job, const char* name, const flowrun_array* array);
flowrun_status flowrun_write_to(flowrun_job* job, const char* name, const flowrun_array* array);
flowrun_status flowrun_collect(flowrun_job* job, const char* name);
flowrun_status flowrun_inlet(flowrun_job* job, const char* name);
// Only the dtype and shape of `like` are used.
flowrun_status flowrun_inlet_like(flowrun_job* job, const char* name, const flowrun_array* like);
flowrun_status flowrun_outlet(flowrun_job* job, const char* name);

// A callback fails the job by returning a negative number.
flowrun_status flowrun_read_callback(flowrun_job* job, const char* name,
                                     int64_t (*fill)(void* context, void* to, size_t room),
                                     void* context);
flowrun_status flowrun_write_callback(flowrun_job* job, const char* name,
                                      int (*take)(void* context, const flowrun_array* frames),
                                      void* context);
// Only the dtype and shape of `like` are used. `chunks`, and the output's `like`, may be NULL.
flowrun_status flowrun_read_slices(
    flowrun_job* job, const char* name, const flowrun_array* like, const int64_t* chunks,
    int (*load)(void* context, const int64_t* origin, const flowrun_array* to), void* context);
flowrun_status flowrun_write_slices(flowrun_job* job, const char* name, const flowrun_array* like,
                                    int (*take)(void* context, const flowrun_array* frames),
                                    void* context);
// `fraction` is negative while it is unknown.
flowrun_status flowrun_on_progress(flowrun_job* job,
                                   void (*show)(void* context, double seconds, int64_t bytes,
                                                double fraction),
                                   void* context);
flowrun_status flowrun_on_log(flowrun_job* job, flowrun_log_level least,
                              void (*take)(void* context, flowrun_log_level level,
                                           const char* text),
                              void* context);

flowrun_status flowrun_run(flowrun_engine* engine, flowrun_job* job);
flowrun_status flowrun_run_if_small(flowrun_engine* engine, flowrun_job* job);
// What the plan points to lasts until the job's next plan or its end.
flowrun_status flowrun_plan(flowrun_engine* engine, flowrun_job* job, flowrun_job_plan* plan);

// For other threads, while the job runs. A negative `seconds` waits for ever.
flowrun_status flowrun_push(flowrun_job* job, const char* name, const flowrun_array* block);
flowrun_status flowrun_close(flowrun_job* job, const char* name);
flowrun_status flowrun_pull(flowrun_job* job, const char* name, double seconds,
                            flowrun_array* frames);
void flowrun_cancel(flowrun_job* job);

// After a run. The report is JSON, and lasts until the job's next run or its end.
const char* flowrun_report(const flowrun_job* job);
flowrun_status flowrun_result(flowrun_job* job, const char* name, flowrun_array* array);

// Of a record that flowrun gave; NULL past its last field. If the array's dtype is uint8, its last
// axis is the bytes of a structure of these fields, without gaps.
const char* flowrun_field_name(const flowrun_array* array, size_t k);
const char* flowrun_field_dtype(const flowrun_array* array, size_t k);

// For what flowrun_pull and flowrun_result gave, which outlives the job until then.
void flowrun_array_free(flowrun_array* array);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
