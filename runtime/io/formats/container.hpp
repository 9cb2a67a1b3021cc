#pragma once

#include <deque>

#include "runtime/io/encoded_tiles.hpp"
#include "runtime/io/formats/format.hpp"

namespace flowrun {

// How a job asks for chunks to be compressed. Each format spells that in codecs of its own.
struct CodecChoice {
  enum class Name : std::uint8_t { none, zstd, gzip, blosc_lz4, blosc_zstd, bitshuffle_lz4 };

  Name name;
  int level = 0;
};

// An array that is written tile by tile.
struct OutputArray {
  ArrayInfo info;
  // It has one axis even for a scalar. If the length isn't known, axis 0 is endless.
  Tiling grid;
  Shape shard{};  // the shape of the tiles that share a file, if any do
  std::vector<TileCodec> codecs{};
  int64_t frames_put = 0;  // counted if the length isn't known

  // So far, if the length isn't known.
  Shape shape() const { return info.shape(info.frames.value_or(frames_put)); }
  size_t rank() const { return shape().size(); }
  // Its path within the container, without a first slash.
  std::string name() const { return info.dataset.empty() ? "data" : info.dataset; }
  // No codec that is written makes noise more than about 1% larger.
  int64_t most_stored_bytes() const { return grid.tile_bytes() + grid.tile_bytes() / 32 + 256; }
  int64_t pitch() const { return EncodedTile::pitch_for(most_stored_bytes()); }
};

// A file or a folder that takes the tiles of one or more arrays, and appears whole or not at all.
// It serves one run, and the sinks of its arrays own it together.
class Container : public FileWriter, public std::enable_shared_from_this<Container> {
 public:
  // The path without links.
  virtual const std::filesystem::path& target() const = 0;
  virtual CodecChoice::Name usual_codec() const = 0;
  // Sets the array's codecs, and fits its grid to the format. Throws InputError if it can't.
  virtual void adapt(OutputArray& array, CodecChoice choice) const = 0;
  // The most that it holds for the array while that is written.
  virtual int64_t memory_for(const OutputArray&) const { return 0; }

  // The sink is put whole places of EncodedTile. Throws InputError if the name clashes.
  std::shared_ptr<Sink> add(OutputArray array);
  size_t size() const { return arrays_.size(); }
  // Throws InputError unless the arrays that were added replace all that is there now.
  virtual void refuse_to_lose_content() const = 0;

 protected:
  const std::deque<OutputArray>& arrays() const { return arrays_; }

 private:
  class Member;

  // These are a Sink's calls. Those that name no array come once for all of them.
  virtual bool takes_any_order(const OutputArray&) const { return false; }
  virtual bool can_resume() const { return false; }
  virtual void archive(size_t /*array*/, Archive&) {}
  virtual void open() = 0;
  virtual bool share(Ranks&) { return false; }
  virtual void put(size_t array, const EncodedTile& tile) = 0;
  virtual void sync() = 0;
  virtual void commit() = 0;

  enum class Phase : std::uint8_t { planned, open, synced, committed };

  std::deque<OutputArray> arrays_;
  Phase phase_ = Phase::planned;
  std::optional<bool> is_shared_;
};

// The group that holds an array, such as "a/b/" or "".
inline std::string group_of(const std::string& name) { return name.substr(0, name.rfind('/') + 1); }

// Whether every format allows it for an array, a group or a dimension.
bool is_plain_name(std::string_view name);

[[noreturn]] void refuse_to_replace(const std::string& path, const std::string& other_content);

}  // namespace flowrun
