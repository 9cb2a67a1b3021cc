#include "runtime/engine/chunk_work.hpp"

#include <tbb/task_arena.h>

#include <cstring>

#include "runtime/base/parallel.hpp"
#include "runtime/plan/spread.hpp"

namespace flowrun {
namespace {

// Where in its pages a buffer should start for a direct transfer. Kernels need aligned elements.
int64_t skew_for(int64_t page_offset, DType dtype) {
  return page_offset % bytes_of(dtype, 1) == 0 ? page_offset : 0;
}

Bytes span_of(u8* data, Range bytes) { return {data, static_cast<size_t>(bytes.size())}; }

}  // namespace

Range ChunkWork::bytes_in(size_t instance, Range elements) const {
  const DType dtype = value_of(instance).dtype;
  return elements.empty() ? Range{}
                          : Range{bytes_of(dtype, elements.begin), bytes_of(dtype, elements.end)};
}

bool ChunkWork::is_large(Range bytes) const {
  return segment_.bulky > 0 || bytes.size() > kLargeBuffer;
}

u8* ChunkWork::host_buffer(const Slot& slot, size_t instance) const {
  const Value& value = value_of(instance);
  const Range bytes = bytes_in(instance, slot.ranges.instances[instance]);
  const bool direct = value.source && value.source->is_slow() && !bytes.empty();
  return slot.host + segment_.instances[instance].host_offset +
         slot.round % 2 * segment_.instances[instance].odd_rounds +
         (direct ? skew_for(value.source->page_offset(bytes.begin), value.dtype) : 0);
}

void ChunkWork::note(const Slot& slot, Stage stage, double begin, double end,
                     bool on_worker) const {
  on_worker ? context_.meters.add_work(stage, end - begin)
            : context_.meters.add_span(stage, begin, end);
  if (context_.trace != nullptr) context_.trace->add(stage, slot.row, slot.sequence, begin, end);
}

Done ChunkWork::timed(const Slot& slot, Stage stage, Done done) const {
  return [this, &slot, stage, done = std::move(done), begin = now()](std::exception_ptr error) {
    note(slot, stage, begin, now(), false);
    done(std::move(error));
  };
}

void ChunkWork::mark(Slot& slot, Slot::Mark which) const {
  if (on_gpu_ && (!segment_.mapped || which == Slot::downloaded))
    slot.lane->record(*slot.marks[which]);
}

void ChunkWork::point_buffers(Slot& slot) const {
  slot.buffers = residents_;
  for (size_t k = 0; k < segment_.instances.size(); ++k) {
    const Instance& instance = segment_.instances[k];
    if (instance.resident) continue;
    const Value& value = value_of(k);
    const Range range = slot.ranges.instances[k];
    if (range.size() > instance.capacity)
      throw Error{"a chunk outgrew its buffer; this is a bug in flowrun"};
    u8* data = nullptr;
    if (instance.offset >= 0) {
      data = slot.device + instance.offset + slot.round % 2 * instance.odd_rounds;
    } else if (instance.host_offset >= 0) {
      data = host_buffer(slot, k);
    } else if (const std::optional<Exposed> array =
                   instance.made_in >= 0 ? context_.graph.outputs[instance.made_in].sink->exposed()
                                         : value.source->exposed()) {
      data = array->data + bytes_in(k, range).begin;
    }
    slot.buffers[k] = {data, range.begin, range.end,
                       slot.lengths[value.length].count * value.frame_size};
  }
}

// A thread tries the same workspace first each time, which is then still in its core's cache.
void ChunkWork::claim_workspace(Slot& slot) {
  size_t k = static_cast<size_t>(tbb::this_task_arena::current_thread_index()) % workspaces_.size();
  while (workspaces_[k].claimed.exchange(true)) k = (k + 1) % workspaces_.size();
  slot.workspace = k;
  slot.device = device_memory_.get() + segment_.resident_bytes + k * segment_.slot_bytes;
}

void ChunkWork::read(Slot& slot, const Later& later) {
  if (!on_gpu_ && slot.round == 0) claim_workspace(slot);
  segment_.infer(context_.graph, slot.ticks, slot.lengths, slot.ranges);
  narrow_to_round(slot);
  point_buffers(slot);
  for (const Drain& drain : segment_.drains) {
    if (segment_.instances[drain.instance].made_in < 0) continue;
    context_.graph.outputs[drain.output].sink->expect(
        bytes_in(drain.instance, slot.ranges.instances[drain.instance]));
  }
  for (size_t k = 0; k < segment_.instances.size(); ++k) {
    const Value& value = value_of(k);
    const Range bytes = bytes_in(k, slot.ranges.instances[k]);
    if (!value.source || bytes.empty()) continue;
    context_.meters.add_bytes(Stage::compute, value.external ? bytes.size() : 0);
    if (find_in_mirror(slot, k, bytes)) continue;
    if (value.external && !value.store) context_.meters.add_bytes(Stage::read, bytes.size());
    if (segment_.instances[k].route != Route::buffered) continue;
    const Bytes to = span_of(on_gpu_ ? host_buffer(slot, k) : slot.buffers[k].data, bytes);
    if (value.source->is_slow()) {
      value.source->read_later(*context_.disk, bytes.begin, to, timed(slot, Stage::read, later()));
    } else {
      const double begin = now();
      in_parallel(bytes.size(), is_large(bytes) ? 2 * MiB : bytes.size(), [&](Range part) {
        value.source->read(bytes.begin + part.begin, to.subspan(part.begin, part.size()));
      });
      note(slot, Stage::read, begin, now(), true);
    }
  }
}

std::vector<ChunkWork::Piece> ChunkWork::upload(Slot& slot) {
  std::vector<Piece> pieces;
  if (!on_gpu_) return pieces;
  mark(slot, Slot::started);
  for (int k = 0; k < std::ssize(segment_.instances); ++k) {
    const Instance& instance = segment_.instances[k];
    const Value& value = value_of(k);
    const Range bytes = bytes_in(k, slot.ranges.instances[k]);
    if (!value.source || bytes.empty() || instance.offset < 0 || !slot.mirrored[k].empty())
      continue;
    context_.meters.add_bytes(Stage::upload, bytes.size());
    if (instance.route == Route::staged) {
      const int64_t size = gpu_->staging->piece_bytes();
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
void ChunkWork::stage(const Piece& piece) {
  const Slot& slot = *piece.slot;
  const int64_t first = bytes_in(piece.instance, slot.ranges.instances[piece.instance]).begin;
  const double begin = now();
  double reading = 0;
  gpu_->staging->upload(*slot.lane, slot.buffers[piece.instance].data + (piece.bytes.begin - first),
                        piece.bytes.size(), [&](Bytes to) {
                          reading = -now();
                          value_of(piece.instance).source->read(piece.bytes.begin, to);
                          reading += now();
                        });
  context_.meters.add_work(Stage::read, reading, gpu_->feeder_count);
  context_.meters.add_work(Stage::upload, now() - begin - reading, gpu_->feeder_count);
}

void ChunkWork::launch_steps(Slot& slot) {
  Status* statuses = nullptr;
  if (segment_.status_offset >= 0) {
    u8* memory = slot.device + segment_.status_offset;
    const auto size = static_cast<int64_t>(segment_.instances.size() * sizeof(Status));
    on_gpu_ ? slot.lane->zero(memory, size) : static_cast<void>(std::memset(memory, 0, size));
    statuses = reinterpret_cast<Status*>(memory);
    const Range before{std::max<int64_t>(0, slot.ticks.begin - segment_.ticks), slot.ticks.begin};
    segment_.infer(context_.graph, before, slot.lengths, slot.earlier);
  }
  slot.inputs.clear();
  for (const Instance& instance : segment_.instances) {
    for (const int input : instance.inputs) slot.inputs.push_back(slot.buffers[input]);
  }
  std::span<const Buffer> inputs = slot.inputs;
  for (size_t k = segment_.instances.size(); k-- > 0;) {
    const Instance& instance = segment_.instances[k];
    const std::span<const Buffer> own = inputs.last(instance.inputs.size());
    inputs = inputs.first(inputs.size() - own.size());
    if (!kernels_[k] || slot.ranges.instances[k].empty()) continue;
    if (has_more_rounds(slot) && !instance.each_round && value_of(k).step->rounds == 1) continue;
    const int measured = value_of(k).step->measured;
    const Launch launch{own,
                        slot.buffers[k],
                        measured < 0 ? 0 : slot.lengths[measured].count,
                        statuses != nullptr ? slot.earlier.instances[k].end : 0,
                        slot.device + instance.work_offset,
                        statuses != nullptr ? statuses + k : nullptr,
                        nullptr};
    on_gpu_ ? slot.lane->launch(kernels_[k], launch) : kernels_[k](launch);
  }
}

void ChunkWork::download(Slot& slot) {
  slot.results.clear();
  for (size_t d = 0; d < segment_.drains.size(); ++d) {
    const Drain& drain = segment_.drains[d];
    const Sink& sink = *context_.graph.outputs[drain.output].sink;
    const Range bytes = bytes_in(drain.instance, slot.ranges.drains[d]);
    const int64_t first = bytes_in(drain.instance, slot.ranges.instances[drain.instance]).begin;
    u8* from = slot.buffers[drain.instance].data + (bytes.empty() ? 0 : bytes.begin - first);
    u8* to = from;
    if (drain.route == Route::buffered) {
      to = slot.host + drain.host_offset + (sink.needs().disk ? sink.page_offset(bytes.begin) : 0);
    } else if (const std::optional<Exposed> array = sink.exposed();
               array && drain.route == Route::copied) {
      to = array->data + bytes.begin;
    }
    slot.results.push_back(span_of(to, bytes));
    if (to == from || bytes.empty()) continue;
    if (on_gpu_) {
      slot.lane->copy(to, from, bytes.size());
      context_.meters.add_bytes(Stage::download, bytes.size());
    } else if (is_large(bytes)) {
      copy_in_parallel(to, {from, static_cast<size_t>(produced_bytes(slot, d))});
    } else {
      std::memcpy(to, from, produced_bytes(slot, d));
    }
  }
  if (segment_.status_host_offset >= 0) {
    slot.lane->copy(slot.host + segment_.status_host_offset, slot.device + segment_.status_offset,
                    static_cast<int64_t>(segment_.instances.size() * sizeof(Status)));
  }
}

void ChunkWork::compute(Slot& slot) {
  slot.since = now();
  if (on_gpu_ && slot.round > 0) meter_gpu(slot, slot.other_marks);
  if (on_gpu_) copy_mirrored(slot);
  mark(slot, Slot::uploaded);
  launch_steps(slot);
  mark(slot, Slot::computed);
  if (!has_more_rounds(slot)) download(slot);
  mark(slot, Slot::downloaded);
  if (!on_gpu_) note(slot, Stage::compute, slot.since, now(), true);
}

void ChunkWork::await_kernels(const Slot& slot) const {
  if (!on_gpu_) return;
  Event& event = *slot.marks[segment_.mapped ? Slot::downloaded : Slot::computed];
  while (!event.done()) std::this_thread::yield();
}

void ChunkWork::meter_gpu(const Slot& slot, const Slot::Marks& marks) {
  if (segment_.mapped) return note(slot, Stage::compute, slot.since, now(), false);
  // Event times are single floats, so only the first is taken from the distant origin.
  std::array<double, 4> times{origin_time_ + marks[0]->seconds_since(*origin_)};
  for (size_t k = 1; k < times.size(); ++k)
    times[k] = times[k - 1] + marks[k]->seconds_since(*marks[k - 1]);
  if (std::ranges::count(segment_.instances, Route::staged, &Instance::route) == 0) {
    note(slot, Stage::upload, times[Slot::started], times[Slot::uploaded], false);
  } else if (context_.trace != nullptr) {
    context_.trace->add(Stage::upload, slot.row, slot.sequence, times[Slot::started],
                        times[Slot::uploaded]);
  }
  note(slot, Stage::compute, times[Slot::uploaded], times[Slot::computed], false);
  note(slot, Stage::download, times[Slot::computed], times[Slot::downloaded], false);
}

const Status* ChunkWork::statuses_of(const Slot& slot) const {
  return reinterpret_cast<const Status*>(on_gpu_ ? slot.host + segment_.status_host_offset
                                                 : slot.device + segment_.status_offset);
}

// Once the chunk has been computed.
int64_t ChunkWork::produced_bytes(const Slot& slot, size_t drain) const {
  const int k = segment_.drains[drain].instance;
  const Value& value = value_of(k);
  if (!value.step || !value.step->variable) return std::ssize(slot.results[drain]);
  const int64_t produced = statuses_of(slot)[k].produced;
  const int64_t room = slot.ranges.drains[drain].size();
  if (produced < 0 || produced > room || produced % value.frame_size != 0) {
    throw Error{fmt::format("{} says it made {} elements, but had room for {} in frames of {}",
                            context_.graph.label(value.nodes), produced, room, value.frame_size)};
  }
  return bytes_of(value.dtype, produced);
}

void ChunkWork::check_statuses(Slot& slot) {
  if (segment_.status_offset < 0) return;
  const Status* statuses = statuses_of(slot);
  for (size_t k = segment_.instances.size(); k-- > 0;) {
    if (statuses[k].overflow != 0) {
      throw Error{fmt::format(
          "integer overflow in {}: a result, a uint64 beside a signed value, or a negative power "
          "doesn't fit in int64; compute it in floats, as in 1.0*x or 2.0**x",
          context_.graph.label(value_of(k).nodes))};
    }
    if (segment_.instances[k].counts_clips)
      context_.meters.clipped += static_cast<int64_t>(statuses[k].clipped);
  }
  for (size_t d = 0; d < segment_.drains.size(); ++d)
    slot.results[d] = slot.results[d].first(produced_bytes(slot, d));
}

void ChunkWork::write(Slot& slot, const Later& later) {
  if (on_gpu_) {
    meter_gpu(slot, slot.marks);
    release_mirrored(slot);
  }
  check_statuses(slot);
  for (size_t d = 0; d < segment_.drains.size(); ++d) {
    const Drain& drain = segment_.drains[d];
    const Output& output = context_.graph.outputs[drain.output];
    if (output.scatter || drain.route == Route::staged) {
      scatter(slot, d);
      continue;
    }
    const Bytes result = slot.results[d];
    if (output.is_users()) context_.meters.add_bytes(Stage::write, std::ssize(result));
    if (drain.route == Route::copied || result.empty()) continue;
    const int64_t offset = bytes_in(drain.instance, slot.ranges.drains[d]).begin;
    if (const Way way = context_.ways[drain.output]; way != Way::direct) {
      slot.turn.parts.push_back({drain.output, way, offset, std::ssize(result), result.data()});
    } else if (output.sink->needs().disk) {
      output.sink->put_later(*context_.disk, offset, result, timed(slot, Stage::write, later()));
    } else {
      const double begin = now();
      output.sink->put(offset, result);
      note(slot, Stage::write, begin, now(), true);
    }
  }
}

void ChunkWork::release_workspace(const Slot& slot) {
  if (!on_gpu_) workspaces_[slot.workspace].claimed = false;
}

}  // namespace flowrun
