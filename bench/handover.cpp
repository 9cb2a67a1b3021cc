// How fast CPU threads hand items to one consumer, as producers hand bins to a GPU's feeder.
//
//   flowrun-handover tbb|mutex PRODUCERS MICROSECONDS_PER_ITEM
//
// prints the items handed over each second.
#include <tbb/concurrent_queue.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <deque>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kCapacity = 64;
constexpr int kLast = -1;

class LockedQueue {
 public:
  void push(int item) {
    std::unique_lock lock{mutex_};
    room_.wait(lock, [&] { return items_.size() < kCapacity; });
    items_.push_back(item);
    filled_.notify_one();
  }

  void pop(int& item) {
    std::unique_lock lock{mutex_};
    filled_.wait(lock, [&] { return !items_.empty(); });
    item = items_.front();
    items_.pop_front();
    room_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable room_, filled_;
  std::deque<int> items_;
};

struct TbbQueue : tbb::concurrent_bounded_queue<int> {
  TbbQueue() { set_capacity(kCapacity); }
};

template <class Queue>
double items_per_second(int producers, std::chrono::microseconds work) {
  Queue queue;
  const Clock::time_point start = Clock::now();
  const auto produce = [&] {
    for (auto now = start; now - start < std::chrono::milliseconds{100}; queue.push(1)) {
      for (const auto until = Clock::now() + work; (now = Clock::now()) < until;) continue;
    }
    queue.push(kLast);
  };
  std::vector<std::jthread> threads(producers);
  std::ranges::generate(threads, [&] { return std::jthread{produce}; });
  double items = 0;
  for (int item = 0; producers > 0; item == kLast ? --producers : ++items) queue.pop(item);
  return items / std::chrono::duration<double>(Clock::now() - start).count();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    std::fputs("usage: flowrun-handover tbb|mutex PRODUCERS MICROSECONDS_PER_ITEM\n", stderr);
    return 2;
  }
  const auto measure =
      std::string{argv[1]} == "tbb" ? items_per_second<TbbQueue> : items_per_second<LockedQueue>;
  std::printf("%.0f\n", measure(std::stoi(argv[2]), std::chrono::microseconds{std::stoi(argv[3])}));
}
