// The way into bins, and the way from a step's results back to the items.
#pragma once

#include "runtime/job/keys.hpp"
#include "runtime/plan/builder.hpp"
#include "runtime/store/bins.hpp"
#include "runtime/store/parallel_host_stage.hpp"

namespace flowrun {

// Has `producer` see `in` and fill `bins`, and gives their frames. `guess` is about how many bytes
// of items there will be. The step that reads them must be `alone`, with the bins' room for results
// as its granule.
Stream binned(Builder& graph, const Stream& in, std::shared_ptr<SerialHostStage> producer,
              const std::shared_ptr<Bins>& bins, int64_t guess);

// One dispatch, after its step has run.
struct BinResults {
  const Bin& bin;
  int64_t part;
  const u8* data;  // none if the bin didn't fit a frame

  template <class Item>
  const Item& item(size_t k) const {
    return static_cast<const Item&>(bin.item(k));
  }
  template <class Result>
  const Result* result(size_t k) const {
    return reinterpret_cast<const Result*>(data + bin.entry(k).result);
  }
};

// Sees what a step made of each bin, and then lets the bin go.
class Collector : public ParallelHostStage {
 public:
  explicit Collector(std::shared_ptr<Bins> bins) : bins_{std::move(bins)} {}

 protected:
  // Several threads call it at once. The results last until its Rest has run.
  virtual Rest collect(const BinResults& results) = 0;

 private:
  Rest digest(int64_t offset, ConstBytes from) final;

  std::shared_ptr<Bins> bins_;
};

// A collector that appends results of one size in the order of their items' numbers. Every item
// must fit a frame.
std::shared_ptr<SerialHostStage> in_input_order(std::shared_ptr<Bins> bins, int64_t result_bytes);

// `intervals` and `interval_count`.
std::vector<Key> interval_keys();
// Options for frames of about `frame_bytes`, within the memory that the grain allows. The caller
// sets the rest of the room.
Bins::Options bin_options(const Args& args, Grain grain, int64_t frame_bytes);

}  // namespace flowrun
