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
    slot.mirrored.resize(segment.instances.size());
    slot.lane = gpu.device->make_lane();
    for (std::unique_ptr<Event>& event : slot.marks)
      event = gpu.device->make_event(!segment.mapped);
    if (segment.rounds == 1) continue;
    slot.other_lane = gpu.device->make_lane();
    for (std::unique_ptr<Event>& event : slot.other_marks) event = gpu.device->make_event(true);
  }
  if (!has_kernels()) prepare_kernels();
  load_residents(std::bind_front(&DeviceExecutor::upload_resident, this));
  if (segment.mapped) return;  // its chunks aren't timed by the GPU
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
  locate(slot);
  for (size_t k = 0; k < segment_.instances.size(); ++k) {
    if (!find_in_mirror(slot, k)) fetch(slot, k, later);
  }
}

std::vector<DeviceExecutor::Piece> DeviceExecutor::upload(Slot& slot) {
  std::vector<Piece> pieces;
  mark(slot, Slot::started);
  for (size_t k = 0; k < segment_.instances.size(); ++k) {
    const Instance& instance = segment_.instances[k];
    const Value& value = value_of(k);
    const Range bytes = chunk_bytes(slot, k);
    if (!value.source || bytes.empty() || instance.offset < 0 || !slot.mirrored[k].empty())
      continue;
    context_.meters.add_bytes(Stage::upload, bytes.size());
    if (instance.route == Route::staged) {
      const int64_t size = gpu_.staging->piece_bytes();
      for (int64_t at = bytes.begin; at < bytes.end; at += size)
        pieces.push_back({&slot, k, {at, std::min(at + size, bytes.end)}});
    } else if (instance.route == Route::buffered) {
      slot.lane->copy(slot.buffers[k].data, host_buffer(slot, k), bytes.size());
    } else if (const std::optional<Exposed> array = value.source->exposed()) {
      slot.lane->copy(slot.buffers[k].data, array->data + bytes.begin, bytes.size());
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

void DeviceExecutor::compute(Slot& slot, const Later& later) {
  slot.since = now();
  if (slot.round > 0) meter(slot, slot.other_marks);
  copy_mirrored(slot);
  mark(slot, Slot::uploaded);
  if (segment_.status_offset >= 0)
    slot.lane->zero(slot.device + segment_.status_offset, status_bytes());
  launch_steps(slot);
  mark(slot, Slot::computed);
  // The next round's panels are uploaded while this one's kernels run, so it waits for nothing.
  if (has_more_rounds(slot)) return mark(slot, Slot::downloaded);
  collect_results(slot);
  if (segment_.status_offset >= 0) {
    slot.lane->copy(slot.host + segment_.status_host_offset, slot.device + segment_.status_offset,
                    status_bytes());
  }
  mark(slot, Slot::downloaded);
  if (segment_.calls == Calls::ordered)
    spin_until(*slot.marks[segment_.mapped ? Slot::downloaded : Slot::computed]);
  // With no other chunk to turn to, a short wait is quicker than a word from another thread.
  constexpr double kShortWait = 300e-6;
  if (segment_.slots == 1 && spin_until(*slot.marks[Slot::downloaded], now() + kShortWait)) return;
  gpu_.completion->watch(*slot.marks[Slot::downloaded], later());
}

void DeviceExecutor::next_round(Slot& slot) {
  std::swap(slot.lane, slot.other_lane);
  std::swap(slot.marks, slot.other_marks);
  Executor::next_round(slot);
}

void DeviceExecutor::copy_result(Slot& slot, size_t drain, const u8* from) {
  const Bytes to = slot.results[drain];
  slot.lane->copy(to.data(), from, std::ssize(to));
  context_.meters.add_bytes(Stage::download, std::ssize(to));
}

void DeviceExecutor::write(Slot& slot, const Later& later) {
  meter(slot, slot.marks);
  release_mirrored(slot);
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
  if (std::ranges::count(segment_.instances, Route::staged, &Instance::route) == 0) {
    note_span(slot, Stage::upload, times[Slot::started], times[Slot::uploaded]);
  } else if (context_.trace != nullptr) {
    context_.trace->add(Stage::upload, slot.row, slot.sequence, times[Slot::started],
                        times[Slot::uploaded]);
  }
  note_span(slot, Stage::compute, times[Slot::uploaded], times[Slot::computed]);
  note_span(slot, Stage::download, times[Slot::computed], times[Slot::downloaded]);
}

bool DeviceExecutor::find_in_mirror(Slot& slot, size_t k) const {
  const Instance& instance = segment_.instances[k];
  if (instance.mirror < 0 || instance.fills_mirror) return false;
  slot.mirrored[k] = gpu_.mirrors[instance.mirror]->find(chunk_bytes(slot, k));
  return !slot.mirrored[k].empty();
}

void DeviceExecutor::copy_mirrored(Slot& slot) const {
  for (size_t k = 0; k < segment_.instances.size(); ++k) {
    const Instance& instance = segment_.instances[k];
    const Range bytes = chunk_bytes(slot, k);
    if (instance.fills_mirror && !bytes.empty())
      slot.mirrored[k] = gpu_.mirrors[instance.mirror]->make_room(bytes);
    for (const std::shared_ptr<Mirror::Part>& part : slot.mirrored[k]) {
      const int64_t begin = std::max(bytes.begin, part->bytes.begin);
      const int64_t size = std::min(bytes.end, part->bytes.end) - begin;
      u8* own = slot.buffers[k].data + (begin - bytes.begin);
      u8* kept = part->data + (begin - part->bytes.begin);
      if (instance.fills_mirror) {
        slot.lane->copy(kept, own, size);
      } else {
        slot.lane->copy(own, kept, size);
      }
    }
  }
}

void DeviceExecutor::release_mirrored(Slot& slot) const {
  for (size_t k = 0; k < segment_.instances.size(); ++k) {
    const Instance& instance = segment_.instances[k];
    if (instance.fills_mirror) gpu_.mirrors[instance.mirror]->publish(slot.mirrored[k]);
    slot.mirrored[k].clear();
  }
}

}  // namespace flowrun
