// Several inputs as one stream.
#include "kernels/read/joined_labels.hpp"

namespace flowrun {
namespace {

InputLayout stacked(const Args& args, const Examined& input) {
  InputLayout layout = input.layout;
  if (!input.elements) {
    args["stack"].refuse(fmt::format(
        "'{}' can't be stacked, since its length isn't known at the start", input.path));
  }
  if (input.elements == 0)
    throw InputError{fmt::format("'{}' is empty, so it can't be a frame", input.path)};
  // A raw file of just one frame of the given shape is that frame.
  const int64_t frame_size = elements(layout.frame);
  if (!layout.has_stream_axis || (args.has("frame") && input.elements == frame_size)) return layout;
  layout.frame = concat({*input.elements / frame_size}, layout.frame);
  layout.meta.axes.insert(layout.meta.axes.begin(), Scale{});
  return layout;
}

auto type_of(const InputLayout& layout) {
  return std::tie(layout.dtype, layout.swapped, layout.packing, layout.frame, layout.fields,
                  layout.code, layout.frame_header);
}

std::string type_text(const InputLayout& layout) {
  return fmt::format(
      "{}{}{} with frames of shape {}{}", layout.swapped ? "big-endian " : "", layout.sample_name(),
      layout.code == SampleCode::flipped_sign ? " by a BZERO" : "",
      shape_text(layout.sample_frame()),
      layout.frame_header > 0 ? fmt::format(" after {} bytes each", layout.frame_header) : "");
}

// The axes must agree where both files describe them. Other facts are kept if they do.
void merge_metadata(const Examined& first, const Examined& other, Metadata& all) {
  std::vector<std::string> names = axis_entry_names();
  names.emplace_back("sample_interval");  // of SEG-Y's traces
  for (const std::string& name : names) {
    const std::optional<double> a = first.layout.meta.number(name);
    const std::optional<double> b = other.layout.meta.number(name);
    if (!a || !b || std::abs(*a - *b) <= 1e-12 * std::abs(*a)) continue;
    refuse_difference(first.path, fmt::format("data with {} {}", name, *a), other.path,
                      fmt::format("data with {} {}", name, *b));
  }
  const MetaEntries& facts = other.layout.meta.facts;
  std::erase_if(all.facts, [&](const auto& fact) {
    const auto found = facts.find(fact.first);
    const bool is_start = fact.first == "tstart" || fact.first == "datetime";
    return !is_start && (found == facts.end() || found->second != fact.second);
  });
}

// Each file has its own start and tuning, and there may be a gap before it.
void join_captures(std::span<const Examined> inputs, Metadata& all) {
  std::vector<Capture> captures;
  bool says_anything = false;
  int64_t before = 0;
  for (const Examined& input : inputs) {
    if (input.elements == 0) continue;
    const int64_t frames = input.elements.value_or(0) / elements(input.layout.frame);
    for (Capture capture : input.layout.meta.captures(frames)) {
      says_anything |=
          capture.at > 0 || capture.center_frequency || capture.tstart || capture.datetime;
      capture.at += static_cast<double>(before);
      captures.push_back(std::move(capture));
    }
    if (!input.elements) {
      // The next file may start at any frame, so only the first frame's time is known.
      captures.push_back({static_cast<double>(before + 1), all.number("center_frequency")});
      break;
    }
    before += frames;
  }
  if (says_anything) all.set_captures(std::move(captures));
}

}  // namespace

void refuse_ragged_end(const std::string& path) {
  throw InputError{
      fmt::format("the file '{}' ends within a frame or a byte, and only the last may", path)};
}

InputLayout joined_layout(const Args& args, std::span<const Examined> inputs) {
  const bool stack = args["stack"].flag();
  const auto own = [&](const Examined& input) {
    return stack ? stacked(args, input) : input.layout;
  };
  InputLayout all = own(inputs[0]);
  for (size_t k = 1; k < inputs.size(); ++k) {
    if (const InputLayout next = own(inputs[k]); type_of(next) != type_of(all))
      refuse_difference(inputs[0].path, type_text(all), inputs[k].path, type_text(next));
    merge_metadata(inputs[0], inputs[k], all.meta);
    const int64_t before = inputs[k - 1].elements.value_or(0);
    if (before % elements(inputs[k - 1].layout.frame) != 0 || before % per_byte(all.dtype) != 0)
      refuse_ragged_end(inputs[k - 1].path);
  }
  if (inputs.size() > 1) join_labels(args, inputs, all.meta);
  if (inputs.size() > 1 || stack || args.has("count")) {
    Metadata rest = all.meta.lasting();
    const auto is_packed = [](const Examined& input) {
      const MetaEntries& facts = input.layout.meta.facts;
      return facts.contains("scale_factor") || facts.contains("add_offset") ||
             facts.contains("BSCALE");
    };
    if (std::ranges::none_of(inputs, is_packed)) rest.keep_quantity(all.meta);
    all.meta.facts = rest.facts;
  }
  if (inputs.size() > 1 && !stack) join_captures(inputs, all.meta);
  // One file's captures say nothing of the others that lie beside it.
  if (inputs.size() > 1 && stack && all.meta.axis(1).captures) {
    all.meta.forget_start();
    all.meta.forget_tuning();
  }
  all.has_stream_axis = all.has_stream_axis || stack || inputs.size() > 1;
  return all;
}

}  // namespace flowrun
