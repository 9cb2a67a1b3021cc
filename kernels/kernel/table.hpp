#pragma once

#include "runtime/plan/op.hpp"

namespace flowrun {

// Makes a table's stream. Plain numbers take the given precision.
using TableMaker = std::function<Stream(Builder&, Reg)>;

// An entry of a kernel's `tables`. A .npy file keeps its dtype, and is always seen in C order.
TableMaker load_table(const Node& node, const Field& field);

}  // namespace flowrun
