#include "kernels/common/allowance.hpp"
#include "kernels/common/given_meta.hpp"
#include "kernels/common/tiled.hpp"
#include "kernels/common/views.hpp"
#include "kernels/ops.hpp"
#include "kernels/write/chunked.hpp"
#include "kernels/write/chunking.hpp"
#include "kernels/write/samples.hpp"
#include "runtime/io/table_source.hpp"

namespace flowrun {
namespace {

Metadata metadata_for(const Node& node, const Format& format) {
  Metadata meta = node.in().meta;
  const size_t rank = node.in().frame.size() + (node.in().axis == StreamAxis::absent ? 0 : 1);
  // Whoever reads a file takes its frequencies to be those of the last axis.
  for (size_t axis = 0; axis + 1 < rank && format.name != "png"; ++axis) {
    if (meta.axis(axis).is_frequency())
      meta.set_axis(axis, {.dimension = meta.axis(axis).dimension});
  }
  if (node.args.has("dtype") && node.args["dtype"].text() != name_of(node.in().dtype())) {
    meta.facts = meta.lasting().facts;
    meta.keep_quantity(node.in().meta);
  }
  if (const std::optional<Field> given = node.args.find("meta")) {
    for (const Item& key : given->item().keys) {
      if (format.keeps == nullptr || !format.keeps(key.text))
        Field{key.text, key}.refuse(
            fmt::format("the format {} has no place for this", format.name));
    }
  }
  set_given_meta(node.args, node.in(), meta);
  return meta;
}

// What is settled when the node is first lowered.
struct Claim {
  std::vector<OutputFile> files;  // unopened
  int compressing_threads = 0;
};

Claim claim(const Node& node, std::span<const std::string> paths) {
  const Field key = node.args["path"];
  std::vector<OutputFile> files;
  for (const std::string& path : paths) {
    OutputFile& file = files.emplace_back(key.blame([&] { return OutputFile{path}; }));
    if (node.args["live"].flag()) file.make_live();
    node.lowering.written_paths.emplace_back(file.target(), key.item().at);
    if (file.is_live()) node.lowering.live_paths.push_back(node.lowering.written_paths.back());
  }
  if (compression_of(paths[0]) == Compression::none) return {files};
  const Allowance allowance = allowance_in(node);
  return {files, static_cast<int>(std::clamp<int64_t>(
                     allowance.memory / Compressor::kBytesPerThread, 1, allowance.threads))};
}

// As an output of its own, it appears together with the others.
void write_text(const Node& node, const OutputFile& file, const std::string& text) {
  const Shape size{std::ssize(text)};
  const auto source = std::make_shared<TableSource>(std::vector<u8>{text.begin(), text.end()});
  node.graph.sink(
      raw_format().make_sink(file, {DType::uint8, size, false, 1, {}}, IoMode::buffered),
      node.graph.table(source, DType::uint8, size));
}

// Formats of recordings always have an axis of time, which a result without one lends. In a
// filterbank, a single axis is a spectrum unless it is known to be time.
void lend_first_axis(ArrayInfo& array, const Format& format) {
  const size_t rank = array.frame.size() - (array.packing == Packing::none ? 0 : 1);
  const bool lends = format.name == "fil" ? rank > 1 || array.meta.axis(0).is_time()
                                          : format.name == "wav" || format.name == "sigmf";
  if (array.has_stream_axis || rank == 0 || !lends) return;
  array.has_stream_axis = true;
  array.frames = array.frame[0];
  array.frame.erase(array.frame.begin());
}

std::vector<std::string> written_formats() {
  std::vector<std::string> names = format_names();
  std::erase_if(names,
                [](const std::string& name) { return !format_named(name).can_be_written(); });
  return names;
}

const Format& format_of_output(const Args& args) {
  static const std::string kAdvice =
      fmt::format("set 'format' to one of {}", fmt::join(written_formats(), ", "));
  if (args.has("format")) return format_named(args["format"].text());
  const std::string path = args["path"].text();
  if (lower_case(path).ends_with(".zarr/")) return format_named("zarr");
  // Such files are HDF5, but a plain HDF5 file is none of them.
  for (const char* extension : {".mat", ".nwb", ".nxs", ".he5"}) {
    if (lower_case(path).ends_with(extension))
      args["path"].refuse(fmt::format("{} files can be read but not written; use .h5", extension));
  }
  return *args["path"].blame([&] { return &format_of_path(path, kAdvice); });
}

Stream lower(const Node& node) {
  const Field key = node.args["path"];
  const Format& format = format_of_output(node.args);
  const Compression compression = compression_of(key.text());
  if (!format.can_be_written())
    key.refuse(fmt::format("{} files can be read but not written", format.name));
  if (compression != Compression::none && !format.can_be_streamed())
    key.refuse(
        fmt::format("{} is read by seeking, so it can't be wrapped in .gz or .zst", format.name));
  node.result_meta = node.in().meta;
  if (is_chunked(node, format)) {
    Samples samples = samples_for(node, format);
    samples.array.meta = metadata_for(node, format);
    write_chunked(node, format, std::move(samples));
    return node.in();
  }
  if (node.args["live"].flag() &&
      (compression != Compression::none || format.name == "json" || format.name == "png"))
    node.args["live"].refuse("JSON, PNG and compressed files are valid only once they are whole");
  std::vector<std::string> paths{key.text()};
  if (format.file_pair != nullptr) {
    const FilePair pair = key.blame([&] { return format.file_pair(key.text()); });
    paths = {pair.data, pair.header};
  }
  const auto& [files, threads] = node.once([&] { return claim(node, paths); });
  OutputFile file = files[0];
  if (threads > 0) {
    file.compress(std::make_shared<Compressor>(compression, threads));
    node.graph.reserve_host((threads + 1) * Compressor::kBytesPerThread);
  }

  auto [stream, array] = samples_for(node, format);
  array.meta = metadata_for(node, format);
  if (node.args.has("dataset")) array.dataset = node.args["dataset"].text();
  lend_first_axis(array, format);
  node.graph.sink(format.make_sink(std::move(file), array, node.job.settings.io),
                  blockwise(node.graph, stream));
  if (format.file_pair != nullptr) write_text(node, files[1], format.header_file_text(array));
  return node.in();
}

}  // namespace

OpSpec write_op() {
  std::vector<std::string> types = dtype_names();
  types.insert(types.end(), {"int24", "float8_e4m3fn", "float8_e5m2"});
  return {
      "write",
      "Writes a file, which appears whole or not at all. A node below it reads what it read.",
      Arity::sink,
      {{"path", Takes::output,
        "A file, a Zarr store, or `-` for standard output. A last `.gz` or `.zst` compresses it.",
        "", true},
       {"format", Takes::choice, "By default, from the extension.", "", false, written_formats()},
       {"dataset", Takes::text,
        "Its name in Zarr, NetCDF, HDF5 or safetensors, by default `data`, or in FITS. Writes to "
        "one path make one file or "
        "group."},
       {"chunks", Takes::integers,
        "Their shape, axis 0 included; -1 is a whole axis. By default, the input's or about 2 "
        "MiB."},
       {"shards", Takes::integers, "For Zarr, the shape of the chunks that share a file."},
       {"codec", Takes::choice,
        "For chunks. By default, `blosc-zstd` in Zarr and otherwise `none`.", "", false,
        codec_names()},
       {"level", Takes::integer, "The codec's, from 1."},
       {"dtype", Takes::choice, "Converts to this type first.", "", false, types},
       {"meta", Takes::anything, "A map of metadata to set, such as `{sample_rate: 48000}`."},
       {"live", Takes::flag,
        "The file grows as results arrive, and stays valid if the job is stopped. It replaces "
        "an existing one only with `--restart`.",
        "false"}},
      lower};
}

}  // namespace flowrun
