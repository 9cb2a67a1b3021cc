#pragma once

#include "runtime/io/disk.hpp"
#include "runtime/store/store.hpp"

namespace flowrun {

// The bytes between two passes, which are put and read in any order. The first may stay on a GPU.
// Others stay in memory while the budget lasts, and the rest lie at their own offsets in a scratch
// file.
class Spill final : public Source, public Sink, public DiskWriter, Shareable {
 public:
  explicit Spill(std::optional<int64_t> bytes) : bytes_{bytes} {}

  // For one that is known not to fit. All of its bytes go to the disk, and no worker waits for
  // them.
  void bypass_memory() { on_disk_ = true; }
  void place_in(StoreSpace space);
  // Its writer leaves there what fits, and its readers look there first.
  void keep_in(const DeviceTier& tier) { tier_ = &tier; }
  // After the last pass that reads it.
  void discard();

  Roles roles() override { return {.disk = on_disk_ ? this : nullptr, .shareable = this}; }
  bool share(Ranks& ranks) override;
  void put(int64_t offset, ConstBytes from) override;
  void put_later(Disk& disk, int64_t offset, ConstBytes from, Done done) override;

  void read(int64_t offset, Bytes to) override;
  bool is_slow() const override { return on_disk_; }
  int64_t page_offset(int64_t offset) const override { return offset % kPageBytes; }
  void read_later(Disk& disk, int64_t offset, Bytes to, Done done) override;

 private:
  struct Block {
    Reservation reservation{};
    Memory memory{};  // none if it is in the file
    bool is_placed = false;
  };

  u8* block_for_writing(size_t k);
  const std::shared_ptr<DiskFile>& file();

  std::optional<int64_t> bytes_;  // if known at the start
  StoreSpace space_;
  const DeviceTier* tier_ = nullptr;
  bool on_disk_ = false;
  File shared_;  // with the other ranks, until its first use
  bool is_shared_ = false;
  int64_t block_bytes_ = 0;
  std::mutex blocks_mutex_;  // for writers only, since readers come after them
  std::vector<Block> blocks_;
  std::mutex file_mutex_;
  std::shared_ptr<DiskFile> file_;
};

}  // namespace flowrun
