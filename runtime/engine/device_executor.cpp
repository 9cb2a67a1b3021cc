#include "runtime/engine/device_executor.hpp"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include "runtime/base/log.hpp"
#include "runtime/base/parallel.hpp"

namespace flowrun {
namespace {

// Returns false if the event isn't done by then.
bool spin_until(Event& event, double deadline = INFINITY) {
  while (!event.done()) {
    if (now() > deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

Memory host_buffers(const Segment& segment, Gpu& gpu, Transfer transfer) {
  const int64_t bytes = segment.slots * segment.slot_host_bytes;
  return transfer == Transfer::pageable ? allocate_host(bytes) : gpu.device->allocate_pinned(bytes);
}

}  // namespace

DeviceExecutor::DeviceExecutor(Context& context, const Segment& segment, int first_row, Gpu& gpu)
    : Executor{context, segment, first_row, gpu.take(segment.unlent_bytes()),
               host_buffers(segment, gpu, context.settings.transfer)},
      gpu_{gpu} {
  for (Slot& slot : slots_) {
    slot.device = device_memory(&slot - slots_.data());
    slot.lane = gpu.device->make_lane();
    for (std::unique_ptr<Event>& event : slot.marks)
      event = gpu.device->make_event(!segment.mapped);
  }
  if (!has_kernels()) prepare_kernels();
  load_residents(std::bind_front(&DeviceExecutor::upload_resident, this));
  // Mapped chunks aren't timed by the GPU, but other lanes mustn't start before the residents are
  // in.
  if (segment.mapped && segment.resident_bytes == 0) return;
  origin_ = gpu.device->make_event(true);
  slots_[0].lane->record(*origin_);
  spin_until(*origin_);
  origin_time_ = now();
}

void DeviceExecutor::prepare_kernels() {
  const auto prepare = [this, log = LogScope::current()](size_t k) {
    const LogScope scope{log};
    const Value& value = value_of(k);
    if (!value.step) return;
    kernels_[k] = gpu_.device->prepare(*value.step, segment_.instances[k].capacity, value.tuning);
  };
  // With one step, waking other threads would only take time.
  if (kernels_.size() > 2) return tbb::parallel_for(size_t{0}, kernels_.size(), prepare);
  for (size_t k = 0; k < kernels_.size(); ++k) prepare(k);
}

void DeviceExecutor::upload_resident(Source& source, Range bytes, u8* to) {
  Lane& lane = *slots_[0].lane;
  context_.meters.add_bytes(Stage::upload, bytes.size());
  if (const int64_t size = gpu_.staging->piece_bytes(); size > 0) {
    return in_parallel(bytes.size(), size, [&](Range part) {
      if (part.empty()) return;
      gpu_.staging->upload(lane, to + part.begin, part.size(),
                           [&](Bytes piece) { source.read(bytes.begin + part.begin, piece); });
    });
  }
  std::vector<u8> piece(std::min(bytes.size(), 256 * KiB));
  const std::unique_ptr<Event> copied = gpu_.device->make_event(false);
  for (int64_t done = 0; done < bytes.size(); done += std::ssize(piece)) {
    piece.resize(std::min(std::ssize(piece), bytes.size() - done));
    source.read(bytes.begin + done, piece);
    lane.copy(to + done, piece.data(), std::ssize(piece));
    lane.record(*copied);
    spin_until(*copied);
  }
}

void DeviceExecutor::read(Slot& slot, const Later& later) {
  slot.uploads.clear();
  slot.from_tiers.clear();
  for (size_t k = 0; k < segment_.instances.size(); ++k) {
    if (!value_of(k).source || chunk_bytes(slot, k).empty()) continue;
    segment_.instances[k].tier.load(
        chunk_bytes(slot, k), slot.buffers[k].data, slot.from_tiers,
        [&slot, k](Range bytes) { slot.uploads.push_back({k, bytes}); });
  }
  for (const auto& [k, bytes] : slot.uploads) fetch(slot, k, bytes, later);
}

std::vector<DeviceExecutor::Piece> DeviceExecutor::upload(Slot& slot) {
  std::vector<Piece> pieces;
  mark(slot, Slot::started);
  for (const auto& [k, bytes] : slot.uploads) {
    const Instance& instance = segment_.instances[k];
    if (instance.offset < 0 || instance.route == Route::decoded) continue;
    context_.meters.add_bytes(Stage::upload, bytes.size());
    const int64_t within = bytes.begin - chunk_bytes(slot, k).begin;
    if (instance.route == Route::staged) {
      const int64_t size = gpu_.staging->piece_bytes();
      for (int64_t at = bytes.begin; at < bytes.end; at += size)
        pieces.push_back({&slot, k, {at, std::min(at + size, bytes.end)}});
    } else if (instance.route == Route::buffered) {
      slot.lane->copy(slot.buffers[k].data + within, slot.host_buffers[k] + within, bytes.size());
    } else if (const std::optional<Exposed> array = value_of(k).source->exposed()) {
      slot.lane->copy(slot.buffers[k].data + within, array->data + bytes.begin, bytes.size());
    }
  }
  return pieces;
}

// The thread's time outside the read is spent enqueueing the copy or waiting for the bus.
void DeviceExecutor::upload_piece(const Piece& piece) {
  const Slot& slot = *piece.slot;
  const int64_t first = chunk_bytes(slot, piece.instance).begin;
  const double begin = now();
  double reading = 0;
  gpu_.staging->upload(*slot.lane, slot.buffers[piece.instance].data + (piece.bytes.begin - first),
                       piece.bytes.size(), [&](Bytes to) {
                         reading = -now();
                         value_of(piece.instance).source->read(piece.bytes.begin, to);
                         reading += now();
                       });
  context_.meters.add_work(Stage::read, reading, gpu_.feeder_count);
  context_.meters.add_work(Stage::upload, now() - begin - reading, gpu_.feeder_count);
}

void DeviceExecutor::enqueue(Slot& slot) {
  slot.since = now();
  // These copies are kernels. Ahead of the uploads, they would hold those up while the GPU is busy.
  if (!slot.from_tiers.empty()) slot.lane->copy_within(slot.from_tiers);
  keep_uploads(slot);
  mark(slot, Slot::uploaded);
  if (segment_.status_offset >= 0)
    slot.lane->zero(slot.device + segment_.status_offset, status_bytes());
  launch_steps(slot);
  mark(slot, Slot::computed);
  collect_results(slot);
  if (segment_.status_offset >= 0) {
    slot.lane->copy(slot.host + segment_.status_host_offset, slot.device + segment_.status_offset,
                    status_bytes());
  }
  mark(slot, Slot::downloaded);
}

void DeviceExecutor::await_results(Slot& slot, const Later& later) {
  if (segment_.calls == Calls::ordered)
    spin_until(*slot.marks[segment_.mapped ? Slot::downloaded : Slot::computed]);
  // With no other chunk to turn to, a short wait is quicker than a word from another thread.
  constexpr double kShortWait = 300e-6;
  if (segment_.slots == 1 && spin_until(*slot.marks[Slot::downloaded], now() + kShortWait)) return;
  gpu_.completion->watch(*slot.marks[Slot::downloaded], later());
}

// It comes before the kernels, which may take over a source's buffer.
void DeviceExecutor::keep_uploads(Slot& slot) const {
  for (const auto& [k, bytes] : slot.uploads) {
    const TierAccess& tier = segment_.instances[k].tier;
    if (!tier.keeps_uploads) continue;
    const u8* from = slot.buffers[k].data + (bytes.begin - chunk_bytes(slot, k).begin);
    tier.store(*slot.lane, bytes, from, slot.claims);
  }
}

// A store must still hear of the bytes, in order.
bool DeviceExecutor::keep_result(Slot& slot, const Drain& drain, Range bytes, const u8* from) {
  if (!drain.tier.store(*slot.lane, bytes, from, slot.claims)) return false;
  if (context_.graph.outputs[drain.output].store)
    slot.ordered.parts.push_back(
        {drain.output, Delivery::deposited, bytes.begin, bytes.size(), {}});
  return true;
}

void DeviceExecutor::copy_result(Slot& slot, size_t drain, const u8* from) {
  const Bytes to = slot.results[drain];
  slot.lane->copy(to.data(), from, std::ssize(to));
  context_.meters.add_bytes(Stage::download, std::ssize(to));
}

void DeviceExecutor::write(Slot& slot, const Later& later) {
  meter(slot, slot.marks);
  for (const auto& [tier, bytes] : slot.claims) tier->publish(bytes);
  slot.claims.clear();
  Executor::write(slot, later);
}

// A staged result is still on the GPU.
void DeviceExecutor::take_in_pieces(Slot& slot, size_t drain, const TakePiece& take) {
  if (segment_.drains[drain].route != Route::staged)
    return Executor::take_in_pieces(slot, drain, take);
  const Bytes result = slot.results[drain];
  // A tile that is built in rounds leaves half of the threads to feed the next one.
  const int threads =
      std::max(1, tbb::this_task_arena::max_concurrency() / (segment_.rounds > 1 ? 2 : 1));
  const int64_t share =
      round_up(ceil_div(std::ssize(result), threads), gpu_.staging->piece_bytes());
  in_parallel(std::ssize(result), share,
              [&](Range part) { gpu_.staging->download(*slot.lane, result.data(), part, take); });
  context_.meters.add_bytes(Stage::download, std::ssize(result));
}

// Recording an event costs about as much as all else in a chunk that is small enough to be mapped.
void DeviceExecutor::mark(Slot& slot, Slot::Mark which) const {
  if (!segment_.mapped || which == Slot::downloaded) slot.lane->record(*slot.marks[which]);
}

void DeviceExecutor::meter(const Slot& slot, const Slot::Marks& marks) {
  if (segment_.mapped) return note_span(slot, Stage::compute, slot.since, now());
  // Event times are single floats, so only the first is taken from the distant origin.
  std::array<double, 4> times{origin_time_ + marks[0]->seconds_since(*origin_)};
  for (size_t k = 1; k < times.size(); ++k)
    times[k] = times[k - 1] + marks[k]->seconds_since(*marks[k - 1]);
  if (!segment_.uses(Route::staged) && !segment_.uses(Route::decoded)) {
    note_span(slot, Stage::upload, times[Slot::started], times[Slot::uploaded]);
  } else if (context_.trace != nullptr) {
    context_.trace->add(Stage::upload, slot.row, slot.sequence, times[Slot::started],
                        times[Slot::uploaded]);
  }
  note_span(slot, Stage::compute, times[Slot::uploaded], times[Slot::computed]);
  note_span(slot, Stage::download, times[Slot::computed], times[Slot::downloaded]);
}

}  // namespace flowrun
