#include "runtime/store/store.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <flowrun/errors.hpp>
#include <limits>

#include "runtime/base/parallel.hpp"
#include "runtime/base/text.hpp"
#include "runtime/store/device_tier.hpp"

namespace flowrun {
namespace {

constexpr int64_t kBlockBytes = 64 * KiB;
constexpr int64_t kWorthSharing = 8 * MiB;
constexpr int64_t kFinished = std::numeric_limits<int64_t>::max();

// What is kept for a later pass may be any size, so its blocks in the scratch file are listed as
// one where they adjoin. Those of a ring stay apart, to be used again.
bool can_join(const Store::Block& last, const Store::Block& next, const auto& cursors) {
  const auto is_waiting = [](const auto& cursor) {
    return !cursor.running && cursor.position == 0;
  };
  return !last.memory && !next.memory && !last.deposited && !next.deposited &&
         last.scratch_offset + last.held.size() == next.scratch_offset &&
         std::ranges::any_of(cursors, is_waiting);
}

}  // namespace

File StoreSpace::open_scratch() const {
  const std::string name = "a scratch file in " + scratch_folder;
  if (File file = File::unnamed(scratch_folder, 0600, name)) return file;
  std::string path = scratch_folder + "/.flowrun-XXXXXX";
  File file{mkostemp(path.data(), O_CLOEXEC), name};
  if (!file) file.fail("create", errno);
  unlink(path.c_str());
  return file;
}

Memory StoreSpace::try_allocate(int64_t bytes) const {
  std::optional<Reservation> room = memory->try_reserve(bytes);
  if (!room) return nullptr;
  struct Held {
    std::shared_ptr<Budget> budget;
    Reservation room;
    std::unique_ptr<u8[]> data;
  };
  const auto held = std::make_shared<Held>(
      Held{memory, *std::move(room), std::make_unique_for_overwrite<u8[]>(bytes)});
  return {held, held->data.get()};
}

Memory StoreSpace::allocate(int64_t bytes) const {
  if (Memory held = try_allocate(bytes)) return held;
  // Blocks are claimed now, since a mapping can only report a full disk by a signal.
  const File file = open_scratch();
  if (const int error = posix_fallocate(file.descriptor(), 0, bytes)) file.fail("extend", error);
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.descriptor(), 0);
  if (data == MAP_FAILED) file.fail("map", errno);
  return {static_cast<u8*>(data), [bytes](u8* pages) { munmap(pages, bytes); }};
}

Store::Reader Store::add_reader() {
  cursors_.emplace_back();
  return cursors_.size() - 1;
}

void Store::start(Reader reader, int64_t window) {
  const std::scoped_lock lock{mutex_};
  cursors_[reader].running = true;
  window_ = std::max({window_, window, kBlockBytes});
  room_.notify_one();
}

void Store::release(Reader reader, int64_t before) {
  const std::scoped_lock lock{mutex_};
  cursors_[reader].position = std::max(cursors_[reader].position, before);
  drop_unneeded_blocks();
  room_.notify_one();
}

void Store::finish(Reader reader) { release(reader, kFinished); }

void Store::drop_unneeded_blocks() {
  int64_t needed = extent_.count;
  for (const Cursor& cursor : cursors_) needed = std::min(needed, cursor.position);
  // The last block may still be filling.
  while (blocks_.size() > (extent_.final ? 0 : 1) && blocks_.front().held.end <= needed) {
    if (!extent_.final && !blocks_.front().deposited) spare_.push_back(std::move(blocks_.front()));
    blocks_.pop_front();
  }
}

Store::Block Store::new_block() {
  if (!spare_.empty()) {
    Block block = std::move(spare_.back());
    spare_.pop_back();
    return block;
  }
  if (std::optional<Reservation> room = space_.memory->try_reserve(kBlockBytes)) {
    return {*std::move(room), std::make_unique_for_overwrite<u8[]>(kBlockBytes)};
  }
  if (!scratch_) scratch_ = space_.open_scratch();
  return {.scratch_offset = std::exchange(scratch_bytes_, scratch_bytes_ + kBlockBytes)};
}

void Store::fill(const Block& block, int64_t within, ConstBytes bytes) const {
  if (!block.memory) return scratch_.write_at(block.scratch_offset + within, bytes);
  std::memcpy(&block.memory[within], bytes.data(), bytes.size());
}

// Bytes are copied outside the lock. A deque's elements stay where they are as it grows, and a
// block is dropped only when the writer and every reader are past it.
void Store::append(ConstBytes bytes) {
  if (std::ssize(bytes) > kWorthSharing) return append(wrap(bytes));
  std::unique_lock lock{mutex_};
  while (!bytes.empty()) {
    if (blocks_.empty() || blocks_.back().deposited ||
        blocks_.back().held.size() % kBlockBytes == 0) {
      Block next = new_block();
      next.held = {extent_.count, extent_.count};
      if (blocks_.empty() || !can_join(blocks_.back(), next, cursors_))
        blocks_.push_back(std::move(next));
    }
    Block& block = blocks_.back();
    const ConstBytes piece =
        bytes.first(std::min(kBlockBytes - block.held.size() % kBlockBytes, std::ssize(bytes)));
    lock.unlock();
    fill(block, block.held.size(), piece);
    bytes = bytes.subspan(piece.size());
    lock.lock();
    block.held.end = extent_.count += std::ssize(piece);
    drop_unneeded_blocks();
  }
}

Store::Parcel Store::wrap(ConstBytes bytes) {
  Parcel parcel;
  std::unique_lock lock{mutex_};
  for (int64_t at = 0; at < std::ssize(bytes); at += kBlockBytes) {
    parcel.emplace_back(new_block()).held = {at, std::min(at + kBlockBytes, std::ssize(bytes))};
  }
  lock.unlock();
  const int64_t share = std::ssize(bytes) > kWorthSharing ? MiB / kBlockBytes : std::ssize(parcel);
  in_parallel(std::ssize(parcel), share, [&](Range part) {
    for (const Block& block : std::span{parcel}.subspan(part.begin, part.size()))
      fill(block, 0, bytes.subspan(block.held.begin, block.held.size()));
  });
  return parcel;
}

void Store::append(Parcel parcel) {
  const std::scoped_lock lock{mutex_};
  for (Block& block : parcel) {
    block.held = {extent_.count, extent_.count + block.held.size()};
    extent_.count = block.held.end;
    if (!blocks_.empty() && can_join(blocks_.back(), block, cursors_)) {
      blocks_.back().held.end = block.held.end;
    } else {
      blocks_.push_back(std::move(block));
    }
  }
  drop_unneeded_blocks();
}

void Store::append_deposited(int64_t at, int64_t bytes) {
  Parcel parcel;
  parcel.push_back({.scratch_offset = at, .held = {0, bytes}, .deposited = true});
  append(std::move(parcel));
}

void Store::read(int64_t offset, Bytes to) {
  while (!to.empty()) {
    std::unique_lock lock{mutex_};
    const auto found =
        std::ranges::partition_point(blocks_, [&](const Block& b) { return b.held.end <= offset; });
    if (found == blocks_.end() || offset < found->held.begin)
      throw Error{"a store was read outside what it holds; this is a bug in flowrun"};
    const Block& block = *found;
    const int64_t within = offset - block.held.begin;
    const Bytes piece = to.first(std::min(block.held.end - offset, std::ssize(to)));
    lock.unlock();
    if (block.memory) {
      std::memcpy(piece.data(), &block.memory[within], piece.size());
    } else if (block.deposited && tier_ != nullptr) {
      tier_->read(block.scratch_offset + within, piece);
    } else {
      (block.deposited ? shared_ : scratch_).read_at(block.scratch_offset + within, piece);
    }
    to = to.subspan(piece.size());
    offset += std::ssize(piece);
  }
}

void Store::archive(Archive& archive) {
  Extent saved = extent_;
  int64_t first = blocks_.empty() ? extent_.count : blocks_.front().held.begin;
  archive(saved, first);
  if (archive.restoring()) extent_.count = first;
  const int64_t size = tier_ != nullptr ? MiB : kBlockBytes;  // each read waits for the GPU
  std::vector<u8> piece;
  for (int64_t at = first; at < saved.count; at += size) {
    piece.resize(std::min(size, saved.count - at));
    if (!archive.restoring()) read(at, piece);
    archive.raw(piece.data(), piece.size());
    if (archive.restoring()) append(piece);
  }
  if (archive.restoring() && saved.final) close();
}

bool Store::rewind() {
  cursors_.clear();
  blocks_.clear();
  spare_.clear();
  extent_ = {};
  window_ = scratch_bytes_ = 0;
  scratch_ = {};
  return true;
}

void Store::grow(int64_t bytes) {
  const std::scoped_lock lock{mutex_};
  extent_.count += bytes;
}

void Store::close() {
  const std::scoped_lock lock{mutex_};
  extent_.final = true;
  spare_.clear();
}

Extent Store::extent() const {
  const std::scoped_lock lock{mutex_};
  return extent_;
}

bool Store::full() const {
  const std::scoped_lock lock{mutex_};
  return is_full();
}

bool Store::await_room(const std::stop_token& stop) {
  std::unique_lock lock{mutex_};
  return room_.wait(lock, stop, [&] { return !is_full(); });
}

bool Store::is_full() const {
  return !extent_.final && std::ranges::any_of(cursors_, [&](const Cursor& cursor) {
    return cursor.running && extent_.count - cursor.position >= window_;
  });
}

void Store::widen() {
  const std::scoped_lock lock{mutex_};
  window_ *= 2;
  room_.notify_one();
}

}  // namespace flowrun
