#include "runtime/engine/trial.hpp"

namespace flowrun {
namespace {

class StandIn final : public Sink {
 public:
  StandIn(Needs needs, int64_t bytes, const std::string& folder) : needs_{needs}, spill_{bytes} {
    spill_.bypass_memory();
    spill_.place_in({std::make_shared<Budget>(0), folder});
  }

  Needs needs() const override { return needs_; }
  void put(int64_t, ConstBytes) override {}
  int64_t page_offset(int64_t offset) const override { return spill_.page_offset(offset); }
  void put_later(Disk& disk, int64_t offset, ConstBytes from, Done done) override {
    spill_.put_later(disk, offset, from, std::move(done));
  }

 private:
  Needs needs_;
  Spill spill_;
};

}  // namespace

void stand_in_for_outputs(Graph& graph, const std::string& folder) {
  for (Output& output : graph.outputs) {
    if (!output.is_users()) continue;
    const Value& value = graph.values[output.value];
    const int64_t frames = graph.lengths.known(value.length).value_or(0);
    output.sink = std::make_shared<StandIn>(
        output.sink->needs(), bytes_of(value.dtype, frames * value.frame_size), folder);
  }
}

}  // namespace flowrun
