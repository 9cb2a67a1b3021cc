#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <unordered_map>

#include "runtime/io/formats/format.hpp"

namespace flowrun {

// The bytes, in C order, of an array that can only be loaded a tile at a time. Readers load tiles
// in parallel and share them, and one that would wait loads a later tile instead.
class TiledSource final : public Source {
 public:
  // Fills a whole tile in C order. It may use twice as much memory again.
  using Load = std::function<void(const Shape& origin, Bytes to)>;

  struct Room {
    int64_t tiles;
    int64_t loaders;
    int64_t bytes;
  };
  static Room room_for(const Tiling& tiling, Allowance allowance);

  TiledSource(Tiling tiling, Room room, Load load);

  void read(int64_t offset, Bytes to) override;

 private:
  struct Tile {
    int64_t number;
    std::unique_ptr<u8[]> bytes;
    Shape origin{};
    int users = 0;
    bool loaded = false;
    std::exception_ptr error{};
  };
  using Lock = std::unique_lock<std::mutex>;

  std::vector<int64_t> tiles_holding(Range bytes) const;
  template <class Visit>
  bool each_run(const Shape& origin, Range bytes, Visit visit, size_t axis = 0, int64_t in_tile = 0,
                int64_t in_array = 0) const;
  bool try_loading(int64_t number, Lock& lock);
  Tile* try_holding(int64_t number);
  void copy_and_release(std::span<Tile* const> held, int64_t offset, Bytes to, Lock& lock);

  Tiling tiling_;
  Room room_;
  Load load_;
  Shape array_strides_;  // in bytes, up to the last axis that tiles cut
  Shape tile_strides_;
  int64_t tile_count_ = 1;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Tile> tiles_;  // the least recently used first
  std::unordered_map<int64_t, std::list<Tile>::iterator> by_number_;
  int64_t loading_ = 0;
  bool short_of_room_ = false;  // a reader may be waiting for a tile to be let go
};

}  // namespace flowrun
