#pragma once

namespace flowrun {

// A node that takes more for itself the larger `host_memory` is keeps one of these, with
// Node::once. A refusal then advises a size that leaves room for it to grow.
struct HostShare {
  double fraction;
};

}  // namespace flowrun
