#pragma once

#include <flowrun/slices.hpp>
#include <variant>

#include "apps/lib/array_io.hpp"
#include "runtime/job/jobs.hpp"
#include "runtime/plan/op.hpp"

namespace flowrun {

// What a host program puts in place of the paths of named `read` and `write` nodes.
struct Bindings {
  struct Collect {};
  struct Output {
    std::variant<Array, Collect, TakeFrames> to;
    std::optional<Array> result{};
    std::optional<Array> like{};  // that a callback's frames must fit
  };

  using Input = std::variant<Array, Slices, std::shared_ptr<TypedFeed>>;

  std::map<std::string, Input> inputs;
  std::map<std::string, Output> outputs;

  // Throws InputError if a name fits no node, or if the bindings can't serve these jobs.
  void check(const Jobs& jobs) const;

  // Gives nothing if the node isn't bound. What it adds to the graph points into these bindings.
  std::optional<Stream> lower(const Node& node, const Platform& platform);
  // It then keeps nothing of that run alive.
  void hand_results_to(Bindings& owner);

  // All that a plan depends on but the arrays' places; nothing if anything else is bound.
  std::optional<std::string> signature() const;
  // For a plan that is kept. Asking whether an array is pinned would start the GPU's driver.
  void note_places(const Platform& platform, bool uses_gpu);
  // For such a plan's next run, from bindings of the same signature. Returns false if some array
  // lies elsewhere.
  bool take_arrays_of(const Bindings& next, const Platform& platform);

  bool asks_if_pinned = false;
  std::vector<int> places{};
};

}  // namespace flowrun
