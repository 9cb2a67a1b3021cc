#include "runtime/plan/sizing.hpp"

#include <unistd.h>

#include "runtime/device/host_memory.hpp"
#include "runtime/plan/decoding.hpp"
#include "runtime/plan/layout.hpp"
#include "runtime/plan/spread.hpp"

namespace flowrun {
namespace {

constexpr int64_t kGpuChunk = 16 * MiB;
constexpr int kGpuSlots = 16;
// A warp decodes a stream slowly, so the rate comes from a thousand or more at once. The driver has
// a queue for each of eight lanes.
constexpr int64_t kDecodedChunk = 256 * MiB;
constexpr int kDecodingSlots = 8;

// A CPU chunk and what is made from it stay in the second-level cache.
int64_t cpu_chunk() {
  static const int64_t kBytes =
      std::clamp<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE) / 4, 128 * KiB, 512 * KiB);
  return kBytes;
}

bool waits_for_disk(const Graph& graph, const Segment& segment) {
  const auto slow = [&](const Instance& instance) {
    const Value& value = graph.values[instance.value];
    return value.source && !instance.resident && value.source->is_slow();
  };
  const auto direct = [&](const Drain& drain) {
    return graph.outputs[drain.output].sink->waits_for_disk();
  };
  return std::ranges::any_of(segment.instances, slow) ||
         std::ranges::any_of(segment.drains, direct);
}

// How many chunks fill a GPU, if the segment's step is OnePerChunk.
int side_by_side(const Graph& graph, const Segment& segment) {
  for (const Instance& instance : segment.instances) {
    const Step* step = graph.values[instance.value].step.get();
    if (step != nullptr && step->is<OnePerChunk>())
      return std::get<OnePerChunk>(step->chunking).in_flight;
  }
  return 0;
}

// When the GPU fetches all the input itself, a few chunks keep the bus full, and more only get in
// each other's way.
int gpu_slots(const Graph& graph, const Segment& segment) {
  constexpr int kWithoutStaging = 6;
  if (const int slots = side_by_side(graph, segment)) return slots;
  if (segment.uses(Route::decoded)) return kDecodingSlots;
  const bool is_fed = segment.uses(Route::staged) || segment.uses(Route::buffered);
  return segment.uses(Route::copied) && !is_fed ? kWithoutStaging : kGpuSlots;
}

// Each large slot is fresh memory, which costs more to touch than to compute in.
int cpu_slots(const Graph& graph, const Segment& segment, int threads) {
  constexpr int kFewest = 3;
  const int wanted = waits_for_disk(graph, segment) ? std::max(threads, 16) : 3 * threads;
  if (segment.calls == Calls::per_processor) return std::min(wanted, threads + threads / 2 + 1);
  if (segment.slot_bytes + segment.slot_host_bytes <= 2 * kLargeBuffer) return wanted;
  return std::clamp(static_cast<int>(wanted / cores_for_a_chunk(graph, segment)), kFewest, wanted);
}

struct Preference {
  double ticks;
  const char* reason;
};

Preference preferred_chunk(const Graph& graph, const Segment& segment, const Settings& settings,
                           int threads) {
  constexpr double kChunksPerHalo = 8;
  constexpr double kWorthACore = 64 * KiB;
  if (side_by_side(graph, segment) > 0 || segment.large_tiles > 0)
    return {1, "as its op cut the work"};
  BytesPerTick bytes = bytes_per_tick(graph, segment);
  // A fold of generated data holds almost no bytes, so its work must bound a chunk instead.
  if (bytes.read == 0) bytes.widest = work_per_tick(graph, segment);
  const double input = bytes.read > 0 ? bytes.read : bytes.widest;
  if (settings.chunk) return {static_cast<double>(*settings.chunk) / input, "as `chunk` asks"};
  Preference best{static_cast<double>(cpu_chunk()) / bytes.widest, "sized to a core's cache"};
  if (segment.place == Place::cuda && std::ranges::any_of(segment.instances, decodes_on_gpu)) {
    best = {kDecodedChunk / std::max({input, bytes.widest / 2, 4 * bytes.written}),
            "sized to decode many streams at once"};
  } else if (segment.place == Place::cuda) {
    best = {std::min(
                {kGpuChunk / input, 4 * kGpuChunk / bytes.widest, kGpuChunk / (2 * bytes.written)}),
            "sized to keep the bus busy"};
  } else if (segment.calls == Calls::per_processor && !waits_for_disk(graph, segment)) {
    // Calls take turns for an interpreter's lock, so the more threads, the more each must bring.
    const auto worthwhile = static_cast<double>(std::clamp(threads * MiB / 2, 2 * MiB, 16 * MiB));
    const auto share = static_cast<double>(segment.known_ticks(graph).value_or(kNoLimit)) / threads;
    best = {std::clamp(share, 256 * KiB / bytes.widest, worthwhile / bytes.widest),
            "sized to outweigh a call"};
  } else if (segment.calls != Calls::on_workers || waits_for_disk(graph, segment)) {
    best = {8 * MiB / bytes.widest, "sized to hide the wait for a disk or a call"};
  } else if (const auto total = static_cast<double>(segment.known_ticks(graph).value_or(0));
             total > best.ticks && total < threads * best.ticks) {
    best = {std::max(total / threads, kWorthACore / bytes.widest), "sized to give each core one"};
  }
  const auto at_least = [&](double elements, const Instance& of, const char* reason) {
    if (elements / of.rate.real() > best.ticks) best = {elements / of.rate.real(), reason};
  };
  for (const Instance& instance : segment.instances) {
    if (instance.resident) continue;
    at_least(kChunksPerHalo * static_cast<double>(instance.margin.size()), instance,
             "sized to outweigh its halo");
    if (const Step* step = graph.values[instance.value].step.get())
      at_least(static_cast<double>(step->hints.worthwhile), instance, "sized to be worth a call");
  }
  return best;
}

class Fitter {
 public:
  Fitter(const Graph& graph, const Settings& settings, int threads)
      : graph_{graph}, settings_{settings}, threads_{threads} {}

  void start(Segment& segment) const {
    const std::optional<int64_t> total = segment.known_ticks(graph_);
    const auto lay_out_as_preferred = [&] {
      const auto [wanted, reason] = preferred_chunk(graph_, segment, settings_, threads_);
      const auto ticks = static_cast<int64_t>(std::clamp<double>(wanted, 1, kMaxElements));
      segment.chunk_reason = reason;
      // Twice the total, because rounding down mustn't leave a second chunk.
      lay_out(graph_, segment, std::min(ticks, 2 * total.value_or(ticks)), settings_.transfer);
    };
    segment.was_shrunk = false;
    lay_out_as_preferred();
    if (segment.uses(Route::mapped)) lay_out_as_preferred();  // which only a layout shows
    const int slots = segment.large_tiles > 0        ? segment.large_tiles
                      : segment.place == Place::cuda ? gpu_slots(graph_, segment)
                                                     : cpu_slots(graph_, segment, threads_);
    segment.slots = settings_.synchronous ? 1 : settings_.in_flight.value_or(slots);
    if (!total) return;
    const int64_t chunks = ceil_div(*total, segment.ticks);
    segment.slots = static_cast<int>(std::clamp<int64_t>(chunks, 1, segment.slots));
    segment.gpus = static_cast<int>(std::clamp<int64_t>(chunks, 1, segment.gpus));
  }

  // Gives up whatever costs the least speed. Unless `desperate`, it won't halve a chunk that is
  // mostly halo. Returns false if nothing is left.
  bool shrink(Segment& segment, bool desperate) const {
    const bool on_gpu = segment.place == Place::cuda;
    const int enough_slots = settings_.in_flight.value_or(on_gpu ? kGpuSlots / 2 : threads_);
    const auto slot_size = [](const Segment& s) { return s.slot_bytes + s.slot_host_bytes; };
    Segment halved = segment;
    lay_out(graph_, halved, segment.ticks / 2, settings_.transfer);
    const bool saves = 4 * slot_size(halved) <= 3 * slot_size(segment);
    const bool roomy = slot_size(halved) >= (on_gpu ? 4 * MiB : 64 * KiB);
    if (segment.slots > enough_slots && !(on_gpu && saves && roomy)) {
      segment.slots = std::max(enough_slots, segment.slots / 2);
    } else if (saves && (roomy || segment.slots <= 2 || settings_.in_flight)) {
      lay_out(graph_, segment, halved.ticks, settings_.transfer);
    } else if (segment.slots > 1) {
      segment.slots /= 2;
    } else if (desperate && halved.ticks < segment.ticks) {
      lay_out(graph_, segment, halved.ticks, settings_.transfer);
    } else {
      return false;
    }
    segment.was_shrunk = true;
    return true;
  }

 private:
  const Graph& graph_;
  const Settings& settings_;
  int threads_;
};

bool has_one_call_at_a_time(const Segment& segment) {
  return segment.calls == Calls::ordered ||
         (segment.calls == Calls::per_processor && segment.place == Place::cuda);
}

// On the busiest card, and on the host.
Footprint footprint_of(const Segment& segment, const Team& team) {
  const int calls = has_one_call_at_a_time(segment) ? 1 : segment.slots;
  const int64_t device =
      (segment.place == Place::cuda ? segment.device_bytes() : 0) + calls * segment.reserve;
  return {std::min(segment.gpus, team.on_one_card) * device, segment.gpus * segment.host_bytes()};
}

// The segments and their twins.
std::vector<Segment*> layouts_of(std::span<Segment> segments) {
  std::vector<Segment*> layouts;
  for (Segment& segment : segments) {
    layouts.push_back(&segment);
    for (Segment& twin : segment.twin) layouts.push_back(&twin);
  }
  return layouts;
}

StagingPlan staging_for(std::span<const Segment> segments, const Graph& graph, int threads,
                        int64_t host_limit) {
  const auto bytes = [&](const Instance& instance) {
    return bytes_of(graph.values[instance.value].dtype, instance.capacity);
  };
  int64_t largest = 0;
  int64_t overhang = 0;
  int64_t pieces = 0;  // more threads than these would only pin memory
  const auto stage = [&](const Instance& instance) {
    const Value& value = graph.values[instance.value];
    largest = std::max(largest, bytes(instance));
    const std::optional<int64_t> frames = graph.lengths.known(value.length);
    pieces += frames ? ceil_div(bytes_of(value.dtype, *frames * value.frame_size), MiB) : threads;
  };
  for (const Segment& segment : segments) {
    for (const Instance& instance : segment.instances) {
      const bool large_table =
          instance.resident && segment.place == Place::cuda && bytes(instance) > 4 * MiB;
      const bool is_decoded = instance.route == Route::decoded;
      if (instance.route == Route::staged || large_table || is_decoded) stage(instance);
      if (is_decoded) overhang = std::max(overhang, room_to_decode(instance).pitch());
    }
    for (const Drain& drain : segment.drains) {
      if (drain.route == Route::staged) stage(segment.instances[drain.instance]);
    }
  }
  if (largest == 0) return {};
  const int64_t share = host_limit / 4 / StagingPlan::kPiecesPerThread;
  overhang = round_up(overhang, kPageBytes);
  const int64_t affordable = share / (kPageBytes + 2 * overhang);
  threads = static_cast<int>(std::clamp<int64_t>(std::min(pieces, affordable), 1, threads));
  const int64_t piece = std::min({MiB, largest + kPageBytes, share / threads - overhang});
  return {threads, std::max(kPageBytes, round_down(piece, kPageBytes)), overhang};
}

Footprint total_of(std::span<Segment> pass, const Team& team, int64_t staging) {
  Footprint total{0, team.gpus * staging};
  for (const Segment* layout : layouts_of(pass)) {
    total.device += footprint_of(*layout, team).device;
    total.host += footprint_of(*layout, team).host;
  }
  return total;
}

// Shrinks the layout that takes most of whichever memory is short, again and again.
void fit(std::span<Segment> pass, const Fitter& fitter, const Team& team, int64_t staging,
         Footprint limits, bool desperate) {
  for (const auto memory : {&Footprint::device, &Footprint::host}) {
    const auto size = [&](const Segment* layout) { return footprint_of(*layout, team).*memory; };
    std::vector<Segment*> shrinkable = layouts_of(pass);
    while (!shrinkable.empty() && total_of(pass, team, staging).*memory > limits.*memory) {
      const auto largest = std::ranges::max_element(shrinkable, {}, size);
      if (size(*largest) == 0 || !fitter.shrink(**largest, desperate)) shrinkable.erase(largest);
    }
  }
}

}  // namespace

Sizing size_segments(const Graph& graph, std::span<Segment> segments, const Settings& settings,
                     const Team& team, Footprint limits) {
  const Fitter fitter{graph, settings, team.threads};
  const int feeders = settings.scheme == Scheme::shared ? team.threads : 1;
  Footprint services{0, graph.reserved_host_bytes};
  for (const HostService* service : graph.services()) {
    services.device += service->memory.device;
    services.host += service->memory.host;
  }
  limits = {limits.device - services.device, limits.host - services.host};
  for (Segment* layout : layouts_of(segments)) {
    Segment& segment = *layout;
    fitter.start(segment);
    if (segment.reserve == 0 || has_one_call_at_a_time(segment)) continue;
    segment.slots = static_cast<int>(
        std::clamp<int64_t>(limits.device / team.on_one_card / segment.reserve, 1, segment.slots));
  }
  const int64_t staging = staging_for(segments, graph, feeders, limits.host / team.gpus).bytes();
  // If possible, leave device memory for code and the driver's rounding, and host memory for
  // stores.
  const Footprint comfortable{limits.device - limits.device / 8, limits.host - limits.host / 4};
  std::vector<std::span<Segment>> passes;
  for (auto first = segments.begin(); first != segments.end();) {
    const auto last = std::find_if(
        first, segments.end(), [&](const Segment& s) { return s.level.pass != first->level.pass; });
    // Smaller chunks would do nothing for calls that reserve their own memory.
    const bool reserves = std::any_of(first, last, [](const Segment& s) { return s.reserve > 0; });
    fit(passes.emplace_back(first, last), fitter, team, staging,
        {reserves ? limits.device : comfortable.device, comfortable.host}, false);
    fit(passes.back(), fitter, team, staging, limits, true);
    first = last;
  }
  Sizing sizing{{}, staging_for(segments, graph, feeders, limits.host / team.gpus)};
  for (const std::span<Segment> pass : passes) {
    const Footprint total = total_of(pass, team, sizing.staging.bytes());
    sizing.peak = {std::max(sizing.peak.device, total.device + services.device),
                   std::max(sizing.peak.host, total.host + services.host)};
  }
  // Without a cap of its own, a job leaves half of the spare memory to others.
  const int64_t spare = settings.device_memory ? comfortable.device - sizing.peak.device
                                               : (limits.device - sizing.peak.device) / 2;
  sizing.tiers = plan_tiers(graph, segments, settings.ranks > 1 ? 0 : spare);
  sizing.peak.device += memory_of(sizing.tiers);
  return sizing;
}

Grain grain_for(Place place, const Settings& settings, Footprint limits) {
  constexpr int64_t kBytesPerElement = 4;
  constexpr int64_t kPiecesInMemory = 32;
  const int64_t on_gpu = settings.decode == Decode::device ? kDecodedChunk : kGpuChunk;
  const int64_t chunk = settings.chunk.value_or(place == Place::cuda ? on_gpu : cpu_chunk());
  const int64_t memory = place == Place::cuda ? std::min(limits.device, limits.host) : limits.host;
  const int64_t most = std::max<int64_t>(1, memory / kPiecesInMemory / kBytesPerElement);
  return {std::clamp<int64_t>(chunk / kBytesPerElement, 1, most), most, limits};
}

}  // namespace flowrun
