#pragma once

#include <atomic>
#include <condition_variable>

#include "runtime/base/strided_copy.hpp"
#include "runtime/io/formats/format.hpp"

namespace flowrun {

// Entries first + k * step of an axis, for k below `count`.
struct Stride {
  int64_t first;
  int64_t step;
  int64_t count;

  bool operator==(const Stride&) const = default;
  int64_t at(int64_t k) const { return first + k * step; }
  Stride of(const Stride& inner) const {
    return {at(inner.first), inner.count > 1 ? step * inner.step : 1, inner.count};
  }
  // The k whose entries lie in a range.
  Range within(Range entries) const;
};

// Stored arrays end to end, as one `read` has them. It keeps no tile: each box that is asked for
// decodes the tiles that it touches, on all cores. It outlasts the job's lowerings.
class TiledArray {
 public:
  // Items that an array's tiles hold, and where they go.
  struct Box {
    std::vector<Stride> entries;
    u8* to;
  };

  // What one tile gives to a box.
  struct TileCopy {
    const StoredPart* part;
    int64_t tile;
    int64_t from;  // bytes into the decoded tile
    u8* to;
    std::vector<Leg> legs;  // at least one
  };

  // The copies that fill some boxes. Each is worked out when it is asked for.
  class Copies {
   public:
    int64_t size() const { return shares_.empty() ? 0 : shares_.back().end; }
    TileCopy operator[](int64_t number) const;

   private:
    friend class TiledArray;

    // What one part has of a box.
    struct Share {
      const StoredPart* part;
      std::vector<Stride> entries;  // of the part's own array
      u8* to;
      // Along each axis, the tiles that it touches. A step may pass over some.
      std::vector<std::vector<int64_t>> touched{};
      int64_t end = 0;  // of its tiles, among those of all shares
    };

    std::vector<Share> shares_;
    Shape strides_;
  };

  // The parts' frames have one shape, and at least one part has a frame.
  TiledArray(std::vector<StoredPart> parts, int64_t item_bytes, Allowance allowance);

  const Shape& shape() const { return shape_; }
  int64_t item_bytes() const { return item_bytes_; }
  int64_t memory() const { return memory_; }  // that it holds at most

  // The least range around an entry of an axis that no tile crosses the ends of.
  Range cell_around(size_t axis, int64_t entry) const;
  int64_t largest_cell(size_t axis) const { return cell_[axis]; }
  // Whether no tile crosses a multiple of that.
  bool is_even(size_t axis) const { return axis > 0 || has_even_frames_; }

  // `strides` are those of every box's destination, in bytes.
  Copies copies_for(std::span<const Box> boxes, const Shape& strides) const;
  void read(const Copies& copies);

  // For a GPU, which does the copies itself. `decode` gives the whole tile. `fetch` gives its
  // stored bytes, if it has some that fit `room` and went through all of its codecs.
  void decode(const TileCopy& copy, Bytes to) { decode(copy, to, *borrow_loader()); }
  struct Fetched {
    Bytes stored;
    int64_t decoded_bytes;  // fewer than the tile has, if it may end with the array
  };
  std::optional<Fetched> fetch(const TileCopy& copy, Bytes room);
  std::span<const StoredPart> parts() const { return parts_; }
  int64_t tiles() const { return tiles_; }

  // Since the report last took them.
  std::atomic<int64_t> tiles_decoded = 0;
  std::atomic<int64_t> tiles_decoded_on_device = 0;
  std::atomic<int64_t> stored_bytes_read = 0;

 private:
  struct Loader {
    TileLoader tiles;
    std::vector<u8> decoded;
    File fetched_from;
  };
  using Share = Copies::Share;

  size_t part_at(int64_t frame) const;
  void add_shares(const Box& box, int64_t frame_stride, std::vector<Share>& shares) const;
  void read_tile(const TileCopy& copy, Loader& loader);
  void decode(const TileCopy& copy, Bytes to, Loader& loader);
  std::shared_ptr<Loader> borrow_loader();

  std::vector<StoredPart> parts_;
  std::vector<int64_t> starts_{0};  // of each part, and the end
  Shape shape_;
  Shape cell_;
  bool has_even_frames_ = true;
  int64_t item_bytes_;
  int64_t tiles_ = 0;
  int64_t memory_ = 0;

  std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<std::unique_ptr<Loader>> idle_;
};

}  // namespace flowrun
