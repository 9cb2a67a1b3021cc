#include "apps/lib/bindings.hpp"

#include "apps/lib/sliced_source.hpp"
#include "kernels/common/given_meta.hpp"
#include "kernels/common/records.hpp"
#include "kernels/common/tiled.hpp"
#include "kernels/read/inputs.hpp"
#include "runtime/base/text.hpp"

namespace flowrun {
namespace {

bool is_pinned(const Array& array, const Platform& platform) {
  const auto* data = static_cast<const u8*>(array.data);
  return array.size() > 0 && platform.is_pinned(data) &&
         platform.is_pinned(data + array.bytes() - 1);
}

// A job on the CPU doesn't touch CUDA unless its array is on a GPU.
Located locate(const Node& node, const Array& array, const Platform& platform) {
  check_layout(array);
  const auto* data = static_cast<const u8*>(array.data);
  const bool on_gpu = node.graph.site().place == Place::cuda;
  if (array.space == Space::host || array.size() == 0) {
    const bool pinned = on_gpu && is_pinned(array, platform);
    return {array, pinned ? Exposed::Space::pinned : Exposed::Space::host, &platform};
  }
  const std::optional<int>& owner = node.once([&] { return platform.await_owner(data); });
  if (!owner) throw InputError{"the array is said to be on a GPU, but no GPU holds it"};
  if (on_gpu && *owner != node.job.settings.first_gpu())
    throw InputError{fmt::format("the array is on another GPU; set device to cuda:{}", *owner)};
  if (!on_gpu && !node.job.settings.place && !node.args.has("device")) node.graph.require_cuda();
  return {array, Exposed::Space::device, &platform};
}

// What the node doesn't say is the array's own.
ReadAs read_as(const Args& args, const Array* array) {
  const bool is_typed = array != nullptr && array->dtype != "bytes";
  ReadAs as{is_typed && !args.has("dtype") ? element_type(*array) : args["dtype"].dtype(),
            args["frame"].integers(1), args.has("frame"),
            args.has("format") && args["format"].text() == "raw"};
  if (is_typed && as.dtype == element_type(*array) && !as.frame_is_given && !array->shape.empty()) {
    as.frame = {array->shape.begin() + 1, array->shape.end()};
    if (elements(as.frame) == 0)
      throw InputError{
          fmt::format("the array's shape {} has empty frames", shape_text(array->shape))};
  }
  return as;
}

// `read` gives the array's bytes as a flat stream of a dtype and a length.
Stream read_array(const Node& node, const Array& array,
                  const std::function<Stream(DType, int)>& read) {
  const ReadAs as = read_as(node.args, &array);
  const DType dtype = as.dtype;
  check_fits(array, as);
  const int64_t count = 8 * array.bytes() / info(dtype).bits;
  if (bytes_of(dtype, count) != array.bytes())
    throw InputError{
        fmt::format("the array's bytes don't make whole elements of {}", name_of(dtype))};
  if (array.data != nullptr) check_layout({array.data, std::string{name_of(dtype)}, {count}});
  const Stream flat = read(dtype, node.graph.lengths().fixed(count));
  Stream stream = regrouped(node.graph, flat, as.frame, tail_of(node.args));
  if (array.shape.empty() && count == 1) stream.axis = StreamAxis::absent;
  if (!node.args["stack"].flag() || stream.axis == StreamAxis::absent) return stream;

  const int64_t frames = node.graph.lengths().known(stream.length).value_or(0);
  if (frames == 0) node.args["stack"].refuse("the array is empty");
  stream = reshaped(stream, concat({frames}, stream.frame), node.graph.lengths().fixed(1));
  stream.axis = StreamAxis::single;
  stream.is_lone_file = true;
  return stream;
}

Stream read_feed(const Node& node, std::shared_ptr<TypedFeed> feed) {
  if (node.args["stack"].flag()) node.args["stack"].refuse("this is for an array, not for blocks");
  const ReadAs as = feed->read_as = read_as(node.args, feed->like ? &*feed->like : nullptr);
  const DType dtype = as.dtype;
  const Tail tail = tail_of(node.args);
  const Stream flat = node.graph.feed(std::move(feed), dtype, false, [=](Extent bytes) {
    const int64_t count = 8 * bytes.count / info(dtype).bits;
    if (bytes.final && bytes_of(dtype, count) != bytes.count && tail == Tail::error)
      throw InputError{fmt::format("the {} bytes given don't make whole elements of {}",
                                   bytes.count, name_of(dtype))};
    return Extent{count, bytes.final};
  });
  return regrouped(node.graph, flat, as.frame, tail);
}

Stream read_input(const Node& node, const Bindings::Input& from, const Platform& platform) {
  if (const Array* array = std::get_if<Array>(&from)) {
    const std::shared_ptr<Source> source = array_source(locate(node, *array, platform));
    return read_array(node, *array, [&](DType dtype, int length) {
      return node.graph.source(source, {dtype, {}, length});
    });
  }
  if (const Slices* slices = std::get_if<Slices>(&from)) {
    return read_array(node, {nullptr, slices->dtype, slices->shape}, [&](DType dtype, int length) {
      return sliced_stream(node, *slices, dtype, length);
    });
  }
  return read_feed(node, std::get<std::shared_ptr<TypedFeed>>(from));
}

Stream read_bound(const Node& node, const Bindings::Input& from, const Platform& platform) {
  for (const char* key : {"dataset", "count", "endian", "offset", "frame_header"}) {
    if (node.args.has(key))
      node.args[key].refuse("this is only for files, and the node is bound to memory");
  }
  const Stream stream = read_input(node, from, platform);
  set_given_meta(node.args, stream, node.result_meta);
  return normalized_if_asked(node, stream,
                             node.args.has("dtype") ? node.args["dtype"].dtype() : stream.dtype());
}

void check_output(const Array& array, const ArrayInfo& type) {
  if (array.read_only) throw InputError{"the output array is read-only"};
  if (array.dtype != name_of(type.dtype)) {
    throw InputError{fmt::format(
        "the output array holds {0}, but the result is {1}; add dtype: {0} to convert it",
        array.dtype, name_of(type.dtype))};
  }
  const int64_t frames = type.frames.value_or(array.shape.empty() ? 0 : array.shape[0]);
  const Shape shape = type.has_stream_axis ? concat({frames}, type.frame) : type.frame;
  const int first = type.has_stream_axis ? 1 : 0;
  if (array.shape.size() != shape.size() ||
      !std::equal(shape.begin() + first, shape.end(), array.shape.begin() + first)) {
    throw InputError{fmt::format("the output array has shape {}, but the result has {}",
                                 shape_text(array.shape), shape_text(shape))};
  }
}

// A record that no one dtype holds comes as a structure, unless it must fill a given array.
std::pair<Stream, ArrayInfo> result_of(const Node& node, bool fills_array) {
  Stream stream = node.in();
  ArrayInfo type{stream.dtype(), stream.frame, stream.axis != StreamAxis::absent,
                 node.graph.lengths().known(stream.length),
                 stream.record ? stream.record->layout : std::vector<RecordField>{}};
  if (const std::optional<Field> dtype = node.args.find("dtype")) {
    if (is_stored_only(dtype->dtype())) dtype->refuse("only files hold this type");
    type.dtype = dtype->dtype();
    for (RecordField& field : type.fields) field.dtype = type.dtype;
    if (type.dtype != stream.dtype()) stream = node.graph.convert(stream, type.dtype);
  } else if (fills_array) {
    stream = as_plain_array(node.graph, stream, "the output array");
  } else if (stream.record && !stream.record->is_plain) {
    type.dtype = DType::uint8;
    type.frame = {stream.record->bytes};
    type.packing = Packing::record;
    stream = packed_record(node.graph, *stream.record);
  }
  return {stream, type};
}

TakeFrames fitting(const Array& like, const ArrayInfo& type, TakeFrames take) {
  check_output(like, type);
  check_room(type, like.bytes(), type.known_bytes());
  return [type, room = like.bytes(), take = std::move(take), taken = int64_t{0}](
             const Array& frames, const Stopping& stopping) mutable {
    check_room(type, room, taken += frames.bytes());
    take(frames, stopping);
  };
}

Stream write_bound(const Node& node, Bindings::Output& output, const Platform& platform) {
  const auto [stream, type] =
      result_of(node, std::holds_alternative<Array>(output.to) || output.like);
  if (const Array* array = std::get_if<Array>(&output.to)) {
    check_output(*array, type);
    node.graph.sink(array_sink(locate(node, *array, platform), type, output.result),
                    blockwise(node.graph, stream));
  } else if (const TakeFrames* take = std::get_if<TakeFrames>(&output.to)) {
    node.graph.sink(callback_sink(type, output.like ? fitting(*output.like, type, *take) : *take),
                    stream);
  } else {
    node.graph.sink(collecting_sink(type, output.result), stream);
  }
  node.result_meta = node.in().meta;
  return node.in();
}

void check_name(const JobSpec& job, const std::string& op, const std::string& name) {
  std::vector<std::string> names;
  for (const Item& node : job.nodes) {
    if (node.find("op") != nullptr && node.find("op")->text == op && node.find("name") != nullptr)
      names.push_back(node.find("name")->text);
  }
  if (std::ranges::count(names, name) == 0)
    throw InputError{fmt::format("no {} node is named '{}'{}", op, name, suggest(name, names))};
}

bool overlap(const Array* a, const Array* b) {
  if (a == nullptr || b == nullptr) return false;
  const auto first = reinterpret_cast<std::intptr_t>(a->data);
  const auto second = reinterpret_cast<std::intptr_t>(b->data);
  return std::max(first, second) < std::min(first + a->bytes(), second + b->bytes());
}

// Calls `visit` with each array's name, inputs first.
template <class SomeBindings, class Visit>
void each_array(SomeBindings& bindings, Visit visit) {
  for (auto& [name, from] : bindings.inputs) {
    if (auto* array = std::get_if<Array>(&from)) visit(name, *array);
  }
  for (auto& [name, output] : bindings.outputs) {
    if (auto* array = std::get_if<Array>(&output.to)) visit(name, *array);
  }
}

void keep_outputs_apart(const Bindings& bindings) {
  for (const auto& [name, output] : bindings.outputs) {
    each_array(bindings, [&, &own = name, array = std::get_if<Array>(&output.to)](
                             const std::string& other, const Array& theirs) {
      if (other != own && overlap(array, &theirs))
        throw InputError{fmt::format("the array for '{}' overlaps the one for '{}'", own, other)};
    });
  }
}

// A GPU's number, or else one of the negative ones.
std::vector<int> places_of(const Bindings& bindings, const Platform& platform,
                           bool asks_if_pinned) {
  enum : std::int8_t { nowhere = -3, pinned, pageable };
  std::vector<int> places;
  each_array(bindings, [&](const std::string&, const Array& array) {
    if (array.space == Space::device && array.size() > 0) {
      places.push_back(platform.await_owner(static_cast<const u8*>(array.data)).value_or(nowhere));
    } else {
      places.push_back(asks_if_pinned && is_pinned(array, platform) ? pinned : pageable);
    }
  });
  return places;
}

}  // namespace

void Bindings::check(const Jobs& jobs) const {
  bool repeatable = outputs.empty();
  for (const auto& [name, from] : inputs) {
    check_name(jobs.front(), "read", name);
    repeatable = repeatable && !std::holds_alternative<std::shared_ptr<TypedFeed>>(from);
  }
  for (const auto& output : outputs) check_name(jobs.front(), "write", output.first);
  keep_outputs_apart(*this);
  if (jobs.size() > 1 && !repeatable)
    throw InputError{
        "a job with 'each' runs several times, so only input arrays can be bound to it"};
}

std::optional<Stream> Bindings::lower(const Node& node, const Platform& platform) {
  if (node.name.empty()) return std::nullopt;
  if (const auto found = inputs.find(node.name); found != inputs.end())
    return read_bound(node, found->second, platform);
  if (const auto found = outputs.find(node.name); found != outputs.end())
    return write_bound(node, found->second, platform);
  return std::nullopt;
}

void Bindings::hand_results_to(Bindings& owner) {
  for (auto& [name, output] : outputs)
    owner.outputs.at(name).result = std::exchange(output.result, std::nullopt);
  each_array(*this, [](const std::string&, Array& array) { array.owner.reset(); });
}

std::optional<std::string> Bindings::signature() const {
  std::string text;
  size_t described = 0;
  const auto add = [&](auto number) { text.append(std::to_string(number)) += ' '; };
  const auto add_name = [&](const std::string& name, char role) {
    text.append(1, '\0').append(name).append(1, '\0') += role;
    ++described;
  };
  each_array(*this, [&](const std::string& name, const Array& array) {
    add_name(name, inputs.contains(name) ? '<' : '>');
    text.append(array.dtype) += ' ';
    add(array.data == nullptr ? 16 : reinterpret_cast<std::uintptr_t>(array.data) % 16);
    add(2 * static_cast<int>(array.space) + static_cast<int>(array.read_only));
    std::ranges::for_each(array.shape, add);
    text += '/';
    std::ranges::for_each(array.strides, add);
  });
  for (const auto& [name, output] : outputs) {
    if (std::holds_alternative<Collect>(output.to)) add_name(name, '+');
  }
  if (described < inputs.size() + outputs.size()) return std::nullopt;
  return text + '\0';
}

void Bindings::note_places(const Platform& platform, bool uses_gpu) {
  asks_if_pinned = uses_gpu;
  places = places_of(*this, platform, asks_if_pinned);
}

bool Bindings::take_arrays_of(const Bindings& next, const Platform& platform) {
  keep_outputs_apart(next);
  if (places_of(next, platform, asks_if_pinned) != places) return false;
  each_array(*this, [&](const std::string& name, Array& array) {
    const auto input = next.inputs.find(name);
    array = input != next.inputs.end() ? std::get<Array>(input->second)
                                       : std::get<Array>(next.outputs.at(name).to);
  });
  return true;
}

}  // namespace flowrun
