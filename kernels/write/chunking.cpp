#include "kernels/write/chunking.hpp"

#include "runtime/base/text.hpp"

namespace flowrun {
namespace {

constexpr int64_t kUsualChunk = 2 * MiB;
constexpr int64_t kLargestChunk = 1024 * MiB;
constexpr int64_t kMostChunksInAShard = 1 << 20;
constexpr size_t kMostAxes = 32;

struct CodecKey {
  std::string_view name;
  int usual_level;
  int highest_level;  // none if it takes none
};

// In the order of CodecChoice::Name.
constexpr std::array<CodecKey, 6> kCodecs{{{"none", 0, 0},
                                           {"zstd", 3, 19},
                                           {"gzip", 1, 9},
                                           {"blosc-lz4", 5, 9},
                                           {"blosc-zstd", 1, 9},
                                           {"bitshuffle-lz4", 5, 0}}};

CodecChoice codec_asked(const Args& args, CodecChoice::Name usual) {
  const CodecKey* codec = &kCodecs[static_cast<size_t>(usual)];
  if (args.has("codec")) codec = std::ranges::find(kCodecs, args["codec"].text(), &CodecKey::name);
  CodecChoice choice{static_cast<CodecChoice::Name>(codec - kCodecs.data()), codec->usual_level};
  if (!args.has("level")) return choice;
  if (codec->highest_level == 0)
    args["level"].refuse(fmt::format("the codec {} has no levels", codec->name));
  choice.level = static_cast<int>(args["level"].integer(1, codec->highest_level));
  return choice;
}

// A size of -1 is the whole axis, in multiples of `unit`.
Shape shape_asked(const Field& key, const OutputArray& array, const Shape& unit) {
  Shape sizes = key.integers(-1);
  if (sizes.size() != array.rank()) {
    key.refuse(fmt::format("this needs a size for each of the array's {} axes, axis 0 included",
                           array.rank()));
  }
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 0) key.refuse("a size must be positive, or -1 for a whole axis");
    if (sizes[axis] > 0) continue;
    if (axis == 0 && !array.info.frames)
      key.refuse("the length of axis 0 isn't known before the run, so give a size for it");
    sizes[axis] = round_up(std::max<int64_t>(array.grid.shape[axis], 1), unit[axis]);
  }
  return sizes;
}

// Whole trailing axes, and even parts of the first that doesn't fit. With `exactly`, they divide
// it.
Shape usual_chunk(const Shape& whole, int64_t item_bytes, bool exactly) {
  Shape chunk(whole.size(), 1);
  int64_t room = kUsualChunk / item_bytes;
  for (size_t axis = whole.size(); axis-- > 0; room /= chunk[axis]) {
    const int64_t size = std::max<int64_t>(whole[axis], 1);
    chunk[axis] = ceil_div(size, ceil_div(size, room));
    while (exactly && size % chunk[axis] != 0) --chunk[axis];
    if (chunk[axis] < size) break;
  }
  return chunk;
}

bool divides(const Shape& chunk, const Shape& shard) {
  return std::ranges::equal(chunk, shard, [](int64_t a, int64_t b) { return b % a == 0; });
}

void choose_grid(const Args& args, const Shape& inherited, OutputArray& array) {
  Tiling& grid = array.grid;
  const Shape ones = grid.tile = Shape(grid.shape.size(), 1);
  if (args.has("chunks")) {
    const Shape asked = shape_asked(args["chunks"], array, ones);
    if (!asked.empty()) grid.tile = asked;
    if (args["chunks"].blame([&] { return grid.tile_bytes(); }) > kLargestChunk)
      args["chunks"].refuse(fmt::format("a chunk may have at most {}", size_text(kLargestChunk)));
  }
  if (args.has("shards")) array.shard = shape_asked(args["shards"], array, grid.tile);
  const bool is_sharded = !array.shard.empty();
  if (!args.has("chunks")) {
    const bool inherits = inherited.size() == ones.size() &&
                          elements(inherited) * grid.item_bytes <= kLargestChunk &&
                          (!is_sharded || divides(inherited, array.shard));
    grid.tile =
        inherits ? inherited
                 : usual_chunk(is_sharded ? array.shard : grid.shape, grid.item_bytes, is_sharded);
  }
  if (!is_sharded) return;
  const Field key = args["shards"];
  if (!divides(grid.tile, array.shard))
    key.refuse(fmt::format("a shard must be whole chunks of {}", shape_text(grid.tile)));
  if (key.blame([&] { return Tiling{array.shard, grid.tile, 1}.count(); }) > kMostChunksInAShard)
    key.refuse(fmt::format("a shard may have at most {} chunks", kMostChunksInAShard));
}

}  // namespace

std::vector<std::string> codec_names() {
  std::vector<std::string> names;
  for (const CodecKey& codec : kCodecs) names.emplace_back(codec.name);
  return names;
}

OutputArray tiled_as_asked(const Args& args, const ArrayInfo& info, const Shape& inherited,
                           const Container& container) {
  OutputArray array{info,
                    {info.shape(info.frames.value_or(kMaxElements)), {}, bytes_of(info.dtype, 1)}};
  if (array.rank() > kMostAxes)
    throw InputError{fmt::format("an array in chunks may have at most {} axes", kMostAxes)};
  if (array.rank() == 0) array.grid.shape = {1};
  choose_grid(args, inherited, array);
  container.adapt(array, codec_asked(args, container.usual_codec()));
  return array;
}

}  // namespace flowrun
