#pragma once

#include "runtime/io/formats/format.hpp"
#include "runtime/io/plot/table.hpp"

namespace flowrun {

// A result of one frame is drawn as that frame.
plot::Table table_to_draw(const ArrayInfo& array);

}  // namespace flowrun
