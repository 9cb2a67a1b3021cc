// What the keys `chunks`, `shards`, `codec` and `level` ask for.
#pragma once

#include "runtime/io/formats/container.hpp"
#include "runtime/job/keys.hpp"

namespace flowrun {

std::vector<std::string> codec_names();

// `inherited` is the shape of the input's chunks, if that still applies.
OutputArray tiled_as_asked(const Args& args, const ArrayInfo& array, const Shape& inherited,
                           const Container& container);

}  // namespace flowrun
