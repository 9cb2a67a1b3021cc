// A compressed file whose members are read as tiles, so that a GPU can decode them side by side.
#include "runtime/io/members.hpp"

#include "kernels/common/allowance.hpp"
#include "kernels/common/tiled.hpp"
#include "kernels/read/inputs.hpp"
#include "runtime/io/compress.hpp"
#include "runtime/io/formats/signatures.hpp"

namespace flowrun {
namespace {

struct TiledFile {
  InputLayout layout;
  std::shared_ptr<TiledArray> array;
};

// Whether whole frames fill the rest of the file, with nothing to strip, convert or refuse.
bool holds_only_frames(const Examined& file, const Members& members) {
  const InputLayout& layout = file.layout;
  const int64_t bytes = members.decoded_bytes() - layout.offset;
  if (layout.frame_header > 0 || !file.cf_attributes.empty() || info(layout.dtype).bits < 8 ||
      bytes <= 0 || layout.frame_bits() == 0)
    return false;
  if (layout.refuse_containers) {
    const std::vector<u8> start = members.first();
    if (start.size() < kSignatureBytes) return false;
    refuse_container(layout, {reinterpret_cast<const char*>(start.data()), kSignatureBytes});
  }
  return layout.frames ? bytes == layout.stated_bytes() : bytes % (layout.frame_bits() / 8) == 0;
}

std::optional<TiledFile> as_tiles(const Node& node, const std::string& path) try {
  InputFile input{path};
  const std::optional<Members> members = Members::of(path);
  if (!members) return std::nullopt;
  const Examined file = examine_in_order(node.args, path);
  if (!holds_only_frames(file, *members)) return std::nullopt;
  const int64_t item_bytes = bytes_of(file.layout.dtype, 1);
  std::vector<StoredPart> parts = members->parts(file.layout.offset, item_bytes);
  if (parts.empty()) return std::nullopt;
  node.lowering.read_paths.push_back(std::move(input));
  return TiledFile{joined_layout(node.args, {&file, 1}),
                   std::make_shared<TiledArray>(std::move(parts), item_bytes, allowance_in(node))};
} catch (const InputError&) {
  return std::nullopt;  // reading it in order will say what is wrong
}

}  // namespace

std::optional<Stored> read_members(const Node& node, const std::vector<std::string>& paths) {
  if (node.job.settings.decode != Decode::device || paths.size() > 1 || is_pipe(paths[0]) ||
      compression_of(paths[0]) == Compression::none || node.args.has("count"))
    return std::nullopt;
  const std::optional<TiledFile>& file = node.once([&] { return as_tiles(node, paths[0]); });
  if (!file) return std::nullopt;
  Builder& graph = node.graph;
  graph.reserve_host(file->array->memory());
  const StreamType type{file->layout.dtype, {}, graph.lengths().fixed(file->array->shape()[0])};
  return Stored{read_tiles(graph, TiledSource{file->array}, type, file->layout.swapped),
                file->layout, Tail::pad};
}

}  // namespace flowrun
