#pragma once

#include "kernels/read/layout.hpp"

namespace flowrun {

// One of a node's inputs, once its header has been read.
struct Examined {
  std::string path;
  InputLayout layout;
  std::optional<int64_t> elements;  // unknown until a pipe or a compressed file ends
  // Where a file that can be read in any order has its data.
  std::vector<FileSource::Part> parts{};
  std::vector<StoredPart> tiled{};  // or these
  std::vector<InputFile> files{};   // all that it is read from
  CfAttributes cf_attributes{};
  StoredPart::Convert convert{};  // if the stored numbers aren't of the layout's type
  OpenFeed open_member{};         // if it is read in order from an archive
};

Examined examine_file(const Args& args, const std::string& path,
                      const std::function<Allowance()>& allowance);
// For a file that is compressed, wholly or in its member, or in a list with one that is.
Examined examine_in_order(const Args& args, const std::string& path);

// Applies each file's own CF attributes, and gives them all one type.
void unpack(std::span<Examined> files);

// The host memory for what is known of each input after the first.
inline int64_t bytes_to_list(std::span<const std::string> paths) {
  constexpr int64_t kBytesForEntries = 1200;
  constexpr int64_t kCopiesOfAName = 6;
  int64_t bytes = 0;
  for (const std::string& path : paths.subspan(1))
    bytes += kBytesForEntries + kCopiesOfAName * std::ssize(path);
  return bytes;
}

// The layout of the inputs as one stream. Throws if they disagree.
InputLayout joined_layout(const Args& args, std::span<const Examined> inputs);
[[noreturn]] void refuse_ragged_end(const std::string& path);

// What was stored, as a flat stream.
struct Stored {
  Stream flat;
  const InputLayout& layout;
  Tail tail;
};
Stored read_files(const Node& node, const std::vector<std::string>& paths);
Stored read_in_order(const Node& node, const std::vector<std::string>& paths);
// Nothing unless `decode` asks for the GPU, and this is one compressed file that suits it.
std::optional<Stored> read_members(const Node& node, const std::vector<std::string>& paths);

bool is_pipe(const std::string& path);
void refuse_pipe_in_list(const std::string& path);  // if it is one
// Refuses a pipe that the job has opened already.
File open_pipe(const Node& node, const std::string& path);

// Applies the node's `normalize` to data that was stored as this type.
Stream normalized_if_asked(const Node& node, const Stream& in, DType stored,
                           bool by_default = false);

// For `flowrun info`. With no format named, it is found as for `read`.
std::string describe_file(const std::string& path, const std::string& format_name);

}  // namespace flowrun
