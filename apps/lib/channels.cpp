#include "apps/lib/channels.hpp"

#include <cstring>
#include <utility>

namespace flowrun {
namespace {

template <class Test>
void await(std::condition_variable& changed, std::unique_lock<std::mutex>& lock,
           const Stopping& stopping, Test test) {
  while (!changed.wait_for(lock, std::chrono::milliseconds{10}, test)) {
    if (stopping()) throw Cancelled{};
  }
}

}  // namespace

bool PushChannel::push(const Array& block) {
  check_layout(block);
  if (block.space != Space::host) throw InputError{"a pushed block must lie on the host"};
  const std::scoped_lock alone{pushing_};
  std::unique_lock lock{mutex_};
  if (closed_) throw InputError{"the inlet is closed, so nothing more can be pushed"};
  offered_ = {static_cast<const u8*>(block.data), static_cast<size_t>(block.bytes())};
  block_ = &block;
  changed_.notify_all();
  changed_.wait(lock, [&] { return offered_.empty() || ended_; });
  return std::exchange(offered_, {}).empty();
}

void PushChannel::close() {
  const std::scoped_lock lock{mutex_};
  closed_ = true;
  changed_.notify_all();
}

size_t PushChannel::read(Bytes to, const Stopping& stopping) {
  std::unique_lock lock{mutex_};
  await(changed_, lock, stopping, [&] { return !offered_.empty() || closed_; });
  if (!offered_.empty()) check_fits(*block_, read_as);
  const size_t count = std::min(to.size(), offered_.size());
  std::copy_n(offered_.data(), count, to.data());
  offered_ = offered_.subspan(count);
  if (offered_.empty()) changed_.notify_all();
  return count;
}

void PushChannel::end() {
  const std::scoped_lock lock{mutex_};
  ended_ = true;
  changed_.notify_all();
}

void PullChannel::put(const Array& frames, const Stopping& stopping) {
  constexpr size_t kMostQueued = 2;
  Array copy = frames;
  copy.owner = std::make_shared_for_overwrite<std::max_align_t[]>(
      frames.bytes() / sizeof(std::max_align_t) + 1);
  copy.data = std::memcpy(copy.owner.get(), frames.data, frames.bytes());
  copy.read_only = false;
  std::unique_lock lock{mutex_};
  await(changed_, lock, stopping, [&] { return queue_.size() < kMostQueued; });
  queue_.push_back(std::move(copy));
  changed_.notify_all();
}

void PullChannel::end(std::exception_ptr error) {
  const std::scoped_lock lock{mutex_};
  if (!std::exchange(ended_, true)) error_ = std::move(error);
  changed_.notify_all();
}

bool PullChannel::wait_for(std::chrono::duration<double> time) {
  std::unique_lock lock{mutex_};
  return changed_.wait_for(lock, time, [&] { return is_ready(); });
}

std::optional<Array> PullChannel::pull() {
  std::unique_lock lock{mutex_};
  changed_.wait(lock, [&] { return is_ready(); });
  if (queue_.empty()) {
    if (error_) std::rethrow_exception(error_);
    return std::nullopt;
  }
  Array frames = std::move(queue_.front());
  queue_.pop_front();
  changed_.notify_all();
  return frames;
}

}  // namespace flowrun
