// Files that can be read in any order.
#include <fcntl.h>

#include <numeric>

#include "kernels/common/allowance.hpp"
#include "kernels/common/views.hpp"
#include "kernels/permute/permute.hpp"
#include "kernels/read/inputs.hpp"
#include "kernels/read/sign.hpp"
#include "runtime/io/formats/signatures.hpp"
#include "runtime/io/fortran_order.hpp"
#include "runtime/io/joined_source.hpp"
#include "runtime/io/paths.hpp"
#include "runtime/io/tiled_source.hpp"

namespace flowrun {
namespace {

struct Joined {
  InputLayout layout;
  int64_t elements = 0;
  std::shared_ptr<Source> source{};
  int64_t memory = 0;
  Shape reversed{};  // the shape as it is stored, of a lone file in Fortran order
};

// Data that follows a header, if there is one, to the file's end.
Examined examine_plain(const Args& args, const File& file, const InputLayout& layout) {
  int64_t size = file.size();
  if (layout.refuse_containers) refuse_container(layout, bytes_from(file, 0)(kSignatureBytes));
  if (layout.offset > size)
    throw InputError{fmt::format("it has only {} bytes, which is less than the offset", size)};
  if (layout.frames && layout.is_trailer) {
    const int64_t end = layout.offset + layout.stated_bytes();
    if (size > end && layout.is_trailer(bytes_from(file, end))) size = end;
  }
  // With `count`, whatever follows the wanted frames is no tail.
  const bool counted =
      args.has("count") &&
      Int128{args["count"].integer(0)} * layout.record_bits() <= 8 * Int128{size - layout.offset};
  const int64_t count =
      elements_in(layout, size - layout.offset, counted ? Tail::drop : tail_of(args));
  const int64_t bytes =
      bytes_of(layout.dtype, count) + ceil_div(count, elements(layout.frame)) * layout.frame_header;
  return {file.name(), layout, count, {{file.name(), layout.offset, bytes}}};
}

std::shared_ptr<Source> plain_source(std::span<const Examined> files, IoMode mode) {
  std::vector<FileSource::Part> parts;
  for (const Examined& file : files) std::ranges::copy(file.parts, std::back_inserter(parts));
  const auto source = std::make_shared<FileSource>(std::move(parts), mode);
  const InputLayout& layout = files[0].layout;
  if (layout.frame_header == 0) return source;
  const PickedSource::Picks picks{layout.frame_header, layout.record_bits() / 8};
  return std::make_shared<PickedSource>(source, layout.frame_bits() / 8, [=] { return picks; });
}

std::shared_ptr<JoinedSource> decoded_source(std::span<const Examined> files, Allowance allowance) {
  std::vector<JoinedSource::Part> parts;
  for (const Examined& file : files) {
    const Decoder plain{[file] { return plain_source({&file, 1}, IoMode::buffered); }};
    parts.push_back(
        {file.decoder.open ? file.decoder : plain, bytes_of(file.layout.dtype, *file.elements)});
  }
  return std::make_shared<JoinedSource>(std::move(parts), allowance);
}

Decoder decoder_of(const std::shared_ptr<const StoredArray>& array, const std::string& path,
                   Allowance allowance) {
  const TiledSource::Room room = TiledSource::room_for(array->grid, allowance);
  const auto load = [=](const Shape& origin, Bytes to) {
    reading(path, [&] { return load_tile(*array, array->grid.number_at(origin), to); });
  };
  return {[=] { return std::make_shared<TiledSource>(array->grid, room, load); },
          room.bytes + array->index_bytes};
}

Joined join(const Node& node, const std::vector<std::string>& paths) {
  std::optional<Allowance> allowance;  // looked up only for a decoder, since that takes a while
  std::once_flag looked_up;
  const auto share = [&] {
    std::call_once(looked_up, [&] { allowance = allowance_in(node); });
    return Allowance{allowance->memory / (paths.size() > 1 ? JoinedSource::kLeastOpen : 1),
                     allowance->threads};
  };
  std::vector<Examined> files(paths.size());
  each_in_parallel(paths.size(),
                   [&](size_t k) { files[k] = examine_file(node.args, paths[k], share); });
  if (node.args["unpack"].flag()) unpack(files);
  Joined all{joined_layout(node.args, files)};
  for (Examined& file : files) {
    all.elements += *file.elements;
    std::ranges::move(file.files, std::back_inserter(node.lowering.read_paths));
  }
  if (const InputLayout& lone = files[0].layout; files.size() == 1 && lone.fortran_order) {
    all.reversed = concat({lone.frame.rbegin(), lone.frame.rend()}, Shape{*lone.frames});
    files[0].decoder = {};
  }
  if (std::ranges::all_of(files, [](const Examined& file) { return !file.decoder.open; })) {
    all.source = plain_source(files, node.job.settings.io);
  } else {
    const std::shared_ptr<JoinedSource> source = decoded_source(files, *allowance);
    all.source = source;
    all.memory = source->memory();
  }
  return all;
}

Stream first_elements(Builder& graph, const Joined& files, int64_t count) {
  const auto stored = [&](const Shape& frame, int64_t frames) {
    return graph.source(files.source, {files.layout.dtype, frame, graph.lengths().fixed(frames)},
                        files.layout.swapped);
  };
  const Shape& shape = files.reversed;
  if (shape.empty()) return stored({}, count);
  std::vector<int> order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  const Stream whole = permuted(graph, stored({shape.begin() + 1, shape.end()}, shape[0]), order);
  return (count == files.elements ? reshaped : truncated)(whole, {}, graph.lengths().fixed(count));
}

}  // namespace

Examined examine_file(const Args& args, const std::string& path,
                      const std::function<Allowance()>& allowance) {
  const File file = File::open(path, O_RDONLY | O_NONBLOCK);  // a FIFO would wait for its writer
  InputFile input{path, FileVersion::of(file)};
  if (!input.version().exists()) refuse_pipe_in_list(path);
  return reading(path, [&]() -> Examined {
    const Format& format = format_of_input(args, path);
    if (format.is_sequential()) {
      InputLayout layout = layout_of(args, format, bytes_from_start(file), false);
      settle_sign(args, layout,
                  [&](size_t count) { return bytes_from(file, layout.offset)(count); });
      if (!layout.encoded) {
        Examined plain = examine_plain(args, file, layout);
        if (layout.fortran_order) {
          plain.decoder = fortran_decoder(plain.parts[0], concat({*layout.frames}, layout.frame),
                                          bytes_of(layout.dtype, 1), allowance());
        }
        input.allow_appending(file, {layout.offset, layout.offset + plain.parts[0].bytes});
        plain.files.push_back(std::move(input));
        return plain;
      }
    }
    FoundArray found =
        format.locate(path, args.has("dataset") ? args["dataset"].text() : "", allowance());
    if (found.stored) found.decoder = decoder_of(found.stored, path, allowance());
    if (std::ranges::count(found.files, path, &InputFile::path) == 0)
      found.files.push_back(std::move(input));
    return {path,
            layout_of(found.header),
            elements(found.header.shape),
            std::move(found.parts),
            std::move(found.decoder),
            std::move(found.files),
            std::move(found.cf_attributes)};
  });
}

Stored read_files(const Node& node, const std::vector<std::string>& paths) {
  const Joined& files = node.once([&] { return join(node, paths); });
  const InputLayout& layout = files.layout;
  const int64_t frame_size = elements(layout.frame);
  int64_t count = files.elements;
  if (const std::optional<Field> wanted = node.args.find("count")) {
    if (wanted->integer(0) > ceil_div(count, frame_size)) {
      wanted->refuse(fmt::format("the input has only {} frames", ceil_div(count, frame_size)));
    }
    count = std::min(count, wanted->integer(0) * frame_size);
  }
  node.graph.reserve_host(files.memory + bytes_to_list(paths));
  return {first_elements(node.graph, files, count), layout, Tail::pad};
}

}  // namespace flowrun
