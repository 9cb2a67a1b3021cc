// Files that can be read in any order.
#include <fcntl.h>

#include <cmath>
#include <cstring>
#include <numeric>

#include "kernels/common/allowance.hpp"
#include "kernels/common/tiled.hpp"
#include "kernels/common/views.hpp"
#include "kernels/permute/permute.hpp"
#include "kernels/read/inputs.hpp"
#include "kernels/read/sign.hpp"
#include "runtime/io/formats/signatures.hpp"
#include "runtime/io/fortran_order.hpp"
#include "runtime/io/paths.hpp"

namespace flowrun {
namespace {

struct Joined {
  InputLayout layout;
  int64_t elements = 0;
  std::shared_ptr<Source> source{};
  std::shared_ptr<TiledArray> tiled{};  // or this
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

// As for a file that holds only its stored numbers.
int64_t stored_item_bytes(const Examined& file) {
  int64_t bytes = 0;
  for (const FileSource::Part& part : file.parts) bytes += part.bytes;
  return bytes / std::max<int64_t>(*file.elements, 1);
}

std::shared_ptr<Source> flat_source(std::span<const Examined> files, IoMode mode) {
  if (std::ranges::none_of(files, [](const Examined& file) { return !!file.convert; }))
    return plain_source(files, mode);
  std::vector<UnpackedSource::Part> parts;
  for (const Examined& file : files)
    parts.push_back({*file.elements, stored_item_bytes(file), file.convert});
  return std::make_shared<UnpackedSource>(plain_source(files, IoMode::buffered), std::move(parts),
                                          bytes_of(files[0].layout.dtype, 1));
}

// With the axes that the stream has. A format's items may hold the last of those.
std::vector<StoredPart> tiled_parts(const Examined& file, bool as_frame) {
  const Shape& frame = file.layout.frame;
  std::vector<StoredPart> parts = file.tiled;
  if (parts.empty()) {
    const Shape shape = concat({*file.elements / elements(frame)}, frame);
    parts.emplace_back(
        std::make_shared<StoredArray>(in_slabs(file.parts, shape, stored_item_bytes(file))));
  }
  for (StoredPart& part : parts) {
    if (part.path.empty()) part.path = file.path;
    part.convert = file.convert;
    if (!as_frame && part.array->grid.shape.size() > frame.size()) continue;
    StoredArray array = *part.array;
    const auto inner = std::span{frame}.subspan(array.grid.shape.size() - 1);
    array.grid = {concat(array.grid.shape, inner), concat(array.grid.tile, inner),
                  array.grid.item_bytes / elements(inner)};
    part.array = std::make_shared<StoredArray>(as_frame ? as_one_frame(array) : array);
    if (as_frame) part.frames = {0, 1};
  }
  return parts;
}

std::shared_ptr<TiledArray> tiled_array(std::span<const Examined> files, const InputLayout& layout,
                                        Allowance allowance) {
  const bool as_frames = std::ranges::all_of(files, [&](const Examined& file) {
    const auto is_whole = [](const StoredPart& part) {
      return part.frames.size() == part.array->grid.shape[0];
    };
    return file.layout.frame.size() < layout.frame.size() &&
           (file.tiled.empty() || (file.tiled.size() == 1 && is_whole(file.tiled[0])));
  });
  std::vector<StoredPart> parts;
  for (const Examined& file : files) {
    if (file.elements == 0) continue;
    if (*file.elements % elements(file.layout.frame) != 0) refuse_ragged_end(file.path);
    std::ranges::move(tiled_parts(file, as_frames), std::back_inserter(parts));
  }
  return std::make_shared<TiledArray>(std::move(parts), bytes_of(layout.dtype, 1), allowance);
}

// Unless their times show that the next file doesn't continue the recording.
void drop_overlap(Examined& file, Examined& next) {
  const InputLayout& layout = file.layout;
  if (layout.overlap == 0 || next.elements == 0) return;
  const int64_t frames = *layout.frames - layout.overlap;
  const Capture last = layout.meta.captures({}).back();
  const std::optional<double> start = next.layout.meta.number("tstart");
  if (const std::optional<double> step = layout.meta.number("tsamp");
      last.tstart && start && step) {
    constexpr double kSecondsPerDay = 86400;
    constexpr double kPrecisionOfAnMjd = 2e-6;
    const double late =
        (*start - *last.tstart) * kSecondsPerDay - (static_cast<double>(frames) - last.at) * *step;
    if (std::abs(late) >
        std::max(static_cast<double>(layout.overlap) * *step / 2, kPrecisionOfAnMjd))
      return;
  }
  // The copies may differ, so the same one goes as within a file: the later of GUPPI's, which are
  // tiled, and the earlier of DADA's.
  if (!next.tiled.empty() && next.layout.frames > layout.overlap) {
    next.tiled[0].frames.begin += layout.overlap;
    next.layout.meta.slice(0, static_cast<double>(layout.overlap), 1);
    *next.layout.frames -= layout.overlap;
    next.elements = *next.layout.frames * elements(next.layout.frame);
    return;
  }
  file.elements = frames * elements(layout.frame);
  if (!file.tiled.empty()) file.tiled.back().frames.end -= layout.overlap;
  int64_t left = bytes_of(layout.dtype, *file.elements);
  for (FileSource::Part& part : file.parts) left -= part.bytes = std::min(part.bytes, left);
}

// Where the files differ in byte order, the host swaps the big-endian ones as they are read.
void settle_byte_order(std::span<Examined> files) {
  const auto is_swapped = [](const Examined& file) { return file.layout.swapped; };
  const auto is_simple = [&](const Examined& file) {
    const InputLayout& layout = file.layout;
    return layout.dtype == files[0].layout.dtype && layout.packing == Packing::none &&
           layout.frame_header == 0;
  };
  if (std::ranges::all_of(files, is_swapped) || !std::ranges::all_of(files, is_simple)) return;
  for (Examined& file : files) {
    if (!std::exchange(file.layout.swapped, false)) continue;
    const int64_t item = bytes_of(file.layout.dtype, 1);
    const int64_t part = item / parts_of(file.layout.dtype);
    file.convert = [=](const u8* from, int64_t count, u8* to) {
      std::memmove(to, from, count * item);
      for (u8* at = to; at < to + count * item; at += part) std::reverse(at, at + part);
    };
  }
}

Joined join(const Node& node, const std::vector<std::string>& paths) {
  std::optional<Allowance> allowance;  // looked up only for a decoder, since that takes a while
  std::once_flag looked_up;
  const auto share = [&] {
    std::call_once(looked_up, [&] { allowance = allowance_in(node); });
    return *allowance;
  };
  std::vector<Examined> files(paths.size());
  each_in_parallel(paths.size(),
                   [&](size_t k) { files[k] = examine_file(node.args, paths[k], share); });
  if (node.args["unpack"].flag()) unpack(files);
  settle_byte_order(files);
  for (size_t k = 1; k < files.size() && !node.args["stack"].flag(); ++k)
    drop_overlap(files[k - 1], files[k]);
  Joined all{joined_layout(node.args, files)};
  for (Examined& file : files) {
    all.elements += *file.elements;
    for (InputFile& input : file.files) input.survey();
    std::ranges::move(file.files, std::back_inserter(node.lowering.read_paths));
  }
  if (const InputLayout& lone = files[0].layout; files.size() == 1 && lone.fortran_order) {
    all.reversed = concat({lone.frame.rbegin(), lone.frame.rend()}, Shape{*lone.frames});
    files[0].tiled.clear();
  }
  const auto is_tiled = [](const Examined& file) {
    return !file.tiled.empty() && file.elements > 0;
  };
  if (std::ranges::any_of(files, is_tiled)) {
    all.tiled = tiled_array(files, all.layout, share());
  } else {
    all.source = flat_source(files, node.job.settings.io);
    auto* plain = dynamic_cast<FileSource*>(all.source.get());
    if (plain != nullptr && node.job.settings.may_map) plain->try_to_map();
  }
  return all;
}

Stream first_elements(Builder& graph, const Joined& files, int64_t count) {
  if (files.tiled) {
    const StreamType type{files.layout.dtype, {}, graph.lengths().fixed(count)};
    graph.reserve_host(files.tiled->memory());
    const TiledSource all{files.tiled};
    if (count == 0) return graph.source(std::make_shared<TiledSource>(all), type);
    const int64_t frames = count / (files.elements / all.shape()[0]);
    return read_tiles(graph, all.sliced(0, {0, 1, frames}), type, files.layout.swapped);
  }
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

Examined examine_by_seeking(const Args& args, const Format& format, const std::string& path,
                            Allowance allowance) {
  FoundArray found = format.locate(path, dataset_of(args), allowance);
  if (found.unpacked && args["unpack"].flag()) found = found.unpacked();
  const bool is_counted = args.has("count") && !found.header.shape.empty() &&
                          args["count"].integer(0) <= found.header.shape[0];
  if (!found.ragged_end.empty() && tail_of(args) != Tail::drop && !is_counted)
    throw InputError{
        fmt::format("it is truncated: {}; set tail to drop to read the rest", found.ragged_end)};
  if (found.stored) found.joined.emplace_back(found.stored);
  return {path,
          layout_of(found.header),
          elements(found.header.shape),
          std::move(found.parts),
          std::move(found.joined),
          std::move(found.files),
          std::move(found.cf_attributes)};
}

}  // namespace

Examined examine_file(const Args& args, const std::string& path,
                      const std::function<Allowance()>& allowance) {
  if (is_zarr_folder(path) && format_of_input(args, path).name == "zarr") {
    return reading(
        path, [&] { return examine_by_seeking(args, format_named("zarr"), path, allowance()); });
  }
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
          plain.tiled.emplace_back(std::make_shared<StoredArray>(
              in_fortran_order(plain.parts[0], concat({*layout.frames}, layout.frame),
                               bytes_of(layout.dtype, 1), allowance())));
        }
        input.allow_appending(file, {layout.offset, layout.offset + plain.parts[0].bytes});
        plain.files.push_back(std::move(input));
        return plain;
      }
    }
    Examined located = examine_by_seeking(args, format, path, allowance());
    if (std::ranges::count(located.files, path, &InputFile::path) == 0)
      located.files.push_back(std::move(input));
    return located;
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
  node.graph.reserve_host(bytes_to_list(paths));
  return {first_elements(node.graph, files, count), layout, Tail::pad};
}

}  // namespace flowrun
