#include <cmath>

#include "kernels/ops.hpp"
#include "kernels/read/fasta.hpp"
#include "kernels/read/layout.hpp"
#include "runtime/io/paths.hpp"

namespace flowrun {
namespace {

bool is_pipe(const std::string& path) {
  std::error_code absent;
  const std::filesystem::file_status status = std::filesystem::status(path, absent);
  return path == "-" || is_fifo(status) || is_character_file(status) || is_socket(status);
}

// Unsigned types are centred on half their range, which cuint8 already is.
Stream normalized(const Stream& in, DType stored) {
  const DTypeInfo& type = info(stored);
  if (stored == DType::boolean || (is_inexact(stored) && !is_stored_only(stored))) return in;
  const double half_range = std::ldexp(1, type.bits / parts_of(stored) - 1);
  Number number = to_float(in.value);
  if (type.kind == Kind::unsigned_int)
    number = apply_binary("-", number, Number::constant(real(half_range, Reg::f64)));
  return in.with(apply_binary("*", number, Number::constant(real(1 / half_range, Reg::f64))));
}

Stream lower(const Node& node) {
  const Field field = node.args["path"];
  std::vector<std::string> paths;
  for (const Field& entry : field.list()) {
    for (std::string& path : entry.blame([&] { return expand_glob(entry.text()); }))
      paths.push_back(std::move(path));
  }
  if (paths.empty()) field.refuse("the list is empty");
  if (paths.size() > 1 && std::ranges::any_of(paths, is_pipe))
    field.refuse("a pipe can't be one of several inputs");
  if (node.args.has("format") ? node.args["format"].text() == "fasta"
                              : !node.args.has("dtype") && has_fasta_extension(paths[0])) {
    if (paths.size() > 1) field.refuse("FASTA is read from one file; join several through a pipe");
    return read_fasta(node, paths[0], is_pipe(paths[0]));
  }
  return normalized_if_asked(
      node, is_pipe(paths[0]) ? read_pipe(node, paths[0]) : read_files(node, paths));
}

}  // namespace

Stream normalized_if_asked(const Node& node, const Stream& in) {
  if (!node.args["normalize"].flag()) return in;
  Stream out = normalized(in, node.args.has("dtype") ? node.args["dtype"].dtype() : in.dtype());
  out.fused.insert(node.position);
  return out;
}

OpSpec read_op() {
  return {"read",
          "Reads files or a pipe. Several files are joined along axis 0.",
          Arity::source,
          {{"path", Takes::anything, "A file, a list of files, a glob, or `-` for standard input.",
            "", true},
           {"format",
            Takes::choice,
            "By default, raw if there is a `dtype`, and otherwise from the extension.",
            "",
            false,
            {"raw", "npy", "fasta"}},
           {"stack", Takes::flag, "Makes each file one frame.", "false"},
           {"normalize", Takes::flag, "Centres integers and scales them to ±1.", "false"},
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
