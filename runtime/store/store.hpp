#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "runtime/device/budget.hpp"
#include "runtime/device/host_memory.hpp"
#include "runtime/io/file.hpp"

namespace flowrun {

class DeviceTier;

// Where stores keep their bytes: in memory while the budget lasts, then in this folder.
struct StoreSpace {
  std::shared_ptr<Budget> memory;
  std::string scratch_folder{};

  // It has no name, so it vanishes however the process ends.
  File open_scratch() const;
  // For what must be addressable. Past the budget it is a mapped scratch file.
  Memory allocate(int64_t bytes) const;
  Memory try_allocate(int64_t bytes) const;  // none past the budget
};

// The bytes between two segments: one writer appends, and several readers follow at their own pace.
// It keeps only what some reader still needs. With readers running beside the writer it is a ring,
// and `full` tells the writer to pause; for a reader in a later pass it keeps everything. A block
// lies on a GPU if its writer left it there, or else in memory while the budget lasts, or else in
// scratch.
class Store : public Source {
 public:
  using Reader = size_t;

  struct Block {
    Reservation reservation{};
    std::unique_ptr<u8[]> memory{};
    int64_t scratch_offset = -1;
    Range held{};
    bool deposited = false;  // it lies at that offset in the shared file or the tier instead
  };
  using Parcel = std::vector<Block>;

  // These come before any data.
  void place_in(StoreSpace space) { space_ = std::move(space); }
  Reader add_reader();
  const StoreSpace& space() const { return space_; }

  // A started reader holds the writer to about `window` bytes ahead of it.
  void start(Reader reader, int64_t window);
  void release(Reader reader, int64_t before);
  void finish(Reader reader);

  void append(ConstBytes bytes);
  // The same in two steps, so that any thread can do the copying before the bytes' turn has come.
  Parcel wrap(ConstBytes bytes);
  void append(Parcel parcel);
  void close();

  // Between ranks, bytes go by a file that all have open. One deposits them, and all append them.
  void share(File file) { shared_ = std::move(file); }
  void deposit(int64_t at, ConstBytes bytes) const { shared_.write_at(at, bytes); }
  // Between a GPU's segments, the writer deposits them in a tier instead.
  void keep_in(const DeviceTier& tier) { tier_ = &tier; }
  void append_deposited(int64_t at, int64_t bytes);

  Extent extent() const;  // in bytes
  bool full() const;
  // For a writer with a thread of its own. Returns false if it was asked to stop.
  bool await_room(const std::stop_token& stop);
  // Doubles the window, for branches that rejoin with more lag than was planned.
  void widen();

  void read(int64_t offset, Bytes to) override;

  // While nobody reads or writes.
  void archive(Archive& archive);
  bool rewind() override;

 protected:
  // In place of `append`, for a store that makes up its bytes as they are read.
  void grow(int64_t bytes);

 private:
  struct Cursor {
    int64_t position = 0;
    bool running = false;
  };

  bool is_full() const;
  Block new_block();
  void fill(const Block& block, int64_t within, ConstBytes bytes) const;
  void drop_unneeded_blocks();

  StoreSpace space_;
  mutable std::mutex mutex_;
  std::condition_variable_any room_;
  std::vector<Cursor> cursors_;
  std::deque<Block> blocks_;
  std::vector<Block> spare_;  // dropped, and kept for the writer
  Extent extent_;
  int64_t window_ = 0;
  const DeviceTier* tier_ = nullptr;
  File shared_;
  File scratch_;
  int64_t scratch_bytes_ = 0;
};

}  // namespace flowrun
