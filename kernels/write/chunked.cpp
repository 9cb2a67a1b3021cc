#include "kernels/write/chunked.hpp"

#include "kernels/common/tiled.hpp"
#include "kernels/common/views.hpp"
#include "kernels/write/chunking.hpp"
#include "kernels/write/encode_step.hpp"
#include "runtime/base/arena.hpp"
#include "runtime/io/output_folder.hpp"

namespace flowrun {
namespace {

// The positions of the job's nodes that write to this one's path, its own included.
std::vector<int> writers_of_path(const Node& node) {
  const std::filesystem::path place = place_of(node.args["path"].text());
  std::vector<int> writers;
  for (int k = 0; k < std::ssize(node.job.nodes); ++k) {
    const Item* path = node.job.nodes[k].find("path");
    const bool shares = path != nullptr && node.job.nodes[k].find("op")->text == "write" &&
                        place_of(path->text) == place && place != "/dev/null";
    if (shares || k == node.position) writers.push_back(k);
  }
  return writers;
}

// What those nodes share. Each lowering of the job makes a container of its own.
struct Meeting {
  const Format* format;
  std::weak_ptr<Container> container{};
  std::set<int> arrived{};
  bool is_claimed = false;
  bool is_checked = false;
};

std::shared_ptr<Container> container_for(const Node& node, const Format& format, Meeting& meeting) {
  const Field key = node.args["path"];
  if (meeting.format != &format) key.refuse("another node writes this path in another format");
  std::shared_ptr<Container> container = meeting.container.lock();
  if (!container || meeting.arrived.contains(node.position)) {
    meeting.container = container = key.blame([&] { return format.make_container(key.text()); });
    meeting.arrived.clear();
  }
  meeting.arrived.insert(node.position);
  if (!std::exchange(meeting.is_claimed, true))
    node.lowering.written_paths.emplace_back(container->target(), key.item().at);
  return container;
}

// "/a//b" is "a/b".
std::string normal_name(const Field& key) {
  std::filesystem::path name;
  for (const auto& part : std::filesystem::path{key.text()}.relative_path()) {
    if (part == "..") key.refuse("a dataset's name can't have '..'");
    if (part != "." && !part.empty()) name /= part;
  }
  if (name.empty()) key.refuse("this names no dataset");
  return name;
}

// Of the array that the stream is an elementwise function of, if that is stored in chunks.
Shape chunks_behind(const Builder& graph, const Stream& in) {
  Shape chunks;
  const TiledSource* source = tiles_behind(graph, in);
  for (size_t axis = 0; source != nullptr && axis < source->shape().size(); ++axis)
    chunks.push_back(source->largest_cell(axis));
  return chunks;
}

// An array without a stream axis lends its first.
Stream as_rows(Builder& graph, const Samples& samples, const Shape& shape) {
  if (samples.array.has_stream_axis) return samples.stream;
  return reshaped(samples.stream, {shape.begin() + 1, shape.end()},
                  graph.lengths().fixed(shape[0]));
}

}  // namespace

bool is_chunked(const Node& node, const Format& format) {
  const Args& args = node.args;
  if (format.make_container != nullptr && !format.has_flat_arrays) {
    return format.make_sink == nullptr || args.has("chunks") || args.has("shards") ||
           args.has("level") || (args.has("codec") && args["codec"].text() != "none") ||
           writers_of_path(node).size() > 1;
  }
  for (const char* key : {"chunks", "shards", "codec", "level"}) {
    if (args.has(key)) args[key].refuse("only Zarr, NetCDF and HDF5 files have this");
  }
  if (format.has_flat_arrays) return writers_of_path(node).size() > 1;
  if (args.has("dataset"))
    args["dataset"].refuse(fmt::format("the format {} has no datasets", format.name));
  return false;
}

void write_chunked(const Node& node, const Format& format, Samples samples) {
  if (node.args["live"].flag())
    node.args["live"].refuse("arrays in chunks are valid only once they are whole");
  if (node.args.has("dataset")) samples.array.dataset = normal_name(node.args["dataset"]);
  const std::vector<int> writers = writers_of_path(node);
  Node first = node;
  first.position = writers[0];
  Meeting& meeting = *first.once([&] { return std::make_shared<Meeting>(&format); });
  const std::shared_ptr<Container> container = container_for(node, format, meeting);
  Builder& graph = node.graph;
  const OutputArray array =
      tiled_as_asked(node.args, samples.array, chunks_behind(graph, node.in()), *container);

  const Builder::Site site = graph.site();
  const int threads = node.job.settings.threads.value_or(default_threads());
  graph.reserve_host(container->memory_for(array));
  graph.sink(container->add(array),
             encoded_tiles(graph, as_rows(graph, samples, array.grid.shape), array, threads));
  graph.move_to(site);
  if (container->size() == writers.size() && !std::exchange(meeting.is_checked, true))
    node.args["path"].blame([&] { container->refuse_to_lose_content(); });
}

}  // namespace flowrun
