// A chunk's way from its kernels' buffers to its sinks.
#include "runtime/base/parallel.hpp"
#include "runtime/engine/executor.hpp"
#include "runtime/expr/scalar.hpp"

namespace flowrun {

void Executor::collect_results(Slot& slot) {
  slot.results.clear();
  for (size_t d = 0; d < segment_.drains.size(); ++d) {
    const Drain& drain = segment_.drains[d];
    const Sink::Roles sink = context_.graph.outputs[drain.output].sink->roles();
    const Range bytes = bytes_in(drain.instance, slot.ranges.drains[d]);
    const int64_t first = chunk_bytes(slot, drain.instance).begin;
    u8* from = slot.buffers[drain.instance].data + (bytes.empty() ? 0 : bytes.begin - first);
    if (keep_result(slot, drain, bytes, from)) {
      slot.results.emplace_back();
      continue;
    }
    u8* to = from;
    if (drain.route == Route::buffered) {
      to = slot.host + drain.host_offset +
           (sink.disk != nullptr ? sink.disk->page_offset(bytes.begin) : 0);
    } else if (drain.route == Route::copied) {
      to = sink.array->array().data + bytes.begin;
    }
    slot.results.emplace_back(to, static_cast<size_t>(bytes.size()));
    if (to != from && !bytes.empty()) copy_result(slot, d, from);
  }
}

const Status* Executor::statuses_of(const Slot& slot) const {
  const bool were_downloaded = segment_.status_host_offset >= 0;
  return reinterpret_cast<const Status*>(were_downloaded ? slot.host + segment_.status_host_offset
                                                         : slot.device + segment_.status_offset);
}

int64_t Executor::produced_bytes(const Slot& slot, size_t drain) const {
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

void Executor::check_statuses(Slot& slot) {
  if (segment_.status_offset < 0) return;
  const Status* statuses = statuses_of(slot);
  for (size_t k = segment_.instances.size(); k-- > 0;) {
    if ((statuses[k].overflow & scalar::kStrayIndex) != 0) {
      throw Error{
          fmt::format("an index is out of range in {}", context_.graph.label(value_of(k).nodes))};
    }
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

void Executor::write(Slot& slot, const Later& later) {
  check_statuses(slot);
  for (size_t d = 0; d < segment_.drains.size(); ++d) {
    const Drain& drain = segment_.drains[d];
    const Output& output = context_.graph.outputs[drain.output];
    if (output.scatter || drain.route == Route::staged) {
      write_in_pieces(slot, d);
      continue;
    }
    const Bytes result = slot.results[d];
    if (output.is_users()) context_.meters.add_bytes(Stage::write, std::ssize(result));
    if (drain.route == Route::copied || result.empty()) continue;
    const int64_t offset = bytes_in(drain.instance, slot.ranges.drains[d]).begin;
    if (const Delivery delivery = context_.deliveries[drain.output]; delivery != Delivery::direct) {
      slot.ordered.parts.push_back(
          {drain.output, delivery, offset, std::ssize(result), result.data()});
    } else if (DiskWriter* disk = output.sink->roles().disk) {
      disk->put_later(*context_.disk, offset, result, timed(slot, Stage::write, later()));
    } else {
      const double begin = now();
      output.sink->put(offset, result);
      note_work(slot, Stage::write, begin);
    }
  }
}

void Executor::write_in_pieces(Slot& slot, size_t drain) {
  const int to = segment_.drains[drain].output;
  const Output& output = context_.graph.outputs[to];
  const int64_t offset = bytes_in(segment_.drains[drain].instance, slot.ranges.drains[drain]).begin;
  const int64_t size = std::ssize(slot.results[drain]);
  // Where ranks share no file, a tile travels whole, and the first rank scatters it.
  if (const Delivery delivery = context_.deliveries[to]; delivery != Delivery::direct && size > 0) {
    slot.tiles.resize(segment_.drains.size());
    u8* whole = (slot.tiles[drain] = context_.space.allocate(size)).get();
    slot.ordered.parts.push_back({to, delivery, offset, size, whole});
    return take_in_pieces(
        slot, drain, [&](int64_t at, ConstBytes piece) { std::ranges::copy(piece, whole + at); });
  }
  take_in_pieces(slot, drain, [&](int64_t at, ConstBytes piece) {
    const double begin = now();
    const int64_t kept = output.put(offset + at, piece);
    if (output.is_users()) context_.meters.add_bytes(Stage::write, kept);
    note_work(slot, Stage::write, begin);
  });
}

void Executor::take_in_pieces(Slot& slot, size_t drain, const TakePiece& take) {
  const Bytes result = slot.results[drain];
  in_parallel(std::ssize(result), MiB,
              [&](Range part) { take(part.begin, result.subspan(part.begin, part.size())); });
}

}  // namespace flowrun
