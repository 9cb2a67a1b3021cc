#include "runtime/base/idle_timer.hpp"

#include <cstdlib>
#include <shared_mutex>
#include <utility>

#include "runtime/base/workers.hpp"

namespace flowrun {
namespace {

// Exit takes it for good, before the handlers of any library that was started earlier. It won't
// wait for long, since in a forked child the holder is gone.
std::shared_timed_mutex& until_exit() {
  static auto* const kMutex = new std::shared_timed_mutex;
  [[maybe_unused]] static const int kRegistered =
      std::atexit([] { static_cast<void>(kMutex->try_lock_for(std::chrono::seconds{2})); });
  return *kMutex;
}

}  // namespace

void IdleTimer::restart() {
  const std::scoped_lock lock{mutex_};
  restarted_ = Clock::now();
  if (std::exchange(is_watching_, true)) return;
  until_exit();
  thread_ = std::jthread{[this](const std::stop_token& stop) { watch(stop); }};
}

void IdleTimer::watch(const std::stop_token& stop) {
  while (sleep_unless_stopped(time_.count() / 4, stop)) {
    const std::scoped_lock lock{mutex_};
    const std::shared_lock alive{until_exit(), std::try_to_lock};
    if (!alive || Clock::now() - restarted_ < time_ || !act_()) continue;
    is_watching_ = false;
    return;
  }
}

}  // namespace flowrun
