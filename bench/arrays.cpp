// Runs a job from the floats `x` to `y`, or to nowhere, through each compiled API. suite/arrays.py
// lends the same arrays that it gives the Python package. Both return the report, or else an error.
#include <flowrun/flowrun.h>

#include <flowrun/flowrun.hpp>

namespace {
std::string answer;
}

#pragma GCC visibility push(default)

extern "C" const char* through_cpp(const char* text, float* x, float* y, int64_t count) try {
  flowrun::Job job = flowrun::Job::parse(text);
  job.read_from("x", {x, "float32", {count}});
  if (y != nullptr) job.write_to("y", {y, "float32", {count}});
  return (answer = flowrun::Engine{}.run(job).json()).c_str();
} catch (const flowrun::Error& error) {
  return (answer = error.what()).c_str();
}

extern "C" const char* through_c(const char* text, float* x, float* y, int64_t count) {
  const flowrun_array in{x, "float32", 1, &count, nullptr, 0, 0, nullptr, nullptr};
  const flowrun_array out{y, "float32", 1, &count, nullptr, 0, 0, nullptr, nullptr};
  flowrun_engine* engine = nullptr;
  flowrun_job* job = nullptr;
  const bool failed = flowrun_engine_new(0, 0, nullptr, nullptr, &engine) ||
                      flowrun_job_parse(text, nullptr, &job) || flowrun_read_from(job, "x", &in) ||
                      (y != nullptr && flowrun_write_to(job, "y", &out)) ||
                      flowrun_run(engine, job);
  answer = failed ? flowrun_error() : flowrun_report(job);
  flowrun_job_free(job);
  flowrun_engine_free(engine);
  return answer.c_str();
}

#pragma GCC visibility pop
