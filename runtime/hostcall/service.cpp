#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>
#include <span>
#include <thread>
#include <utility>

#include <flowrun/hostcall.hpp>

#include "runtime/hostcall/file_table.hpp"
#include "runtime/hostcall/layout.hpp"
#include "runtime/hostcall/mailboxes.hpp"
#include "runtime/hostcall/mapped.hpp"
#include "runtime/hostcall/monitor.hpp"
#include "runtime/hostcall/output_ring.hpp"
#include "runtime/hostcall/worker_pool.hpp"

namespace flowrun::hostcall {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t kMaxChannels = 64;
constexpr Clock::time_point kNever = Clock::time_point::max();

// After an abort, a slow reader gets this long to take the last lines.
constexpr std::chrono::milliseconds kPatience{200};

unsigned default_threads() {
  cpu_set_t cores;
  const int count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 0;
  // At least two, so that one can poll while the other waits on a pipe.
  return static_cast<unsigned>(std::clamp(count * 3 / 4, 2, 16));
}

}  // namespace

class Service::Impl final : public Monitor {
 public:
  explicit Impl(Options options)
      : options_{std::move(options)},
        files_{options_, *this},
        pool_{options_.max_threads != 0 ? options_.max_threads : default_threads(),
              [this] { return poll(); }} {
    validate(options_.channel);
  }

  Link attach(ChannelMemory memory) {
    const std::lock_guard held{mutex_};
    if (finished_) throw std::logic_error{"the stdio service has finished"};
    if (channel_count_ == kMaxChannels) throw std::length_error{"too many stdio channels"};
    const Link link = lay_out(options_.channel, memory.mapped_on_device, memory.device.get());
    pool_.ensure_polling();
    channels_[channel_count_] =
        std::make_unique<Channel>(std::move(memory), options_.channel, files_, *this);
    ++channel_count_;
    if (aborted()) abort();
    return link;
  }

  void flush() {
    for (const auto& channel : channels()) {
      while (!finished_ && !channel->ring.drained()) {
        std::this_thread::sleep_for(std::chrono::microseconds{20});
      }
    }
  }

  void stop() {
    for (const auto& channel : channels()) channel->ring.skip_holes();
    flush();
    finished_ = true;
    abort();  // ends a read that a dead kernel left waiting, and any kernel launched by mistake
    pool_.stop();
    files_.close_all();
  }

  void throw_first_error() {
    const std::lock_guard held{mutex_};
    if (error_) throw Error{*error_};
  }

  void abort() noexcept {
    Clock::time_point never = kNever;
    give_up_at_.compare_exchange_strong(never, Clock::now() + kPatience);
    for (const auto& channel : channels()) publish(channel->link.control->aborted, 1);
  }

  void fail(const Error& error) override {
    {
      const std::lock_guard held{mutex_};
      if (error_) return;
      error_ = error;
    }
    if (options_.on_error) options_.on_error(error);
    abort();
  }

  void call_for_help() override { pool_.ensure_polling(); }
  [[nodiscard]] bool out_of_patience() const override { return Clock::now() > give_up_at_.load(); }
  [[nodiscard]] bool aborted() const noexcept { return give_up_at_.load() != kNever; }
  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] unsigned threads() const { return pool_.threads(); }

 private:
  struct Channel {
    Channel(ChannelMemory owned, const ChannelSize& size, FileTable& files, Monitor& monitor)
        : memory{std::move(owned)},
          link{lay_out(size, memory.mapped.get(), nullptr)},
          ring{link, files, monitor},
          mailboxes{link, files, monitor} {}

    ChannelMemory memory;
    Link link;  // with the host's addresses
    OutputRing ring;
    Mailboxes mailboxes;
  };

  [[nodiscard]] std::span<const std::unique_ptr<Channel>> channels() const {
    return {channels_.data(), channel_count_.load()};
  }

  bool poll() {
    bool worked = false;
    try {
      for (const auto& channel : channels()) {
        worked |= channel->mailboxes.serve(pool_);
        worked |= channel->ring.serve(pool_);
      }
    } catch (const std::exception& error) {
      fail({Error::Cause::kSystem, error.what()});
    }
    return worked;
  }

  const Options options_;
  FileTable files_;

  // Append-only, so that pollers and signal handlers can read it without a lock.
  std::array<std::unique_ptr<Channel>, kMaxChannels> channels_;
  std::atomic<std::size_t> channel_count_ = 0;
  std::atomic<Clock::time_point> give_up_at_ = kNever;
  std::atomic<bool> finished_ = false;

  std::mutex mutex_;
  std::optional<Error> error_;

  WorkerPool pool_;  // last, so that its threads end first
};

Service::Service(Options options) : impl_{std::make_unique<Impl>(std::move(options))} {}
Service::~Service() { impl_->stop(); }

Link Service::attach(ChannelMemory memory) { return impl_->attach(std::move(memory)); }
Link Service::attach_cpu() { return attach(allocate_on_host(channel_size())); }
void Service::flush() { impl_->flush(); }

void Service::finish() {
  impl_->stop();
  impl_->throw_first_error();
}

void Service::abort() noexcept { impl_->abort(); }
bool Service::aborted() const noexcept { return impl_->aborted(); }
const ChannelSize& Service::channel_size() const { return impl_->options().channel; }
unsigned Service::threads() const { return impl_->threads(); }

}  // namespace flowrun::hostcall
