#pragma once

#include "kernels/write/samples.hpp"

namespace flowrun {

// Whether the node's array goes tile by tile into a Container. Refuses keys that need one, if the
// format has none.
bool is_chunked(const Node& node, const Format& format);

void write_chunked(const Node& node, const Format& format, Samples samples);

}  // namespace flowrun
