#pragma once

#include "runtime/plan/op.hpp"

namespace flowrun {

struct WiredNode {
  int position;
  const Item* item;
  const OpSpec* op;
  std::string name{};
  std::vector<int> inputs{};  // positions
  std::vector<std::string> input_names{};
  std::vector<int> readers{};

  Args args() const { return {*item, op->name, op->keys, op->other_keys()}; }
};

struct Wiring {
  std::vector<WiredNode> nodes;
  std::vector<int> order;  // every node after its inputs
};

// Finds each node's op and inputs. Refuses unknown keys and names, cycles and unused results.
Wiring wire(const JobSpec& job, const Registry& registry);

// The wiring of one node and all that it reads. Sinks on the way are left out.
Wiring leading_to(int last, std::vector<WiredNode> nodes);

}  // namespace flowrun
