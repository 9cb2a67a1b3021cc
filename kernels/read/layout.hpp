#pragma once

#include "kernels/common/views.hpp"
#include "runtime/io/formats/format.hpp"

namespace flowrun {

// Where an input's frames lie, from its header or from the node's keys.
struct InputLayout {
  DType dtype;
  bool swapped = false;
  Shape frame{};
  int64_t offset = 0;        // bytes before the first frame
  int64_t frame_header = 0;  // bytes before each frame
  TrailerCheck is_trailer{};
  int64_t padding = 0;
  bool sign_in_doubt = false;
  std::optional<int64_t> frames{};  // if a header says
  bool has_stream_axis = true;
  bool is_raw = false;
  bool refuse_containers = false;
  bool fortran_order = false;
  bool encoded = false;
  Packing packing = Packing::none;
  Metadata meta{};
  std::vector<RecordField> fields{};
  SampleCode code = SampleCode::plain;
  int64_t overlap = 0;

  int64_t frame_bits() const { return times(elements(frame), info(dtype).bits); }
  int64_t record_bits() const { return frame_bits() + 8 * frame_header; }
  int64_t stated_bytes() const { return bytes_of(dtype, *frames * elements(frame)); }
  // The samples' type and frame, once any packing is undone.
  std::string sample_name() const;
  Shape sample_frame() const;
};

std::string dataset_of(const Args& args);  // empty if there is none

// The format that an input's keys or name give it, if its arrays are members of an archive.
const Format* archive_format(const Args& args, const std::string& path);

// Refuses keys that don't apply to the format.
const Format& format_of_input(const Args& args, const std::string& path);

InputLayout layout_of(const Header& header, bool piped = false);
// `next` gives the input's first bytes, if its format has a header.
InputLayout layout_of(const Args& args, const Format& format, const NextBytes& next, bool piped);

// Throws if raw data starts like a file with a header.
void refuse_container(const InputLayout& layout, std::string_view first_bytes);

// The whole elements that `bytes` of frames and their headers hold, once `tail` has had its say.
int64_t elements_in(const InputLayout& layout, int64_t bytes, Tail tail);

// Says which file any InputError of `action` is about.
template <class Action>
auto reading(const std::string& path, Action action) {
  return rephrasing(action, [&](const char* problem) {
    throw InputError{fmt::format("can't read {}: {}",
                                 path == "-" ? "standard input" : "'" + path + "'", problem)};
  });
}

}  // namespace flowrun
