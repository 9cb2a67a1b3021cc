#pragma once

#include "runtime/store/store.hpp"

namespace flowrun {

// Sees a stream's bytes in order on the host, and appends what it makes of them to a store.
// They come in whole granules from a step, but from a store or a source they are cut anywhere
// between elements. The store's sink owns it, and `put` is called on one thread at a time.
class SerialHostStage : public Stateful {
 public:
  virtual void preview(int64_t /*offset*/, ConstBytes) {}  // as for a Previewer
  virtual void put(ConstBytes from, Store& to) = 0;
  virtual void end(Store& /*to*/) {}

  // That of its store, for what it keeps that grows with the data. It is set for the run.
  const StoreSpace* space = nullptr;
};

// The sink that fills a store. With no host stage, it copies.
std::shared_ptr<Sink> sink_into(std::shared_ptr<Store> store,
                                std::shared_ptr<SerialHostStage> stage);

}  // namespace flowrun
