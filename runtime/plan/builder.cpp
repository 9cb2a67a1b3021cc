#include "runtime/plan/builder.hpp"

#include <array>
#include <cstring>

#include "runtime/io/table_source.hpp"
#include "runtime/plan/map_step.hpp"
#include "runtime/plan/resumption.hpp"

namespace flowrun {
namespace {

Value source_value(std::shared_ptr<Source> source, const StreamType& type) {
  return {.dtype = type.dtype,
          .length = type.length,
          .frame_size = elements(type.frame),
          .source = std::move(source)};
}

Value store_value(const std::shared_ptr<Store>& store, const StreamType& type, Level level) {
  Value value = source_value(store, type);
  value.store = store;
  value.level = level;
  return value;
}

// How many times larger than a computed value its largest source is.
double reduction_of(const Graph& graph, int value) {
  const auto bytes = [&](const Value& of) {
    return static_cast<double>(graph.lengths.guess(of.length)) *
           static_cast<double>(bytes_of(of.dtype, of.frame_size));
  };
  if (!graph.values[value].step) return 0;
  double largest = 0;
  for (std::set<int, std::greater<>> behind{value}; const int earlier : behind) {
    const Value& from = graph.values[earlier];
    if (from.source) largest = std::max(largest, bytes(from));
    for (const Input& input : from.inputs) {
      if (!input.reach.resident()) behind.insert(input.value);
    }
  }
  return largest / std::max(bytes(graph.values[value]), 1.0);
}

// Whether earlier segments have computed the steps behind a value so often that it is better kept.
// Each link of a chain of scans, or of passes, would otherwise compute all those before it again.
// A ring costs little, but a later pass needs all of the value kept.
bool is_often_recomputed(const Graph& graph, int value, Level reader) {
  const Level own = graph.values[value].level;
  if (own >= reader) return false;
  const size_t most_levels = own.pass == reader.pass ? 4 : 16;
  std::set<Level> levels;
  for (std::set<int, std::greater<>> behind{value}; const int earlier : behind) {
    const Value& from = graph.values[earlier];
    if (from.step) levels.insert(from.level);
    if (levels.size() >= most_levels) return true;
    for (const Input& input : from.inputs) {
      if (!input.reach.resident()) behind.insert(input.value);
    }
  }
  return false;
}

// The frames in a batch of the user's function, if the value's frames come from one in its segment.
// A function may cost far more than a ring, so within a pass it isn't called twice for a frame.
std::optional<int64_t> batch_behind(const Graph& graph, int value) {
  const Value& own = graph.values[value];
  for (std::set<int, std::greater<>> behind{value}; const int earlier : behind) {
    const Value& from = graph.values[earlier];
    if (!from.step || from.length != own.length || from.level != own.level) continue;
    if (from.step->user.calls == Calls::per_processor) return from.step->granule / from.frame_size;
    for (const Input& input : from.inputs) behind.insert(input.value);
  }
  return std::nullopt;
}

// Whether the reader's blocks or halo would have some batches computed for two chunks.
bool cuts_batches(const Graph& graph, const Input& input) {
  const Reach& reach = input.reach;
  const int64_t batch = batch_behind(graph, input.value).value_or(1);
  if (batch == 1 || reach.resident()) return false;
  const int64_t elements = batch * graph.values[input.value].frame_size;
  const bool nests = elements % reach.in_period == 0 || reach.in_period % elements == 0;
  return !nests || reach.begin < 0 || reach.end > reach.in_period;
}

}  // namespace

void Builder::move_to(const Site& site) {
  site_ = site;
  graph_.lengths.locate(graph_.nodes[site.node].at);
}

int Builder::add(Value value) {
  if (const std::optional<int64_t> frames = lengths().known(value.length))
    times(*frames, value.frame_size);
  if (value.nodes.empty()) value.nodes = {site_.node};
  value.level = std::max(value.level, lengths().level(value.length));
  graph_.values.push_back(std::move(value));
  return static_cast<int>(graph_.values.size()) - 1;
}

Stream Builder::stream_of(int value, Shape frame) const {
  const Value& buffer = graph_.values[value];
  const Number number =
      Number::loaded({.value = value, .dtype = buffer.dtype, .swapped = buffer.swapped});
  return {.value = number, .frame = std::move(frame), .length = buffer.length, .backing = value};
}

Stream Builder::stream_of(int value, const Stream& like) const {
  Stream stream = like;
  stream.value = stream_of(value, like.frame).value;
  stream.value.take_kind_of(like.value);
  stream.backing = value;
  stream.fused.clear();
  return stream;
}

Stream Builder::source(std::shared_ptr<Source> from, const StreamType& type, bool swapped) {
  Value value = source_value(std::move(from), type);
  value.swapped = swapped;
  value.external = true;
  return stream_of(add(std::move(value)), type.frame);
}

Stream Builder::feed(std::shared_ptr<Feed> from, DType dtype, bool swapped,
                     const Lengths::Rule& elements, int64_t guessed_bytes) {
  const auto store = std::make_shared<Store>();
  graph_.inflows.push_back({std::move(from), store});
  const int length = lengths().derived(lengths().bytes_in(store, {}, guessed_bytes), elements);
  Value value = store_value(store, {dtype, {}, length}, {});
  value.swapped = swapped;
  value.external = true;
  return stream_of(add(std::move(value)), Shape{});
}

Stream Builder::table(std::span<const double> numbers, Reg type, const Shape& shape) {
  std::vector<u8> bytes(numbers.size() * size_of(type));
  for (size_t k = 0; k < numbers.size(); ++k) {
    const auto narrow = static_cast<f32>(numbers[k]);
    const void* number = type == Reg::f32 ? static_cast<const void*>(&narrow) : &numbers[k];
    std::memcpy(&bytes[k * size_of(type)], number, size_of(type));
  }
  return table(std::make_shared<TableSource>(std::move(bytes)), dtype_of(type), shape);
}

Stream Builder::table(std::shared_ptr<Source> from, DType dtype, const Shape& shape) {
  Stream stream =
      stream_of(add(source_value(std::move(from), {dtype, shape, lengths().fixed(1)})), shape);
  stream.axis = StreamAxis::absent;
  return stream;
}

Stream Builder::view(const Stream& in, const Access& view, int length, bool guarded) {
  // A guard zeroes loads, not what is computed from them.
  const bool can_fuse = !guarded || in.backing >= 0;
  const auto parts =
      can_fuse ? seen_through(std::array{in.value.re, in.value.im}, view, guarded) : std::nullopt;
  if (!parts) return this->view(materialize(in), view, length, guarded);
  Stream out{in.value.with_parts((*parts)[0], (*parts)[1]), view.frame(), length};
  out.fused = in.fused;
  out.fused.insert(site_.node);
  return out;
}

Stream Builder::convert(const Stream& in, DType to) {
  auto [number, clipped] = flowrun::convert(in.value, to);
  if (per_byte(to) > 1) number.dtype = to = info(to).widened;
  if (in.backing >= 0 && graph_.values[in.backing].dtype == to &&
      (is_stored_only(to) || !clipped)) {
    Stream out = in;
    out.value.dtype = to;
    out.value.take_kind_of(number);
    if (!graph_.values[in.backing].swapped) return out;
  }
  Stream out = in.with(number);
  out.fused.insert(site_.node);
  // Only a store rounds to 16-bit floats, and only a map of its own counts each clip once.
  if (!clipped && to != DType::float16 && to != DType::bfloat16) return out;
  const auto step = std::make_shared<MapStep>(number, clipped);
  out = stream_of(add_step(step, {to, in.frame, in.length}, out.fused), out);
  out.value.dtype = to;
  return out;
}

Stream Builder::materialize(const Stream& in) {
  if (in.backing >= 0 && graph_.values[in.backing].dtype == in.dtype() &&
      !graph_.values[in.backing].swapped) {
    return in;
  }
  // The entry keeps the expression alive, so that its address is never another's.
  const auto [entry, is_new] = materialized_.try_emplace(
      {in.value.re.get(), in.value.im.get(), in.dtype(), in.length, in.frame_size(), site_.place},
      in.value, -1);
  if (is_new) {
    entry->second.second =
        add_step(std::make_shared<MapStep>(in.value), {in.dtype(), in.frame, in.length}, in.fused);
  }
  return stream_of(entry->second.second, in);
}

Stream Builder::cache_if_costly(const Stream& in) {
  constexpr double kWorthARing = 24;
  const Program program{std::array{in.value.re, in.value.im}};
  const auto is_computed = [&](const Input& input) {
    return graph_.values[input.value].step != nullptr;
  };
  if (program.cost() <= kWorthARing && std::ranges::none_of(program.inputs, is_computed)) return in;
  return stream_of(stored(materialize(in).backing), in);
}

Stream Builder::decouple(const Stream& in) {
  const Stream held = materialize(in);
  return is_much_reduced(held.backing) ? stream_of(stored(held.backing), in) : held;
}

// As in `materialize`, the entry keeps the expression alive.
Stream Builder::shared(const Stream& in, const std::string& work,
                       const std::function<Stream()>& make) {
  const std::tuple key{in.value.re.get(), in.value.im.get(), in.length,
                       in.frame,          site_.place,       work};
  if (!shared_.contains(key)) shared_.emplace(key, std::pair{in.value, make()});
  return shared_.at(key).second;
}

bool Builder::is_much_reduced(int value) const {
  constexpr double kLeastSaving = 16;
  return reduction_of(graph_, value) > kLeastSaving;
}

int Builder::add_step(std::shared_ptr<const Step> step, const StreamType& type,
                      const std::set<int>& fused) {
  Value value{.dtype = type.dtype,
              .length = type.length,
              .frame_size = elements(type.frame),
              .nodes = fused};
  value.place = site_.place;
  value.tuning = site_.tuning;
  for (Input input : step->inputs) {
    const Value& from = graph_.values[input.value];
    const bool resident = input.reach.resident();
    const bool only_streams = from.tiles != nullptr || (from.store && from.external);
    const bool ends_segment =
        from.step && (resident || from.place != site_.place || !from.step->is_pure());
    // A block of what is made from far more data would put all of that data in one chunk.
    const auto needs_huge_chunk = [&] {
      constexpr double kHugeChunk = 64 * MiB;
      const auto block = static_cast<double>(bytes_of(from.dtype, input.reach.in_period));
      return block >= KiB && is_much_reduced(input.value) &&
             block * reduction_of(graph_, input.value) > kHugeChunk;
    };
    if (ends_segment || cuts_batches(graph_, input) ||
        (resident ? only_streams : step->rounds() == 1 && needs_huge_chunk())) {
      input.value = stored(input.value);
    }
    const Value& read = graph_.values[input.value];
    const bool waits_for_end = resident && read.store;
    value.level = std::max(value.level, waits_for_end ? read.level.next_pass() : read.level);
    value.inputs.push_back(input);
  }
  // A later pass computes a value again, unless that is small and comes from far more data.
  for (Input& input : value.inputs) {
    const Value& from = graph_.values[input.value];
    const int64_t count = lengths().known(from.length).value_or(0) * from.frame_size;
    const bool is_small_result = from.level.pass < value.level.pass &&
                                 bytes_of(from.dtype, count) <= kLargestSaved &&
                                 is_much_reduced(input.value);
    if (is_small_result || is_often_recomputed(graph_, input.value, value.level) ||
        (from.level.pass == value.level.pass && from.level < value.level &&
         batch_behind(graph_, input.value)))
      input.value = stored(input.value);
  }
  value.step = std::move(step);
  return add(std::move(value));
}

Stream Builder::step(std::shared_ptr<const Step> step, const StreamType& type,
                     const std::set<int>& fused) {
  std::set<int> nodes = fused;
  nodes.insert(site_.node);
  const bool variable = step->variable;
  const int value = add_step(std::move(step), type, nodes);
  if (!variable) return stream_of(value, type.frame);

  return through_host(stream_of(value, type.frame), nullptr, std::make_shared<Store>(), type.dtype,
                      type.frame, lengths().guess(type.length));
}

Stream Builder::through_host(const Stream& in, std::shared_ptr<SerialHostStage> stage,
                             std::shared_ptr<Store> store, DType dtype, const Shape& frame,
                             int64_t guess) {
  const int from = materialize(in).backing;
  store = add_store(from, std::move(stage), std::move(store));
  const Level level = graph_.values[from].level.behind_ring();
  const int64_t frame_bytes = bytes_of(dtype, elements(frame));
  const int bytes = lengths().bytes_in(store, level, guess * frame_bytes);
  const int length = lengths().scaled(bytes, 1, frame_bytes);
  return stream_of(add(store_value(store, {dtype, frame, length}, level)), frame);
}

std::shared_ptr<Store> Builder::add_store(int value, std::shared_ptr<SerialHostStage> stage,
                                          std::shared_ptr<Store> store) {
  const bool copies = !stage;
  graph_.outputs.push_back(
      {value, sink_into(store, std::move(stage)), site_.node, store, {}, {}, copies});
  return store;
}

int Builder::stored(int value) {
  if (const auto found = stored_.find(value); found != stored_.end()) return found->second;
  const Value from = graph_.values[value];
  Value copy = store_value(add_store(value, nullptr), {from.dtype, {from.frame_size}, from.length},
                           from.level.behind_ring());
  copy.swapped = from.swapped;
  copy.nodes = {*from.nodes.rbegin()};
  return stored_[value] = add(std::move(copy));
}

Stream Builder::through_host(const Stream& in, std::shared_ptr<SerialHostStage> stage,
                             const StreamType& type) {
  const int from = materialize(in).backing;
  const Level level = graph_.values[from].level.behind_ring();
  return stream_of(add(store_value(add_store(from, std::move(stage)), type, level)), type.frame);
}

// Each node that reads through a source nests its calls, and its buffers, within the next one's. So
// a long chain of them is broken by spills.
bool Builder::is_seekable(const Stream& in) const {
  constexpr size_t kMostNested = 8;
  if (in.backing < 0) return false;
  const Value& value = graph_.values[in.backing];
  if (value.nodes.size() > kMostNested && !value.nodes.contains(site_.node)) return false;
  return value.source && !value.store && value.tiles == nullptr &&
         in.frame_size() % per_byte(value.dtype) == 0;
}

int Builder::add_spill(int from, int64_t frame_size, int length) {
  const Value& written = graph_.values[from];
  std::optional<int64_t> bytes = lengths().known(length);
  if (bytes) bytes = bytes_of(written.dtype, *bytes * frame_size);
  const auto spill = std::make_shared<Spill>(bytes);
  graph_.outputs.push_back({from, spill, site_.node, nullptr, spill});
  Value copy = source_value(spill, {written.dtype, {frame_size}, length});
  copy.spill = spill;
  copy.level = written.level.next_pass();
  return add(std::move(copy));
}

bool Builder::is_on_disk(const Stream& in) const {
  if (!is_seekable(in)) return false;
  const Value& value = origin(in);
  return value.source->is_slow() || (site_.grain.several_hosts && value.external);
}

Stream Builder::spill(const Stream& in) {
  const int whole = materialize(in).backing;
  if (!spilled_.contains(whole))
    spilled_[whole] =
        add_spill(whole, graph_.values[whole].frame_size, graph_.values[whole].length);
  return stream_of(spilled_[whole], in);
}

Stream Builder::read_through(const Stream& seekable, std::shared_ptr<Source> source,
                             const Shape& frame, int length) {
  Value value = origin(seekable);
  value.source = std::move(source);
  value.length = length;
  value.frame_size = elements(frame);
  value.nodes.insert(site_.node);
  return stream_of(add(std::move(value)), Stream{seekable.value, frame, length});
}

Stream Builder::gather(const Stream& seekable, GatheredSource::Runs runs, const Shape& frame,
                       int length, const Stream* guide) {
  Stream out = read_through(
      seekable, std::make_shared<GatheredSource>(origin(seekable).source, std::move(runs)), frame,
      length);
  if (guide == nullptr) return out;
  Value& value = graph_.values[out.backing];
  value.guide = origin(*guide).spill;
  value.level = std::max(value.level, origin(*guide).level);
  return out;
}

Stream Builder::pick(const Stream& in, const std::function<int64_t(int64_t)>& first, int64_t step,
                     bool wrap, int length) {
  const Stream whole = seekable(in);
  const int64_t frame_bytes = bytes_of(origin(whole).dtype, in.frame_size());
  const auto picks = [=, frames = lengths().eventual(in.length)] {
    return PickedSource::Picks{first(frames()) * frame_bytes, step * frame_bytes,
                               wrap ? frames() * frame_bytes : 0};
  };
  times(step, frame_bytes);
  return read_through(whole,
                      std::make_shared<PickedSource>(origin(whole).source, frame_bytes, picks),
                      in.frame, length);
}

void Builder::sink(std::shared_ptr<Sink> to, const Stream& from) {
  const Place place = is_on_a_gpu(to->exposed()) ? site_.place : Place::cpu;
  graph_.outputs.push_back({.value = materialize(from).backing,
                            .sink = std::move(to),
                            .node = site_.node,
                            .place = place});
}

}  // namespace flowrun
