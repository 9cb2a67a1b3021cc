// A chunk's way in, and its kernels. executor_output.cpp has its way out.
#include "runtime/engine/executor.hpp"

#include "runtime/base/parallel.hpp"
#include "runtime/io/mapping.hpp"
#include "runtime/plan/spread.hpp"

namespace flowrun {
namespace {

// Where in its pages a buffer should start for a direct transfer. Kernels need aligned elements.
int64_t skew_for(int64_t page_offset, DType dtype) {
  return page_offset % bytes_of(dtype, 1) == 0 ? page_offset : 0;
}

}  // namespace

Executor::Executor(Context& context, const Segment& segment, int first_row, Memory device,
                   Memory host)
    : context_{context},
      segment_{segment},
      device_memory_{std::move(device)},
      host_memory_{std::move(host)},
      kernels_{context.kept_kernels != nullptr ? (*context.kept_kernels)[{&segment, first_row}]
                                               : own_kernels_},
      residents_(segment.instances.size()),
      slots_(segment.slots) {
  kernels_.resize(segment.instances.size());
  for (int k = 0; k < segment.slots; ++k) {
    slots_[k].row = first_row + k;
    slots_[k].host_buffers.resize(segment.instances.size());
    slots_[k].host = host_memory_.get() + k * segment.slot_host_bytes;
  }
}

void Executor::load_residents(const std::function<void(Source&, Range, u8*)>& load) {
  std::vector<Extent> lengths;
  context_.graph.lengths.measure(lengths);
  for (size_t k = 0; k < residents_.size(); ++k) {
    const Instance& instance = segment_.instances[k];
    if (!instance.resident) continue;
    const Value& value = value_of(k);
    const int64_t total = lengths[value.length].count * value.frame_size;
    const Range held = instance.margin.rounded_out(instance.granule).clamped(total);
    const Range bytes = bytes_in(k, held);
    residents_[k] = {device_memory_.get() + instance.offset, held.begin, held.end, total};
    if (value.external && !value.store) context_.meters.add_bytes(Stage::read, bytes.size());
    load(*value.source, bytes, residents_[k].data);
  }
}

Range Executor::bytes_in(size_t instance, Range elements) const {
  const DType dtype = value_of(instance).dtype;
  return elements.empty() ? Range{}
                          : Range{bytes_of(dtype, elements.begin), bytes_of(dtype, elements.end)};
}

bool Executor::is_large(int64_t bytes) const {
  return segment_.large_tiles > 0 || bytes > kLargeBuffer;
}

u8* Executor::host_buffer(const Slot& slot, size_t instance) const {
  const Value& value = value_of(instance);
  const Range bytes = chunk_bytes(slot, instance);
  const bool direct = value.source && value.source->is_slow() && !bytes.empty();
  return slot.host + segment_.instances[instance].host_offset +
         (direct ? skew_for(value.source->page_offset(bytes.begin), value.dtype) : 0);
}

void Executor::note_work(const Slot& slot, Stage stage, double begin) const {
  const double end = now();
  context_.meters.add_work(stage, end - begin);
  if (context_.trace != nullptr) context_.trace->add(stage, slot.row, slot.sequence, begin, end);
}

void Executor::note_span(const Slot& slot, Stage stage, double begin, double end) const {
  context_.meters.add_span(stage, begin, end);
  if (context_.trace != nullptr) context_.trace->add(stage, slot.row, slot.sequence, begin, end);
}

Done Executor::timed(const Slot& slot, Stage stage, Done done) const {
  return [this, &slot, stage, done = std::move(done), begin = now()](std::exception_ptr error) {
    note_span(slot, stage, begin, now());
    done(std::move(error));
  };
}

// A buffer that a step has kept is the step's from then on.
void Executor::renew_loans(Slot& slot) const {
  slot.loans.resize(segment_.loans.size());
  for (size_t k = 0; k < slot.loans.size(); ++k) {
    if (slot.loans[k].use_count() != 1) slot.loans[k] = allocate(segment_.loans[k]);
  }
}

void Executor::point_buffers(Slot& slot) {
  renew_loans(slot);
  slot.buffers = residents_;
  for (size_t k = 0; k < segment_.instances.size(); ++k) {
    const Instance& instance = segment_.instances[k];
    if (instance.resident) continue;
    const Value& value = value_of(k);
    const Range range = slot.ranges.instances[k];
    if (range.size() > instance.capacity)
      throw Error{"a chunk outgrew its buffer; this is a bug in flowrun"};
    slot.host_buffers[k] = instance.host_offset >= 0 ? host_buffer(slot, k) : nullptr;
    u8* data = nullptr;
    if (instance.loan >= 0) {
      data = slot.loans[instance.loan].get();
    } else if (instance.offset >= 0) {
      data = slot.device + instance.offset;
    } else if (instance.host_offset >= 0) {
      data = slot.host_buffers[k];
    } else if (instance.route == Route::mapped) {
      data = const_cast<u8*>(value.source->mapping()->data()) + bytes_in(k, range).begin;
    } else if (const std::optional<Exposed> array =
                   instance.made_in >= 0 ? context_.graph.outputs[instance.made_in].sink->exposed()
                                         : value.source->exposed()) {
      data = array->data + bytes_in(k, range).begin;
    }
    slot.buffers[k] = {data, range.begin, range.end,
                       slot.lengths[value.length].count * value.frame_size};
    if (value.external) context_.meters.add_bytes(Stage::compute, bytes_in(k, range).size());
  }
}

void Executor::locate(Slot& slot) {
  segment_.infer(context_.graph, slot.ticks, slot.lengths, slot.ranges);
  point_buffers(slot);
  // Faulting pages in ahead holds the lock on the process's mappings, for which a function would
  // wait whenever it allocates.
  if (segment_.calls == Calls::per_processor) return;
  for (const Drain& drain : segment_.drains) {
    if (segment_.instances[drain.instance].made_in < 0) continue;
    context_.graph.outputs[drain.output].sink->roles().array->expect(
        chunk_bytes(slot, drain.instance));
  }
}

void Executor::fetch(Slot& slot, size_t instance, Range bytes, const Later& later) {
  const Value& value = value_of(instance);
  if (!value.source || bytes.empty()) return;
  if (value.external && !value.store) context_.meters.add_bytes(Stage::read, bytes.size());
  if (segment_.instances[instance].route == Route::mapped) value.source->mapping()->reach(bytes);
  if (segment_.instances[instance].route != Route::buffered) return;
  u8* buffer = slot.host_buffers[instance];
  if (buffer == nullptr) buffer = slot.buffers[instance].data;
  const Bytes to{buffer + (bytes.begin - chunk_bytes(slot, instance).begin),
                 static_cast<size_t>(bytes.size())};
  if (value.source->is_slow()) {
    value.source->read_later(*context_.disk, bytes.begin, to, timed(slot, Stage::read, later()));
    return;
  }
  const double begin = now();
  const bool in_parts = is_large(bytes.size()) && value.tiles == nullptr;  // which share out tiles
  in_parallel(bytes.size(), in_parts ? 2 * MiB : bytes.size(), [&](Range part) {
    value.source->read(bytes.begin + part.begin, to.subspan(part.begin, part.size()));
  });
  note_work(slot, Stage::read, begin);
}

void Executor::launch_steps(Slot& slot) {
  Status* statuses = nullptr;
  if (segment_.status_offset >= 0) {
    statuses = reinterpret_cast<Status*>(slot.device + segment_.status_offset);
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
    const Step& step = *value_of(k).step;
    launch(slot, kernels_[k],
           {.in = own,
            .out = slot.buffers[k],
            .frames = step.measured < 0 ? 0 : slot.lengths[step.measured].count,
            .fresh = statuses != nullptr ? slot.earlier.instances[k].end : 0,
            .work = slot.device + instance.work_offset,
            .status = statuses != nullptr ? statuses + k : nullptr,
            .stream = nullptr,
            .loans = slot.loans});
  }
}

}  // namespace flowrun
