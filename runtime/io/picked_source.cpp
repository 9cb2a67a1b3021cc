#include "runtime/io/picked_source.hpp"

#include <array>
#include <atomic>
#include <cstdlib>

#include "runtime/base/stop.hpp"
#include "runtime/base/strided_copy.hpp"
#include "runtime/base/text.hpp"
#include "runtime/device/host_memory.hpp"
#include "runtime/io/disk.hpp"

namespace flowrun {

// What one read of the other source gives: the bytes themselves, or items with their gaps.
struct PickedSource::Stretch {
  Range from;
  int64_t bytes;
  int64_t items = 0;  // if they must be picked out
  int64_t stride = 0;

  void pick(const u8* read, u8* to) const {
    const int64_t item = bytes / items;
    copy_items(to, item, read + (stride < 0 ? from.size() - item : 0), stride, items, item);
  }
};

// Close items are read together, as many as lie in `room` bytes.
PickedSource::Stretch PickedSource::stretch_at(const Picks& picks, int64_t offset, int64_t bytes,
                                               int64_t room) const {
  constexpr int64_t kGapWorthSkipping = 4096;
  const auto [first, stride, period] = picks;
  const int64_t within = offset % item_bytes_;
  int64_t start = first + offset / item_bytes_ * stride;
  int64_t items = within == 0 ? bytes / item_bytes_ : 0;
  if (period > 0) {
    start -= round_down(start, period);
    items = std::min(items, (period - start) / stride);
  }
  if (stride != item_bytes_) {
    const bool close = std::abs(stride) - item_bytes_ < kGapWorthSkipping;
    items = close ? std::min(items, room / std::abs(stride)) : 0;
  }
  const int64_t size = items > 0 ? items * item_bytes_ : std::min(item_bytes_ - within, bytes);
  if (items <= 1 || stride == item_bytes_) return {{start + within, start + within + size}, size};
  const int64_t last = start + (items - 1) * stride;
  return {{std::min(start, last), std::max(start, last) + item_bytes_}, size, items, stride};
}

void PickedSource::read(int64_t offset, Bytes to) {
  std::array<u8, 65536> nearby;
  const Picks picks = picks_();
  while (!to.empty()) {
    const Stretch next = stretch_at(picks, offset, std::ssize(to), std::ssize(nearby));
    from_->read(next.from.begin, (next.items > 0 ? Bytes{nearby} : to).first(next.from.size()));
    if (next.items > 0) next.pick(nearby.data(), to.data());
    to = to.subspan(next.bytes);
    offset += next.bytes;
  }
}

int64_t PickedSource::page_offset(int64_t offset) const {
  return from_->page_offset(stretch_at(picks_(), offset, 1, 0).from.begin);
}

// One `read_later`, in rounds, so that its requests and its buffer stay small.
class PickedSource::Reading : public std::enable_shared_from_this<Reading> {
 public:
  Reading(const PickedSource& source, Disk& disk, int64_t offset, Bytes to, Done done)
      : source_{source},
        disk_{disk},
        offset_{offset},
        to_{to},
        room_{std::clamp(std::ssize(to) / 4, 64 * KiB, MiB)},
        all_{std::move(done)} {}

  // Whoever is last, a round's starter or its end, starts the next. A round may end at once.
  void proceed() {
    do {
      if (picked_.items > 0 && !has_failed_) picked_.pick(read_, to_.data() - picked_.bytes);
      picked_ = {};
      if (to_.empty() || has_failed_) return;
      awaited_ = 2;
      const auto round =
          std::make_shared<DoneGroup>([self = shared_from_this()](const std::exception_ptr& error) {
            if (error) self->all_.fail(error);
            self->has_failed_ = error != nullptr;
            if (--self->awaited_ == 0) self->proceed();
          });
      round->attempt([&] { request(round); });
    } while (--awaited_ == 0);
  }

 private:
  void request(const std::shared_ptr<DoneGroup>& round) {
    constexpr int kMostRequests = 64;
    const StopScope scope{stop_};
    throw_if_stopping();
    const Picks picks = source_.picks_();
    for (int k = 0; k < kMostRequests && !to_.empty() && picked_.items == 0; ++k) {
      const Stretch next = source_.stretch_at(picks, offset_, std::ssize(to_), room_);
      u8* into = to_.data();
      if (next.items > 0) {
        nearby_.resize(room_ + kPageBytes);
        const int64_t skew =
            source_.from_->page_offset(next.from.begin) - reinterpret_cast<int64_t>(nearby_.data());
        into = read_ = &nearby_[skew - round_down(skew, kPageBytes)];
        picked_ = next;
      }
      source_.from_->read_later(disk_, next.from.begin, {into, into + next.from.size()},
                                [round](const std::exception_ptr& error) {
                                  if (error) round->fail(error);
                                });
      to_ = to_.subspan(next.bytes);
      offset_ += next.bytes;
    }
  }

  const PickedSource& source_;
  Disk& disk_;
  int64_t offset_;
  Bytes to_;  // that has yet to be asked for
  int64_t room_;
  const StopFlags* stop_ = StopScope::current();
  DoneGroup all_;
  std::vector<u8> nearby_;
  u8* read_ = nullptr;
  Stretch picked_{};
  bool has_failed_ = false;
  std::atomic<int> awaited_ = 0;
};

void PickedSource::read_later(Disk& disk, int64_t offset, Bytes to, Done done) {
  std::make_shared<Reading>(*this, disk, offset, to, std::move(done))->proceed();
}

}  // namespace flowrun
