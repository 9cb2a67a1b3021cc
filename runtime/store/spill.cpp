#include "runtime/store/spill.hpp"

#include <fcntl.h>

#include <bit>
#include <cstring>

#include "runtime/base/parallel.hpp"
#include "runtime/base/text.hpp"
#include "runtime/io/shared_file.hpp"
#include "runtime/store/device_tier.hpp"

namespace flowrun {

// Large blocks get huge pages, and small ones share a small budget fairly.
void Spill::place_in(StoreSpace space) {
  space_ = std::move(space);
  block_bytes_ = static_cast<int64_t>(
      std::bit_floor<u64>(std::clamp(space_.memory->limit() / 64, kPageBytes, 64 * MiB)));
  if (bytes_ > 0) block_bytes_ = std::min(block_bytes_, *bytes_);
}

// Where the folder isn't shared, every rank is sent all the bytes.
bool Spill::share(Ranks& ranks) {
  shared_ = shared_scratch(ranks, space_.scratch_folder);
  return is_shared_ = static_cast<bool>(shared_);
}

void Spill::discard() {
  in_parallel(std::ssize(blocks_), 1, [this](Range some) {
    for (int64_t k = some.begin; k < some.end; ++k) blocks_[k].memory.reset();
  });
  blocks_.clear();
  dispose_of(std::move(file_));
  shared_ = {};
}

const std::shared_ptr<DiskFile>& Spill::file() {
  const std::scoped_lock lock{file_mutex_};
  if (file_) return file_;
  DiskFile opened{is_shared_ ? std::move(shared_) : space_.open_scratch()};
  if (on_disk_) {
    // Direct writes that extend a file wait for each other.
    opened.buffered.reserve(bytes_.value_or(0));
    opened.direct = opened.buffered.direct(O_RDWR);
    posix_fadvise(opened.buffered.descriptor(), 0, 0, POSIX_FADV_RANDOM);
  }
  return file_ = std::make_shared<DiskFile>(std::move(opened));
}

u8* Spill::block_for_writing(size_t k) {
  const std::scoped_lock lock{blocks_mutex_};
  if (blocks_.size() <= k) blocks_.resize(k + 1);
  if (!std::exchange(blocks_[k].is_placed, true)) {
    if (std::optional<Reservation> room = space_.memory->try_reserve(block_bytes_))
      blocks_[k] = {*std::move(room), allocate_host(block_bytes_), true};
  }
  return blocks_[k].memory.get();
}

void Spill::put(int64_t offset, ConstBytes from) {
  while (!from.empty()) {
    const int64_t within = offset % block_bytes_;
    const ConstBytes piece = from.first(std::min(block_bytes_ - within, std::ssize(from)));
    if (u8* block = on_disk_ || is_shared_ ? nullptr : block_for_writing(offset / block_bytes_)) {
      copy_in_parallel(block + within, piece);
    } else {
      file()->buffered.write_at(offset, piece);
    }
    from = from.subspan(piece.size());
    offset += std::ssize(piece);
  }
}

void Spill::put_later(Disk& disk, int64_t offset, ConstBytes from, Done done) {
  const auto group = std::make_shared<DoneGroup>(std::move(done));
  group->attempt([&] {
    disk.transfer(Disk::Direction::write, file(), offset,
                  {const_cast<u8*>(from.data()), from.size()}, group);
  });
}

void Spill::read(int64_t offset, Bytes to) {
  if (tier_ != nullptr && !to.empty()) {
    const DeviceTier::Run first = tier_->find({offset, offset + std::ssize(to)});
    if (first.data != nullptr) {
      tier_->read(offset, to.first(first.bytes));
      return read(offset + first.bytes, to.subspan(first.bytes));
    }
  }
  while (!to.empty()) {
    const int64_t within = offset % block_bytes_;
    const Bytes piece = to.first(std::min(block_bytes_ - within, std::ssize(to)));
    if (const u8* block =
            on_disk_ || is_shared_ ? nullptr : blocks_.at(offset / block_bytes_).memory.get()) {
      std::memcpy(piece.data(), block + within, piece.size());
    } else {
      file()->buffered.read_at(offset, piece);
    }
    to = to.subspan(piece.size());
    offset += std::ssize(piece);
  }
}

void Spill::read_later(Disk& disk, int64_t offset, Bytes to, Done done) {
  disk.transfer(Disk::Direction::read, file(), offset, to,
                std::make_shared<DoneGroup>(std::move(done)));
}

}  // namespace flowrun
