#include <poll.h>

#include <cerrno>
#include <csignal>
#include <thread>

#include "tests/hostcall/fixture.hpp"

namespace flowrun::hostcall::test {
namespace {

std::string divergent_line(int id, int line) {
  const std::string start = std::to_string(id) + " " + std::to_string(line);
  const char* words[] = {"", "a", "some longer text"};
  const int branch = (id * 7 + line) % 3;
  if (branch == 0) return start + " int " + std::to_string(line * 3);
  if (branch == 1) return start + " real " + std::to_string(line) + ".5";
  return start + " text " + words[(id / 3 + line) % 3] + ".";
}

void expect_divergent_lines(const std::string& text, int threads, int count) {
  std::vector<int> seen(threads);
  std::istringstream stream{text};
  for (std::string line; std::getline(stream, line);) {
    const int id = std::stoi(line);
    ASSERT_EQ(line, divergent_line(id, seen.at(id)++));
  }
  for (int id = 0; id < threads; ++id) ASSERT_EQ(seen[id], count - 1 + id % 3) << id;
}

void wait_until_full(int pipe_input) {
  pollfd entry{pipe_input, POLLOUT, 0};
  while (poll(&entry, 1, 0) == 1) std::this_thread::yield();
}

// On the GPU that is ten million lines, from far more blocks than fit at once.
TEST_P(Stdio, DivergentThreadsLoseNoLineAndKeepTheirOrder) {
  const int blocks = on_gpu() ? 8192 : 16;
  run("print_divergent", blocks, 256, {.count = 5});
  expect_divergent_lines(output(), blocks * 256, 5);
}

TEST_P(Stdio, FullRingHoldsThreadsBackInsteadOfDropping) {
  use_small_channel();
  const int reader = output_to_pipe();
  start();
  device_->launch("print_divergent", 20, 100, {.count = 20});
  wait_until_full(options_.output);

  std::string text;
  char buffer[1000];
  for (long lines = 0; lines < 2000 * 20 - 1;) {
    const ssize_t got = read(reader, buffer, sizeof buffer);
    ASSERT_GT(got, 0);
    text.append(buffer, got);
    lines += std::count(buffer, buffer + got, '\n');
  }
  close(reader);
  expect_divergent_lines(text, 2000, 20);
  EXPECT_GT(service_->threads(), 1U);
}

TEST_P(Stdio, FormatsBuiltByEachThreadAreNotMixedUp) {
  run("print_own_format", 1, 64);
  std::vector<std::string> expected;
  for (int id = 0; id < 64; ++id) {
    expected.push_back(static_cast<char>('a' + id % 26) + std::to_string(id));
  }
  EXPECT_EQ(sorted(lines_of(output())), sorted(expected));
}

TEST_P(Stdio, LaunchesPrintInTheirOrder) {
  for (int launch = 1; launch <= 3; ++launch) run("print_count", launch, 1, {.count = launch});
  EXPECT_EQ(output(), "1\n2\n2\n3\n3\n3\n");
}

TEST_P(Stdio, StringsAroundTheGatheringLimitArriveWhole) {
  use_small_channel();
  const std::string text(1050, 'x');
  const auto results = allocate<long long>(64);
  run("print_text", 1, 64, {.data = shared<unsigned char>(text), .results = results.data()});
  std::vector<std::string> expected;
  for (int id = 0; id < 64; ++id) expected.push_back(text.substr(id));
  EXPECT_EQ(sorted(lines_of(output())), sorted(expected));
}

TEST_P(Stdio, LineLongerThanTheRingIsRefused) {
  use_small_channel();
  const std::string fits(options_.channel.ring_bytes - 48, 'x');
  const auto result = allocate<long long>(1);
  run("print_text", 1, 1, {.data = shared<unsigned char>(fits + "x"), .results = result.data()});
  EXPECT_EQ(result[0], EMSGSIZE);
  run("print_count", 1, 1);
  run("print_text", 1, 1, {.data = shared<unsigned char>(fits), .results = result.data()});
  EXPECT_EQ(output(), "0\n" + fits + "\n");
}

TEST_P(Stdio, LineIsSeenWhileItsKernelRuns) {
  const int reader = output_to_pipe();
  start();
  device_->launch("print_then_wait", 1, 1, {});
  char line[16] = {};
  EXPECT_EQ(read(reader, line, sizeof line - 1), 8);
  EXPECT_STREQ(line, "waiting\n");
  close(reader);
}

TEST_P(Stdio, UnconnectedModuleGetsAnError) {
  const auto result = allocate<long long>(1);
  device_->launch("print_until_refused", 1, 1, {.results = result.data()});
  ASSERT_TRUE(device_->wait());
  EXPECT_EQ(result[0], ENOTCONN);
}

TEST_P(Stdio, ClosedPipeEndsTheKernel) {
  const int reader = output_to_pipe();
  const auto results = allocate<long long>(4096);
  start();
  device_->launch("print_until_refused", 32, 128, {.results = results.data()});
  wait_until_full(options_.output);
  close(reader);
  ASSERT_TRUE(device_->wait());
  EXPECT_EQ(failure().code(), EPIPE);
  EXPECT_EQ(std::ranges::count(results, ECANCELED), 4096);
}

TEST_P(Stdio, FullDiskEndsTheKernel) {
  options_.output = open_for_writing("/dev/full");
  run("print_until_refused", 32, 128, {.results = allocate<long long>(4096).data()});
  EXPECT_STREQ(failure().what(),
               "cannot write to the kernels' standard output: No space left on device");
}

TEST_P(Stdio, CtrlCEndsAKernelStuckBehindAPipe) {
  static Service* interrupted = nullptr;
  const int reader = output_to_pipe();
  const auto results = allocate<long long>(4096);
  start();
  interrupted = &*service_;
  const auto previous = std::signal(SIGINT, [](int) { interrupted->abort(); });
  device_->launch("print_until_refused", 32, 128, {.results = results.data()});
  wait_until_full(options_.output);
  std::raise(SIGINT);
  std::signal(SIGINT, previous);
  EXPECT_TRUE(device_->wait());
  EXPECT_NO_THROW(service_->finish());
  close(reader);
}

// A trap spoils CUDA for the whole process, so on the GPU these tests get one of their own.
class Trap : public Stdio {
 protected:
  template <class Body>
  void in_own_process(Body body) {
    if (!on_gpu()) return body();
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    const auto run_and_exit = [&] {
      body();
      TearDown();
      _exit(HasFailure() ? 1 : 0);
    };
    EXPECT_EXIT(run_and_exit(), testing::ExitedWithCode(0), "");
  }
};

TEST_P(Trap, FailedAssertionNamesItsPlaceThreadAndFrame) {
  in_own_process([&] {
    start();
    device_->launch("fail_assertion", 4, 64, {.count = 133});
    EXPECT_FALSE(device_->wait());
    EXPECT_EQ(callbacks_, 1);
    const Error error = failure();
    const std::string where = on_gpu() ? "in block (2,0,0), thread (5,0,0)" : "on the CPU";
    const std::string message = error.what();
    EXPECT_EQ(error.cause(), Error::Cause::kAssertion);
    EXPECT_NE(message.find("kernels.cu:"), std::string::npos) << message;
    EXPECT_EQ(message.substr(message.find("assertion '")),
              "assertion 'id != args.count' failed " + where + ", frame 5000000133");
    EXPECT_EQ(output(), "before\n");
  });
}

class GpuTrap : public Trap {};

TEST_P(GpuTrap, LinesPrintedBeforeItSurvive) {
  in_own_process([&] {
    start();
    device_->launch("print_then_trap", 100, 256, {.count = 20});
    EXPECT_FALSE(device_->wait());
    service_->finish();
    EXPECT_EQ(std::ranges::count(lines_of(output()), "last words"), 256 * 20);
  });
}

const auto devices = testing::Values("cpu", "cuda");
const auto device_name = [](const auto& device) { return device.param; };
INSTANTIATE_TEST_SUITE_P(Hostcall, Stdio, devices, device_name);
INSTANTIATE_TEST_SUITE_P(Hostcall, Trap, devices, device_name);
INSTANTIATE_TEST_SUITE_P(Hostcall, GpuTrap, testing::Values("cuda"), device_name);

}  // namespace
}  // namespace flowrun::hostcall::test
