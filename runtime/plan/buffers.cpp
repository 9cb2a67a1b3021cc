#include "runtime/plan/buffers.hpp"

#include <map>

#include "runtime/device/host_memory.hpp"
#include "runtime/io/mapping.hpp"
#include "runtime/plan/decoding.hpp"
#include "runtime/plan/spread.hpp"

namespace flowrun {
namespace {

// First-fit placement, so that buffers take the room of dead ones.
class Arena {
 public:
  int64_t take(int64_t bytes, int64_t alignment = kGpuAlignment) {
    bytes = std::max<int64_t>(bytes, 1);
    int64_t at = 0;
    for (const auto& [begin, end] : taken_) {
      if (at + bytes <= begin) break;
      at = round_up(end, alignment);
    }
    taken_[at] = at + bytes;
    size_ = std::max(size_, at + bytes);
    alignment_ = std::max(alignment_, alignment);
    return at;
  }
  // Room for data that starts anywhere within a page.
  int64_t take_pages(int64_t bytes) { return take(bytes + kPageBytes, kPageBytes); }
  void give_back(int64_t offset) { taken_.erase(offset); }
  int64_t size() const { return round_up(size_, alignment_); }

 private:
  std::map<int64_t, int64_t> taken_;
  int64_t size_ = 0;
  int64_t alignment_ = kGpuAlignment;
};

std::optional<Route> exposed_route(std::optional<Exposed> array, Place place) {
  if (!array) return std::nullopt;
  if ((array->space == Exposed::Space::device) == (place == Place::cuda)) return Route::in_place;
  return array->space == Exposed::Space::pinned ? std::optional{Route::copied} : std::nullopt;
}

class Placer {
 public:
  Placer(const Graph& graph, Segment& segment, Transfer transfer)
      : graph_{graph}, segment_{segment}, transfer_{transfer}, readers_(segment.instances.size()) {
    for (Instance& instance : segment.instances) {
      instance.offset = instance.host_offset = instance.made_in = instance.loan = -1;
      for (const int input : instance.inputs) ++readers_[input];
    }
    for (const Drain& drain : segment.drains) ++readers_[drain.instance];
  }

  void place() {
    place_statuses();
    choose_loans();
    for (const Drain& drain : segment_.drains) {
      if (can_be_made_in_place(drain)) segment_.instances[drain.instance].made_in = drain.output;
    }
    for (Instance& instance : segment_.instances) {
      if (value_of(instance).step) continue;
      place_source(instance);
      if (instance.each_round && has_bus()) place_odd_rounds(instance);
    }
    // Decoding ends before the first step starts.
    for (const Instance& instance : segment_.instances) {
      if (instance.route == Route::decoded) device_.give_back(instance.work_offset);
    }
    for (size_t k = segment_.instances.size(); k-- > 0;) {
      if (value_of(segment_.instances[k]).step) place_step(static_cast<int>(k));
    }
    for (Drain& drain : segment_.drains) place_drain(drain);
    segment_.slot_bytes = std::reduce(segment_.loans.begin(), segment_.loans.end(), device_.size());
    segment_.slot_host_bytes = host_.size();
    segment_.resident_bytes = residents_.size();
  }

 private:
  const Value& value_of(const Instance& instance) const { return graph_.values[instance.value]; }
  int64_t bytes(const Instance& instance) const {
    return bytes_of(value_of(instance).dtype, instance.capacity);
  }
  bool has_bus() const { return segment_.place == Place::cuda && !segment_.mapped; }

  void place_statuses() {
    const bool any = std::ranges::any_of(segment_.instances, [&](const Instance& instance) {
      return value_of(instance).step && value_of(instance).step->reports;
    });
    const auto size = static_cast<int64_t>(segment_.instances.size() * sizeof(Status));
    segment_.status_offset = any ? device_.take(size) : -1;
    segment_.status_host_offset = any && segment_.place == Place::cuda ? host_.take(size) : -1;
  }

  // Only what a step alone reads can be its own.
  void choose_loans() {
    segment_.loans.clear();
    for (const Instance& reader : segment_.instances) {
      const Step* step = value_of(reader).step.get();
      if (step == nullptr || !step->user.borrows_inputs || segment_.rounds > 1) continue;
      for (const int input : reader.inputs) {
        if (readers_[input] == 1) lendable_.insert(&segment_.instances[input]);
      }
    }
  }

  void take_buffer(Instance& instance, int64_t size) {
    if (!lendable_.contains(&instance)) {
      instance.offset = device_.take(size);
      return;
    }
    instance.offset = 0;
    instance.loan = static_cast<int>(segment_.loans.size());
    segment_.loans.push_back(round_up(size, kGpuAlignment));
  }

  bool can_be_made_in_place(const Drain& drain) const {
    const Output& output = graph_.outputs[drain.output];
    const Value& value = value_of(segment_.instances[drain.instance]);
    const bool keeps_to_its_range =
        value.step ? !value.step->user.foreign || value.step->user.borrows_inputs
                   : !value.source->is_slow() && !value.source->exposed();
    return segment_.place == Place::cpu && keeps_to_its_range && readers_[drain.instance] == 1 &&
           segment_.rounds == 1 && !output.scatter &&
           exposed_route(output.sink->exposed(), Place::cpu) == Route::in_place;
  }

  // Only the GPU knows how much of such a result there is, so its kernel writes across the bus.
  bool sends_its_result(const Instance& instance) const {
    const Step* step = value_of(instance).step.get();
    return has_bus() && transfer_ != Transfer::pageable && step != nullptr && step->variable &&
           !step->user.foreign;
  }

  bool can_stage(const Instance& instance) const {
    constexpr int64_t kWorthStaging = 256 * KiB;
    return has_bus() && transfer_ != Transfer::pageable && bytes(instance) > kWorthStaging;
  }

  bool suits_a_mapping(const Instance& instance) const {
    const Mapping* mapping = value_of(instance).source->mapping();
    if (mapping == nullptr || segment_.place != Place::cpu || segment_.rounds > 1) return false;
    const int k = static_cast<int>(&instance - segment_.instances.data());
    const auto minds = [&](const Instance& reader) {
      return std::ranges::count(reader.inputs, k) > 0 &&
             !value_of(reader).step->hints.reads_through;
    };
    const auto address = reinterpret_cast<std::intptr_t>(mapping->data());
    return address % bytes_of(value_of(instance).dtype, 1) == 0 &&
           std::ranges::count(segment_.drains, k, &Drain::instance) == 0 &&
           std::ranges::none_of(segment_.instances, minds);
  }

  void place_source(Instance& instance) {
    if (instance.resident) {
      instance.offset = residents_.take(bytes(instance));
      return;
    }
    if (has_bus() && decodes_on_gpu(instance)) return place_decoded(instance);
    if (suits_a_mapping(instance)) {
      instance.route = Route::mapped;
      return;
    }
    const Source& source = *value_of(instance).source;
    const bool is_tiled = value_of(instance).tiles != nullptr;
    const bool stages = can_stage(instance) && !source.is_slow() && !is_tiled;
    const int64_t size = bytes(instance);
    instance.route = exposed_route(source.exposed(), segment_.place)
                         .value_or(stages ? Route::staged : Route::buffered);
    if (instance.made_in >= 0) return;
    // Bands that are only passed on wait for their turn where they were decoded.
    const bool is_passed_on = is_tiled && segment_.instances.size() == 1;
    const bool in_workspace = segment_.place == Place::cpu && !source.is_slow() && !is_passed_on;
    if (instance.route == Route::buffered && in_workspace) {
      take_buffer(instance, size);
    } else if (instance.route == Route::buffered) {
      instance.host_offset = source.is_slow() ? host_.take_pages(size) : host_.take(size);
    }
    if (instance.route == Route::copied || (instance.route != Route::in_place && has_bus())) {
      take_buffer(instance, size);
    }
  }

  void place_decoded(Instance& instance) {
    const DecodingRoom room = room_to_decode(instance);
    instance.route = Route::decoded;
    take_buffer(instance, bytes(instance));
    instance.work_offset = device_.take(room.device_bytes());
    instance.host_offset = host_.take(room.batch.bytes());
  }

  // A round's panels arrive while the round before it is computed.
  void place_odd_rounds(Instance& instance) {
    Instance odd = instance;
    place_source(odd);
    instance.odd_rounds = {odd.offset - instance.offset, odd.host_offset - instance.host_offset};
  }

  void place_step(int k) {
    Instance& instance = segment_.instances[k];
    const bool drained = std::ranges::count(segment_.drains, k, &Drain::instance) > 0;
    if (drained && (segment_.mapped || sends_its_result(instance))) {
      instance.host_offset = host_.take(bytes(instance));
    } else if (instance.made_in < 0) {
      take_buffer(instance, bytes(instance));
    }
    instance.work_offset =
        device_.take(value_of(instance).step->workspace(instance.capacity, segment_.place));
    if (segment_.rounds > 1) return;  // the next round uses it all again
    device_.give_back(instance.work_offset);
    for (const int input : instance.inputs) {
      const Instance& read = segment_.instances[input];
      if (--readers_[input] == 0 && !read.resident && read.loan < 0) device_.give_back(read.offset);
    }
  }

  void place_drain(Drain& drain) {
    Sink& sink = *graph_.outputs[drain.output].sink;
    const Instance& from = segment_.instances[drain.instance];
    const bool on_gpu = segment_.place == Place::cuda;
    // The CPU's workspace is given up before a chunk's turn comes.
    const bool already_on_host =
        on_gpu ? (segment_.mapped || sends_its_result(from)) && from.host_offset >= 0
               : !sink.is_ordered() || from.host_offset >= 0;
    drain.host_offset = -1;
    const bool scatters = graph_.outputs[drain.output].scatter.has_value();
    // Pinning a buffer for it would take longer than the download.
    const bool is_huge = bytes(from) > kLargeBuffer && !sink.is_ordered() && !sink.waits_for_disk();
    const ArrayWriter* array = sink.roles().array;
    const bool in_pieces = array != nullptr && array->is_fresh() && bytes(from) > MiB;
    if (from.made_in >= 0 || (!scatters && on_gpu && exposed_route(sink.exposed(), Place::cuda))) {
      drain.route = Route::copied;
    } else if ((scatters || is_huge || in_pieces) && can_stage(from)) {
      drain.route = Route::staged;
    } else if (already_on_host && (scatters || !sink.waits_for_disk())) {
      drain.route = Route::in_place;
    } else {
      drain.route = Route::buffered;
      drain.host_offset =
          sink.waits_for_disk() ? host_.take_pages(bytes(from)) : host_.take(bytes(from));
    }
  }

  const Graph& graph_;
  Segment& segment_;
  Transfer transfer_;
  std::vector<int> readers_;
  std::set<const Instance*> lendable_;
  Arena device_;
  Arena host_;
  Arena residents_;
};

}  // namespace

void place_buffers(const Graph& graph, Segment& segment, Transfer transfer) {
  Placer{graph, segment, transfer}.place();
}

}  // namespace flowrun
