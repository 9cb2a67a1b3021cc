#include "runtime/hostcall/worker_pool.hpp"

#include <pthread.h>
#include <sys/prctl.h>

#include <algorithm>
#include <chrono>
#include <clocale>
#include <csignal>
#include <system_error>
#include <utility>

namespace flowrun::hostcall {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::microseconds;

constexpr microseconds kSpinWithoutYielding{20};
constexpr microseconds kSpin{200};
// A line must be seen within 1 ms, waking included; every shorter nap costs idle CPU time.
constexpr microseconds kLongestNap{880};

/// Sets up a service thread for as long as it lives.
class ThreadSetup {
 public:
  ThreadSetup() {
    pthread_setname_np(pthread_self(), "flowrun-stdio");
    prctl(PR_SET_TIMERSLACK, 1000);  // the default adds 50 us to every nap

    // A closed pipe or a size limit then fails the write, whatever handlers the program has.
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);

    // Numbers must not follow the program's locale, and %ls needs an encoding.
    if (locale_ == nullptr) locale_ = newlocale(LC_ALL_MASK, "C", nullptr);
    uselocale(locale_);
  }
  ThreadSetup(const ThreadSetup&) = delete;
  ThreadSetup& operator=(const ThreadSetup&) = delete;
  ~ThreadSetup() {
    uselocale(LC_GLOBAL_LOCALE);
    if (locale_ != nullptr) freelocale(locale_);
  }

 private:
  locale_t locale_ = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
};

}  // namespace

WorkerPool::WorkerPool(unsigned max_threads, std::function<bool()> poll)
    : max_threads_{max_threads}, poll_{std::move(poll)} {}

void WorkerPool::ensure_polling() {
  if (polling_ > 0) return;
  const std::lock_guard held{mutex_};
  if (polling_ > 0 || stopping_) return;
  if (sleepers_ > 0) {
    --sleepers_;
    ++calls_;
    ++polling_;
    called_.notify_one();
  } else if (threads_.size() < max_threads_) {
    ++polling_;
    try {
      threads_.emplace_back([this] { run(); });
    } catch (const std::system_error&) {
      --polling_;
      if (threads_.empty()) throw;  // otherwise the work just takes longer
    }
  }
}

void WorkerPool::stop() {
  {
    const std::lock_guard held{mutex_};
    stopping_ = true;
  }
  called_.notify_all();
  for (std::thread& thread : threads_) {
    if (thread.joinable()) thread.join();
  }
}

unsigned WorkerPool::threads() const {
  const std::lock_guard held{mutex_};
  return static_cast<unsigned>(threads_.size());
}

void WorkerPool::run() {
  const ThreadSetup setup;
  auto last_work = Clock::now();
  while (!stopping_) {
    if (poll_()) {
      last_work = Clock::now();
      continue;
    }
    const auto idle = Clock::now() - last_work;
    if (idle < kSpinWithoutYielding) continue;
    if (idle < kSpin) {
      std::this_thread::yield();
    } else if (polling_ > 1) {
      sleep_if_spare();
      last_work = Clock::now();
    } else {
      std::this_thread::sleep_for(std::min<Clock::duration>(idle / 4, kLongestNap));
    }
  }
}

void WorkerPool::sleep_if_spare() {
  std::unique_lock held{mutex_};
  unsigned polling = polling_;
  if (polling < 2 || !polling_.compare_exchange_strong(polling, polling - 1)) return;
  ++sleepers_;
  called_.wait(held, [this] { return calls_ > 0 || stopping_; });
  if (calls_ > 0) --calls_;
}

}  // namespace flowrun::hostcall
