#pragma once

#include <gtest/gtest.h>

#include <flowrun/flowrun.hpp>

#include "tests/device/test_device.hpp"

namespace flowrun::test {

using Floats = std::vector<float>;

inline Floats ramp(size_t count, float step = 1) {
  Floats values(count);
  for (size_t k = 0; k < count; ++k) values[k] = static_cast<float>(k) * step;
  return values;
}

// Runs each test on "cpu", "test" and "cuda".
class Api : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    std::string absence;
    if (GetParam() == "cuda" && cuda_platform().count(absence) == 0) GTEST_SKIP() << absence;
  }

  static const Platform& platform() {
    return GetParam() == "cuda" ? cuda_platform() : test_platform();
  }
  static Engine engine(EngineOptions options = {}) { return {std::move(options), platform()}; }

  // From the read node `x`, through `middle`, to the write node `y`.
  static Job job(const std::string& middle, const std::string& read_keys = "") {
    Job made = Job::parse("nodes: [{op: read, name: x, " + read_keys + "}, " + middle +
                          ", {op: write, name: y}]");
    made.runtime("device", GetParam() == "cpu" ? "cpu" : "cuda").runtime("chunk", "10000");
    return made;
  }

  // A copy in pinned or device memory.
  static Array placed(const Floats& values, Space space) {
    Array array = Array::of(values);
    const std::unique_ptr<Accelerator> gpu = platform().open(0);
    const Memory memory =
        space == Space::device ? gpu->allocate(array.bytes()) : gpu->allocate_pinned(array.bytes());
    platform().copy(memory.get(), static_cast<const u8*>(array.data), array.bytes());
    return {.data = memory.get(),
            .dtype = array.dtype,
            .shape = array.shape,
            .space = space,
            .owner = memory};
  }

  static Floats values_of(const Array& array) {
    Floats values(array.as<float>().size());
    platform().copy(reinterpret_cast<u8*>(values.data()), static_cast<u8*>(array.data),
                    array.bytes());
    return values;
  }

  template <class Expected>
  static void expect_failure(Job& failing, const std::string& phrase, EngineOptions options = {}) {
    try {
      engine(std::move(options)).run(failing);
      ADD_FAILURE() << "it didn't fail with: " << phrase;
    } catch (const Expected& error) {
      EXPECT_NE(std::string{error.what()}.find(phrase), std::string::npos) << error.what();
    }
  }
};

}  // namespace flowrun::test
