#include "runtime/engine/trial.hpp"

namespace flowrun {
namespace {

class StandIn final : public Sink {
 public:
  StandIn(Roles real, int64_t bytes, const std::string& folder)
      : spill_{bytes},
        roles_{.order = real.order, .disk = real.disk != nullptr ? &spill_ : nullptr} {
    spill_.bypass_memory();
    spill_.place_in({std::make_shared<Budget>(0), folder});
  }

  Roles roles() override { return roles_; }
  void put(int64_t, ConstBytes) override {}

 private:
  Spill spill_;
  Roles roles_;
};

}  // namespace

void stand_in_for_outputs(Graph& graph, const std::string& folder) {
  for (Output& output : graph.outputs) {
    if (!output.is_users()) continue;
    const Value& value = graph.values[output.value];
    const int64_t frames = graph.lengths.known(value.length).value_or(0);
    output.sink = std::make_shared<StandIn>(
        output.sink->roles(), bytes_of(value.dtype, frames * value.frame_size), folder);
  }
}

}  // namespace flowrun
