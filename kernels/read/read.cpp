#include <cmath>

#include "kernels/common/full_scale.hpp"
#include "kernels/common/given_meta.hpp"
#include "kernels/common/records.hpp"
#include "kernels/common/sample_codes.hpp"
#include "kernels/ops.hpp"
#include "kernels/read/fasta.hpp"
#include "kernels/read/inputs.hpp"
#include "runtime/io/paths.hpp"

namespace flowrun {
namespace {

Stream part_of_sample(Builder& graph, const Stream& in, int64_t part) {
  const Shape frame{in.frame.begin(), in.frame.end() - 1};
  return reshaped(sliced(graph, in, static_cast<int>(in.frame.size()), part, 1, 1), frame,
                  in.length);
}

// The last axis holds the top bytes of an integer of this type.
Stream from_top_bytes(Builder& graph, const Stream& in, bool swapped, DType dtype) {
  const int64_t count = in.frame.back();
  const auto below_top = [&](int64_t k) {
    return part_of_sample(graph, in, swapped ? k : count - 1 - k);
  };
  const Reg reg = dtype == DType::int32 ? Reg::i32 : Reg::i64;
  const auto weight = [&](int64_t k) {
    return integer(int64_t{1} << (info(dtype).bits - 8 * (k + 1)));
  };
  const Stream top = below_top(0);
  const Expr sign_extended = binary(Op::bit_xor, top.value.re, integer(128)) - integer(128);
  Expr sum = sign_extended * weight(0);
  for (int64_t k = 1; k < count; ++k) sum = sum + below_top(k).value.re * weight(k);
  return top.with(Number::data(dtype, cast(sum, reg)));
}

// As with cuint8, the middle of an unsigned type's range is zero.
Stream from_pairs(const Node& node, const Stream& in) {
  const DTypeInfo& type = info(in.dtype());
  const Reg precision = in.value.precision;
  const double zero = type.kind == Kind::unsigned_int ? std::ldexp(1, type.bits - 1) - 0.5 : 0;
  const auto centred = [&](const Stream& part) {
    return cast(part.value.re, precision) - real(zero, precision);
  };
  const Stream re = part_of_sample(node.graph, in, 0);
  const Stream both =
      re.with(Number::inexact(centred(re), centred(part_of_sample(node.graph, in, 1))));
  return normalized_if_asked(node, both, dtype_of(Kind::signed_int, type.bits));
}

Stream samples_of(const Node& node, const Stored& stored) {
  const InputLayout& layout = stored.layout;
  const Stream frames = regrouped(node.graph, stored.flat, layout.frame, stored.tail);
  const bool is_sound = !layout.meta.wav_dtype.empty();
  if (layout.packing == Packing::record) {
    if (frames.frame.size() > 1) node.args["stack"].refuse("records can have only one axis");
    Stream bytes = frames;
    if (!layout.has_stream_axis) bytes.axis = StreamAxis::absent;
    return unpacked_record(node.graph, bytes, layout.fields);
  }
  if (layout.packing == Packing::pairs) return from_pairs(node, frames);
  if (layout.packing == Packing::none && layout.code == SampleCode::plain)
    return normalized_if_asked(node, frames, layout.dtype, is_sound);
  const DType whole = layout.packing == Packing::int24 ? DType::int32 : DType::int64;
  Stream samples = layout.packing == Packing::none
                       ? frames
                       : from_top_bytes(node.graph, frames, layout.swapped, whole);
  const bool is_normalized = node.args.has("normalize") && node.args["normalize"].flag();
  if (layout.code == SampleCode::uint24 && is_normalized)
    node.args["normalize"].refuse("this doesn't apply to uint24");
  if (layout.code != SampleCode::int24 || !is_normalized) samples = decoded(samples, layout.code);
  return normalized_if_asked(node, samples, samples.dtype(), is_sound);
}

Stream read_arrays(const Node& node, const std::vector<std::string>& paths) {
  const auto is_compressed = [&](const std::string& path) {
    const Format* archive = archive_format(node.args, path);
    if (archive == nullptr || is_pipe(path)) return compression_of(path) != Compression::none;
    return reading(path, [&] { return archive->is_better_streamed(path, dataset_of(node.args)); });
  };
  const bool in_order =
      node.once([&] { return is_pipe(paths[0]) || std::ranges::any_of(paths, is_compressed); });
  const std::optional<Stored> members = read_members(node, paths);
  const Stored stored = members ? *members : (in_order ? read_in_order : read_files)(node, paths);
  node.result_meta = stored.layout.meta;
  Stream stream = samples_of(node, stored);
  const bool is_empty = node.args.has("count") && node.args["count"].integer(0) == 0;
  if (!stored.layout.has_stream_axis) stream.axis = StreamAxis::absent;
  if (node.args["stack"].flag() && paths.size() == 1 && !is_empty) {
    stream.axis = StreamAxis::single;
    stream.is_lone_file = true;
  }
  set_given_meta(node.args, stream, node.result_meta);
  return stream;
}

std::vector<std::string> paths_in(const Field& field) {
  std::vector<std::string> paths;
  for (const Field& entry : field.list()) {
    for (std::string& path : entry.blame([&] { return expand_glob(entry.text()); }))
      paths.push_back(std::move(path));
  }
  if (paths.empty()) field.refuse("the list is empty");
  if (paths.size() > 1 && std::ranges::count(paths, "-") > 0)
    field.blame([] { refuse_pipe_in_list("-"); });
  return paths;
}

Stream lower(const Node& node) {
  const Field field = node.args["path"];
  const std::vector<std::string>& paths = node.once([&] { return paths_in(field); });
  if (node.args.has("format") ? node.args["format"].text() == "fasta"
                              : !node.args.has("dtype") && has_fasta_extension(paths[0])) {
    if (paths.size() > 1) field.refuse("FASTA is read from one file; join several through a pipe");
    return read_fasta(node, paths[0], is_pipe(paths[0]));
  }
  return read_arrays(node, paths);
}

}  // namespace

Stream normalized_if_asked(const Node& node, const Stream& in, DType stored, bool by_default) {
  const std::optional<Field> asked = node.args.find("normalize");
  node.result_meta.unscaled = asked && !asked->flag();
  if (!(asked ? asked->flag() : by_default)) return in;
  node.result_meta.facts = node.result_meta.lasting().facts;
  Stream out = normalized(in, stored);
  out.fused.insert(node.position);
  return out;
}

OpSpec read_op() {
  return {"read",
          "Reads files or a pipe. Several files are joined along axis 0.",
          Arity::source,
          {{"path", Takes::inputs,
            "A file or a Zarr store, a list of them, a glob, or `-` for standard input.", "", true},
           {"format",
            Takes::choice,
            "By default, raw if there is a `dtype`, and otherwise from the extension or the "
            "signature.",
            "",
            false,
            {"raw", "npy", "npz", "wav", "flac", "sigmf", "fil", "dada", "guppi", "hdf5", "netcdf",
             "zarr", "tiff", "fits", "mrc", "mrcs", "segy", "safetensors", "fasta"}},
           {"dataset", Takes::text,
            "Which array of a file or store that holds several, such as a FITS extension's name or "
            "number."},
           {"unpack", Takes::flag,
            "Applies a dataset's `scale_factor`, `add_offset`, `_FillValue`, `missing_value` "
            "and `_Unsigned`, FITS's `BSCALE`, `BZERO` and `BLANK`, and PSRFITS's scales. Missing "
            "values become NaN.",
            "true"},
           {"signed", Takes::flag,
            "Whether a filterbank's integer samples are signed, whatever its header says."},
           {"stack", Takes::flag, "Makes each file one frame.", "false"},
           {"normalize", Takes::flag,
            "Centres integers and scales them to ±1. By default, only in WAV and FLAC."},
           {"meta", Takes::anything,
            "A map of metadata that the input lacks, such as `{sample_rate: 2e6}`."},
           {"count", Takes::integer, "Frames to read. By default, all."},
           {"dtype", Takes::choice, "Raw data's type.", "", false, dtype_names()},
           {"frame", Takes::integers, "The shape of a frame of raw data.", "[]"},
           {"endian", Takes::choice, "Raw data's byte order.", "little", false, {"little", "big"}},
           {"offset", Takes::size, "Bytes to skip at the start of each raw file.", "0"},
           {"frame_header", Takes::size, "Bytes to skip before each frame of raw data.", "0"},
           tail_key()},
          lower};
}

}  // namespace flowrun
