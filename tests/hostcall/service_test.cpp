// The service alone, with the test playing a device that misbehaves or dies.

#include <sys/mman.h>

#include <cerrno>

#include <flowrun/stdio.cuh>

#include "runtime/hostcall/batch.hpp"
#include "tests/hostcall/fixture.hpp"

namespace flowrun::hostcall::test {
namespace {

class HostcallService : public testing::Test {
 protected:
  ~HostcallService() override { close(output_); }

  std::string finish() {
    service_.finish();
    return read_file("/proc/self/fd/" + std::to_string(output_));
  }

  int output_ = memfd_create("output", 0);
  Service service_{{.allow_any_file = true, .output = output_}};
};

TEST_F(HostcallService, HasNoThreadsUntilADeviceIsAttached) {
  EXPECT_EQ(service_.threads(), 0U);
  service_.attach_cpu();
  EXPECT_EQ(service_.threads(), 1U);
}

TEST_F(HostcallService, FinishStepsOverTheRecordOfAThreadThatDied) {
  flowrun_stdio = service_.attach_cpu();
  flowrun::printf("first\n");
  reserve_cells(3);
  flowrun::printf("second\n");
  EXPECT_EQ(finish(), "first\nsecond\n");
  EXPECT_EQ(flowrun::printf("late\n") + flowrun::fflush(nullptr), -1);
}

TEST_F(HostcallService, DevicesShareTheirOpenFiles) {
  flowrun_stdio = service_.attach_cpu();
  FILE* file = flowrun::fopen(("/proc/self/fd/" + std::to_string(output_)).c_str(), "a");
  flowrun_stdio = service_.attach_cpu();
  flowrun::fputs("left open", file);
  EXPECT_EQ(finish(), "left open");
}

TEST_F(HostcallService, RequestsOutOfRangeAreRefused) {
  flowrun_stdio = service_.attach_cpu();
  const auto result_of = [](Op op, Word stream, Word bytes) {
    const Word ticket = claim_mailbox();
    const long long result = exchange(ticket, {op, stream, nullptr, bytes, 0});
    release_mailbox(ticket);
    return result;
  };
  const Word too_many = flowrun_stdio.piece_bytes + 1;
  for (const Op op : {Op::kOpen, Op::kRead, Op::kWrite, Op::kReadAt, Op::kWriteAt}) {
    EXPECT_EQ(result_of(op, kOutputStream, too_many), -EINVAL);
    EXPECT_EQ(result_of(op, kOutputStream, ~0ULL), -EINVAL);
  }
  EXPECT_EQ(result_of(Op::kWrite, 99, 1), -EBADF);
  EXPECT_EQ(result_of(Op{200}, kOutputStream, 0), -EINVAL);
  EXPECT_EQ(finish(), "");
}

// The caller may learn of the abort from the flag or from the reply, whichever comes first.
TEST_F(HostcallService, CallRefusedAfterAnAbortDoesNotStrandTheNext) {
  for (int round = 0; round < 100; ++round) {
    Service service{{.channel = {.mailboxes = 1}}};
    flowrun_stdio = service.attach_cpu();
    ASSERT_EQ(flowrun::fflush(nullptr), 0);
    service.abort();
    for (int call = 0; call < 3; ++call) ASSERT_EQ(flowrun::fflush(nullptr), -1);
  }
}

TEST_F(HostcallService, ChannelSizesOutOfRangeAreRefused) {
  EXPECT_THROW(Service{{.channel = {.ring_bytes = 1024}}}, std::invalid_argument);
  EXPECT_THROW(Service{{.channel = {.mailboxes = 3}}}, std::invalid_argument);
  EXPECT_THROW(Service{{.channel = {.piece_bytes = 0}}}, std::invalid_argument);
}

// Only a GPU makes such records: "%d %s\n" from two lanes.
const std::vector<Word> two_lanes{pack(RecordHeader{kOutputStream, 2, 2}),
                                  static_cast<Word>(Kind::kPointer) << 2,
                                  6,
                                  0x0a'73'25'20'64'25,
                                  10,
                                  11,
                                  0x1000,
                                  0x2000,
                                  1,
                                  'a',
                                  1,
                                  'b'};

TEST(HostcallBatch, RecordOfAWarpGivesALineForEachLane) {
  Batch batch;
  batch.add(two_lanes);
  ASSERT_EQ(batch.runs().size(), 1U);
  EXPECT_EQ(batch.runs()[0].text, "10 a\n11 b\n");
}

TEST(HostcallBatch, TruncatedRecordIsAnError) {
  for (std::size_t words = 0; words < two_lanes.size(); ++words) {
    Batch batch;
    batch.add(std::span{two_lanes}.first(words));
    EXPECT_TRUE(batch.runs().back().error) << words;
  }
}

TEST(HostcallBatch, DamagedRecordGivesTextOrAnError) {
  std::mt19937_64 random{5};
  for (int round = 0; round < 5000; ++round) {
    std::vector<Word> record = two_lanes;
    record[random() % record.size()] ^= (random() & 0xff) << (random() % 8 * 8);
    Batch batch;
    batch.add(record);
    ASSERT_FALSE(batch.runs().empty());
  }
}

#ifdef WITH_CUDA
TEST(HostcallHeaders, CompileUnderNvrtcWithoutWarnings) {
  EXPECT_FALSE(compile_kernels(75).empty());
}
#endif

}  // namespace
}  // namespace flowrun::hostcall::test
