#pragma once

#include "runtime/io/formats/format.hpp"
#include "runtime/plan/op.hpp"

namespace flowrun {

// What a sink is given, and the array that it stands for.
struct Samples {
  Stream stream;
  ArrayInfo array;
};

// The node's input in the type that the node and the format call for.
Samples samples_for(const Node& node, const Format& format);

}  // namespace flowrun
