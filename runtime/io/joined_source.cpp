#include "runtime/io/joined_source.hpp"

namespace flowrun {

JoinedSource::JoinedSource(std::vector<Part> parts, Allowance allowance)
    : parts_{std::move(parts)} {
  int64_t total = 0;
  for (const Part& part : parts_) {
    ends_.push_back(total += part.bytes);
    largest_memory_ = std::max(largest_memory_, part.decoder.memory);
  }
  const int64_t affordable =
      std::clamp<int64_t>(allowance.memory / largest_memory_, kLeastOpen, allowance.threads + 1);
  most_open_ = std::min(affordable, std::ssize(parts_));
}

JoinedSource::Open& JoinedSource::acquire(size_t part) {
  for (std::unique_lock lock{mutex_};; released_.wait(lock)) {
    if (const auto found = std::ranges::find(open_, part, &Open::part); found != open_.end()) {
      ++found->users;
      return *found;
    }
    if (std::ssize(open_) == most_open_) {
      const auto idle = std::ranges::find(open_, 0, &Open::users);
      if (idle == open_.end()) continue;
      open_.erase(idle);
    }
    return open_.emplace_back(Open{part, parts_[part].decoder.open(), 1});
  }
}

void JoinedSource::release(Open& open) {
  const std::scoped_lock lock{mutex_};
  if (--open.users == 0) released_.notify_all();
}

void JoinedSource::read(int64_t offset, Bytes to) {
  const auto give_back = [this](Open* open) { release(*open); };
  while (!to.empty()) {
    const size_t k = std::ranges::upper_bound(ends_, offset) - ends_.begin();
    const int64_t left = ends_.at(k) - offset;
    const int64_t size = std::min(left, std::ssize(to));
    const std::unique_ptr<Open, decltype(give_back)> open{&acquire(k), give_back};
    open->source->read(parts_[k].bytes - left, to.first(size));
    to = to.subspan(size);
    offset += size;
  }
}

}  // namespace flowrun
