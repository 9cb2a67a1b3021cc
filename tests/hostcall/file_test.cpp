#include <sys/ioctl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "tests/hostcall/file_steps.hpp"
#include "tests/hostcall/fixture.hpp"

namespace flowrun::hostcall::test {
namespace {

std::vector<std::string> split(const std::string& bytes, std::size_t size) {
  std::vector<std::string> parts;
  for (std::size_t at = 0; at < bytes.size(); at += size) parts.push_back(bytes.substr(at, size));
  return parts;
}

TEST_P(Stdio, SeededCallsOnAFileMatchGlibc) {
  use_small_channel();
  options_.allow_any_file = true;
  std::mt19937 random{7};
  const auto steps = allocate<FileStep>(1500);
  long data_bytes = 0;
  for (FileStep& step : steps) {
    step.call = static_cast<FileStep::Call>(random() % FileStep::kCalls);
    step.whence = static_cast<int>(random() % 3);
    step.offset = static_cast<long>(random() % 50000);
    step.bytes = static_cast<long>(random() % (random() % 8 == 0 ? 20000 : 100));
    step.data_at = data_bytes;
    data_bytes += step.bytes + 2;
  }
  // The long line spans several pieces.
  const std::string contents = std::string(15000, 'x') + random_bytes(30000, 1);
  std::ofstream{path("ours")} << contents;
  std::ofstream{path("glibc")} << contents;
  std::string expected = random_bytes(data_bytes, 2);
  auto* data = shared<unsigned char>(expected);

  run("run_steps", 1, 1,
      {.count = std::ssize(steps),
       .path = shared(path("ours")),
       .mode = shared("r+b"),
       .items = steps.data(),
       .data = data});

  FILE* file = std::fopen(path("glibc").c_str(), "r+b");
  std::setvbuf(file, nullptr, _IONBF, 0);  // or it would not see what pwrite changes
  for (const FileStep& step : steps) {
    ASSERT_EQ(step.result, run_step(step, reinterpret_cast<unsigned char*>(expected.data()), file))
        << "step " << &step - steps.data() << ", call " << step.call;
  }
  std::fclose(file);
  EXPECT_EQ(std::memcmp(data, expected.data(), expected.size()), 0);
  EXPECT_TRUE(read_file(path("ours")) == read_file(path("glibc")));
}

TEST_P(Stdio, OnlyListedFilesOpenAndOnlyForTheirAccess) {
  for (const char* name : {"input", "secret", "both"}) std::ofstream{path(name)} << "kept";
  options_.files = {{path("input"), Access::kRead, "alias"},
                    {path("result"), Access::kWrite},
                    {path("both"), Access::kRead},
                    {path("both"), Access::kWrite},
                    {path("missing"), Access::kRead}};
  const auto result = allocate<long long>(1);
  const auto error_of = [&](const std::string& name, const std::string& mode) {
    run("open_file", 1, 1, {.path = shared(name), .mode = shared(mode), .results = result.data()});
    return result[0];
  };
  EXPECT_EQ(error_of(path("input"), "rb"), 0);
  EXPECT_EQ(error_of(path("./input"), "r"), 0);
  EXPECT_EQ(error_of("alias", "r"), 0);
  EXPECT_EQ(error_of(path("result"), "w"), 0);
  EXPECT_EQ(error_of(path("result"), "a"), 0);
  EXPECT_EQ(error_of(path("both"), "r+"), 0);
  for (const char* mode : {"w", "a", "r+"}) EXPECT_EQ(error_of(path("input"), mode), EACCES);
  for (const char* mode : {"r", "w+"}) EXPECT_EQ(error_of(path("result"), mode), EACCES);
  EXPECT_EQ(error_of(path("secret"), "r"), EACCES);
  EXPECT_EQ(error_of(path("input/../secret"), "r"), EACCES);
  EXPECT_EQ(error_of(path("result"), "wx"), EEXIST);
  EXPECT_EQ(error_of(path("missing"), "r"), ENOENT);
  EXPECT_EQ(error_of("", "r"), ENOENT);
  EXPECT_EQ(error_of(path("input"), "z"), EINVAL);
  EXPECT_EQ(error_of(std::string(5000, 'x'), "r"), ENAMETOOLONG);
  EXPECT_EQ(read_file(path("input")), "kept");
  EXPECT_NO_THROW(service_->finish());
}

TEST_P(Stdio, BadCallsGiveErrorCodesAndDoNotEndTheJob) {
  std::ofstream{path("input")} << "kept";
  options_.files = {{path("input")}};
  const auto results = allocate<long long>(10);
  run("misuse_file", 1, 1, {.path = shared(path("input")), .results = results.data()});
  const std::vector<long long> expected{EBADF,  EBADF, EBADF, EINVAL, EINVAL,
                                        EINVAL, EBADF, EBADF, EBADF,  EBADF};
  EXPECT_EQ(std::vector(results.begin(), results.end()), expected);
  EXPECT_NO_THROW(service_->finish());
}

/// Many threads on one file, through a channel that is too small for them.
class SharedFile : public Stdio {
 protected:
  Args open_shared(const std::string& name, const std::string& mode, int threads) {
    use_small_channel();
    options_.allow_any_file = true;
    const Args args{.path = shared(name),
                    .mode = shared(mode),
                    .results = allocate<long long>(1 + threads).data()};
    run("open_shared", 1, 1, args);
    return args;
  }

  /// Writes records with one kernel and reads them back with another, one for each group.
  void expect_round_trip(const std::string& writer, const std::string& reader, int blocks,
                         int threads, int groups, bool in_order) {
    constexpr std::size_t kRecordBytes = 10007;  // odd, so that every alignment comes up
    const std::string bytes = random_bytes(groups * kRecordBytes, 3);
    const auto records = [&](const std::string& all) {
      return in_order ? split(all, kRecordBytes) : sorted(split(all, kRecordBytes));
    };
    const auto move = [&](const std::string& kernel, const char* mode, const std::string& before) {
      Args args = open_shared(path("file"), mode, blocks * threads);
      args.count = kRecordBytes;
      args.data = shared<unsigned char>(before);
      run(kernel, blocks, threads, args);
      const std::span results{args.results + 1, static_cast<std::size_t>(blocks * threads)};
      EXPECT_EQ(std::ranges::count(results, args.count), blocks * threads) << kernel;
      return std::string(args.data, args.data + before.size());
    };
    move(writer, "w", bytes);
    EXPECT_TRUE(records(read_file(path("file"))) == records(bytes)) << writer;
    EXPECT_TRUE(records(move(reader, "r", std::string(bytes.size(), '?'))) == records(bytes))
        << reader;
  }
};

TEST_P(SharedFile, LargeCallsFromManyThreadsDoNotInterleave) {
  expect_round_trip("write_shared", "read_shared", 3, 50, 150, false);
}

// Blocks of 40 end in a partial warp.
TEST_P(SharedFile, WarpsMoveDataTogether) {
  const int threads = on_gpu() ? 40 : 2;
  expect_round_trip("warps_write_at", "warps_read_at", 20, threads, 40, true);
  expect_round_trip("warps_write", "warps_read", 20, threads, 40, false);
}

TEST_P(SharedFile, BlocksMoveDataTogether) {
  const int threads = on_gpu() ? 100 : 1;
  expect_round_trip("blocks_write_at", "blocks_read_at", 40, threads, 40, true);
  expect_round_trip("blocks_write", "blocks_read", 40, threads, 40, false);
}

TEST_P(SharedFile, SmallReadsFromMoreBlocksThanFitEachGetTheirOwnBytes) {
  const int blocks = on_gpu() ? 1200 : 8;
  const std::string bytes = random_bytes(std::size_t{256} * 3 * blocks, 4);
  std::ofstream{path("file")} << bytes;
  Args args = open_shared(path("file"), "r", blocks * 256);
  args.count = 3;
  args.data = allocate<unsigned char>(bytes.size()).data();
  run("read_shared", blocks, 256, args);
  EXPECT_TRUE(sorted(split({args.data, args.data + bytes.size()}, 3)) == sorted(split(bytes, 3)));
}

TEST_P(SharedFile, CloseComesAfterOtherThreadsOutput) {
  const Args args = open_shared(path("file"), "w", 0);
  run("print_shared", 40, 128, args);
  run("close_shared", 1, 1, args);
  EXPECT_EQ(lines_of(read_file(path("file"))).size(), 40U * 128);
}

TEST_P(SharedFile, FullDiskFailsALargeWriteAndTheJob) {
  Args args = open_shared("/dev/full", "w", 1);
  args.count = 5000;
  args.data = allocate<unsigned char>(5000).data();
  run("write_shared", 1, 1, args);
  EXPECT_EQ(args.results[1], -ENOSPC);
  EXPECT_STREQ(failure().what(), "cannot write to /dev/full: No space left on device");
}

TEST_P(SharedFile, AbortReleasesReadersOfASilentPipe) {
  ASSERT_EQ(mkfifo(path("fifo").c_str(), 0600), 0);
  Args args = open_shared(path("fifo"), "r", 64);
  const int writer = open_for_writing(path("fifo"));
  args.count = 2;
  args.data = allocate<unsigned char>(128).data();
  ASSERT_EQ(write(writer, "ab", 2), 2);
  device_->launch("read_shared", 1, 64, args);
  for (int unread = 1; unread != 0;) ASSERT_EQ(ioctl(writer, FIONREAD, &unread), 0);
  service_->abort();
  ASSERT_TRUE(device_->wait());
  EXPECT_GE(std::count(args.results + 1, args.results + 65, -ECANCELED), 63);
  EXPECT_NO_THROW(service_->finish());
}

INSTANTIATE_TEST_SUITE_P(Hostcall, SharedFile, testing::Values("cpu", "cuda"),
                         [](const auto& device) { return device.param; });

}  // namespace
}  // namespace flowrun::hostcall::test
