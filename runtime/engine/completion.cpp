#include "runtime/engine/completion.hpp"

#include "runtime/device/numa.hpp"
#include "runtime/engine/meters.hpp"

namespace flowrun {

void Completion::watch(Event& event, Done done) {
  const std::scoped_lock lock{mutex_};
  new_.push_back({&event, std::move(done)});
  added_.notify_one();
  if (!thread_.joinable())
    thread_ = std::jthread{[this](const std::stop_token& stop) { poll(stop); }};
}

// It spins only while events come fast. Otherwise other chunks hide a short sleep, and the core is
// better spent on feeding the GPU.
void Completion::poll(const std::stop_token& stop) {
  constexpr double kSpinSeconds = 40e-6;
  constexpr std::chrono::microseconds kNap{20};
  const OnCores near{cores_};
  std::vector<Watch> watched;
  double last_news = now();
  for (;;) {
    const bool quiet = now() - last_news > kSpinSeconds;
    {
      std::unique_lock lock{mutex_};
      if (watched.empty() && quiet && !added_.wait(lock, stop, [&] { return !new_.empty(); }))
        return;
      if (!new_.empty()) last_news = now();
      std::ranges::move(new_, std::back_inserter(watched));
      new_.clear();
    }
    const size_t finished = std::erase_if(watched, [](const Watch& watch) {
      std::exception_ptr error;
      try {
        if (!watch.event->done()) return false;
      } catch (...) {
        error = std::current_exception();
      }
      watch.done(error);
      return true;
    });
    if (finished > 0) {
      last_news = now();
    } else if (quiet) {
      std::this_thread::sleep_for(kNap);
    } else {
      std::this_thread::yield();
    }
  }
}

}  // namespace flowrun
