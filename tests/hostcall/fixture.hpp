#pragma once

#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <optional>
#include <random>
#include <span>
#include <sstream>
#include <string>
#include <vector>

#include "tests/hostcall/device.hpp"

namespace flowrun::hostcall::test {

inline std::string read_file(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream{path}.rdbuf();
  return text.str();
}

inline std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream{text};
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

template <class Item>
std::vector<Item> sorted(std::vector<Item> items) {
  std::sort(items.begin(), items.end());
  return items;
}

inline std::string random_bytes(std::size_t count, unsigned seed) {
  std::mt19937 random{seed};
  std::string bytes(count, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

/// Runs each test on CPU threads and on the GPU, with the kernels' output going to files.
class Stdio : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    device_ = on_gpu() ? make_cuda_device() : make_cpu_device();
    if (!device_) GTEST_SKIP() << "no GPU";
    folder_ = testing::TempDir() + "hostcall-XXXXXX";
    ASSERT_NE(mkdtemp(folder_.data()), nullptr);
    options_.output = open_for_writing(path("out"));
    options_.error_output = open_for_writing(path("err"));
    options_.on_error = [this](const Error&) { ++callbacks_; };
    options_.max_threads = 4;
  }

  void TearDown() override {
    if (service_) service_->abort();
    if (device_) device_->wait();
    service_.reset();
    for (const int descriptor : descriptors_) close(descriptor);
    if (!folder_.empty()) std::filesystem::remove_all(folder_);
  }

  static bool on_gpu() { return GetParam() == "cuda"; }
  [[nodiscard]] std::string path(const std::string& name) const { return folder_ + "/" + name; }

  int open_for_writing(const std::string& name) {
    return descriptors_.emplace_back(open(name.c_str(), O_WRONLY | O_CREAT, 0600));
  }

  /// Sends standard output into a pipe, and returns the end to read from.
  int output_to_pipe() {
    int ends[2];
    EXPECT_EQ(pipe(ends), 0);
    options_.output = descriptors_.emplace_back(ends[1]);
    return ends[0];
  }

  /// Makes the ring wrap, the mailboxes queue and transfers split.
  void use_small_channel() {
    options_.channel = {.ring_bytes = 1 << 16, .mailboxes = 4, .piece_bytes = 4096};
  }

  void start() { device_->connect(service_.emplace(options_)); }

  void run(const std::string& kernel, int blocks, int threads, const Args& args = {}) {
    if (!service_) start();
    device_->launch(kernel, blocks, threads, args);
    ASSERT_TRUE(device_->wait());
  }

  std::string output() {
    service_->flush();
    return read_file(path("out"));
  }

  /// Finishes the service, which must have failed and said so once.
  Error failure() {
    try {
      service_->finish();
    } catch (const Error& error) {
      EXPECT_EQ(callbacks_, 1);
      return error;
    }
    ADD_FAILURE() << "the service did not fail";
    return {Error::Cause::kSystem, ""};
  }

  template <class Item>
  std::span<Item> allocate(std::size_t count) {
    return {static_cast<Item*>(device_->allocate(count * sizeof(Item))), count};
  }

  template <class Char = char>
  Char* shared(const std::string& text) {
    const auto copy = allocate<Char>(text.size() + 1);
    std::copy(text.begin(), text.end(), copy.begin());
    return copy.data();
  }

  Options options_;
  std::atomic<int> callbacks_ = 0;
  std::unique_ptr<Device> device_;
  std::optional<Service> service_;

 private:
  std::string folder_;
  std::vector<int> descriptors_;
};

}  // namespace flowrun::hostcall::test
