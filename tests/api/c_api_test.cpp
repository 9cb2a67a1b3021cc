// What the Python package, whose tests cover the rest of the C API, doesn't call.
#include <flowrun/flowrun.h>
#include <flowrun/function.h>
#include <gtest/gtest.h>

#include <cstring>
#include <vector>

namespace {

class CApi : public testing::Test {
 protected:
  CApi() {
    flowrun_engine_new(0, 0, nullptr, nullptr, &engine_);
    flowrun_job_parse(
        "nodes: [{op: read, name: x, dtype: uint8}, {op: reduce, by: sum}, {op: write, name: y}]",
        nullptr, &job_);
    flowrun_set_runtime(job_, "device", "cpu");
  }
  ~CApi() override {
    flowrun_job_free(job_);
    flowrun_engine_free(engine_);
  }

  static int64_t fill_with_sevens(void* context, void* to, size_t) {
    std::memset(to, 7, 100);
    return (*static_cast<int*>(context))-- > 0 ? 100 : 0;
  }

  flowrun_engine* engine_ = nullptr;
  flowrun_job* job_ = nullptr;
};

TEST_F(CApi, Callbacks) {
  int blocks = 3;
  int64_t sum = 0;
  flowrun_read_callback(job_, "x", fill_with_sevens, &blocks);
  flowrun_write_callback(
      job_, "y",
      [](void* to, const flowrun_array* frames) {
        std::memcpy(to, frames->data, sizeof sum);
        return frames->rank == 0 ? 0 : -1;
      },
      &sum);
  ASSERT_EQ(flowrun_run(engine_, job_), FLOWRUN_OK) << flowrun_error();
  EXPECT_EQ(sum, 2100);
}

TEST_F(CApi, FailingCallbackFailsTheJob) {
  flowrun_read_callback(job_, "x", [](void*, void*, size_t) { return int64_t{-5}; }, nullptr);
  flowrun_collect(job_, "y");
  EXPECT_EQ(flowrun_run(engine_, job_), FLOWRUN_FAILED);
  EXPECT_STREQ(flowrun_error(), "the callback for 'x' failed with -5");
}

TEST_F(CApi, NullPointersAndUnknownNamesAreBadInput) {
  flowrun_array array{};
  EXPECT_EQ(flowrun_run(nullptr, job_), FLOWRUN_BAD_INPUT);
  EXPECT_EQ(flowrun_inlet(nullptr, "x"), FLOWRUN_BAD_INPUT);
  EXPECT_EQ(flowrun_read_from(job_, "x", nullptr), FLOWRUN_BAD_INPUT);
  EXPECT_EQ(flowrun_read_from(job_, "x", &array), FLOWRUN_BAD_INPUT);
  EXPECT_EQ(flowrun_pull(job_, "y", 0, &array), FLOWRUN_BAD_INPUT);
  EXPECT_EQ(flowrun_result(job_, "y", &array), FLOWRUN_BAD_INPUT);
}

TEST_F(CApi, ADefinedOpCallsFunctionsOfBatches) {
  const auto find = [](void*, flowrun_function* function) {
    if (std::strcmp(function->name, "first") == 0) return FLOWRUN_OK;
    return flowrun_fail(FLOWRUN_BAD_INPUT, "it is unknown");
  };
  const auto call = [](void*, void*, const flowrun_call* batch) {
    const std::vector<int64_t> firsts(batch->frames, batch->first);
    flowrun_array result{};
    result.data = const_cast<int64_t*>(firsts.data());
    result.dtype = "int64";
    result.rank = 1;
    result.shape = &batch->frames;
    return flowrun_give(batch, &result);
  };
  const flowrun_interpreter interpreter{nullptr, find, call, nullptr};
  flowrun_job_free(job_);
  flowrun_job_parse(
      "params: {f: first}\nnodes: [{op: generate, frames: 5, expr: i}, "
      "{op: mine, function: $f, batch: 2}, {op: write, name: y}]",
      nullptr, &job_);
  EXPECT_EQ(flowrun_define(job_, "fft", &interpreter), FLOWRUN_BAD_INPUT);
  ASSERT_EQ(flowrun_define(job_, "mine", &interpreter), FLOWRUN_OK);
  flowrun_collect(job_, "y");
  ASSERT_EQ(flowrun_run(engine_, job_), FLOWRUN_OK) << flowrun_error();
  flowrun_array y{};
  flowrun_result(job_, "y", &y);
  const auto* values = static_cast<const int64_t*>(y.data);
  EXPECT_EQ(std::vector(values, values + y.shape[0]), (std::vector<int64_t>{0, 0, 2, 2, 4}));
  flowrun_array_free(&y);

  flowrun_set_param(job_, "f", "last");
  EXPECT_EQ(flowrun_run(engine_, job_), FLOWRUN_BAD_INPUT);
  EXPECT_NE(std::strstr(flowrun_error(), "function: it is unknown"), nullptr);
}

}  // namespace
