#include "runtime/store/device_tier.hpp"

#include <thread>
#include <utility>

#include "runtime/base/text.hpp"
#include "runtime/device/device.hpp"

namespace flowrun {
namespace {

constexpr int64_t kZeros = GatheredSource::Run::kZeros;

// Calls `visit` with the first offset of each run and its range in the tier, until it has used all.
template <class Visit>
void each_run(const GatheredSource::Runs& runs, Range bytes, Visit visit) {
  for (int64_t at = bytes.begin; at < bytes.end;) {
    const GatheredSource::Run run = runs ? runs(at) : GatheredSource::Run{at, bytes.end - at};
    at += visit(at, Range{run.from, run.from + std::min(run.bytes, bytes.end - at)});
  }
}

}  // namespace

DeviceTier::Cursor DeviceTier::add_cursor(int64_t start) {
  starts_.push_back(start);
  return starts_.size() - 1;
}

void DeviceTier::place_in(Accelerator& gpu, u8* memory) {
  gpu_ = &gpu;
  memory_ = memory;
  cursors_ = starts_;
  held_.clear();
}

void DeviceTier::advance(Cursor cursor, int64_t position) {
  const std::scoped_lock lock{mutex_};
  cursors_[cursor] = std::max(cursors_[cursor], position);
}

bool DeviceTier::claim(Range bytes) {
  const std::scoped_lock lock{mutex_};
  const int64_t overwritten = bytes.end - capacity_;
  if (memory_ == nullptr || overwritten > std::ranges::min(cursors_)) return false;
  held_.erase(held_.begin(), held_.upper_bound(overwritten));
  if (!held_.empty()) held_.begin()->second = std::max(held_.begin()->second, overwritten);
  return true;
}

void DeviceTier::publish(Range bytes) {
  const std::scoped_lock lock{mutex_};
  auto touched = held_.lower_bound(bytes.begin);
  for (; touched != held_.end() && touched->second <= bytes.end; touched = held_.erase(touched))
    bytes = hull(bytes, {touched->second, touched->first});
  held_.emplace_hint(touched, bytes.end, bytes.begin);
}

DeviceTier::Run DeviceTier::place_of(Range bytes) const {
  const int64_t at = bytes.begin % capacity_;
  return {memory_ + at, std::min(bytes.size(), capacity_ - at)};
}

DeviceTier::Run DeviceTier::find(Range bytes) const {
  const std::scoped_lock lock{mutex_};
  const auto next = held_.upper_bound(bytes.begin);
  if (next == held_.end()) return {nullptr, bytes.size()};
  const auto [end, begin] = *next;
  if (begin > bytes.begin) return {nullptr, std::min(begin, bytes.end) - bytes.begin};
  return place_of({bytes.begin, std::min(end, bytes.end)});
}

void DeviceTier::read(int64_t offset, Bytes to) const {
  const std::unique_ptr<Lane> lane = gpu_->make_lane();
  const std::unique_ptr<Event> copied = gpu_->make_event(false);
  while (!to.empty()) {
    const Run run = place_of({offset, offset + std::ssize(to)});
    lane->copy(to.data(), run.data, run.bytes);
    to = to.subspan(run.bytes);
    offset += run.bytes;
  }
  lane->record(*copied);
  while (!copied->done()) std::this_thread::yield();
}

void TierAccess::load(Range bytes, u8* to, std::vector<DeviceCopy>& copies,
                      const std::function<void(Range)>& missing) const {
  if (tier == nullptr) return missing(bytes);
  Range gap;  // which takes in the zeros behind it, so as to be fetched in one piece
  each_run(runs, bytes, [&](int64_t at, Range there) {
    const bool is_zeros = there.begin == kZeros;
    const DeviceTier::Run run =
        is_zeros ? DeviceTier::Run{nullptr, there.size()} : tier->find(there);
    if (run.data == nullptr && !(is_zeros && gap.empty())) {
      gap = hull(gap, {at, at + run.bytes});
    } else {
      if (!gap.empty()) missing(std::exchange(gap, {}));
      copies.push_back({to + (at - bytes.begin), run.data, run.bytes});
    }
    return run.bytes;
  });
  if (!gap.empty()) missing(gap);
}

// Scattered runs may lie anywhere, so the plan gives those a tier only if it holds them all. Nobody
// reads it before the next pass.
bool TierAccess::store(Lane& lane, Range bytes, const u8* from, std::vector<Claim>& claims) const {
  if (tier == nullptr || bytes.empty()) return false;
  const Range claimed = runs ? Range{0, tier->capacity()} : bytes;
  if (!tier->claim(claimed)) return false;
  claims.push_back({tier, claimed});
  std::vector<DeviceCopy> copies;
  each_run(runs, bytes, [&](int64_t at, Range there) {
    if (there.begin == kZeros) return there.size();
    const DeviceTier::Run place = tier->place_of(there);
    copies.push_back({place.data, from + (at - bytes.begin), place.bytes});
    return place.bytes;
  });
  lane.copy_within(copies);
  return true;
}

bool has_long_runs(const GatheredSource::Runs& runs, int64_t bytes) {
  constexpr int64_t kLongRun = 2 * KiB;
  constexpr int kSamples = 64;
  int64_t at = 0;
  for (int k = 0; k < kSamples && at < bytes; ++k) at += runs(at).bytes;
  return at >= std::min(bytes, kSamples * kLongRun);
}

}  // namespace flowrun
