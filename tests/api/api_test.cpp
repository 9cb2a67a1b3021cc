#include <tbb/task_arena.h>
#include <unistd.h>

#include <csignal>
#include <future>

#include "runtime/device/cuda/compiler.hpp"
#include "tests/api/fixture.hpp"

namespace flowrun::test {
namespace {

using namespace std::chrono_literals;

constexpr const char* kDouble = "{op: expr, expr: 2*x}";
constexpr size_t kCount = 100'003;

template <class Work>
auto elsewhere(Work work) {
  return std::async(std::launch::async, std::move(work));
}

TEST_P(Api, EveryKindOfMemoryToEveryOther) {
  const Floats x = ramp(kCount);
  Floats pageable(kCount);
  for (const char* chunk : {"10000", "300000"}) {
    for (const Array& in : {Array::of(x), placed(x, Space::host), placed(x, Space::device)}) {
      std::ranges::fill(pageable, 0);
      for (const Array& out :
           {Array::of(pageable), placed(x, Space::host), placed(x, Space::device)}) {
        Job twice = job(kDouble);
        engine().run(twice.runtime("chunk", chunk).read_from("x", in).write_to("y", out));
        EXPECT_EQ(values_of(out), ramp(kCount, 2));
        EXPECT_EQ(values_of(in), x);
      }
    }
  }
}

TEST_P(Api, ACopyIntoADeviceArrayIsUploadedLikeAnyInput) {
  const Floats x = ramp(kCount);
  for (const char* chunk : {"10000", "300000"}) {
    const Array out = placed(Floats(kCount), Space::device);
    Job copy = job("{op: reshape, frame: []}");
    const Report report =
        engine().run(copy.runtime("chunk", chunk).read_from("x", Array::of(x)).write_to("y", out));
    EXPECT_EQ(values_of(out), x);
    const bool is_staged =
        std::ranges::find(report.stages, "upload", &StageReport::name)->bytes > 0;
    EXPECT_EQ(is_staged, GetParam() != "cpu" && std::string{chunk} != "10000");  // which is mapped
  }
}

TEST_P(Api, ResultOfUnknownLengthIsCollectedOrFillsPartOfAnArray) {
  const Floats x = ramp(kCount);
  Job even = job("{op: select, where: x % 2 == 0}");
  engine().run(even.read_from("x", Array::of(x)).collect("y"));
  EXPECT_EQ(values_of(even.result("y")), ramp(kCount / 2 + 1, 2));
  engine().run(even.write_to("y", placed(x, Space::device)));
  EXPECT_EQ(values_of(even.result("y")), ramp(kCount / 2 + 1, 2));
  expect_failure<InputError>(even.write_to("y", placed(ramp(9), Space::device)),
                             "room for 9 frames");
}

TEST_P(Api, CallbacksGiveAnyBytesAndTakeWholeFrames) {
  const Floats x = ramp(7 * 3001);
  std::span<const std::byte> left = std::as_bytes(std::span{x});
  Floats y;
  Job twice = job(kDouble, "dtype: float32, frame: [7]");
  twice.read_from("x", [&](std::span<std::byte> to) {
    const size_t count = std::min<size_t>({to.size(), left.size(), 1001});
    std::ranges::copy(left.first(count), to.begin());
    left = left.subspan(count);
    return count;
  });
  twice.write_to("y", [&](const Array& frames) {
    EXPECT_EQ(frames.shape[1], 7);
    std::ranges::copy(frames.as<float>(), std::back_inserter(y));
  });
  engine().run(twice);
  EXPECT_EQ(y, ramp(x.size(), 2));
}

TEST_P(Api, UnpulledResultsHoldThePusherBackUntilCancelWakesIt) {
  Job twice = job(kDouble, "dtype: float32");
  const Inlet inlet = twice.inlet("x");
  const Outlet outlet = twice.outlet("y");
  auto running = elsewhere([&] { return engine().run(twice); });
  auto pushed = elsewhere([&] {
    const Floats block = ramp(kCount);
    int blocks = 0;
    while (blocks < 1000 && inlet.push(Array::of(block))) ++blocks;
    return blocks;
  });
  EXPECT_EQ(outlet.pull()->as<float>()[21], 42);
  pushed.wait_for(200ms);
  twice.cancel();
  EXPECT_THROW(running.get(), Cancelled);
  EXPECT_LT(pushed.get(), 20);
  EXPECT_THROW(while (outlet.pull()) continue, Cancelled);
}

TEST_P(Api, JobBuiltInCodeWithALambdaBetweenOtherOps) {
  const Floats x = ramp(kCount);
  Job built;
  built.define("drift", {.run = [](const Chunk& chunk) {
                 EXPECT_STREQ(chunk.node->param[1].text, "a \"$b\"\n\\");
                 for (int64_t i = 0; i < chunk.elements; ++i) {
                   static_cast<float*>(chunk.out)[i] =
                       static_cast<const float*>(chunk.in[0])[i] +
                       static_cast<float>(flowrun_number(chunk.node, "by", 0) *
                                          static_cast<double>(chunk.first + i));
                 }
               }});
  built.add("read", {{"name", "x"}}).add("fir", {{"taps", Setting::list({2.5, 0})}});
  built.add("drift", {{"params", Setting::map({{"by", 0.5}, {"note", "a \"$b\"\n\\"}})}});
  built.add("expr", {{"expr", "-x"}}).add("write", {{"name", "y"}});
  built.runtime("device", GetParam() == "cpu" ? "cpu" : "cuda").runtime("chunk", "10000");
  engine().run(built.read_from("x", Array::of(x)).collect("y"));
  EXPECT_EQ(values_of(built.result("y")), ramp(kCount, -3));
}

TEST_P(Api, ExceptionsFromTheHostsCodeEndTheJob) {
  const Floats x = ramp(kCount);
  Job lambda = job("{op: mine}");
  lambda.define("mine", {.run = [](const Chunk&) { throw std::logic_error{"no luck"}; }});
  expect_failure<Error>(lambda.read_from("x", Array::of(x)).collect("y"),
                        "mine (job:1:32) failed: no luck");
  Job callback = job(kDouble);
  callback.write_to("y", [](const Array&) { throw std::logic_error{"no room"}; });
  expect_failure<std::logic_error>(callback.read_from("x", Array::of(x)), "no room");
}

TEST_P(Api, BadBindingsAreRefused) {
  Floats x = ramp(12);
  const auto refused = [&](const Array& in, const Array& out, const std::string& phrase,
                           const std::string& keys = "") {
    Job twice = job(kDouble, keys);
    expect_failure<InputError>(twice.read_from("x", in).write_to("y", out), phrase);
  };
  Floats y(12);
  std::vector<double> doubles(12);
  const Array in = Array::of(x);
  const Array out = Array::of(y);
  refused(in, in, "overlaps");
  refused(in, Array::of(std::as_const(y)), "read-only");
  refused(in, Array::of(doubles), "add dtype: float64");
  refused(in, Array::of(y, {4, 3}), "has shape [4, 3], but the result has [12]");
  refused(in, Array::of(std::span{y}.first(5)), "room for 5 frames, but 12 come");
  refused(in, out, "holds float32, but the node's dtype is int32", "dtype: int32");
  refused(in, out, "only for files", "offset: 4");
  refused({x.data(), "float32", {6}, Space::host, {2}}, out, "not contiguous");
  refused({nullptr, "float32", {6}}, out, "null pointer");
  refused({x.data(), "float33", {6}}, out, "float33");
  refused({x.data(), "float32", {-6}}, out, "negative");
  Job misnamed = job(kDouble);
  expect_failure<InputError>(misnamed.read_from("y", in), "no read node is named 'y'");
}

// The first job can end only once the second has made progress, so they must run together.
TEST_P(Api, TwoJobsRunAtOnceUnderOneBudget) {
  constexpr int64_t kCap = 6 << 20;
  Engine shared = engine({.device_memory = kCap, .host_memory = kCap});
  const Floats x = ramp(2'000'000);
  Job first = job(kDouble);
  Job second = job(kDouble, "dtype: float32");
  const Inlet inlet = second.runtime("chunk", "1MiB").collect("y").inlet("x");
  first.runtime("chunk", "1MiB").read_from("x", Array::of(x));
  first.write_to("y", [&](const Array& frames) { inlet.push(frames); });
  auto running = elsewhere([&] { return shared.run(second); });
  shared.run(first);
  inlet.close();
  running.get();
  EXPECT_EQ(values_of(second.result("y")), ramp(x.size(), 4));
  EXPECT_LE(shared.peak_device_bytes(), kCap);
  EXPECT_LE(shared.peak_host_bytes(), kCap);
}

TEST_P(Api, JobsThatDoNotFitTogetherTakeTurnsAndFailureRefundsItsShare) {
  constexpr int64_t kReserve = 100 << 20;
  Engine shared = engine({.device_memory = kReserve * 3 / 2});
  const Floats x = ramp(10'000);
  std::atomic<int> calls = 0;
  const auto run = [&](bool fails) {
    Job hungry = job("{op: hungry}");
    const auto call = [&](const Chunk&) {
      EXPECT_EQ(++calls, 1);
      std::this_thread::sleep_for(2ms);
      --calls;
      if (fails) throw Error{"as asked"};
    };
    shared.run(hungry.define("hungry", {.run = call, .reserve = kReserve})
                   .read_from("x", Array::of(x))
                   .collect("y"));
  };
  EXPECT_THROW(run(true), Error);
  auto other = elsewhere([&] { run(false); });
  run(false);
  other.get();
  EXPECT_EQ(shared.peak_device_bytes(), kReserve);
}

TEST_P(Api, ProgressCanCancel) {
  Job endless = Job::parse(
      "nodes: [{op: generate, frames: 1e14, expr: i}, {op: stats}, {op: write, name: y}]");
  endless.runtime("device", GetParam() == "cpu" ? "cpu" : "cuda").collect("y");
  endless.on_progress([&](const Progress& progress) {
    EXPECT_LT(progress.fraction.value_or(1), 1);
    endless.cancel();
  });
  expect_failure<Cancelled>(endless, "cancelled");
  EXPECT_THROW(endless.result("y"), InputError);
}

INSTANTIATE_TEST_SUITE_P(Devices, Api, testing::Values("cpu", "test", "cuda"),
                         [](const auto& test) { return test.param; });

TEST(Host, LendsItsArenaAndHearsOnlyThroughItsLogger) {
  const Floats x = ramp(kCount);
  Job job = Job::parse("nodes: [{op: read, name: x}, {op: look}, {op: write, name: y}]");
  job.define("look",
             {.run = [](const Chunk&) { EXPECT_EQ(tbb::this_task_arena::max_concurrency(), 1); }});
  job.read_from("x", Array::of(x)).collect("y");
  std::string logged;
  testing::internal::CaptureStderr();
  tbb::task_arena{1}.execute(
      [&] { Engine{{.log = [&](const std::string& text) { logged += text; }}}.run(job); });
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  EXPECT_TRUE(logged.starts_with("done in")) << logged;
}

TEST(Host, GetsTheTypesOfABuiltJobWithoutRunningIt) {
  const Floats x = ramp(kCount);
  Job job;
  job.add("read", {{"name", "x"}}).add("select", {{"where", "x > 3"}});
  job.add("reduce", {{"by", "max"}}).add("write", {{"name", "$y"}});
  const JobPlan plan = Engine{}.plan(job.read_from("x", Array::of(x)).collect("$y"));
  using Sizes = std::vector<int64_t>;
  ASSERT_EQ(plan.nodes.size(), 4U);
  EXPECT_EQ(plan.nodes[0].shape, Sizes{kCount});
  EXPECT_EQ(plan.nodes[1].shape, Sizes{-1});
  EXPECT_EQ(plan.nodes[2].shape, Sizes{});
  EXPECT_EQ(plan.nodes[2].dtype, "float32");
  EXPECT_EQ(plan.nodes[3].name, "$y");
  EXPECT_THROW(job.result("$y"), InputError);
  EXPECT_THROW(job.add("fft", {{"size", 1}, {"size", 2}}), JobError);
}

TEST(Host, EachJobHasItsOwnLogAndLevel) {
  const Floats x = ramp(kCount);
  std::string of_engine;
  Engine engine{{.log = [&](const std::string& text) { of_engine += text; }}};
  const auto run = [&](LogLevel least, LogSink sink) {
    Job job = Job::parse("nodes: [{op: read, name: x}, {op: write, name: y}]");
    engine.run(job.read_from("x", Array::of(x)).collect("y").on_log(least, std::move(sink)));
  };
  std::map<LogLevel, std::string> heard;
  const auto hear = [&](LogLevel level, const std::string& text) { heard[level] += text; };
  run(LogLevel::debug, hear);
  EXPECT_TRUE(heard[LogLevel::debug].starts_with("device: cpu, since")) << heard[LogLevel::debug];
  EXPECT_TRUE(heard[LogLevel::info].starts_with("done in"));
  heard.clear();
  run(LogLevel::warn, hear);
  EXPECT_TRUE(heard.empty());
  EXPECT_EQ(of_engine, "");
  const auto refuse = [](LogLevel, const std::string&) {
    throw std::range_error{"the host's own"};
  };
  EXPECT_THROW(run(LogLevel::debug, refuse), std::range_error);
}

#ifdef FLOWRUN_CUDA_ROOT
TEST(Host, KeepsItsSignalActionsWhenNvrtcStarts) {
  struct sigaction own{};
  struct sigaction after{};
  own.sa_sigaction = [](int, siginfo_t*, void*) {};
  own.sa_flags = SA_SIGINFO;
  sigaction(SIGTERM, &own, &own);
  EXPECT_THROW(compile_cuda("never in the cache", 90), DeviceError);
  sigaction(SIGTERM, &own, &after);
  EXPECT_NE(after.sa_flags & SA_SIGINFO, 0);
}
#endif

TEST(Host, SurvivesAClosedPipeWithoutASignalHandler) {
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  Job job;
  job.add("generate", {{"frames", 10'000'000}, {"expr", "i"}});
  job.add("write", {{"path", "/proc/self/fd/" + std::to_string(ends[1])}, {"format", "raw"}});
  const auto before = std::signal(SIGPIPE, SIG_DFL);
  auto reader = elsewhere([&] {
    char first = 0;
    return read(ends[0], &first, 1) + close(ends[0]);
  });
  EXPECT_THROW(Engine{}.run(job.runtime("device", "cpu")), IoError);
  reader.wait();
  close(ends[1]);
  EXPECT_EQ(std::signal(SIGPIPE, before), SIG_DFL);
}

}  // namespace
}  // namespace flowrun::test
