#pragma once

#include "kernels/common/views.hpp"
#include "runtime/io/formats/format.hpp"

namespace flowrun {

// Where an input's frames lie, from its header or from the node's keys.
struct InputLayout {
  DType dtype;
  bool swapped = false;
  Shape frame{};
  int64_t offset = 0;               // bytes before the first frame
  int64_t frame_header = 0;         // bytes before each frame
  std::optional<int64_t> frames{};  // if a header says
  bool has_stream_axis = true;
  bool refuse_containers = false;

  int64_t frame_bits() const { return times(elements(frame), info(dtype).bits); }
  int64_t record_bits() const { return frame_bits() + 8 * frame_header; }
};

// `next` gives the input's first bytes, if its format has a header.
InputLayout layout_of(const Args& args, const std::string& path, const NextBytes& next);

// Throws if raw data starts like a file with a header.
void refuse_container(const InputLayout& layout, std::string_view first_bytes);

// The whole elements that `bytes` of frames and their headers hold, once `tail` has had its say.
int64_t elements_in(const InputLayout& layout, int64_t bytes, Tail tail);

// Applies the node's `normalize`.
Stream normalized_if_asked(const Node& node, const Stream& in);

// Refuses a pipe that the job has opened already.
File open_pipe(const Node& node, const std::string& path);

// Both give a stream of such frames, without normalising it.
Stream read_files(const Node& node, const std::vector<std::string>& paths);
Stream read_pipe(const Node& node, const std::string& path);

}  // namespace flowrun
