// What the Python package, whose tests cover the rest of the C API, doesn't call.
#include <flowrun/flowrun.h>
#include <gtest/gtest.h>

#include <cstring>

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

}  // namespace
