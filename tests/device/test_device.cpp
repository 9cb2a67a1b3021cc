// A made-up GPU, so that the GPU's path through the engine runs on any machine.
// Its memory is separate and poisoned, and it runs the CPU's kernels as late as events allow. The
// decoders are the GPU's own, on emulated warps.
//
// FLOWRUN_TEST_FAIL_AT=n makes its n-th operation fail. FLOWRUN_TEST_NVRTC=1 also compiles every
// step's CUDA source, for FLOWRUN_TEST_ARCHITECTURE or else 90. FLOWRUN_TEST_LAUNCH_US=100,400
// makes two of them, whose launches take so many microseconds each. With FLOWRUN_TEST_CORE=n they
// are near that core, and refuse launches from threads that may run elsewhere. With
// FLOWRUN_TEST_CROWDED_AT=n, other processes take all but 4 MiB of its memory just before its n-th
// operation, and while more is held no kernel can be loaded. FLOWRUN_TEST_MORE_GIB=n adds to the 2
// GiB that it says are free. With FLOWRUN_TEST_INTEGRATED=1 that memory is the host's, and with
// FLOWRUN_TEST_NO_KERNELS=1 it is too old.
#include "tests/device/test_device.hpp"

#include <sched.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <flowrun/errors.hpp>
#include <mutex>
#include <random>
#include <sstream>

#include "runtime/base/stop.hpp"
#include "runtime/base/text.hpp"
#include "runtime/device/cuda/compiler.hpp"
#include "runtime/device/out_of_memory.hpp"
#include "runtime/engine/meters.hpp"
#include "tests/device/warp.hpp"

namespace flowrun {
namespace {

constexpr u8 kPoison = 0xff;  // NaN in every float type

int64_t setting(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? 0 : std::strtol(value, nullptr, 10);
}

std::vector<double> launch_seconds() {
  const char* list = std::getenv("FLOWRUN_TEST_LAUNCH_US");
  std::istringstream text{list == nullptr ? "0" : list};
  std::vector<double> seconds;
  for (std::string entry; std::getline(text, entry, ',');)
    seconds.push_back(std::stod(entry) / 1e6);
  return seconds;
}

std::vector<int> near_core() {
  if (std::getenv("FLOWRUN_TEST_CORE") == nullptr) return {};
  return {static_cast<int>(setting("FLOWRUN_TEST_CORE"))};
}

void check_core() {
  static const std::vector<int> kNear = near_core();
  cpu_set_t cores{};
  if (kNear.empty() || sched_getaffinity(0, sizeof cores, &cores) != 0) return;
  if (CPU_COUNT(&cores) != 1 || !CPU_ISSET(kNear[0], &cores))
    throw DeviceError{"a launch came from a distant core"};
}

// Launches take their time one after another, whichever lane they are in.
class Pace {
 public:
  explicit Pace(double seconds) : seconds_{seconds} {}

  double next_end() {
    const std::scoped_lock lock{mutex_};
    return seconds_ > 0 ? end_ = std::max(end_, now()) + seconds_ : 0;
  }

 private:
  double seconds_;
  std::mutex mutex_;
  double end_ = 0;
};

// Returns how many there have been. Like a real fault, an injected one sticks.
int64_t count_operation() {
  static const int64_t kFailAt = setting("FLOWRUN_TEST_FAIL_AT");
  static std::atomic<int64_t> operations = 0;
  const int64_t count = ++operations;
  if (count >= kFailAt && kFailAt > 0) throw DeviceError{"injected device failure"};
  return count;
}

Memory poisoned(int64_t bytes) {
  count_operation();
  Memory memory = allocate_host(bytes);
  if (memory) std::memset(memory.get(), kPoison, bytes);
  return memory;
}

// A lane's work, which events share so that they may outlive it.
class Queue {
 public:
  int64_t add(std::function<void()> work) {
    const std::scoped_lock lock{mutex_};
    waiting_.push_back(std::move(work));
    return done_ + std::ssize(waiting_);
  }

  // Often refuses at first, so that lanes finish out of order.
  bool run_until(int64_t count) {
    const std::scoped_lock lock{mutex_};
    if (done_ < count && random_() % 2 == 0) return false;
    for (; done_ < count && !waiting_.empty(); ++done_) {
      const std::function<void()> work = std::move(waiting_.front());
      waiting_.pop_front();
      work();
    }
    return true;
  }

  void discard() {
    const std::scoped_lock lock{mutex_};
    waiting_.clear();
  }

 private:
  std::mutex mutex_;
  std::deque<std::function<void()>> waiting_;
  int64_t done_ = 0;
  std::minstd_rand random_{std::random_device{}()};
};

struct TestEvent final : Event {
  bool done() override { return !queue || (now() >= due && queue->run_until(position)); }
  double seconds_since(const Event& earlier) const override {
    return *time - *static_cast<const TestEvent&>(earlier).time;
  }

  std::shared_ptr<Queue> queue;
  int64_t position = 0;
  double due = 0;
  std::shared_ptr<double> time = std::make_shared<double>();
};

class TestLane final : public Lane {
 public:
  explicit TestLane(Pace& pace) : pace_{pace} {}
  ~TestLane() override { queue_->discard(); }

  void copy(u8* to, const u8* from, int64_t bytes) override {
    add([=] { std::memcpy(to, from, bytes); });
  }
  void copy_within(std::span<const DeviceCopy> copies) override {
    for (const auto& [to, from, bytes] : copies) {
      if (from == nullptr) {
        zero(to, bytes);
      } else {
        copy(to, from, bytes);
      }
    }
  }
  void zero(u8* data, int64_t bytes) override {
    add([=] { std::memset(data, 0, bytes); });
  }
  void launch(const Kernel& kernel, Launch launch) override {
    check_core();
    due_ = pace_.next_end();
    add([&kernel, launch, flags = StopScope::current()] {
      const StopScope scope{flags};
      kernel(launch);
    });
  }
  void decode(const decoders::Decompressions& work) override {
    add([work] { emulate(work); });
  }
  void decode(const decoders::Rearrangements& work) override {
    add([work] { emulate(work); });
  }

  void record(Event& event) override {
    auto& own = static_cast<TestEvent&>(event);
    own.position = queue_->add([time = own.time] { *time = now(); });
    own.queue = queue_;
    own.due = due_;
  }

 private:
  void add(std::function<void()> work) {
    queue_->add([work = std::move(work)] {
      count_operation();
      work();
    });
  }

  Pace& pace_;
  std::atomic<double> due_ = 0;
  std::shared_ptr<Queue> queue_ = std::make_shared<Queue>();
};

class TestDevice final : public Accelerator {
 public:
  explicit TestDevice(double launch_seconds) : pace_{launch_seconds} {}

  std::vector<int> near_cores() const override { return near_core(); }
  int64_t free_memory() override {
    return is_crowded() ? kLeftByOthers - *held_ : (2 + setting("FLOWRUN_TEST_MORE_GIB")) * GiB;
  }
  Memory allocate(int64_t bytes) override {
    require_room(bytes);
    Memory memory = poisoned(bytes);
    *held_ += bytes;
    return {memory.get(), [memory, bytes, held = held_](u8*) { *held -= bytes; }};
  }
  Memory allocate_pinned(int64_t bytes) override { return poisoned(bytes); }
  std::unique_ptr<Lane> make_lane() override { return std::make_unique<TestLane>(pace_); }
  std::unique_ptr<Event> make_event(bool) override { return std::make_unique<TestEvent>(); }

  // The plan has room for the GPU's workspace, so the CPU's kernel gets one of its own. The GPU's
  // is overwritten all the same.
  Kernel prepare(const Step& step, int64_t capacity, Tuning) override {
    require_room(0);
#ifdef FLOWRUN_CUDA_ROOT
    if (setting("FLOWRUN_TEST_NVRTC") != 0) {
      const auto architecture = static_cast<int>(setting("FLOWRUN_TEST_ARCHITECTURE"));
      compile_cuda(step.cuda_source(), architecture > 0 ? architecture : 90, step.user.foreign);
    }
#endif
    return [&step, capacity, kernel = step.cpu_kernel(capacity)](Launch launch) {
      std::memset(launch.work, kPoison, step.workspace(capacity, Place::cuda));
      std::vector<u8> work(step.workspace(capacity, Place::cpu), kPoison);
      launch.work = work.data();
      kernel(launch);
    };
  }

 private:
  static constexpr int64_t kLeftByOthers = 4 * MiB;

  static bool is_crowded() {
    static const int64_t kCrowdedAt = setting("FLOWRUN_TEST_CROWDED_AT");
    return count_operation() >= kCrowdedAt && kCrowdedAt > 0;
  }

  void require_room(int64_t bytes) const {
    if (is_crowded() && *held_ + bytes > kLeftByOthers) throw GpuMemoryTaken{"out of memory"};
  }

  Pace pace_;
  std::shared_ptr<std::atomic<int64_t>> held_ = std::make_shared<std::atomic<int64_t>>();
};

class TestPlatform final : public Platform {
 public:
  int count(std::string&) const override { return static_cast<int>(launch_seconds().size()); }
  std::string describe(int) const override { return "test device"; }
  void require_kernels(int) const override {
    if (setting("FLOWRUN_TEST_NO_KERNELS") != 0) throw DeviceError{"the test device is too old"};
  }
  bool is_integrated(int) const override { return setting("FLOWRUN_TEST_INTEGRATED") != 0; }
  std::unique_ptr<Accelerator> open(int ordinal) const override {
    return std::make_unique<TestDevice>(launch_seconds().at(ordinal));
  }
  std::optional<int> await_owner(const u8*) const override { return 0; }
};

}  // namespace

const Platform& test_platform() {
  static const TestPlatform kPlatform;
  return kPlatform;
}

}  // namespace flowrun
