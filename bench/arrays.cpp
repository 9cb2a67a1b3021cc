// Runs jobs through each compiled API, on the arrays that the suite also gives the Python package.
#include <flowrun/flowrun.h>

#include <chrono>
#include <flowrun/flowrun.hpp>

namespace {
std::string answer;
}

#pragma GCC visibility push(default)

// The seconds from a job's text and any array `x` to a new array `y`; negative if it fails.
extern "C" double seconds_in_cpp(const char* text, void* x, const char* dtype, const int64_t* shape,
                                 int rank) try {
  static flowrun::Engine& engine = *new flowrun::Engine;  // it would outlive the driver
  const auto start = std::chrono::steady_clock::now();
  flowrun::Job job = flowrun::Job::parse(text);
  if (x != nullptr) job.read_from("x", {x, dtype, {shape, shape + rank}});
  engine.run(job.collect("y"));
  return std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count();
} catch (const flowrun::Error&) {
  return -1;
}

// These two go from the floats `x` to `y`, or to nowhere. They return the report, or else an error.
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
