// Small graphs that copy bytes, with all that schedules them but no flow graph.
#pragma once

#include <gtest/gtest.h>

#include <deque>

#include "runtime/engine/in_order.hpp"
#include "runtime/io/table_source.hpp"
#include "runtime/plan/builder.hpp"
#include "runtime/plan/layout.hpp"

namespace flowrun {

struct RecordingSink final : Sink {
  explicit RecordingSink(Order given) : order{given} {}

  Roles roles() override { return {order}; }
  void put(int64_t, ConstBytes from) override {
    bytes.insert(bytes.end(), from.begin(), from.end());
  }
  void end(int64_t total) override { ended_at = total; }

  Order order;
  std::vector<u8> bytes;
  std::optional<int64_t> ended_at;
};

// One tick is one byte, and a chunk has `kChunk` of them.
class Scheduling : public testing::Test {
 protected:
  static constexpr int64_t kChunk = 100;

  struct Device {
    std::vector<Slot> slots;
    ChunkScheduler* scheduler;
    ChunkScheduler::DeviceQueue* queue = nullptr;
  };

  Scheduling() {
    graph_.nodes.push_back({"copy", {}});
    builder_.move_to({0, Place::cpu, {}, {kChunk, kChunk, {kNoLimit, kNoLimit}}});
  }

  Stream source_of(int64_t bytes) {
    data_.resize(bytes);
    for (int64_t k = 0; k < bytes; ++k) data_[k] = static_cast<u8>(k % 251);
    return builder_.source(std::make_shared<TableSource>(data_),
                           {DType::uint8, {}, builder_.lengths().fixed(bytes)});
  }

  // A store that the test fills, as a pipe would.
  std::pair<Stream, std::shared_ptr<Store>> pipe() {
    Stream stream = builder_.feed(nullptr, DType::uint8, false, std::identity{});
    return {stream, graph_.inflows.back().store};
  }

  // Ends the graph with a sink, and makes a scheduler for each segment.
  void write(const Stream& stream, Sink::Order order = {}, int slots = 2, Deal deal = {}) {
    sink_ = std::make_shared<RecordingSink>(order);
    builder_.sink(sink_, stream);
    for (const Value& value : graph_.values) {
      if (value.store) value.store->place_in(context_.space);
    }
    for (const Output& output : graph_.outputs)
      context_.deliveries.push_back(output.sink->is_ordered() ? Delivery::ordered
                                                              : Delivery::direct);
    segments_ = cut_into_segments(graph_, kChunk);
    for (Segment& segment : segments_) {
      lay_out(graph_, segment, kChunk, Transfer::automatic);
      segment.slots = slots;
      schedulers_.emplace_back(graph_, segment, static_cast<int>(schedulers_.size()), deal,
                               context_.deliveries);
    }
  }

  Device& add_device(size_t segment = 0) {
    Device& device = devices_.emplace_back(
        Device{std::vector<Slot>(segments_[segment].slots), &schedulers_[segment]});
    device.queue = &device.scheduler->add_queue(&segments_[segment], device.slots);
    return device;
  }

  std::vector<Extent> lengths() const {
    std::vector<Extent> all;
    graph_.lengths.measure(all);
    return all;
  }

  // What a chunk that copies the source has for the last output.
  OrderedResult result_of(Slot& slot) const {
    const Range bytes = slot.ticks.clamped(std::ssize(data_));
    OrderedResult result = std::move(slot.ordered);
    result.parts.push_back({static_cast<int>(graph_.outputs.size()) - 1, Delivery::ordered,
                            bytes.begin, bytes.size(), data_.data() + bytes.begin});
    return result;
  }

  std::vector<u8> data_;
  Graph graph_;
  Builder builder_{graph_};
  Settings settings_;
  Failure failure_{nullptr};
  Meters meters_{1};
  Context context_{graph_, settings_, failure_, meters_, nullptr, {std::make_shared<Budget>(GiB)}};
  std::shared_ptr<RecordingSink> sink_;
  std::vector<Segment> segments_;
  std::deque<ChunkScheduler> schedulers_;
  std::deque<Device> devices_;
  Admission admission_{graph_, failure_, settings_};
};

}  // namespace flowrun
