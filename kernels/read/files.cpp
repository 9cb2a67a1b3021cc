// Files that can be read in any order.
#include <fcntl.h>

#include "kernels/read/layout.hpp"
#include "runtime/io/file_source.hpp"

namespace flowrun {
namespace {

struct Examined {
  InputLayout layout;
  int64_t elements;
  int64_t bytes;  // with the frames' headers
};

struct Joined {
  std::shared_ptr<Source> source;
  DType dtype;
  bool swapped;
  Shape frame;
  int64_t elements;
  bool has_stream_axis;
};

Examined examine(const Args& args, const std::string& path) {
  const File file = File::open(path, O_RDONLY);
  const int64_t size = file.size();
  const NextBytes next = bytes_from_start(file);
  try {
    const InputLayout layout = layout_of(args, path, next);
    if (layout.refuse_containers) refuse_container(layout, next(std::min<int64_t>(size, 16)));
    if (layout.offset > size)
      throw InputError{fmt::format("it has only {} bytes, which is less than the offset", size)};
    // With `count`, whatever follows the wanted frames is no tail.
    const bool counted =
        args.has("count") &&
        Int128{args["count"].integer(0)} * layout.record_bits() <= 8 * Int128{size - layout.offset};
    const int64_t count =
        elements_in(layout, size - layout.offset, counted ? Tail::drop : tail_of(args));
    return {layout, count,
            bytes_of(layout.dtype, count) +
                ceil_div(count, elements(layout.frame)) * layout.frame_header};
  } catch (const JobError&) {
    throw;
  } catch (const InputError& error) {
    throw InputError{fmt::format("can't read '{}': {}", path, error.what())};
  }
}

std::string type_text(const Examined& file, const Shape& frame) {
  return fmt::format("{}{} with frames of shape {}", file.layout.swapped ? "big-endian " : "",
                     name_of(file.layout.dtype), shape_text(frame));
}

Joined join(const Node& node, const std::vector<std::string>& paths) {
  const bool stack = node.args["stack"].flag();
  std::vector<FileSource::Part> parts;
  std::optional<Joined> joined;
  InputLayout first{};
  std::string first_type;
  for (const std::string& path : paths) {
    const Examined file = examine(node.args, path);
    const InputLayout& layout = file.layout;
    const int64_t frame_size = elements(layout.frame);
    // A raw file of just one frame of the given shape is that frame.
    const bool is_one_frame =
        !layout.has_stream_axis || (node.args.has("frame") && file.elements == frame_size);
    const Shape frame =
        !stack || is_one_frame ? layout.frame : concat({file.elements / frame_size}, layout.frame);
    if (stack && file.elements == 0)
      throw InputError{fmt::format("'{}' is empty, so it can't be a frame", path)};
    if (!joined) {
      joined = {nullptr,
                layout.dtype,
                layout.swapped,
                frame,
                0,
                layout.has_stream_axis || stack || paths.size() > 1};
      first = layout;
      first_type = type_text(file, frame);
    } else if (type_text(file, frame) != first_type) {
      throw InputError{fmt::format("the files differ: '{}' holds {}, but '{}' holds {}", paths[0],
                                   first_type, path, type_text(file, frame))};
    }
    if (joined->elements % frame_size != 0 || joined->elements % per_byte(layout.dtype) != 0) {
      throw InputError{fmt::format(
          "the file before '{}' ends within a frame or a byte, and only the last may", path)};
    }
    joined->elements += file.elements;
    parts.push_back({path, layout.offset, file.bytes});
    node.opened.read_paths.push_back(path);
  }
  Joined all = std::move(joined).value_or(Joined{});
  all.source = std::make_shared<FileSource>(std::move(parts), node.job.settings.io);
  if (first.frame_header > 0) {
    const PickedSource::Picks picks{first.frame_header, first.record_bits() / 8};
    all.source =
        std::make_shared<PickedSource>(all.source, first.frame_bits() / 8, [=] { return picks; });
  }
  return all;
}

}  // namespace

Stream read_files(const Node& node, const std::vector<std::string>& paths) {
  const Joined& files = node.once([&] { return join(node, paths); });
  const int64_t frame_size = elements(files.frame);
  int64_t count = files.elements;
  if (const std::optional<Field> wanted = node.args.find("count")) {
    if (wanted->integer(0) > ceil_div(count, frame_size)) {
      wanted->refuse(fmt::format("the input has only {} frames", ceil_div(count, frame_size)));
    }
    count = std::min(count, wanted->integer(0) * frame_size);
  }
  const Stream flat = node.graph.source(
      files.source, {files.dtype, {}, node.graph.lengths().fixed(count)}, files.swapped);
  Stream stream = regrouped(node.graph, flat, files.frame, Tail::pad);
  if (!files.has_stream_axis) stream.axis = StreamAxis::absent;
  if (node.args["stack"].flag() && paths.size() == 1 && count > 0) stream.axis = StreamAxis::single;
  return stream;
}

}  // namespace flowrun
