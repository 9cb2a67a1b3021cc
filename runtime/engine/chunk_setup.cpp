// What a segment allocates and loads before its first chunk.
#include <tbb/parallel_for.h>

#include "runtime/base/parallel.hpp"
#include "runtime/engine/chunk_work.hpp"
#include "runtime/plan/spread.hpp"

namespace flowrun {

ChunkWork::ChunkWork(Context& context, const Segment& segment, Gpu* gpu, int first_row)
    : context_{context},
      segment_{segment},
      gpu_{gpu},
      workspaces_(segment.slots),
      slots_(segment.slots) {
  const int64_t host_bytes = segment.slots * segment.slot_host_bytes;
  const bool pinned = on_gpu_ && context.settings.transfer != Transfer::pageable;
  device_memory_ =
      on_gpu_ ? gpu->take(segment.device_bytes()) : allocate_host(segment.device_bytes());
  host_memory_ = pinned ? gpu->device->allocate_pinned(host_bytes) : allocate_host(host_bytes);
  for (int k = 0; k < segment.slots; ++k) {
    Slot& slot = slots_[k];
    slot.row = first_row + k;
    slot.device = device_memory_.get() + segment.resident_bytes + k * segment.slot_bytes;
    slot.host = host_memory_.get() + k * segment.slot_host_bytes;
    if (!on_gpu_) continue;
    slot.mirrored.resize(segment.instances.size());
    slot.lane = gpu->device->make_lane();
    for (std::unique_ptr<Event>& event : slot.marks)
      event = gpu->device->make_event(!segment.mapped);
    if (segment.rounds == 1) continue;
    slot.other_lane = gpu->device->make_lane();
    for (std::unique_ptr<Event>& event : slot.other_marks) event = gpu->device->make_event(true);
  }
  prepare_kernels();
  load_residents();
  if (!on_gpu_) return;
  origin_ = gpu->device->make_event(true);
  slots_[0].lane->record(*origin_);
  while (!origin_->done()) std::this_thread::yield();
  origin_time_ = now();
}

void ChunkWork::prepare_kernels() {
  kernels_.resize(segment_.instances.size());
  const auto prepare = [&](size_t k) {
    const Value& value = value_of(k);
    const Instance& instance = segment_.instances[k];
    if (!value.step) return;
    kernels_[k] = on_gpu_ ? gpu_->device->prepare(*value.step, instance.capacity, value.tuning)
                          : spread_kernel(context_.graph, segment_, instance);
  };
  if (on_gpu_) return tbb::parallel_for(size_t{0}, kernels_.size(), prepare);
  for (size_t k = 0; k < kernels_.size(); ++k) prepare(k);
}

void ChunkWork::load_residents() {
  std::vector<Extent> lengths;
  context_.graph.lengths.measure(lengths);
  residents_.resize(segment_.instances.size());
  for (size_t k = 0; k < residents_.size(); ++k) {
    const Instance& instance = segment_.instances[k];
    if (!instance.resident) continue;
    const Value& value = value_of(k);
    const int64_t total = lengths[value.length].count * value.frame_size;
    const Range held = instance.margin.rounded_out(instance.granule).clamped(total);
    const Range bytes = bytes_in(k, held);
    u8* data = device_memory_.get() + instance.offset;
    residents_[k] = {data, held.begin, held.end, total};
    if (value.external && !value.store) context_.meters.add_bytes(Stage::read, bytes.size());
    if (!on_gpu_) {
      in_parallel(bytes.size(), 2 * MiB, [&](Range part) {
        value.source->read(bytes.begin + part.begin, {data + part.begin, data + part.end});
      });
      continue;
    }
    context_.meters.add_bytes(Stage::upload, bytes.size());
    if (const int64_t size = gpu_->staging->piece_bytes(); size > 0) {
      in_parallel(bytes.size(), size, [&](Range part) {
        if (part.empty()) return;
        gpu_->staging->upload(*slots_[0].lane, data + part.begin, part.size(),
                              [&](Bytes to) { value.source->read(bytes.begin + part.begin, to); });
      });
      continue;
    }
    std::vector<u8> piece(std::min(bytes.size(), 256 * KiB));
    const std::unique_ptr<Event> copied = gpu_->device->make_event(false);
    for (int64_t done = 0; done < bytes.size(); done += std::ssize(piece)) {
      piece.resize(std::min(std::ssize(piece), bytes.size() - done));
      value.source->read(bytes.begin + done, piece);
      slots_[0].lane->copy(data + done, piece.data(), std::ssize(piece));
      slots_[0].lane->record(*copied);
      while (!copied->done()) std::this_thread::yield();
    }
  }
}

}  // namespace flowrun
