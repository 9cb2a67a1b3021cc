#pragma once

#include "runtime/io/plot/table.hpp"
#include "runtime/plan/builder.hpp"

namespace flowrun {

// The rows that a picture is given: the table's own, or what sums up its runs.
Stream rows_to_draw(Builder& graph, const Stream& in, const plot::Table& table);

}  // namespace flowrun
