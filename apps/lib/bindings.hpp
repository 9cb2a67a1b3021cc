#pragma once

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
  };

  std::map<std::string, std::variant<Array, std::shared_ptr<TypedFeed>>> inputs;
  std::map<std::string, Output> outputs;

  // Throws InputError if a name fits no node, or if the bindings can't serve these jobs.
  void check(const Jobs& jobs) const;

  // Makes the registry's `read` and `write` look here first.
  void attach(Registry& registry, const Platform& platform);
};

}  // namespace flowrun
