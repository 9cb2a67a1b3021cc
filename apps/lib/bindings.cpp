#include "apps/lib/bindings.hpp"

#include "kernels/common/given_meta.hpp"
#include "kernels/read/inputs.hpp"
#include "runtime/base/text.hpp"

namespace flowrun {
namespace {

// A job on the CPU doesn't touch CUDA unless its array is on a GPU.
Located locate(const Node& node, const Array& array, const Platform& platform) {
  check_layout(array);
  const auto* data = static_cast<const u8*>(array.data);
  const bool on_gpu = node.graph.site().place == Place::cuda;
  if (array.space == Space::host || array.size() == 0) {
    const bool pinned = on_gpu && array.size() > 0 && platform.is_pinned(data) &&
                        platform.is_pinned(data + array.bytes() - 1);
    return {array, pinned ? Exposed::Space::pinned : Exposed::Space::host, &platform};
  }
  const std::optional<int>& owner = node.once([&] { return platform.await_owner(data); });
  if (!owner) throw InputError{"the array is said to be on a GPU, but no GPU holds it"};
  if (on_gpu && *owner != node.job.settings.first_gpu())
    throw InputError{fmt::format("the array is on another GPU; set device to cuda:{}", *owner)};
  if (!on_gpu && !node.job.settings.place && !node.args.has("device")) node.graph.require_cuda();
  return {array, Exposed::Space::device, &platform};
}

// The node's `dtype` and `frame` may regroup the elements, or say what an array of bytes holds.
Stream read_array(const Node& node, const Located& from) {
  const Array& array = from.array;
  const DType own = dtype_named(array.dtype);
  const DType dtype = node.args.has("dtype") ? node.args["dtype"].dtype() : own;
  check_holds(own, dtype);
  const int64_t count = 8 * array.bytes() / info(dtype).bits;
  if (bytes_of(dtype, count) != array.bytes())
    throw InputError{
        fmt::format("the array's bytes don't make whole elements of {}", name_of(dtype))};
  check_layout({array.data, std::string{name_of(dtype)}, {count}});
  const bool own_frame = dtype == own && !node.args.has("frame") && !array.shape.empty();
  const Shape frame = own_frame ? Shape{array.shape.begin() + 1, array.shape.end()}
                                : node.args["frame"].integers(1);
  if (elements(frame) == 0)
    throw InputError{fmt::format("the array's shape {} has empty frames", shape_text(array.shape))};
  const Stream flat =
      node.graph.source(array_source(from), {dtype, {}, node.graph.lengths().fixed(count)});
  Stream stream = regrouped(node.graph, flat, frame, tail_of(node.args));
  if (array.shape.empty() && count == 1) stream.axis = StreamAxis::absent;
  return stream;
}

Stream read_feed(const Node& node, std::shared_ptr<TypedFeed> feed) {
  const DType dtype = feed->dtype = node.args["dtype"].dtype();
  const Tail tail = tail_of(node.args);
  const Stream flat = node.graph.feed(std::move(feed), dtype, false, [=](Extent bytes) {
    const int64_t count = 8 * bytes.count / info(dtype).bits;
    if (bytes.final && bytes_of(dtype, count) != bytes.count && tail == Tail::error)
      throw InputError{fmt::format("the {} bytes given don't make whole elements of {}",
                                   bytes.count, name_of(dtype))};
    return Extent{count, bytes.final};
  });
  return regrouped(node.graph, flat, node.args["frame"].integers(1), tail);
}

Stream read_bound(const Node& node, const std::variant<Array, std::shared_ptr<TypedFeed>>& from,
                  const Platform& platform) {
  for (const char* key : {"dataset", "stack", "count", "endian", "offset", "frame_header"}) {
    if (node.args.has(key))
      node.args[key].refuse("this is only for files, and the node is bound to memory");
  }
  const Array* array = std::get_if<Array>(&from);
  const Stream stream = array != nullptr ? read_array(node, locate(node, *array, platform))
                                         : read_feed(node, std::get<1>(from));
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

Stream write_bound(const Node& node, Bindings::Output& output, const Platform& platform) {
  Stream stream = node.in();
  if (const std::optional<Field> dtype = node.args.find("dtype")) {
    if (is_stored_only(dtype->dtype())) dtype->refuse("only files hold this type");
    if (dtype->dtype() != stream.dtype()) stream = node.graph.convert(stream, dtype->dtype());
  }
  const ArrayInfo type{stream.dtype(), stream.frame, stream.axis != StreamAxis::absent,
                       node.graph.lengths().known(stream.length), stream.fields};
  if (const Array* array = std::get_if<Array>(&output.to)) {
    check_output(*array, type);
    node.graph.sink(array_sink(locate(node, *array, platform), type, output.result), stream);
  } else if (const TakeFrames* take = std::get_if<TakeFrames>(&output.to)) {
    node.graph.sink(callback_sink(type, *take), stream);
  } else {
    node.graph.sink(collecting_sink(type, output.result), stream);
  }
  node.result_meta = node.in().meta;
  return node.in();
}

template <class Bound, class Lower>
void divert(Registry& registry, const std::string& op, Bound& bound, const Platform& platform,
            Lower lower) {
  OpSpec& spec = *std::ranges::find(registry, op, &OpSpec::name);
  std::ranges::find(spec.keys, "path", &Key::name)->required = false;
  spec.lower = [&bound, &platform, lower, to_file = spec.lower](const Node& node) {
    const auto found = bound.find(node.name);
    return found == bound.end() ? to_file(node) : lower(node, found->second, platform);
  };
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

}  // namespace

void Bindings::check(std::span<const JobSpec> jobs) const {
  bool repeatable = outputs.empty();
  for (const auto& [name, from] : inputs) {
    check_name(jobs[0], "read", name);
    repeatable = repeatable && std::holds_alternative<Array>(from);
  }
  for (const auto& [name, output] : outputs) {
    check_name(jobs[0], "write", name);
    const auto keep_apart = [&, &own = name, array = std::get_if<Array>(&output.to)](
                                const std::string& other, const Array* theirs) {
      if (other != own && overlap(array, theirs))
        throw InputError{fmt::format("the array for '{}' overlaps the one for '{}'", own, other)};
    };
    for (const auto& [other, from] : inputs) keep_apart(other, std::get_if<Array>(&from));
    for (const auto& [other, second] : outputs) keep_apart(other, std::get_if<Array>(&second.to));
  }
  if (jobs.size() > 1 && !repeatable)
    throw InputError{
        "a job with 'each' runs several times, so only input arrays can be bound to it"};
}

void Bindings::attach(Registry& registry, const Platform& platform) {
  divert(registry, "read", inputs, platform, read_bound);
  divert(registry, "write", outputs, platform, write_bound);
}

}  // namespace flowrun
